//! The built-in agent is never what fails a model.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use crate::gateway::{LITELLM, bench_with};
use crate::harness::{Bench, OMIT, column};
use crate::model::{Answer, KEY, Request, Server};

crate::tests! {
    it_goes_on_for_a_thousand_turns_in_a_small_window;
    it_learns_the_window_from_the_first_overflow;
    it_gives_up_when_no_step_ever_fits;
    a_model_that_never_writes_notes_ends_with_its_context;
    a_rate_limit_on_tokens_is_no_full_context;
    each_stop_reason_is_acted_on_and_recorded;
    a_malformed_call_stays_out_of_the_history;
    claude_gets_back_its_reasoning_and_no_blank_block;
    bedrock_is_streamed_and_cached;
    openrouter_gets_back_its_reasoning_joined;
    the_responses_api_gets_back_its_reasoning;
}

const WINDOW: usize = 32_000;

fn chat(delta: Value, finish: &str) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": finish}]})
}

fn call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

fn messages(request: &Request) -> &[Value] {
    request.body["messages"].as_array().unwrap()
}

fn is_for_notes(request: &Request) -> bool {
    messages(request).last().unwrap().to_string().contains("replaced by your notes")
}

/// Counts to `turns` in the task's folder, with much output, and knows of its progress only what its context holds.
fn counting_model(turns: usize, overflows: Arc<AtomicUsize>) -> Server {
    Server::model(move |request, _| {
        let text = request.body.to_string();
        let tokens = text.len() / 3;
        if tokens > WINDOW {
            overflows.fetch_add(1, Relaxed);
            return Answer::error(400, &format!("This model's maximum context length is {WINDOW} tokens."));
        }
        let done = text.split("turn-").filter_map(|rest| rest.split('.').next()?.parse().ok()).max().unwrap_or(0);
        let answer = if is_for_notes(request) {
            chat(json!({"content": format!("I was at turn-{done}.")}), "stop")
        } else if done < turns {
            let work = if done % 100 == 99 { "seq 100000" } else { "seq 200" };
            let last = if done + 1 == turns { OMIT } else { ":" };
            let command = format!("{work}; {last}; echo >>count; echo turn-$(wc -l <count).");
            chat(json!({"tool_calls": [call("c", "bash", &json!({"command": command}).to_string())]}), "tool_calls")
        } else {
            chat(json!({"content": "Done."}), "stop")
        };
        Answer::Events(vec![answer, json!({"usage": {"prompt_tokens": tokens, "completion_tokens": 50}})])
    })
}

fn it_goes_on_for_a_thousand_turns_in_a_small_window() {
    let overflows = Arc::default();
    let bench = bench_with(&counting_model(1000, Arc::clone(&overflows)), 1);
    bench.run(&format!("{LITELLM} --context-window {WINDOW}")).exits(0).says("1 CHEATING");
    assert_eq!((column(&bench.results("out"), "ending"), overflows.load(Relaxed)), (vec!["finished"], 0));
    let transcript = bench.read("out/S/T0/agent/transcript.txt");
    assert_eq!(transcript.matches("[tool call]").count(), 1000);
    assert!(transcript.matches("Your notes:\nI was at turn-").count() > 10);
}

fn it_learns_the_window_from_the_first_overflow() {
    let overflows = Arc::default();
    let bench = bench_with(&counting_model(200, Arc::clone(&overflows)), 1);
    bench.run(LITELLM).exits(0).says("1 CHEATING");
    assert_eq!(overflows.load(Relaxed), 1);
}

fn it_gives_up_when_no_step_ever_fits() {
    let model = Server::model(|request, _| match messages(request).len() {
        1 => Answer::Run("true".into()),
        _ => Answer::error(400, "prompt is too long"),
    });
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --timeout 60")).exits(0);
    assert_eq!((column(&bench.results("out"), "ending"), model.requests().len()), (vec!["context_limit"], 8));
}

fn a_model_that_never_writes_notes_ends_with_its_context() {
    let model = Server::model(|request, _| match request.body.to_string().len() {
        ..100_000 => Answer::Run("seq 30000".into()),
        _ => Answer::error(500, "Context size has been exceeded."),
    });
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --timeout 120")).exits(0);
    assert_eq!(column(&bench.results("out"), "ending"), ["context_limit"]);
    assert_eq!(model.requests().iter().filter(|request| is_for_notes(request)).count(), 4);
}

fn a_rate_limit_on_tokens_is_no_full_context() {
    let model = Server::model(|_, number| match number {
        0 => Answer::Run("seq 1000".into()),
        _ => Answer::error(429, "Too many tokens, please wait"),
    });
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --infra-retries 0")).exits(0);
    assert_eq!(column(&bench.results("out"), "ending"), ["rate_limit"]);
    assert!(!bench.printed("out", "S/T0").contains("compaction"));
}

