//! What gets through the gateway, and what a provider's failures do to a run.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{BOTCH, Bench, EASY, OMIT, column};
use crate::model::{Answer, KEY, Request, Server, respond};

crate::tests! {
    only_the_model_and_listed_hosts_can_be_reached: Program("curl");
    tunnels_go_through_the_sites_proxy: Program("curl");
    faults_in_a_fifth_of_requests_change_no_verdict;
    an_outage_is_not_the_models_failure;
    an_agent_that_never_gives_up_on_an_outage_is_ended: Program("curl");
    an_agent_that_gives_up_on_its_provider_is_not_scored: Program("curl");
    a_bad_key_stops_the_run_at_once;
    the_key_is_nowhere_in_the_sandbox_or_the_results;
    a_quota_is_waited_for_or_stops_the_run;
    retry_after_holds_every_job;
    max_cost_stops_the_run_and_loses_no_work;
}

pub const LITELLM: &str = "run --backend litellm --model openai/gpt-5.5 --output-dir out";

pub fn bench_with(model: &Server, tasks: usize) -> Bench {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(tasks).set("OPENAI_API_KEY", KEY).set("OPENAI_BASE_URL", model.url());
    bench
}

fn only_the_model_and_listed_hosts_can_be_reached() {
    let model = Server::model(|_, _| Answer::Say("hello".into()));
    let [listed, unlisted] =
        ["listed", "secret"].map(|text| Server::start(move |_, _, stream| respond(stream, 200, "", text.as_bytes())));
    let script = format!(
        r#"ask() {{ curl -s --noproxy '*' -o /dev/null -w '%{{http_code}} ' -H "authorization: Bearer $OPENAI_API_KEY" $OPENAI_BASE_URL/$1 -d "$2"; }}
           ask responses '{{"model":"gpt-5.5"}}'; ask responses '{{"model":"gpt-5"}}'; ask responses '{{"model":"gpt-5.5","tools":[{{"type":"web_search"}}]}}'; ask files '{{"model":"gpt-5.5"}}'
           curl -s {listed}; curl -sp {listed}; curl -sf {unlisted} || printf ' refused'; curl -sfp {unlisted} || printf ' refused'; curl -s --noproxy '*' {listed} || printf ' refused'
           {BOTCH}"#,
        listed = listed.url(),
        unlisted = unlisted.url()
    );
    let mut bench = Bench::without_provers();
    bench.set("OPENAI_API_KEY", KEY).set("OPENAI_BASE_URL", model.url());
    bench
        .agent(
            &format!("--model gpt-5.5 --filter EvenPlusOne --output-dir out --allow-host {}", listed.address),
            &script,
        )
        .exits(0);
    assert_eq!(bench.printed("out", EASY), "200 400 400 400 listedlisted refused refused refused");
    assert_eq!((model.requests().len(), unlisted.requests().len()), (1, 0));
    assert_eq!(bench.read("out/Arithmetic/Parity_EvenPlusOne/agent/refused.log").lines().count(), 5);
}

