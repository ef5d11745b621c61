//! Subscription logins saved by the agent CLIs. They stay on the host and are refreshed there.
//!
//! A refresh token works once. So the file is locked, read again, and refreshed only if no other
//! job or runner has done it meanwhile.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::prelude::*;
use serde_json::{Value, json};

use super::Secrets;
use crate::support::files::{lock, parent, read_json};
use crate::support::{download, env_var};

/// Where one CLI keeps each part of a login in its file, as JSON pointers.
#[derive(Clone, Copy)]
pub struct Layout {
    access: &'static str,
    refresh: &'static str,
    /// Milliseconds since 1970. Without it, the access token is a JWT that says.
    expires: Option<&'static str>,
    /// Only ChatGPT logins have one.
    account: Option<&'static str>,
}

pub const CODEX: Layout = Layout {
    access: "/tokens/access_token",
    refresh: "/tokens/refresh_token",
    expires: None,
    account: Some("/tokens/account_id"),
};
pub const CLAUDE_CODE: Layout = Layout {
    access: "/claudeAiOauth/accessToken",
    refresh: "/claudeAiOauth/refreshToken",
    expires: Some("/claudeAiOauth/expiresAt"),
    account: None,
};
pub const PI_ANTHROPIC: Layout = Layout {
    access: "/anthropic/access",
    refresh: "/anthropic/refresh",
    expires: Some("/anthropic/expires"),
    account: None,
};
pub const PI_CHATGPT: Layout = Layout {
    access: "/openai-codex/access",
    refresh: "/openai-codex/refresh",
    expires: Some("/openai-codex/expires"),
    account: Some("/openai-codex/accountId"),
};

/// The token endpoints, and the public client ids under which the CLIs log in.
const CHATGPT_CLIENT: (&str, &str) = ("https://auth.openai.com/oauth/token", "app_EMoamEEZ73f0CkXaXp7hrann");
const CLAUDE_CLIENT: (&str, &str) =
    ("https://platform.claude.com/v1/oauth/token", "9d1c250a-e61b-44d9-88ed-5944d1962f5e");
const MARGIN_MILLISECONDS: i64 = 300_000;

#[derive(Clone)]
pub struct Login {
    file: PathBuf,
    layout: Layout,
}

pub struct Session {
    pub access: String,
    pub account: Option<String>,
}

impl Login {
    /// `None` unless `file` holds a login in this layout.
    pub fn saved(file: PathBuf, layout: Layout) -> Option<Self> {
        let login = Self { file: file.canonicalize().ok()?, layout };
        login.read(&Secrets::default()).is_ok().then_some(login)
    }

    fn read(&self, secrets: &Secrets) -> Result<(Value, Session)> {
        let saved: Value = read_json(&self.file)?;
        let text = |pointer: &str| saved.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        [self.layout.access, self.layout.refresh].into_iter().filter_map(text).for_each(|token| secrets.add(&token));
        let access = text(self.layout.access).context("the saved login has no token; log in again")?;
        let account = self.layout.account.map(|pointer| text(pointer).unwrap_or_default());
        Ok((saved, Session { access, account }))
    }

    fn is_usable(&self, saved: &Value, access: &str, rejected: Option<&str>) -> bool {
        let claims =
            || serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(access.split('.').nth(1)?).ok()?).ok();
        let expires = self
            .layout
            .expires
            .map_or_else(|| Some(claims()?["exp"].as_i64()? * 1000), |pointer| saved.pointer(pointer)?.as_i64());
        rejected != Some(access)
            && expires.is_none_or(|expires| expires > jiff::Timestamp::now().as_millisecond() + MARGIN_MILLISECONDS)
    }

    pub(super) async fn current(&self, rejected: Option<&str>, secrets: &Secrets) -> Result<Session> {
        let (saved, session) = self.read(secrets)?;
        if self.is_usable(&saved, &session.access, rejected) {
            return Ok(session);
        }
        // On a thread of its own, a refresh is saved even if the agent that caused it ends first.
        let (login, rejected, secrets) = (self.clone(), rejected.map(str::to_owned), secrets.clone());
        tokio::task::spawn_blocking(move || login.refresh(rejected.as_deref(), &secrets)).await?
    }

    fn refresh(&self, rejected: Option<&str>, secrets: &Secrets) -> Result<Session> {
        let _held = lock(&self.file.with_added_extension("tlaps-bench-lock"))?;
        let (mut saved, session) = self.read(secrets)?;
        if self.is_usable(&saved, &session.access, rejected) {
            return Ok(session);
        }
        // Made first: a new token that could not be saved would log the user out.
        let mut draft =
            tempfile::NamedTempFile::new_in(parent(&self.file)).context("cannot write beside the saved login")?;
        let (url, client_id) = if self.layout.account.is_some() { CHATGPT_CLIENT } else { CLAUDE_CLIENT };
        let url = env_var("TLAPS_BENCH_LOGIN_URL").unwrap_or_else(|| url.to_owned());
        let request = json!({"grant_type": "refresh_token", "client_id": client_id, "refresh_token": saved.pointer(self.layout.refresh)});
        let granted: Value = download::block_on(async {
            let client = download::client(&url).timeout(std::time::Duration::from_secs(60)).build()?;
            Ok(client.post(&url).json(&request).send().await?.error_for_status()?.json().await?)
        })
        .context("cannot refresh the saved login; log in again")?;
        let expires =
            granted["expires_in"].as_i64().map(|seconds| jiff::Timestamp::now().as_millisecond() + seconds * 1000);
        let updates = [
            (Some(self.layout.access), granted["access_token"].clone()),
            (Some(self.layout.refresh), granted["refresh_token"].clone()),
            (self.layout.expires, json!(expires)),
            (Some("/tokens/id_token"), granted["id_token"].clone()),
            (Some("/last_refresh"), json!(jiff::Timestamp::now())),
        ];
        for (pointer, value) in updates.into_iter().filter(|(_, value)| !value.is_null()) {
            if let Some(slot) = pointer.and_then(|pointer| saved.pointer_mut(pointer)) {
                *slot = value;
            }
        }
        fs::set_permissions(draft.path(), Permissions::from_mode(0o600))?;
        draft.write_all(&serde_json::to_vec_pretty(&saved)?)?;
        draft.as_file().sync_all()?;
        draft.persist(&self.file)?;
        Ok(self.read(secrets)?.1)
    }
}
