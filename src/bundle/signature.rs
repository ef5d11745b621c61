//! SSH signatures, in the format of `ssh-keygen -Y sign`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use crate::support::files::read_text;

const NAMESPACE: &str = "tlaps-bench";

pub(crate) fn private_key(path: &Path) -> Result<PrivateKey> {
    let text = read_text(path)?;
    ensure!(
        public_keys(&text).is_empty(),
        "{} is a public key; sign with the private one, which has no .pub",
        path.display()
    );
    let key = PrivateKey::from_openssh(text.trim()).ok().with_context(|| {
        format!("{} is not an OpenSSH private key; `ssh-keygen -t ed25519` makes one", path.display())
    })?;
    if !key.is_encrypted() {
        return Ok(key);
    }
    let passphrase = std::env::var("TLAPS_BENCH_KEY_PASSPHRASE")
        .context("the key has a passphrase; put it in TLAPS_BENCH_KEY_PASSPHRASE")?;
    key.decrypt(passphrase).context("TLAPS_BENCH_KEY_PASSPHRASE does not open the key")
}

pub(crate) fn sign(key: &PrivateKey, message: &[u8]) -> Result<String> {
    Ok(key
        .sign(NAMESPACE, HashAlg::Sha512, message)
        .context("cannot sign with this kind of key; use an Ed25519 key")?
        .to_pem(LineEnding::LF)?)
}

/// Gives the fingerprint of the key that signed `message`.
pub(crate) fn verify(signature: &[u8], message: &[u8]) -> Result<String> {
    let parsed = SshSig::from_pem(signature)?;
    ensure!(parsed.to_pem(LineEnding::LF)?.as_bytes() == signature, "it has been reformatted");
    let signer = PublicKey::from(parsed.public_key().clone());
    signer.verify(NAMESPACE, message, &parsed)?;
    Ok(signer.fingerprint(HashAlg::Sha256).to_string())
}

/// From a `.pub`, `authorized_keys` or `allowed_signers` file.
fn public_keys(text: &str) -> Vec<PublicKey> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
    words.windows(2).filter_map(|pair| PublicKey::from_openssh(&pair.join(" ")).ok()).collect()
}

pub(crate) fn fingerprints(path: &Path) -> Result<Vec<String>> {
    let keys = public_keys(&read_text(path)?);
    ensure!(
        !keys.is_empty(),
        "{} holds no OpenSSH public key; each is one line, such as `ssh-ed25519 AAAA…`",
        path.display()
    );
    Ok(keys.iter().map(|key| key.fingerprint(HashAlg::Sha256).to_string()).collect())
}