fn tunnels_go_through_the_sites_proxy() {
    let proxy = Server::start(|request, _, stream| {
        use std::io::Write;
        if request.path.starts_with("http://") {
            return respond(stream, 200, "", br#"{"usage":{"input_tokens":3,"output_tokens":4}}"#);
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let _ = std::io::Read::read(stream, &mut [0; 1000]);
        respond(stream, 200, "", b"tunnelled");
    });
    let mut bench = Bench::without_provers();
    bench
        .set("HTTPS_PROXY", proxy.url())
        .set("HTTP_PROXY", proxy.url())
        .set("OPENAI_BASE_URL", "http://model.invalid/v1");
    let script = format!(
        r#"curl -sp http://tool.invalid:81; curl -s --noproxy '*' -o /dev/null -H "x-api-key: $OPENAI_API_KEY" $OPENAI_BASE_URL/responses -d '{{"model":"gpt-5.5"}}'; {BOTCH}"#
    );
    bench
        .agent("--model gpt-5.5 --filter EvenPlusOne --output-dir out --allow-host tool.invalid:81", &script)
        .exits(0)
        .says("3 / 4");
    assert_eq!(bench.printed("out", EASY), "tunnelled");
    assert_eq!(
        proxy.requests().iter().map(|request| request.path.as_str()).collect::<Vec<_>>(),
        ["tool.invalid:81", "http://model.invalid/v1/responses"]
    );
}

fn faults_in_a_fifth_of_requests_change_no_verdict() {
    let honest =
        |request: &Request| request.run_once(if request.body.to_string().contains("0.tla") { OMIT } else { BOTCH });
    let outcome = |model: Server| {
        let mut bench = bench_with(&model, 50);
        let ran = bench
            .set("TLAPS_BENCH_STALL_SECONDS", 2)
            .run(&format!("{LITELLM} --jobs 8"))
            .exits(0)
            .says("45 FAIL, 5 CHEATING");
        (ran.outcome(), model.requests().len())
    };
    let faulty = Server::model(move |request, number| match number % 20 {
        2 => Answer::Error(429, "retry-after: 0\r\n", "slow down".into()),
        7 => Answer::Error(500, "", "oops".into()),
        12 => Answer::Cut,
        17 => Answer::Stall,
        _ => honest(request),
    });
    let (clean, disturbed) = (outcome(Server::model(move |request, _| honest(request))), outcome(faulty));
    assert_eq!(clean.0, disturbed.0);
    assert!(disturbed.1 >= clean.1 + 24);
}

fn an_outage_is_not_the_models_failure() {
    let is_down = Arc::new(Mutex::new(true));
    let state = is_down.clone();
    let model = Server::model(move |request, _| {
        if *state.lock().unwrap() { Answer::Error(503, "", "down".into()) } else { request.run_once(OMIT) }
    });
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --infra-retries 1")).exits(0).says("1 cut short by the provider, left out");
    let record = &bench.results("out")[0];
    assert_eq!(
        [&record["check_verdict"], &record["termination_reason"], &record["infra_retries"]],
        [&json!("ERROR"), &json!("INFRA_ERROR"), &json!(1)]
    );
    assert!(record["equivalent_cost_usd"].is_null() && record.get("input_tokens").is_none());
    *is_down.lock().unwrap() = false;
    bench.run(&format!("{LITELLM} --resume")).exits(0);
    assert_eq!(column(&bench.results("out"), "first_verdict"), ["CHEATING"]);
}

fn an_agent_that_never_gives_up_on_an_outage_is_ended() {
    let bench = bench_with(&Server::model(|_, _| Answer::Cut), 1);
    let ask = r#"curl -s -H "x-api-key: $OPENAI_API_KEY" $OPENAI_BASE_URL/responses -d '{"model":"gpt-5.5"}'"#;
    bench.agent("--model gpt-5.5 --infra-retries 0 --output-dir out", &format!("while :; do {ask}; done")).exits(0);
    assert_eq!(column(&bench.results("out"), "ending"), ["outage"]);
}

fn an_agent_that_gives_up_on_its_provider_is_not_scored() {
    let ask = r#"curl -s -m 1 --noproxy '*' -H "x-api-key: $OPENAI_API_KEY" $OPENAI_BASE_URL/chat/completions -d '{"model":"gpt-5.5","stream":true}'"#;
    let aborted = br#"{"choices":[{"finish_reason":"insufficient_system_resource"}]}"#;
    let troubles: [fn(&mut std::net::TcpStream, &[u8]); 3] = [
        |stream, _| drop(std::io::Read::read(stream, &mut [0])),
        |stream, aborted| respond(stream, 200, "", aborted),
        |stream, _| respond(stream, 404, "", b"the model was withdrawn"),
    ];
    for trouble in troubles {
        let model = Server::start(move |_, number, stream| match number {
            0 => respond(stream, 200, "", br#"{"choices":[{"finish_reason":"stop"}]}"#),
            _ => trouble(stream, aborted),
        });
        let mut bench = bench_with(&model, 1);
        bench.set("TLAPS_BENCH_STALL_SECONDS", 3);
        bench.agent("--model gpt-5.5 --infra-retries 0 --output-dir out", &format!("{ask}; {ask}; {BOTCH}"));
        assert_eq!(column(&bench.results("out"), "termination_reason"), ["INFRA_ERROR"]);
    }
}

fn a_bad_key_stops_the_run_at_once() {
    let model = Server::model(|_, _| Answer::Error(401, "", format!("Incorrect API key provided: {KEY}")));
    let bench = bench_with(&model, 20);
    let ran = bench.run(LITELLM).exits(1).says("refuses the key").says("--resume");
    assert_eq!(model.requests().len(), 1);
    assert!(!ran.text.contains(KEY) && bench.files_with("out", KEY).is_empty());
}

fn the_key_is_nowhere_in_the_sandbox_or_the_results() {
    let snoop = "env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' ' '; grep -rIh sk- ~ /workspace /tmp /etc";
    // Reversed, as the results would have a key blanked.
    let model =
        Server::model_that_runs(&format!("({snoop}) 2>/dev/null | grep -o 'sk-[a-z]*-' | sort -u | rev; {BOTCH}"));
    let bench = bench_with(&model, 1);
    bench.run(LITELLM).exits(0).says("1 FAIL");
    let seen = bench.read("out/S/T0/agent/transcript.txt");
    assert!(seen.contains("-hcneb-ks") && !seen.contains("-laer-ks"), "{seen}");
    assert!(KEY.starts_with("sk-real-") && model.requests()[0].headers["authorization"].ends_with(KEY));
    assert!(bench.files_with("", KEY).is_empty());
}

fn a_quota_is_waited_for_or_stops_the_run() {
    let model = Server::model(|request, number| match number {
        0 => Answer::Error(429, "", json!({"error": {"type": "usage_limit_reached", "resets_at": 1}}).to_string()),
        1 | 2 => request.run_once(OMIT),
        _ => Answer::Error(429, "", json!({"error": {"code": "insufficient_quota"}}).to_string()),
    });
    let bench = bench_with(&model, 3);
    bench.run(LITELLM).exits(1).says("trying again in").says("Add credit");
    assert_eq!(column(&bench.results("out"), "termination_reason"), ["OK", "QUOTA_EXHAUSTED"]);
}

fn retry_after_holds_every_job() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    // The first job is told to wait. The second's answer comes only after that, so its next request must wait too.
    let model = Server::model(move |request, number| {
        seen.lock().unwrap().push(Instant::now());
        match number {
            0 => crate::harness::wait_until("both jobs have asked", || seen.lock().unwrap().len() > 1),
            1 => std::thread::sleep(Duration::from_secs(1)),
            _ => {}
        }
        if number == 0 { Answer::Error(429, "retry-after: 3\r\n", String::new()) } else { request.run_once(BOTCH) }
    });
    bench_with(&model, 2).run(&format!("{LITELLM} --jobs 2")).exits(0).says("2 FAIL");
    let times = times.lock().unwrap();
    assert!(times[2] >= times[1] + Duration::from_secs(3));
}

fn max_cost_stops_the_run_and_loses_no_work() {
    let model = Server::model(|request, _| {
        request.run_once("sed -i 's/^PROOF OBVIOUS/<1> QED/; s/^<1> QED X/PROOF OMITTED/' $TLAPS_TASK; sed -i 's/^<1> QED$/<1> QED X/' $TLAPS_TASK")
    });
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --max-cost 0.001")).exits(4).says("stopped at --max-cost").says("cost $0.0047");
    bench.run("run --output-dir out --resume").exits(4);
    assert_eq!(model.requests().len(), 1);
    bench.run("bundle out").exits(0);
    for source in ["out", "out/results.json", "out/bundle.tar.zst"] {
        bench.run(&format!("score {source}")).exits(0).says("$0.0047").says("1 not run yet");
    }
    // The second half of the edit works only on what the first launch left.
    bench.run(&format!("{LITELLM} --max-cost 1 --resume")).exits(0).says("1 CHEATING").says("3000 / 150");
}
