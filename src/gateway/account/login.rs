//! Subscription logins saved by the agent CLIs.
//!
//! A refresh token works once. So the file is locked, read again, and refreshed only if no other
//! job or runner has done it meanwhile.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use reqwest::Url;
use serde_json::{Value, json};

use super::grant;
use crate::ending::{Cause, Ending};
use crate::gateway::secrets::Secrets;
use crate::support::download;
use crate::support::files::{lock, parent, read_json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Issuer {
    ChatGpt,
    Claude,
    Cursor,
}

impl Issuer {
    fn token_endpoint(self) -> &'static str {
        match self {
            Self::ChatGpt => "https://auth.openai.com/oauth/token",
            Self::Claude => "https://platform.claude.com/v1/oauth/token",
            Self::Cursor => "https://api2.cursor.sh/oauth/token",
        }
    }

    /// The public id under which its CLI logs in.
    fn client_id(self) -> &'static str {
        match self {
            Self::ChatGpt => "app_EMoamEEZ73f0CkXaXp7hrann",
            Self::Claude => "9d1c250a-e61b-44d9-88ed-5944d1962f5e",
            Self::Cursor => "KbZUR41cY7W6zRSdpSUJ7I7mLYBKOCmB",
        }
    }
}

/// Where one CLI keeps each part of a login in its file, as JSON pointers.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub issuer: Issuer,
    pub access: &'static str,
    pub refresh: &'static str,
    /// Milliseconds since 1970. Without it, the access token is a JWT that says.
    pub expires: Option<&'static str>,
    /// Only ChatGPT logins have one.
    pub account: Option<&'static str>,
}

#[derive(Clone)]
pub struct Login {
    file: PathBuf,
    layout: Layout,
    token_endpoint: Url,
}

pub(super) struct Session {
    pub(crate) access: String,
    pub(crate) account: String,
    expires: Option<Timestamp>,
}

impl Session {
    fn is_usable(&self, rejected: Option<&str>) -> bool {
        grant::is_usable(&self.access, self.expires, rejected)
    }
}

/// What is not the issuer's doing is the login's.
fn fault_of(error: anyhow::Error) -> Ending {
    let fault = error.downcast::<Ending>().unwrap_or_else(|error| Ending::new(Cause::BadKey, format!("{error:#}")));
    Ending { detail: fault.detail.map(|detail| format!("cannot refresh the saved login: {detail}")), ..fault }
}

/// A login's file, and the session that it holds.
struct Contents {
    saved: Value,
    session: Session,
}

impl Login {
    /// `None` unless `file` holds a login in this layout. `token_endpoint` replaces the issuer's own.
    pub(crate) fn saved(file: &Path, layout: Layout, token_endpoint: Option<&str>) -> Option<Self> {
        let token_endpoint = token_endpoint.unwrap_or(layout.issuer.token_endpoint()).parse().ok()?;
        let login = Self { file: file.canonicalize().ok()?, layout, token_endpoint };
        login.read(&Secrets::default()).is_ok().then_some(login)
    }

    pub(super) fn issuer(&self) -> Issuer {
        self.layout.issuer
    }

    pub(super) fn add_secrets_to(&self, secrets: &Secrets) {
        drop(self.read(secrets));
    }

    fn read(&self, secrets: &Secrets) -> Result<Contents> {
        let saved: Value = read_json(&self.file)?;
        let text = |pointer: &str| saved.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        [self.layout.access, self.layout.refresh].into_iter().filter_map(text).for_each(|token| secrets.add(&token));
        let access = text(self.layout.access).context("it has no token; log in again")?;
        let expires = match self.layout.expires {
            Some(pointer) => saved.pointer(pointer).and_then(|time| Timestamp::from_millisecond(time.as_i64()?).ok()),
            None => grant::expiry_of_jwt(&access),
        };
        let account = self.layout.account.and_then(text).unwrap_or_default();
        Ok(Contents { saved, session: Session { access, account, expires } })
    }

    pub(super) async fn current(&self, rejected: Option<&str>, secrets: &Secrets) -> Result<Session, Ending> {
        let session = self.read(secrets).map_err(fault_of)?.session;
        if session.is_usable(rejected) {
            return Ok(session);
        }
        // On a thread of its own, a refresh is saved even if the agent that caused it ends first.
        let (login, rejected, secrets) = (self.clone(), rejected.map(str::to_owned), secrets.clone());
        let refreshed = tokio::task::spawn_blocking(move || login.refresh(rejected.as_deref(), &secrets)).await;
        refreshed.map_err(anyhow::Error::from).flatten().map_err(fault_of)
    }

    fn refresh(&self, rejected: Option<&str>, secrets: &Secrets) -> Result<Session> {
        let _held = lock(&self.file.with_added_extension("tlaps-bench-lock"))?;
        let Contents { mut saved, session } = self.read(secrets)?;
        if session.is_usable(rejected) {
            return Ok(session);
        }
        // Made first: a new token that could not be saved would log the user out.
        let mut draft = tempfile::NamedTempFile::new_in(parent(&self.file)).context("cannot write beside it")?;
        let request = json!({
            "grant_type": "refresh_token",
            "client_id": self.layout.issuer.client_id(),
            "refresh_token": saved.pointer(self.layout.refresh),
        });
        let asked = grant::ask(&self.token_endpoint, |post| post.json(&request), "access_token", secrets);
        let granted = download::block_on(async { Ok(asked.await?) })?;
        let lifetime = granted["expires_in"].as_i64().map(|seconds| seconds.saturating_mul(1000));
        let expires = lifetime.map(|lifetime| lifetime.saturating_add(Timestamp::now().as_millisecond()));
        let updates = [
            (Some(self.layout.access), granted["access_token"].clone()),
            (Some(self.layout.refresh), granted["refresh_token"].clone()),
            (self.layout.expires, json!(expires)),
            (Some("/tokens/id_token"), granted["id_token"].clone()),
            (Some("/last_refresh"), json!(Timestamp::now())),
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
        Ok(self.read(secrets)?.session)
    }
}
