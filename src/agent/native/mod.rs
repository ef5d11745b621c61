//! Our own agent, for the `litellm` and one-shot backends. It runs inside the sandbox like any other.

mod conversation;
mod tools;

use std::io::Read;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::conversation::{Conversation, Turn};
use crate::ending::Ending;
use crate::gateway::sse::Decoder;
use crate::gateway::{Dialect, error_in};
use crate::support::{download, excerpt};

/// The hidden subcommand that runs [`agent_main`].
pub const AGENT_COMMAND: &str = "__agent";
pub const ORDERS_VARIABLE: &str = "TLAPS_BENCH_AGENT_ORDERS";
/// The gateway retries until an answer starts. These are for answers that break off.
const TRIES: u32 = 6;

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub url: String,
    pub token: String,
    pub dialect: Dialect,
    pub model: String,
    pub effort: Option<String>,
    /// With this, there are no tools and the one answer goes here.
    pub answer_file: Option<String>,
}

pub fn agent_main() -> Result<()> {
    let orders: Orders = serde_json::from_str(&std::env::var(ORDERS_VARIABLE)?)?;
    let mut prompt = String::new();
    std::io::stdin().read_to_string(&mut prompt)?;
    let client = download::client(&orders.url).build()?;
    let mut conversation = Conversation::new(&orders, &prompt);
    download::block_on(async {
        loop {
            let turn = ask(&client, &orders, &mut conversation).await?;
            let calls =
                turn.calls.iter().map(|call| json!({"type": "tool_use", "name": call.name, "input": call.arguments}));
            emit("assistant", std::iter::once(json!({"type": "text", "text": turn.text})).chain(calls));
            if let Some(file) = &orders.answer_file {
                return Ok(std::fs::write(file, turn.text)?);
            }
            if turn.calls.is_empty() {
                return Ok(());
            }
            let results: Vec<String> = turn.calls.iter().map(|call| tools::run(&call.name, &call.arguments)).collect();
            emit("user", results.iter().map(|result| json!({"type": "tool_result", "content": result})));
            conversation.add_results(&turn.calls, &results);
        }
    })
}

fn emit(role: &str, content: impl Iterator<Item = Value>) {
    println!("{}", json!({"type": role, "message": {"content": content.collect::<Vec<_>>()}}));
}

async fn ask(client: &reqwest::Client, orders: &Orders, conversation: &mut Conversation<'_>) -> Result<Turn> {
    let body = conversation.request();
    for tries in 0..TRIES {
        tokio::time::sleep(Duration::from_millis(100) * ((1 << tries) - 1)).await;
        let request =
            client.post(&orders.url).bearer_auth(&orders.token).header("anthropic-version", "2023-06-01").json(&body);
        let Ok(response) = request.send().await else { continue };
        let status = response.status();
        let Ok(answer) = response.bytes().await else { continue };
        if !status.is_success() {
            bail!("HTTP {status}: {}", excerpt(&String::from_utf8_lossy(&answer), 2000));
        }
        let mut decoder = Decoder::default();
        let events = decoder.feed(&answer);
        let events = decoder.document().map_or(events, |whole| vec![whole]);
        // To ask again would give the model a second try.
        if let Some(refusal) = events.iter().filter_map(error_in).find(Ending::is_the_models) {
            bail!("{refusal}");
        }
        if let Some(turn) = conversation.add_answer(&events) {
            return Ok(turn);
        }
    }
    bail!("the model's answer broke off {TRIES} times")
}
