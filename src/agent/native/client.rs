//! Asks the model, through the gateway.

use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::orders::Orders;
use crate::ending::{Cause, Ending};
use crate::gateway::format::sse::Decoder;
use crate::gateway::format::{Said, faults};
use crate::gateway::{CAUSE_HEADER, Meter};
use crate::support::download;

/// The gateway retries until an answer starts. These are for answers that break off.
const TRIES: u32 = 6;

pub(crate) enum Reply {
    /// With the tokens that the request and the answer have filled, if the provider says.
    Answer(Said, Option<u64>),
    /// The provider objects to something in the conversation.
    Refused(Ending),
}

pub(crate) struct Client<'a> {
    orders: &'a Orders,
    http: reqwest::Client,
}

impl<'a> Client<'a> {
    pub(crate) fn new(orders: &'a Orders) -> Result<Self> {
        Ok(Self { orders, http: download::client(&orders.url).build()? })
    }

    pub(crate) async fn ask(&self, request: &Value) -> Result<Reply> {
        let mut trouble = anyhow!("the model was not asked");
        for tries in 0..TRIES {
            tokio::time::sleep(Duration::from_millis(100) * ((1 << tries) - 1)).await;
            trouble = match self.ask_once(request).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(fault)) if fault.is_the_models() => return Ok(Reply::Refused(fault)),
                Ok(Err(fault)) if fault.cause.may_pass() => fault.into(),
                Ok(Err(fault)) => return Err(fault.into()),
                Err(error) if error.is::<reqwest::Error>() => error.context("the model's answer broke off"),
                Err(error) => return Err(error),
            };
        }
        Err(trouble.context(format!("no answer in {TRIES} tries")))
    }

    /// The inner error is one that may be worth another try, or that the conversation has caused.
    async fn ask_once(&self, request: &Value) -> Result<Result<Reply, Ending>> {
        let post = self.http.post(&self.orders.url).bearer_auth(&self.orders.token);
        let response = post.header("anthropic-version", "2023-06-01").json(request).send().await?;
        let cause = response.headers().get(CAUSE_HEADER).and_then(|name| name.to_str().ok());
        let cause = cause.and_then(|name| serde_json::from_value(name.into()).ok());
        let (status, body) = (response.status(), response.bytes().await?);
        let fault_in_body = || faults::of_status(status.as_u16(), None, &String::from_utf8_lossy(&body));
        if !status.is_success() {
            // A rate limit may speak of too many tokens too, so the cause is the gateway's to say.
            let fault = fault_in_body();
            return match cause {
                Some(cause) => Ok(Err(Ending { cause, ..fault })),
                None => Err(anyhow!(fault.detail.unwrap_or_default())),
            };
        }
        let (events, mut meter) = (Decoder::all_in(&body), Meter::new(self.orders.dialect));
        events.iter().for_each(|event| meter.observe(event));
        Ok(match meter.fault.take() {
            Some(fault) => Err(fault),
            None if !meter.has_begun => Err(Ending { cause: Cause::Unknown, ..fault_in_body() }),
            None => Ok(Reply::Answer(Said::in_events(self.orders.dialect, &events), meter.tokens().context_tokens())),
        })
    }
}
