//! One request and its answer. It is metered and recorded when dropped, so also when it is cut off.

use std::io;
use std::sync::Arc;

use hyper::StatusCode;
use hyper::body::Frame;

use super::format::condense::Condenser;
use super::format::sse::Decoder;
use super::format::{Said, Stop, faults};
use super::http::Chunks;
use super::inlet::Inlet;
use super::meter::{Meter, Sizes};
use super::policy::Admitted;
use super::recording::Answer;
use super::session::SessionState;
use super::usage::Usage;
use super::wait::Wait;
use crate::ending::{Cause, Ending};

pub(crate) enum Stage {
    /// Nothing is owed for it.
    Unsent,
    /// The provider may be at work on it.
    Sent,
    Answered {
        status: StatusCode,
        content_type: String,
    },
}

pub(crate) struct Exchange {
    pub admitted: Admitted,
    pub session: Arc<SessionState>,
    pub wait: Wait,
    pub stage: Stage,
    /// Where it goes, as messages name it.
    pub url: String,
    decoder: Decoder,
    meter: Meter,
    condensed: Condenser,
}

impl Exchange {
    pub(crate) fn begin(admitted: Admitted, session: Arc<SessionState>) -> Self {
        Self {
            wait: Wait::begin(session.clone(), admitted.is_inference),
            meter: Meter::new(admitted.dialect),
            admitted,
            session,
            stage: Stage::Unsent,
            url: "the recording".into(),
            decoder: Decoder::default(),
            condensed: Condenser::default(),
        }
    }

    fn take(&mut self, chunk: &[u8]) {
        for event in self.decoder.feed(chunk).into_iter().filter(|event| event["type"] != "ping") {
            self.wait.hear();
            self.meter.observe(&event);
            self.condensed.add(event);
        }
        self.meter.ended |= self.decoder.saw_done;
    }

    fn end(&mut self) {
        if let Some(document) = self.decoder.document() {
            self.meter.observe(&document);
            self.meter.ended = true;
        }
    }

    /// For a refusal or a recorded answer. `fault` is how a refusal ends the wait.
    pub(crate) fn take_whole(mut self, status: StatusCode, content_type: &str, body: &str, fault: Option<Ending>) {
        self.stage = Stage::Answered { status, content_type: content_type.to_owned() };
        self.take(body.as_bytes());
        self.end();
        self.meter.ended = true;
        if !status.is_success() {
            self.meter.fault = None;
            self.learn_window(fault.as_ref());
            self.wait.settle(fault);
        }
    }

    /// Reads to the end even if the agent has hung up, as the answer is paid for either way.
    pub(crate) async fn pump(mut self, mut inlet: Inlet, chunks: Chunks) {
        self.stage = Stage::Answered { status: inlet.status, content_type: inlet.header("content-type").to_owned() };
        let mut is_awaited = true;
        loop {
            tokio::select! {
                () = chunks.closed(), if is_awaited && !self.meter.ended => {
                    is_awaited = false;
                    self.wait.hang_up();
                }
                chunk = inlet.next() => {
                    let Some(chunk) = chunk else { break };
                    self.take(&chunk);
                    let _ = chunks.send(Ok(Frame::data(chunk))).await;
                }
            }
        }
        self.end();
        let was_cut = self.has_broken_off(&inlet);
        self.meter.fault = self.meter.fault.take().or_else(|| self.shortcoming(was_cut));
        drop(self);
        if was_cut {
            let _ = chunks.send(Err(io::Error::other("the provider's answer broke off"))).await;
        }
    }

