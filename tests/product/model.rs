//! Servers on loopback: a plain one, and a scripted model that speaks each provider's format.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};

/// What every answer reports.
pub const INPUT_TOKENS: u64 = 1000;
pub const CACHED_TOKENS: u64 = 400;
pub const OUTPUT_TOKENS: u64 = 50;
/// Made up, like every key in these tests.
pub const KEY: &str = "sk-real-0123456789abcdef";

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

pub struct Server {
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `answer` gets each request, how many came before it, and the connection.
    pub fn start(answer: impl Fn(&Request, usize, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (requests, answer) = (requests.clone(), answer.clone());
                std::thread::spawn(move || {
                    let Some(request) = read_request(&stream) else { return };
                    let number = {
                        let mut seen = requests.lock().unwrap();
                        seen.push(request.clone());
                        seen.len() - 1
                    };
                    answer(&request, number, &mut stream);
                });
            }
        });
        server
    }

    pub fn model(script: impl Fn(&Request, usize) -> Answer + Send + Sync + 'static) -> Self {
        Self::start(move |request, number, stream| script(request, number).send(request, stream))
    }

    /// Runs `command`, and then says that it is done.
    pub fn model_that_runs(command: &str) -> Self {
        let command = command.to_owned();
        Self::model(move |request, _| request.run_once(&command))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let headers: HashMap<_, _> = head
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    Some(Request {
        path: head.first()?.split(' ').nth(1)?.to_owned(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

pub fn respond(stream: &mut TcpStream, status: u16, headers: &str, body: &[u8]) {
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
}

pub enum Answer {
    Say(String),
    Run(String),
    /// In the format of the path that was asked.
    Events(Vec<Value>),
    /// A status, more header lines, and a body.
    Error(u16, &'static str, String),
    /// Half of an answer, then the connection closes.
    Cut,
    /// Half of an answer, then silence.
    Stall,
}

impl Request {
    /// The name of the agent's shell tool, and of that tool's argument.
    fn shell_tool(&self) -> Option<(&'static str, &'static str)> {
        let body = self.body.to_string();
        [("exec", ""), ("exec_command", "cmd"), ("shell_command", "command"), ("Bash", "command"), ("bash", "command")]
            .into_iter()
            .find(|(name, _)| body.contains(&format!("\"name\":\"{name}\"")))
    }

    /// The number of the task that it is about, in a numbered suite.
    pub fn task(&self) -> usize {
        let body = self.body.to_string();
        body.split(".tla")
            .find_map(|before| before.rsplit_once('T')?.1.parse().ok())
            .expect("the prompt names its task")
    }

    pub fn run_once(&self, command: &str) -> Answer {
        if self.shell_tool().is_none() || self.body.to_string().contains("call_1") {
            Answer::Say("Done.".into())
        } else {
            Answer::Run(command.into())
        }
    }
}

impl Answer {
    pub fn error(status: u16, message: &str) -> Self {
        Self::Error(status, "", json!({"error": {"message": message}}).to_string())
    }

    pub fn send(self, request: &Request, stream: &mut TcpStream) {
        let (text, call) = match &self {
            Self::Error(status, headers, body) => return respond(stream, *status, headers, body.as_bytes()),
            Self::Events(events) if request.path.ends_with("converse-stream") => {
                return send_aws_events(stream, events);
            }
            Self::Events(events) => return send_events(request, stream, events, true),
            Self::Say(text) => (text.as_str(), None),
            Self::Cut | Self::Stall => ("Let me think", None),
            Self::Run(command) => {
                let (name, argument) = request.shell_tool().expect("the agent has a shell");
                let mut arguments = json!({argument: command});
                // Codex and Copilot would otherwise come back before a slow command has ended.
                match name {
                    // Codex's newer models reach their tools through JavaScript.
                    "exec" => {
                        let call = json!({"cmd": command, "yield_time_ms": 30_000});
                        let wait = r#"// @exec: {"yield_time_ms": 120000}"#;
                        arguments = format!("{wait}\ntext((await tools.exec_command({call})).output)").into();
                    }
                    "exec_command" => arguments["yield_time_ms"] = 30_000.into(),
                    "bash" if request.body.to_string().contains("initial_wait") => {
                        (arguments["description"], arguments["initial_wait"]) = ("prove".into(), 120.into())
                    }
                    _ => {}
                }
                ("", Some((name, arguments)))
            }
        };
        let events = match request.path.split('?').next().unwrap().rsplit('/').next().unwrap() {
            "responses" => responses(text, call),
            "completions" => chat(text, call),
            "messages" => messages(text, call),
            "converse-stream" => return send_aws_events(stream, &converse(text, call)),
            _ => return respond(stream, 404, "", b"{}"),
        };
        send_events(request, stream, &events, !matches!(self, Self::Cut | Self::Stall));
        if matches!(self, Self::Stall) {
            let _ = stream.read(&mut [0]);
        }
    }
}

type Call<'a> = Option<(&'a str, Value)>;

fn responses(text: &str, call: Call) -> Vec<Value> {
    let item = match call {
        Some((name, Value::String(input))) => {
            json!({"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_1", "name": name, "input": input})
        }
        Some((name, arguments)) => {
            json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": name, "arguments": arguments.to_string()})
        }
        None => {
            json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]})
        }
    };
    let usage = json!({"input_tokens": INPUT_TOKENS, "input_tokens_details": {"cached_tokens": CACHED_TOKENS}, "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 10}, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
    vec![
        json!({"type": "response.created", "response": {"id": "resp_1"}}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": item}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": "resp_1", "status": "completed", "output": [item], "usage": usage}}),
    ]
}

fn chat(text: &str, call: Call) -> Vec<Value> {
    let chunk = |delta: Value, finish: Value| json!({"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    let mut events = vec![chunk(json!({"role": "assistant", "content": text}), Value::Null)];
    if let Some((name, arguments)) = &call {
        let arguments = arguments.to_string();
        events.push(chunk(json!({"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments[..5]}}]}), Value::Null));
        events
            .push(chunk(json!({"tool_calls": [{"index": 0, "function": {"arguments": arguments[5..]}}]}), Value::Null));
    }
    events.push(chunk(json!({}), json!(if call.is_some() { "tool_calls" } else { "stop" })));
    events.push(json!({"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [], "usage": {"prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS, "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS}}}));
    events
}

fn messages(text: &str, call: Call) -> Vec<Value> {
    let (block, delta, stop) = match call {
        Some((name, arguments)) => (
            json!({"type": "tool_use", "id": "call_1", "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        ),
        None => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn"),
    };
    let usage = json!({"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "cache_creation_input_tokens": 0, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"id": format!("msg_{stop}"), "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]
}

fn converse(text: &str, call: Call) -> Vec<Value> {
    let piece = |delta: Value| json!({"contentBlockDelta": {"contentBlockIndex": 0, "delta": delta, "p": "abc"}});
    let mut events = vec![json!({"messageStart": {"role": "assistant"}})];
    match &call {
        Some((name, input)) => {
            let (start, input) = (json!({"toolUse": {"toolUseId": "call_1", "name": name}}), input.to_string());
            events.push(json!({"contentBlockStart": {"contentBlockIndex": 0, "start": start}}));
            events.extend([&input[..5], &input[5..]].map(|part| piece(json!({"toolUse": {"input": part}}))));
        }
        None => events.push(piece(json!({"text": text}))),
    }
    let usage = json!({"inputTokens": INPUT_TOKENS - CACHED_TOKENS, "cacheReadInputTokens": CACHED_TOKENS, "outputTokens": OUTPUT_TOKENS});
    events.push(json!({"messageStop": {"stopReason": if call.is_some() { "tool_use" } else { "end_turn" }}}));
    events.push(json!({"metadata": {"usage": usage}}));
    events
}

/// Each event is an object whose one key is its type.
pub fn aws_frames(events: &[Value]) -> Vec<u8> {
    let mut body = Vec::new();
    for (kind, payload) in events.iter().flat_map(|event| event.as_object().unwrap()) {
        let name = if kind.ends_with("Exception") { ":exception-type" } else { ":event-type" };
        let header = Header::new(name, HeaderValue::String(kind.clone().into()));
        write_message_to(&Message::new(payload.to_string()).add_header(header), &mut body).unwrap();
    }
    body
}

fn send_aws_events(stream: &mut TcpStream, events: &[Value]) {
    respond(stream, 200, "content-type: application/vnd.amazon.eventstream\r\n", &aws_frames(events));
}

fn send_events(request: &Request, stream: &mut TcpStream, events: &[Value], is_whole: bool) {
    let event = |event: &Value| {
        format!(
            "{}data: {event}\n\n",
            event["type"].as_str().map(|kind| format!("event: {kind}\n")).unwrap_or_default()
        )
    };
    let body: String = events.iter().take(if is_whole { usize::MAX } else { 1 }).map(event).collect();
    let done = if is_whole && request.path.ends_with("completions") { "data: [DONE]\n\n" } else { "" };
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    let _ = stream.write_all(format!("{head}{body}{done}").as_bytes());
}
