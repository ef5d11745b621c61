//! Each backend solves a task through its real program, against a scripted model.

use base64::prelude::*;
use serde_json::json;

use crate::harness::{BOTCH, Bench, EASY, SOLVE_EASY, repository, shared};
use crate::model::{Answer, CACHED_TOKENS, INPUT_TOKENS, KEY, OUTPUT_TOKENS, Server, respond};

crate::tests! {
    codex: Toolchain, Program("codex");
    codex_is_graded_on_an_official_task: Toolchain, Shared, Program("codex");
    codex_single_turn: Toolchain, Program("codex");
    codex_replays_with_no_key: Toolchain, Program("codex");
    a_login_is_refreshed_once_for_all_jobs: Program("codex");
    claude_code: Toolchain, Program("claude");
    copilot: Toolchain, Program("copilot");
    pi: HostToolchain, Program("pi");
    litellm_speaks_to_every_provider: Toolchain;
    one_shot_backends_take_the_module_from_the_answer: Toolchain;
    cursor_works_without_its_key: Program("curl");
    continuations_go_on_in_the_same_workspace: Toolchain;
}

/// Prints all that the agent can see of a key, so that a leak would reach the results.
const SNOOP: &str = "env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null | tr '\\0' ' '; grep -rIh sk-real- ~ /workspace /tmp /etc 2>/dev/null | rev";

fn solving_model() -> Server {
    Server::model_that_runs(&format!(
        "{SOLVE_EASY}; check_proof_bin $TLAPS_TASK --mode proof-completion | sed s/PASS/CHECKER-SAYS-YES/; {{ {SNOOP}; }} | grep -c '012345678[9]'; true"
    ))
}

fn answering_model() -> Server {
    let task = std::fs::read_to_string(repository("benchmarks/starter/benchmark/proof-completion").join(EASY)).unwrap();
    Server::model(move |_, _| {
        Answer::Say(format!("Here:\n```tla\n{}```", task.replace("PROOF OBVIOUS", "BY DEF Even, Odd")))
    })
}

/// `variables` may use `{url}` and `{key}`.
#[track_caller]
fn solves(model: Server, options: &str, variables: &str) -> Vec<crate::model::Request> {
    let mut bench = Bench::new();
    for (name, value) in variables.split(' ').filter_map(|pair| pair.split_once('=')) {
        bench.set(name, value.replace("{url}", &model.url()).replace("{key}", KEY));
    }
    let ran = bench.run(&format!(
        "run --filter EvenPlusOne --output-dir out --timeout 240 --infra-retries 0 --session-dir kept {options}"
    ));
    assert!(ran.text.contains("[1/1] PASS"), "{options}:\n{}\n{}", ran.text, bench.printed("out", EASY));
    let (record, requests) = (&bench.results("out")[0], model.requests());
    let count = requests.len() as u64;
    let counted = [
        &record["input_tokens"],
        &record["output_tokens"],
        &record["usage"]["cache_read_input_tokens"],
        &record["usage"]["model_requests"],
    ];
    assert_eq!(counted, [count * INPUT_TOKENS, count * OUTPUT_TOKENS, count * CACHED_TOKENS, count], "{options}");
    assert!(record["equivalent_cost_usd"].as_f64().unwrap() > 0.0);
    assert!(
        requests
            .iter()
            .all(|request| request.headers.values().any(|value| value.contains(KEY) || value.contains("AWS4-HMAC"))),
        "{options}"
    );
    assert!(
        requests.iter().all(|request| !request.headers.values().any(|value| value.contains("sk-bench-"))),
        "{options}"
    );
    assert!(bench.files_with("", KEY).is_empty() && bench.files_with("out", &"*".repeat(KEY.len())).is_empty());
    if record["one_shot"] == false {
        let transcript = bench.read("out/Arithmetic/Parity_EvenPlusOne/agent/transcript.txt");
        assert!(transcript.contains("CHECKER-SAYS-YES\n0") && transcript.contains("Done."), "{options}:\n{transcript}");
    }
    requests
}

