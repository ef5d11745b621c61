//! Scripted providers that each enforce a rule of the real one.

use serde_json::{Value, json};

use crate::gateway::{LITELLM, bench_with};
use crate::harness::{BOTCH, Bench, column};
use crate::model::{Answer, KEY, Request, Server, respond};

crate::tests! {
    a_chatgpt_login_gets_a_model_that_it_serves_and_is_not_billed: Program("codex");
    azure_gets_no_field_that_only_openai_takes: Program("codex");
    claude_code_does_without_a_capability_that_is_rejected: Program("claude");
    copilot_gets_a_model_that_it_serves_and_caches_it: Program("copilot");
    pi_speaks_to_both_subscriptions: Program("pi");
    a_refresh_outlasts_an_outage_but_not_a_refusal: Program("codex");
    aws_credentials_are_renewed;
    a_proxy_cannot_be_made_to_fetch_or_search: Program("curl");
    a_daily_or_spent_quota_is_no_rate_limit;
    a_message_names_the_url_and_what_came_back;
}

/// A model that does the task, unless `objection` has one.
fn strict(objection: impl Fn(&Request, usize) -> Option<Answer> + Send + Sync + 'static) -> Server {
    Server::model(move |request, number| objection(request, number).unwrap_or_else(|| request.run_once(BOTCH)))
}

fn unless(is_kept: bool, rule: &str) -> Option<Answer> {
    (!is_kept).then(|| Answer::error(400, rule))
}

#[track_caller]
fn finishes(bench: &mut Bench, options: &str) {
    let ran =
        bench.numbered_suite(1).run(&format!("run --skip-preflight --infra-retries 0 --output-dir out {options}"));
    assert_eq!(column(&bench.results("out"), "ending"), ["finished"], "{}", ran.text);
    assert!(bench.read("out/S/T0/agent/solution.tla").contains("<1> QED"), "{}", bench.printed("out", "S/T0"));
    assert!(!bench.read("out/S/T0/agent/transcript.txt").contains("[conversation"));
    std::fs::remove_dir_all(bench.path("out")).unwrap();
}

fn chatgpt() -> Server {
    strict(|request, _| {
        unless(
            request.body["model"] != "gpt-5.5",
            "The model is not supported when using Codex with a ChatGPT account.",
        )
        .or(unless(request.headers["authorization"].ends_with(KEY), "Only a login is taken here."))
    })
}

fn a_chatgpt_login_gets_a_model_that_it_serves_and_is_not_billed() {
    let mut bench = Bench::without_provers();
    let saved =
        json!({"auth_mode": "chatgpt", "OPENAI_API_KEY": "sk-billed-0123456789", "tokens": {"access_token": KEY}});
    bench.write("home/.codex/auth.json", saved.to_string());
    // A request for OpenAI's own API would end at this closed port.
    finishes(bench.set("TLAPS_BENCH_CHATGPT_URL", chatgpt().url()).set("HTTPS_PROXY", "http://127.0.0.1:1"), "");
}

fn azure_gets_no_field_that_only_openai_takes() {
    let azure = strict(|request, _| {
        unless(!request.body.to_string().contains("internal_chat_message_metadata_passthrough"), "Unknown parameter")
    });
    finishes(Bench::without_provers().set("AZURE_OPENAI_API_KEY", KEY).set("AZURE_API_BASE", azure.url()), "");
}

fn claude_code_does_without_a_capability_that_is_rejected() {
    let anthropic = strict(|request, _| {
        let error =
            json!({"type": "invalid_request_error", "message": "output_config.effort: Extra inputs are not permitted"});
        let body = json!({"type": "error", "error": error}).to_string();
        request.body["output_config"].get("effort").map(|_| Answer::Error(400, "", body))
    });
    let mut bench = Bench::without_provers();
    finishes(bench.set("ANTHROPIC_API_KEY", KEY).set("ANTHROPIC_BASE_URL", anthropic.url()), "--backend claude_code");
    assert!(anthropic.requests()[0].body["output_config"]["effort"].is_string());
}