    fn body(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.decoder.bytes())
    }

    fn has_broken_off(&self, inlet: &Inlet) -> bool {
        let is_stream = inlet.header("content-type").contains("event-stream");
        let began_as_an_answer = || {
            let body = self.body();
            body.trim().is_empty() || body.trim_start().starts_with('{') || (is_stream && !faults::is_page(&body))
        };
        !self.meter.ended && (self.meter.has_begun || began_as_an_answer())
    }

    /// What is wrong with a body that has ended, and that holds no error.
    fn shortcoming(&self, was_cut: bool) -> Option<Ending> {
        if was_cut {
            Some(Ending::new(Cause::Outage, "its answer stalled or broke off"))
        } else {
            (!self.meter.has_begun).then(|| faults::of_status(200, None, &self.body()))
        }
    }

    fn learn_window(&self, fault: Option<&Ending>) {
        let full = fault.filter(|fault| fault.cause == Cause::ContextLimit);
        if let Some(window) = full.and_then(|fault| faults::window_in(fault.detail.as_deref()?)) {
            *self.session.context_window.lock().unwrap() = Some(window);
        }
    }

    /// Why the model stopped, in an answer that came whole.
    fn stop(&self) -> Option<Stop> {
        let is_whole = self.meter.has_begun && self.meter.ended && self.meter.fault.is_none();
        if !is_whole || self.admitted.path != self.admitted.dialect.path() {
            return None;
        }
        let document = self.decoder.document();
        let events = document.as_ref().map_or(self.condensed.events(), std::slice::from_ref);
        let stop = Said::in_events(self.admitted.dialect, events).stop;
        let window = *self.session.context_window.lock().unwrap();
        Some(stop.in_window(self.meter.tokens().context_tokens(), window))
    }

    fn usage(&self) -> Usage {
        let sizes = || Sizes {
            request_bytes: self.admitted.body.to_string().len(),
            answer_bytes: self.condensed.stream(false).map_or(self.decoder.bytes().len(), |stream| stream.len()),
        };
        let price = self.session.shared.settings.price.as_ref();
        self.meter.usage(price, self.wait.try_began().elapsed().as_secs_f64(), sizes)
    }

    /// For a try whose connection was lost with no word of an answer. We cannot know that it was free.
    pub(crate) fn charge_lost_try(&self) {
        if self.admitted.is_inference {
            self.session.charge(Usage { model_requests: 0, model_time_secs: 0.0, ..self.usage() }.all_wasted());
        }
    }

    fn charge_and_record(&self, stop: Option<Stop>) {
        let (status, content_type) = match &self.stage {
            Stage::Unsent => return,
            Stage::Sent => (None, ""),
            Stage::Answered { status, content_type } => (Some(*status), content_type.as_str()),
        };
        let is_error = self.meter.fault.is_some() && (self.meter.ended || faults::is_page(&self.body()));
        let was_turned_away = status.is_some_and(|status| !status.is_success()) || (is_error && !self.meter.has_begun);
        let usage = if was_turned_away { Usage::default() } else { self.usage() };
        let is_wasted = self.meter.fault.as_ref().is_some_and(|fault| !fault.is_the_models());
        let usage = if is_wasted { usage.all_wasted() } else { usage };
        self.session.charge(usage);
        let answer = Answer {
            path: self.admitted.path.into(),
            status: status.map_or(0, |status| status.as_u16()),
            content_type: content_type.to_owned(),
            body: self.condensed.stream(self.decoder.saw_done).unwrap_or_else(|| self.body().into_owned()),
            whole: self.meter.ended && self.meter.fault.as_ref().is_none_or(Ending::is_the_models),
            usage,
            stop,
        };
        let secrets = &self.session.shared.settings.secrets;
        if let Err(error) = self.session.recorder.lock().unwrap().record(&self.admitted.body, &answer, secrets) {
            tracing::warn!("cannot record model traffic: {error:#}");
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let stop = self.stop();
        if self.admitted.is_inference {
            self.charge_and_record(stop);
        }
        if self.meter.ended || self.meter.fault.is_some() {
            self.learn_window(self.meter.fault.as_ref());
            let fault = self.meter.fault.take().map(|fault| fault.at(&self.url));
            self.wait.settle(fault.or(stop.and_then(Stop::cause).map(Ending::from)));
        }
    }
}