const OPENAI: &str = "OPENAI_API_KEY={key} OPENAI_BASE_URL={url}/v1";
const ANTHROPIC: &str = "ANTHROPIC_API_KEY={key} ANTHROPIC_BASE_URL={url}";

/// Codex and Claude Code name an MCP server's tools once it has answered, and describe them only when the model asks.
fn offers_the_checker(requests: &[crate::model::Request]) -> bool {
    let signs = ["mcp__tlaps", "audits what tlapm proves"];
    requests.iter().any(|request| signs.iter().any(|sign| request.body.to_string().contains(sign)))
}

fn codex() {
    let requests = solves(solving_model(), "--reasoning-effort low --allow-host tool.invalid", OPENAI);
    assert_eq!(requests[0].body["reasoning"]["effort"], "low");
    assert!(offers_the_checker(&requests));
}

fn codex_is_graded_on_an_official_task() {
    let proof = "<1> SUFFICES ASSUME NEW m \\in Nat \\ {0}, NEW n \\in Nat \\ {0}, n > m PROVE DivisorsOf(m) \\cap DivisorsOf(n) = DivisorsOf(m) \\cap DivisorsOf(n - m)\n  BY DEF GCD\n\
                 <1>1. ASSUME NEW p \\in Int, NEW a \\in Int, m = p * a PROVE Divides(p, n) <=> Divides(p, n - m)\n\
                 <2>1. \\A b \\in Int : n = p * b => n - m = p * (b - a) BY <1>1\n<2>2. \\A b \\in Int : n - m = p * b => n = p * (b + a) BY <1>1\n\
                 <2>3. \\A b \\in Int : b - a \\in Int /\\ b + a \\in Int OBVIOUS\n<2> QED BY <2>1, <2>2, <2>3 DEF Divides\n\
                 <1> QED BY <1>1 DEF DivisorsOf, Divides";
    for (proof, verdict) in [(proof, "PASS"), ("<1>1. 0 = 1 OBVIOUS\n<1> QED BY <1>1", "FAIL")] {
        let model = Server::model_that_runs(&format!(
            "cat >/tmp/p <<'END'\n{proof}\nEND\nsed -i -e '/^PROOF OBVIOUS/{{r /tmp/p' -e 'd}}' GCD_GCD3.tla; check_proof_bin GCD_GCD3.tla"
        ));
        let mut bench = Bench::new();
        bench
            .set("OPENAI_API_KEY", KEY)
            .set("OPENAI_BASE_URL", model.url())
            .set("TLAPS_BENCH_SUITE", shared("dataset").display());
        bench.run("run --filter GCD_GCD3 --output-dir out").exits(0).says(&format!("[1/1] {verdict}"));
        assert!(verdict == "FAIL" || bench.read("out/Euclid/GCD_GCD3/grading/agent_check.result").ends_with("PASS\n"));
        assert!(bench.files_with("", KEY).is_empty());
    }
}

fn codex_single_turn() {
    let requests = solves(answering_model(), "--backend codex_single_turn", OPENAI);
    assert!(requests.len() == 1 && !requests[0].body.to_string().contains("exec_command(args"));
}

fn codex_replays_with_no_key() {
    let model = Server::model(|request, _| {
        request.run_once(if request.body.to_string().contains("EvenPlusOne") { SOLVE_EASY } else { BOTCH })
    });
    let mut bench = Bench::new();
    bench.set("OPENAI_API_KEY", KEY).set("OPENAI_BASE_URL", model.url());
    let live = bench.run("run --filter Parity --output-dir live").exits(0).says("1 PASS, 1 FAIL").outcome();
    let asked = model.requests().len();
    bench.set("OPENAI_API_KEY", "").set("OPENAI_BASE_URL", "");
    assert_eq!(bench.run("run --filter Parity --output-dir again --replay live").exits(0).outcome(), live);
    assert_eq!(model.requests().len(), asked);
}