fn copilot_gets_a_model_that_it_serves_and_caches_it() {
    let is_cached = |request: &Request| request.body.to_string().contains("cache_control");
    let github = strict(move |request, number| {
        let error =
            json!({"error": {"message": "The requested model is not supported.", "code": "model_not_supported"}});
        // At first it says so for no reason.
        (number < 4 || request.body["model"] == "claude-opus-4.8")
            .then(|| Answer::Error(400, "", error.to_string()))
            .or(unless(request.path == "/v1/messages" && is_cached(request), "This would not be cached."))
    });
    let mut bench = Bench::without_provers();
    finishes(bench.set("GH_TOKEN", KEY).set("TLAPS_BENCH_COPILOT_URL", github.url()), "--backend copilot");
    let proxy = strict(move |request, _| unless(is_cached(request), "This would not be cached."));
    finishes(bench.set("COPILOT_PROVIDER_BASE_URL", proxy.url()), "--backend copilot");
}

fn pi_speaks_to_both_subscriptions() {
    let claude = strict(|request, _| {
        let is_claude_code =
            request.body["system"][0]["text"].as_str().is_some_and(|text| text.contains("Claude Code"));
        unless(is_claude_code && request.headers["authorization"].ends_with(KEY), "This login is for Claude Code.")
            .or(unless(request.body.get("fallbacks").is_none(), "Another model would answer."))
    });
    let (mut bench, login) = (Bench::without_provers(), json!({"access": KEY}));
    bench.write("home/.pi/agent/auth.json", json!({"anthropic": login, "openai-codex": login}).to_string());
    bench.set("TLAPS_BENCH_CLAUDE_URL", claude.url()).set("TLAPS_BENCH_CHATGPT_URL", chatgpt().url());
    finishes(&mut bench, "--backend pi --model claude-fable-5-1");
    finishes(&mut bench, "--backend pi");
}

