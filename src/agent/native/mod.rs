//! Our own agent, for the `litellm` and one-shot backends. It runs inside the sandbox like any other.

mod orders;
mod tools;

mod client;
mod context;
mod history;

mod work;

use std::io::Read;

use anyhow::{Result, bail};

use self::client::{Client, Reply};
use self::history::History;
pub(crate) use self::orders::{ORDERS_VARIABLE, Orders};
use self::work::Work;
use crate::support::download;

/// The hidden subcommand that runs [`agent_main`].
pub(crate) const AGENT_COMMAND: &str = "__agent";

pub(crate) fn agent_main() -> Result<()> {
    let orders: Orders = serde_json::from_str(&std::env::var(ORDERS_VARIABLE)?)?;
    let mut prompt = String::new();
    std::io::stdin().read_to_string(&mut prompt)?;
    let client = Client::new(&orders)?;
    let Some(file) = &orders.answer_file else {
        return download::block_on(Work::new(&orders, client, &prompt).until_done());
    };
    match download::block_on(client.ask(&History::new(&orders, &prompt).request()))? {
        Reply::Answer(said, _) => {
            work::log(&said);
            Ok(std::fs::write(file, said.turn.text)?)
        }
        Reply::Refused(refusal) => bail!(refusal),
    }
}