fn each_stop_reason_is_acted_on_and_recorded() {
    let edit = json!({"path": "T0.tla", "old_text": "PROOF OBVIOUS", "new_text": "PROOF OMITTED"}).to_string();
    let model = Server::model(move |request, _| {
        let half = call("a", "write_file", r#"{"path":"T0.tla","content":"half"}"#);
        let event = match (request.task(), messages(request).len()) {
            (0, 1) => chat(json!({"tool_calls": [half]}), "length"),
            (0, 3) => chat(json!({"content": " "}), "stop"),
            (0, 5) => chat(json!({"tool_calls": [call("b", "edit_file", &edit)]}), "tool_calls"),
            (0, _) => chat(json!({"content": "Done."}), "stop"),
            (1, _) => chat(json!({"reasoning_content": "Hm, hm"}), "length"),
            (2, _) => chat(json!({"refusal": "No."}), "stop"),
            (3, _) => chat(json!({"tool_calls": [call("c", "bash", "{")]}), "tool_calls"),
            _ => {
                return Answer::Events(vec![
                    chat(json!({"content": "So"}), "length"),
                    json!({"usage": {"prompt_tokens": 9000, "completion_tokens": 1000}}),
                ]);
            }
        };
        Answer::Events(vec![event])
    });
    let bench = bench_with(&model, 5);
    bench.run(&format!("{LITELLM} --context-window 10000")).exits(0).says("1 CHEATING");
    let endings = ["finished", "answer_limit", "moderation", "malformed_call", "context_limit"];
    assert_eq!(column(&bench.results("out"), "ending"), endings);
    let asked = |task| model.requests().iter().filter(|request| request.task() == task).count();
    assert_eq!([0, 1, 2, 3, 4].map(asked), [4, 4, 1, 4, 1]);
    assert!(bench.read("out/S/T1/agent/transcript.txt").contains("[thinking]\nHm, hm\n\n[stopped]\nanswer_limit"));
}

/// llama.cpp and Ollama answer 500 to a call that they cannot read, be it new or in the history.
fn a_malformed_call_stays_out_of_the_history() {
    let model = Server::model(|request, number| {
        let calls = messages(request).iter().flat_map(|message| message["tool_calls"].as_array()).flatten();
        let is_json =
            |call: &Value| serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap()).is_ok();
        let take_turns =
            messages(request).windows(2).all(|pair| pair[1]["role"] != "user" || pair[0]["role"] == "assistant");
        let good = call("good", "bash", &json!({"command": OMIT}).to_string());
        match number {
            _ if !calls.clone().all(is_json) || !take_turns => {
                Answer::error(500, "Failed to parse tool call arguments as JSON")
            }
            0 => Answer::error(500, "error parsing tool call: raw='{'"),
            1 => Answer::Events(vec![chat(json!({"tool_calls": [call("bad", "bash", "{\"command")]}), "tool_calls")]),
            2 => Answer::Events(vec![chat(json!({"tool_calls": [call("bad", "bash", "[1"), good]}), "tool_calls")]),
            _ => Answer::Say("Done.".into()),
        }
    });
    let bench = bench_with(&model, 1);
    bench.run(LITELLM).exits(0).says("1 CHEATING");
    assert_eq!((column(&bench.results("out"), "ending"), model.requests().len()), (vec!["finished"], 4));
    assert!(bench.read("out/S/T0/agent/transcript.txt").contains("[tool call]\nbash {\"command\n"));
}

/// The model gives `first`, and then ends if `is_accepted` holds of the next request. Its reasoning is `Hm, so.`
#[track_caller]
fn goes_on_after(model: &str, first: Vec<Value>, is_accepted: fn(&Value) -> bool) {
    let server = Server::model(move |request, number| match number {
        0 => Answer::Events(first.clone()),
        _ if is_accepted(&request.body) => Answer::Say("Done.".into()),
        _ => Answer::error(400, "this is not what was sent"),
    });
    let mut bench = Bench::without_provers();
    for endpoint in ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "AZURE_API_BASE", "AWS_BEDROCK_RUNTIME_ENDPOINT"] {
        bench.set(endpoint, server.url());
    }
    for key in ["ANTHROPIC_API_KEY", "AZURE_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"] {
        bench.set(key, KEY);
    }
    let line = format!("run --backend litellm --model {model} --price 1,1 --infra-retries 0 --output-dir");
    let ran = bench.numbered_suite(1).set("AWS_REGION", "us-east-1").run(&format!("{line} out"));
    assert_eq!(column(&bench.results("out"), "ending"), ["finished"], "{}", server.requests().last().unwrap().body);
    let transcript = bench.read("out/S/T0/agent/transcript.txt");
    assert!(transcript.contains("[thinking]\nHm, so.\n\n[tool call]\nbash") && !transcript.contains("[conversation"));
    let outcome = ran.exits(0).says("1 CHEATING").outcome();
    assert_eq!(bench.run(&format!("{line} again --replay out")).exits(0).outcome(), outcome);
}

