//! One answer on its way to the agent. It is metered and recorded when dropped, so also when it is cut off.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use hyper::StatusCode;
use hyper::body::Frame;
use tokio::sync::mpsc;

use super::clock::Wait;
use super::condense::Condenser;
use super::meter::Meter;
use super::policy::Admitted;
use super::recording::Answer;
use super::sse::Decoder;
use super::{Call, SessionState, Usage, faults};
use crate::ending::{Cause, Ending};

const MAX_ANSWER_BYTES: usize = 256 << 20;

pub(super) struct Exchange {
    admitted: Admitted,
    session: Arc<SessionState>,
    status: StatusCode,
    content_type: String,
    decoder: Decoder,
    meter: Meter,
    said: Condenser,
    wait: Wait,
}

impl Exchange {
    pub fn new(
        admitted: Admitted,
        session: Arc<SessionState>,
        status: StatusCode,
        content_type: String,
        wait: Wait,
    ) -> Self {
        let (meter, decoder, said) = (Meter::new(admitted.dialect), Decoder::default(), Condenser::default());
        Self { admitted, session, status, content_type, decoder, meter, said, wait }
    }

    fn take(&mut self, chunk: &[u8]) {
        for event in self.decoder.feed(chunk).into_iter().filter(|event| event["type"] != "ping") {
            self.wait.hear();
            self.meter.observe(&event);
            self.said.add(event);
        }
        self.meter.ended |= self.decoder.saw_done;
    }

    fn end(&mut self) {
        if let Some(document) = self.decoder.document() {
            self.meter.observe(&document);
            self.meter.ended = true;
        }
    }

    /// For a refusal or a recorded answer, whose wait is settled already.
    pub fn take_whole(mut self, body: &[u8]) {
        self.take(body);
        self.end();
        (self.meter.ended, self.meter.fault) = (true, None);
    }

    /// Reads to the end even if the agent has hung up, as the answer is paid for either way.
    pub async fn pump(mut self, mut response: reqwest::Response, chunks: mpsc::Sender<io::Result<Frame<Bytes>>>) {
        let mut is_awaited = true;
        while self.decoder.bytes().len() < MAX_ANSWER_BYTES {
            tokio::select! {
                () = chunks.closed(), if is_awaited && !self.meter.ended => {
                    is_awaited = false;
                    self.wait.hang_up();
                }
                chunk = response.chunk() => {
                    let Ok(Some(chunk)) = chunk else { break };
                    self.take(&chunk);
                    let _ = chunks.send(Ok(Frame::data(chunk))).await;
                }
            }
        }
        self.end();
        self.meter.fault = self.meter.fault.take().or_else(|| self.shortcoming());
        let was_cut = !self.meter.ended;
        drop(self);
        if was_cut {
            let _ = chunks.send(Err(io::Error::other("the provider's answer broke off"))).await;
        }
    }

    /// What is wrong with a body that has ended, and that holds no error.
    fn shortcoming(&self) -> Option<Ending> {
        let body = self.decoder.bytes();
        let is_stream = self.content_type.contains("event-stream");
        if !self.meter.ended && (self.meter.has_begun || is_stream || body.is_empty()) {
            Some(Ending::new(Cause::Outage, "its answer stalled or broke off"))
        } else {
            (!self.meter.has_begun).then(|| faults::of_status(200, None, &String::from_utf8_lossy(body)))
        }
    }

    fn charge(&self) -> Usage {
        // Of an answer that was cut off before its first word, we cannot know that it was free.
        let was_turned_away = !self.meter.has_begun && self.meter.fault.is_some();
        if !self.status.is_success() || was_turned_away {
            return Usage::default();
        }
        let shared = &self.session.shared;
        let usage = self.meter.usage(shared.settings.price.as_ref(), self.wait.try_began().elapsed().as_secs_f64());
        *shared.spent.lock().unwrap() += usage.cost_usd.unwrap_or(0.0);
        let mut tally = self.session.tally.lock().unwrap();
        tally.usage = tally.usage + usage;
        usage
    }

    fn record(&self, usage: Usage) {
        let as_it_came = || String::from_utf8_lossy(self.decoder.bytes()).into_owned();
        let answer = Answer {
            path: self.admitted.path.into(),
            status: self.status.as_u16(),
            content_type: self.content_type.clone(),
            body: self.said.stream(self.decoder.saw_done).unwrap_or_else(as_it_came),
            whole: self.meter.ended && self.meter.fault.as_ref().is_none_or(Ending::is_the_models),
            usage,
        };
        let secrets = &self.session.shared.settings.secrets;
        if let Err(error) = self.session.recorder.lock().unwrap().record(&self.admitted.body, &answer, secrets) {
            tracing::warn!("cannot record model traffic: {error:#}");
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.admitted.is_inference {
            let usage = self.charge();
            (self.session.settings.on_call)(Call::Answered);
            self.record(usage);
        }
        if self.meter.ended || self.meter.fault.is_some() {
            self.wait.settle(self.meter.fault.take());
        }
    }
}