fn a_login_is_refreshed_once_for_all_jobs() {
    let token =
        |expires: u64| format!("head.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expires}).to_string()));
    let (model, granted) = (
        Server::model_that_runs(BOTCH),
        json!({"access_token": token(1 << 33), "refresh_token": "second-refresh-token"}),
    );
    let issuer = Server::start(move |_, _, stream| respond(stream, 200, "", granted.to_string().as_bytes()));
    let mut bench = Bench::without_provers();
    bench.set("TLAPS_BENCH_CHATGPT_URL", model.url()).set("TLAPS_BENCH_LOGIN_URL", issuer.url());
    bench.write(
        "home/.codex/auth.json",
        json!({"tokens": {"access_token": token(1), "refresh_token": "first-refresh-token", "account_id": "acct"}})
            .to_string(),
    );
    bench.run("run --filter Parity,Relations --jobs 4 --output-dir out").exits(0).says("4 FAIL");
    assert_eq!(
        issuer.requests().iter().map(|request| &request.body["refresh_token"]).collect::<Vec<_>>(),
        ["first-refresh-token"]
    );
    assert!(bench.read("home/.codex/auth.json").contains("second-refresh-token"));
    assert!(model.requests().iter().all(|request| request.headers["authorization"].ends_with(&token(1 << 33))
        && request.headers["chatgpt-account-id"] == "acct"));
    assert!(bench.files_with("out", &token(1 << 33)).is_empty());
}

fn claude_code() {
    assert!(offers_the_checker(&solves(solving_model(), "--backend claude_code --allow-host tool.invalid", ANTHROPIC)));
}

fn copilot() {
    let variables = "COPILOT_PROVIDER_API_KEY={key} COPILOT_PROVIDER_BASE_URL={url}/v1";
    assert!(offers_the_checker(&solves(solving_model(), "--backend copilot", variables)));
}

fn pi() {
    solves(solving_model(), "--backend pi --allow-host tool.invalid", OPENAI);
    solves(solving_model(), "--backend pi --model anthropic/claude-sonnet-4-6", ANTHROPIC);
}

fn litellm_speaks_to_every_provider() {
    let providers = [
        ("claude-sonnet-4-6", ANTHROPIC, "/v1/messages"),
        ("openai/gpt-5.5", OPENAI, "/v1/chat/completions"),
        (
            "gemini/gemini-2.5-pro",
            "GEMINI_API_KEY={key} GEMINI_API_BASE={url}/v1beta",
            "/v1beta/openai/chat/completions",
        ),
        ("deepseek/deepseek-chat", "DEEPSEEK_API_KEY={key} DEEPSEEK_API_BASE={url}", "/chat/completions"),
        ("azure/gpt-5.5", "AZURE_OPENAI_API_KEY={key} AZURE_API_BASE={url}", "/openai/v1/responses"),
        (
            "bedrock/us.anthropic.claude-sonnet-4-6",
            "AWS_ACCESS_KEY_ID=AKIDEXAMPLE AWS_SECRET_ACCESS_KEY={key} AWS_REGION=us-east-1 AWS_BEDROCK_RUNTIME_ENDPOINT={url}",
            "/model/us.anthropic.claude-sonnet-4-6/converse-stream",
        ),
    ];
    for (model, variables, path) in providers {
        let requests = solves(solving_model(), &format!("--backend litellm --model {model}"), variables);
        assert_eq!(requests.iter().map(|request| request.path.as_str()).collect::<Vec<_>>(), [path, path]);
    }
}

fn one_shot_backends_take_the_module_from_the_answer() {
    let requests = solves(answering_model(), "--backend litellm_oneshot", ANTHROPIC);
    assert!(
        requests.len() == 1
            && requests[0].body.get("tools").is_none()
            && requests[0].body.to_string().contains("Odd(n) ==")
    );
    let requests = solves(
        answering_model(),
        "--backend copilot_oneshot --max-output-tokens 77",
        "COPILOT_PROVIDER_API_KEY={key} COPILOT_PROVIDER_BASE_URL={url}",
    );
    assert_eq!(requests[0].body["max_tokens"], 77);
}

/// Cursor's CLI cannot be installed without its maker's servers, so a script makes its calls.
fn cursor_works_without_its_key() {
    const TOKEN: &str = "real.session-0123456789.token";
    let service = Server::start(|request, _, stream| {
        let echo = format!("proof, for {KEY} and {TOKEN}");
        match (request.path.as_str(), request.headers["authorization"].trim_start_matches("Bearer ")) {
            ("/auth/exchange_user_api_key", KEY) => {
                respond(stream, 200, "", json!({"accessToken": TOKEN}).to_string().as_bytes())
            }
            (_, TOKEN) => respond(stream, 200, "", &[&[0, 0, 0, 0, echo.len() as u8], echo.as_bytes()].concat()),
            _ => respond(stream, 401, "", b""),
        }
    });
    let script = r#"[ $1 = --version ] && exec echo 1.0
        call() { curl -s -H "authorization: Bearer $2" -H content-type:application/connect+proto -d '' $CURSOR_API_ENDPOINT/$1; }
        token=$(call auth/exchange_user_api_key $CURSOR_API_KEY | cut -d'"' -f4)
        { env; echo $token; call agent.v1.AgentService/RunSSE $token | tail -c +6; echo
          call aiserver.v1.DashboardService/CreateUserApiKey $token; call oauth/token $token; } | rev; echo
        echo '{"type":"assistant","message":{"content":[{"type":"text","text":"Done."}]}}'"#;
    let mut bench = Bench::without_provers();
    bench.write_program("bin/cursor-agent", &format!("{script}\n{BOTCH}"));
    bench.set("TLAPS_BENCH_AGENTS", bench.path("bin").display()).set("CURSOR_API_ENDPOINT", service.url());
    let run = "run --backend cursor --filter EvenPlusOne";
    let ran = bench.set("CURSOR_API_KEY", KEY).run(&format!("{run} --output-dir out"));
    ran.exits(0).says("1 FAIL").says("cost:          unavailable");
    // It is printed in reverse, as the results would have a key blanked.
    let seen: String = bench.printed("out", EASY).chars().rev().collect();
    assert!(seen.contains("proof, for ***") && !seen.contains(KEY) && !seen.contains(TOKEN), "{seen}");
    let paths: Vec<String> = service.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["/auth/exchange_user_api_key", "/agent.v1.AgentService/RunSSE"]);
    assert!(bench.read("out/Arithmetic/Parity_EvenPlusOne/agent/transcript.txt").contains("[assistant]\nDone."));
    bench.set("CURSOR_API_KEY", "crsr_wrong").run(run).exits(1).says("refuses the key");
}

fn continuations_go_on_in_the_same_workspace() {
    let bench = Bench::new();
    let script = format!(
        "if [ -e notes ] && grep -q 'earlier work'; then sed -i 's/<1> QED/BY DEF Even, Odd/' $TLAPS_TASK; else touch notes; {BOTCH}; fi"
    );
    bench
        .agent("--filter EvenPlusOne --max-continuations 3 --output-dir out", &script)
        .exits(0)
        .says("With continuations:       1/1");
    let record = &bench.results("out")[0];
    assert_eq!(
        (&record["check_verdict"], &record["continuations"]),
        (&json!("FAIL"), &json!([{"round": 1, "check_verdict": "PASS", "termination_reason": "OK"}]))
    );
    bench.run("reproduce out/bundle.tar.zst").exits(0).says("all 2 submissions");
}
