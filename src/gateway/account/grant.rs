//! Asks for a token, and tells a refusal from an outage.

use std::time::Duration;

use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};
use reqwest::{RequestBuilder, Url};
use serde_json::Value;

use crate::ending::{Cause, Ending};
use crate::gateway::format::faults;
use crate::gateway::inlet::{Framing, Inlet};
use crate::gateway::secrets::Secrets;
use crate::support::download;

/// A token is renewed this long before it expires.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// Without the parts that may hold a key.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(crate) fn unreachable(error: reqwest::Error, secrets: &Secrets) -> Ending {
    Ending::new(Cause::Outage, secrets.scrub_text(&format!("{:#}", anyhow::Error::from(error.without_url()))))
}

/// A token that does not say when it expires is used until it is refused.
pub(crate) fn is_usable(token: &str, expires: Option<Timestamp>, rejected: Option<&str>) -> bool {
    rejected != Some(token) && expires.is_none_or(|expires| expires > Timestamp::now() + MARGIN)
}

pub(crate) fn expiry_of_jwt(token: &str) -> Option<Timestamp> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    Timestamp::from_second(claims["exp"].as_i64()?).ok()
}

/// Gives an answer that has a token in its field `token_field`.
pub(crate) async fn ask(
    url: &Url,
    fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    token_field: &str,
    secrets: &Secrets,
) -> Result<Value, Ending> {
    let asked = async {
        let client = download::client(url.as_str()).timeout(Duration::from_secs(60));
        let client = client.redirect(reqwest::redirect::Policy::none()).build();
        let lost = |error| unreachable(error, secrets);
        let response = fill(client.map_err(lost)?.post(url.clone())).send().await.map_err(lost)?;
        if !response.status().is_success() {
            let mut inlet = Inlet::new(response, Framing::Lines, secrets);
            let (status, body) = (inlet.status.as_u16(), inlet.text().await);
            let is_refused = matches!(status, 400 | 401 | 403) && !faults::is_page(&body);
            let cause = if is_refused { Cause::BadKey } else { Cause::Outage };
            return Err(Ending { cause, renewal_secs: None, ..faults::of_status(status, None, &body) });
        }
        // It holds new secrets, so none of it is ever shown.
        let granted: Value = response.json().await.map_err(|_| Ending::new(Cause::Outage, "its answer is not JSON"))?;
        let has_token = granted[token_field].as_str().is_some_and(|token| !token.is_empty());
        has_token.then_some(granted).ok_or(Ending::new(Cause::BadKey, "it granted no token"))
    };
    asked.await.map_err(|fault| fault.at(&shown(url)))
}
