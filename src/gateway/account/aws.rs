//! Signs requests for Bedrock. Credentials from SSO or a role expire within hours, so they are asked for again.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use jiff::Timestamp;
use reqwest::Url;
use serde::Deserialize;

use super::grant;
use crate::gateway::secrets::Secrets;
use crate::support::excerpt;

/// As `aws configure export-credentials --format process` gives them.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Keys {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<Timestamp>,
}

#[derive(Clone)]
pub struct AwsSigner {
    region: String,
    held: Arc<Mutex<Held>>,
}

struct Held {
    keys: Keys,
    /// Prints the profile's current keys.
    export: Option<Command>,
}

fn exported(command: &mut Command) -> Result<Keys> {
    let output = command.output().context("cannot run `aws`")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`aws` has no credentials: {}", excerpt(complaint.trim(), 500));
    // The parser's own message could quote a key.
    serde_json::from_slice(&output.stdout).ok().context("`aws configure export-credentials` printed no credentials")
}

impl AwsSigner {
    pub(crate) fn with_keys(region: String, id: String, secret: String, session_token: Option<String>) -> Self {
        let keys = Keys { access_key_id: id, secret_access_key: secret, session_token, expiration: None };
        Self { region, held: Arc::new(Mutex::new(Held { keys, export: None })) }
    }

    /// `aws` is the AWS CLI, which knows every kind of profile.
    pub(crate) fn with_profile(region: String, mut aws: Command) -> Result<Self> {
        aws.args(["configure", "export-credentials", "--format", "process"]);
        Ok(Self { region, held: Arc::new(Mutex::new(Held { keys: exported(&mut aws)?, export: Some(aws) })) })
    }

    pub(super) fn add_secrets_to(&self, secrets: &Secrets) {
        let keys = &self.held.lock().unwrap().keys;
        [&keys.secret_access_key, &keys.access_key_id]
            .into_iter()
            .chain(&keys.session_token)
            .for_each(|key| secrets.add(key));
    }

    /// May run a program. `rejected` is the session token that has just been refused.
    fn current(&self, rejected: Option<&str>) -> Result<Keys> {
        let Held { keys, export } = &mut *self.held.lock().unwrap();
        let is_usable = grant::is_usable(keys.session_token.as_deref().unwrap_or_default(), keys.expiration, rejected);
        if let Some(export) = export.as_mut().filter(|_| !is_usable) {
            *keys = exported(export)?;
        }
        Ok(keys.clone())
    }

    /// The headers that sign a request.
    pub(super) async fn sign(
        &self,
        url: &Url,
        body: &[u8],
        rejected: Option<&str>,
        secrets: &Secrets,
    ) -> Result<Vec<(String, String)>> {
        let (signer, rejected) = (self.clone(), rejected.map(str::to_owned));
        let keys = tokio::task::spawn_blocking(move || signer.current(rejected.as_deref())).await??;
        self.add_secrets_to(secrets);
        let identity =
            Credentials::new(keys.access_key_id, keys.secret_access_key, keys.session_token, None, "tlaps-bench")
                .into();
        let parameters = aws_sigv4::sign::v4::SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("bedrock")
            .time(SystemTime::now())
            .settings(SigningSettings::default());
        let request = SignableRequest::new("POST", url.as_str(), std::iter::empty(), SignableBody::Bytes(body))?;
        let (signature, _) = sign(request, &parameters.build()?.into())?.into_parts();
        Ok(signature.headers().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }
}