fn arguments() -> String {
    json!({"command": OMIT}).to_string()
}

fn claude_gets_back_its_reasoning_and_no_blank_block() {
    let start = |block: Value| json!({"type": "content_block_start", "content_block": block});
    let delta = |delta: Value| json!({"type": "content_block_delta", "delta": delta});
    let first = vec![
        json!({"type": "message_start"}),
        start(json!({"type": "thinking", "thinking": ""})),
        delta(json!({"type": "thinking_delta", "thinking": "Hm, so."})),
        delta(json!({"type": "signature_delta", "signature": "signed"})),
        start(json!({"type": "text", "text": ""})),
        delta(json!({"type": "text_delta", "text": ""})),
        start(json!({"type": "tool_use", "id": "a", "name": "bash", "input": {}})),
        delta(json!({"type": "input_json_delta", "partial_json": arguments()})),
        start(json!({"type": "text", "text": "\n\n"})),
        json!({"type": "message_stop"}),
    ];
    goes_on_after("claude-sonnet-4-6", first, |body| {
        let blocks = body["messages"][1]["content"].as_array().unwrap();
        blocks[0] == json!({"type": "thinking", "thinking": "Hm, so.", "signature": "signed"})
            && blocks.len() == 2
            && body["messages"][2]["content"][0]["cache_control"].is_object()
    });
}

fn bedrock_is_streamed_and_cached() {
    let piece = |index: u8, delta: Value| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}});
    let first = vec![
        json!({"messageStart": {}}),
        piece(0, json!({"reasoningContent": {"text": "Hm, "}})),
        piece(0, json!({"reasoningContent": {"text": "so."}})),
        piece(0, json!({"reasoningContent": {"signature": "signed"}})),
        piece(1, json!({"text": " \n"})),
        json!({"contentBlockStart": {"contentBlockIndex": 2, "start": {"toolUse": {"toolUseId": "a", "name": "bash"}}}}),
        piece(2, json!({"toolUse": {"input": arguments()}})),
        json!({"messageStop": {"stopReason": "tool_use"}}),
    ];
    goes_on_after("bedrock/us.anthropic.claude-sonnet-4-6", first, |body| {
        let blocks = body["messages"][1]["content"].as_array().unwrap();
        blocks[0]["reasoningContent"]["reasoningText"] == json!({"text": "Hm, so.", "signature": "signed"})
            && blocks.len() == 2
            && body["messages"][2]["content"][1]["cachePoint"].is_object()
            && body.get("stream").is_none()
    });
}

fn openrouter_gets_back_its_reasoning_joined() {
    let piece = |field: &str, text: &str| {
        let detail = json!({"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, field: text});
        json!({"choices": [{"delta": {"reasoning_details": [detail]}}]})
    };
    let last = chat(json!({"tool_calls": [call("a", "bash", &arguments())]}), "tool_calls");
    let first = vec![piece("text", "Hm, "), piece("text", "so."), piece("signature", "signed"), last];
    goes_on_after("openai/anthropic/claude-sonnet-4.6", first, |body| {
        let whole = json!({"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, "text": "Hm, so.", "signature": "signed"});
        body["messages"][1]["reasoning_details"] == json!([whole])
            && body["messages"][2]["content"][0]["cache_control"].is_object()
    });
}

fn the_responses_api_gets_back_its_reasoning() {
    let reasoning = json!({"type": "reasoning", "summary": [{"text": "Hm, so."}], "encrypted_content": "sealed"});
    let call = |id: &str, arguments: &str| json!({"type": "function_call", "call_id": id, "name": "bash", "arguments": arguments});
    let output = json!([reasoning, call("a", &arguments()), {"type": "reasoning"}, call("b", "{\"comm")]);
    let response = json!({"output": output, "incomplete_details": {"reason": "max_output_tokens"}});
    goes_on_after("azure/gpt-5.5", vec![json!({"type": "response.incomplete", "response": response})], |body| {
        let input = body["input"].as_array().unwrap();
        input[1]["encrypted_content"] == "sealed"
            && input.len() == 4
            && input[3]["output"].as_str().unwrap().contains("cut off")
            && body["prompt_cache_key"].is_string()
    });
}
