//! Every request is counted, or the total says that it is a lower bound.

use std::time::Duration;

use serde_json::json;

use crate::gateway::{LITELLM, bench_with};
use crate::harness::{BOTCH, wait_until};
use crate::model::{Answer, Server};

crate::tests! {
    a_request_that_the_agent_drops_is_counted: Program("curl");
    a_request_that_is_cut_off_makes_the_total_a_lower_bound;
    max_cost_holds_with_a_server_that_reports_no_usage;
    the_cost_follows_the_tier_that_the_answer_names;
}

fn a_request_that_the_agent_drops_is_counted() {
    let model = Server::model(|request, number| {
        std::thread::sleep(Duration::from_millis(800));
        if number < 3 { Answer::Say("Late.".into()) } else { request.run_once("") }
    });
    let ask = r#"curl -s -H "x-api-key: $OPENAI_API_KEY" $OPENAI_BASE_URL/responses -d '{"model":"gpt-5.5","input":"Hello?"}'"#;
    let bench = bench_with(&model, 1);
    let script = format!("for n in 1 2 3; do {ask} -m 0.4; done; {ask}; {BOTCH}");
    bench.agent("--model gpt-5.5 --output-dir out", &script).exits(0);
    let usage = &bench.results("out")[0]["usage"];
    assert_eq!((&usage["status"], &usage["input_tokens"]), (&json!("complete"), &json!(1000 * model.requests().len())));
    assert!(bench.read("out/S/T0/agent/transcript.txt").starts_with("[user]\nHello?\n\n[assistant]\nLate.\n"));
}

fn a_request_that_is_cut_off_makes_the_total_a_lower_bound() {
    use nix::sys::signal::Signal;
    for sent in [Signal::SIGTERM, Signal::SIGKILL] {
        let model = Server::start(|request, number, stream| match number {
            0 => drop(std::io::Read::read(stream, &mut [0])),
            _ => request.run_once(BOTCH).send(request, stream),
        });
        let bench = bench_with(&model, 1);
        let mut runner = bench.command(LITELLM, &[]).spawn().unwrap();
        wait_until("the model is asked", || !model.requests().is_empty());
        crate::harness::signal(&runner, sent);
        runner.wait().unwrap();
        bench.run("run --output-dir out --resume").exits(0).says("1 FAIL");
        assert_eq!(bench.results("out")[0]["usage"]["status"], "lower_bound", "{sent}");
    }
}

fn max_cost_holds_with_a_server_that_reports_no_usage() {
    let call = json!({"id": "c", "function": {"name": "bash", "arguments": r#"{"command":"true"}"#}});
    let event = json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]});
    let model =
        Server::model(move |_, number| if number < 50 { Answer::Events(vec![event.clone()]) } else { Answer::Cut });
    let bench = bench_with(&model, 1);
    // A request has over 1,000 tokens, so this pays for fewer than ten.
    bench.run(&format!("{LITELLM} --price 1000,1000 --max-cost 10")).exits(4).says("reported no usage");
    let asked = model.requests().len();
    bench.run("run --output-dir out --resume").exits(4);
    assert!((2..10).contains(&asked) && model.requests().len() == asked, "{asked}");
    assert!(bench.results("out")[0]["equivalent_cost_usd"].is_null());
}

fn the_cost_follows_the_tier_that_the_answer_names() {
    let model = Server::model(|request, _| {
        let usage = json!({"prompt_tokens": 100_000, "completion_tokens": 0});
        let choice = json!({"delta": {"content": "Done."}, "finish_reason": "stop"});
        let tier = ["default", "priority", "flex"][request.task()];
        Answer::Events(vec![json!({"choices": [choice], "service_tier": tier, "usage": usage})])
    });
    let bench = bench_with(&model, 3);
    bench.run(LITELLM).exits(0);
    let costs: Vec<_> = bench.results("out").iter().map(|record| record["equivalent_cost_usd"].clone()).collect();
    assert_eq!(costs, [0.5, 1.25, 0.25]);
    assert!(bench.read("out/run.json").contains("as_of"));
}
