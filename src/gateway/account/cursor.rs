//! A Cursor API key, which is good only for getting a token that lasts an hour.

use reqwest::Url;
use serde_json::json;
use tokio::sync::Mutex;

use super::grant;
use crate::ending::Ending;
use crate::gateway::secrets::Secrets;

pub(crate) const CURSOR_KEY_EXCHANGE: &str = "/auth/exchange_user_api_key";

pub struct CursorKey {
    pub(super) key: String,
    token: Mutex<Option<String>>,
}

impl CursorKey {
    pub(crate) fn new(key: String) -> Self {
        Self { key, token: Mutex::default() }
    }

    pub(super) async fn token(
        &self,
        exchange: &Url,
        rejected: Option<&str>,
        secrets: &Secrets,
    ) -> Result<String, Ending> {
        let mut held = self.token.lock().await;
        if let Some(token) =
            held.as_ref().filter(|token| grant::is_usable(token, grant::expiry_of_jwt(token), rejected))
        {
            return Ok(token.clone());
        }
        let fill = |request: reqwest::RequestBuilder| request.bearer_auth(&self.key).json(&json!({}));
        let granted = grant::ask(exchange, fill, "accessToken", secrets).await?;
        let [access, refresh] =
            ["accessToken", "refreshToken"].map(|field| granted[field].as_str().unwrap_or_default());
        secrets.add(access);
        secrets.add(refresh);
        Ok(held.insert(access.to_owned()).clone())
    }
}