fn a_refresh_outlasts_an_outage_but_not_a_refusal() {
    let issuer = Server::start(|request, number, stream| match (number, request.body["refresh_token"].as_str()) {
        (0, _) => respond(stream, 503, "", b"down"),
        (1, _) => {}
        (_, Some("good")) => respond(stream, 200, "", json!({"access_token": KEY}).to_string().as_bytes()),
        _ => respond(stream, 400, "", br#"{"error":"invalid_grant"}"#),
    });
    let model =
        strict(|request, _| (!request.headers["authorization"].ends_with(KEY)).then(|| Answer::error(401, "expired")));
    let mut bench = Bench::without_provers();
    let log_in = |bench: &Bench, refresh: &str| {
        bench.write(
            "home/.codex/auth.json",
            json!({"tokens": {"access_token": "old", "refresh_token": refresh}}).to_string(),
        )
    };
    log_in(&bench, "good");
    finishes(bench.set("TLAPS_BENCH_CHATGPT_URL", model.url()).set("TLAPS_BENCH_LOGIN_URL", issuer.url()), "");
    log_in(&bench, "spent");
    bench.run("run --skip-preflight").exits(1).says("cannot refresh the saved login").says("invalid_grant");
}

fn aws_credentials_are_renewed() {
    // The first token has expired when it is given, and the second expires early.
    let aws = r#"echo >>$HOME/calls; n=$(wc -l <$HOME/calls); [ $n = 1 ] && year=2020 || year=2999
        echo '{"AccessKeyId":"id","SecretAccessKey":"secret","SessionToken":"token'$n'","Expiration":"'$year'-01-01T00:00:00+00:00"}'"#;
    let bedrock = strict(|request, number| {
        let is_current = request.headers["x-amz-security-token"] == if number == 0 { "token2" } else { "token3" };
        (!is_current).then(|| Answer::error(403, "The security token included in the request is expired"))
    });
    let mut bench = Bench::without_provers();
    bench.write_program("home/aws", aws);
    bench.set("PATH", format!("{}:/usr/bin:/bin", bench.path("home").display())).set("AWS_REGION", "us-east-1");
    bench.set("AWS_BEDROCK_RUNTIME_ENDPOINT", bedrock.url());
    finishes(&mut bench, "--backend litellm --model bedrock/us.anthropic.claude-sonnet-4-6");
    assert_eq!(bedrock.requests().len(), 3);
}

fn a_proxy_cannot_be_made_to_fetch_or_search() {
    let file = json!({"type": "file", "file": {"file_id": "https://example.org/Proof.tla"}});
    let bodies = [
        json!({"model": "gpt-5.5", "messages": [{"role": "user", "content": [file]}]}),
        json!({"model": "gpt-5.5", "tools": [{"type": "function", "googleSearch": {}}]}),
        json!({"model": "gpt-5.5", "tools": [{"type": "function", "function": {"name": "f"}}]}),
    ];
    let ask = |body: &Value| {
        format!(
            r#"curl -so /dev/null -w '%{{http_code}} ' -H "x-api-key: $OPENAI_API_KEY" $OPENAI_BASE_URL/chat/completions -d '{body}';"#
        )
    };
    let proxy = Server::model_that_runs("");
    let bench = bench_with(&proxy, 1);
    bench.agent("--model gpt-5.5 --output-dir out", &(bodies.iter().map(ask).collect::<String>() + BOTCH)).exits(0);
    assert_eq!((bench.printed("out", "S/T0").as_str(), proxy.requests().len()), ("400 400 200 ", 1));
}

fn a_daily_or_spent_quota_is_no_rate_limit() {
    let gemini = |quota: &str| {
        let details = json!([{"violations": [{"quotaId": quota}]}, {"retryDelay": "30s"}]);
        json!([{"error": {"message": "Please check your plan and billing details.", "details": details}}])
    };
    let table = [
        (gemini("GenerateRequestsPerMinutePerProjectPerModel"), "rate_limit", false),
        (gemini("GenerateRequestsPerDayPerProjectPerModel"), "quota", true),
        (json!({"error": {"code": "credit_balance_exhausted"}}), "quota", false),
        (json!({"error": {"code": "organization_usage_limit_exceeded"}}), "quota", false),
    ];
    for (error, cause, is_renewed) in table {
        let bench = bench_with(&Server::model(move |_, _| Answer::Error(429, "", error.to_string())), 1);
        bench.run(&format!("{LITELLM} --infra-retries 0 --quota-max-waits 0"));
        let ending = &bench.journal("out", "ended")[0]["ending"];
        assert!(ending["cause"] == cause && ending["renewal_secs"].is_u64() == is_renewed, "{ending}");
    }
}

fn a_message_names_the_url_and_what_came_back() {
    const PAGE: &str = "<html><style>a{}</style><title>Sign in</title>";
    let table = [
        (200, "content-type: text/html\r\n", PAGE, "HTTP 200 with an HTML page, not a model's answer: Sign in"),
        (200, "content-type: text/event-stream\r\n", PAGE, "HTTP 200 with an HTML page"),
        (404, "", "no such route", "HTTP 404 no such route"),
        (308, "location: http://127.0.0.1:1/v1\r\n", "", "HTTP 308 redirects to http://127.0.0.1:1/v1"),
    ];
    for (status, headers, body, message) in table {
        let server = Server::model(move |_, _| Answer::Error(status, headers, body.into()));
        let mut bench = bench_with(&server, 1);
        bench.set("OPENAI_BASE_URL", format!("http://me:{KEY}@{}/v1", server.address));
        bench
            .run(&format!("{LITELLM} --infra-retries 0"))
            .says(&format!("{}/v1/chat/completions: {message}", server.url()));
        assert!(bench.files_with("out", "broke off").is_empty() && bench.files_with("out", KEY).is_empty());
    }
    let mut bench = Bench::without_provers();
    let ran = bench
        .numbered_suite(1)
        .set("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
        .run(&format!("{LITELLM} --infra-retries 0"));
    ran.says("http://127.0.0.1:1/v1/chat/completions: ").says("refused");
}
