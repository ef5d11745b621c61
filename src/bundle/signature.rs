//! SSH signatures, in the format of `ssh-keygen -Y sign`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use crate::support::files::read_text;

const NAMESPACE: &str = "tlaps-bench";

pub fn private_key(path: &Path) -> Result<PrivateKey> {
    let key = PrivateKey::from_openssh(read_text(path)?.trim()).with_context(|| {
        format!("{} is not an OpenSSH private key; `ssh-keygen -t ed25519` makes one", path.display())
    })?;
    if !key.is_encrypted() {
        return Ok(key);
    }
    let passphrase = std::env::var("TLAPS_BENCH_KEY_PASSPHRASE")
        .context("the key has a passphrase; put it in TLAPS_BENCH_KEY_PASSPHRASE")?;
    key.decrypt(passphrase).context("TLAPS_BENCH_KEY_PASSPHRASE does not open the key")
}

pub fn sign(key: &PrivateKey, message: &[u8]) -> Result<String> {
    Ok(key
        .sign(NAMESPACE, HashAlg::Sha512, message)
        .context("cannot sign with this kind of key; use an Ed25519 key")?
        .to_pem(LineEnding::LF)?)
}

/// Gives the fingerprint of the key that signed `message`.
pub fn verify(signature: &[u8], message: &[u8]) -> Result<String> {
    let parsed = SshSig::from_pem(signature)?;
    ensure!(parsed.to_pem(LineEnding::LF)?.as_bytes() == signature, "it has been reformatted");
    let signer = PublicKey::from(parsed.public_key().clone());
    signer.verify(NAMESPACE, message, &parsed)?;
    Ok(signer.fingerprint(HashAlg::Sha256).to_string())
}

pub fn fingerprint(public_key: &Path) -> Result<String> {
    let key = PublicKey::from_openssh(read_text(public_key)?.trim())
        .with_context(|| format!("{} is not an OpenSSH public key", public_key.display()))?;
    Ok(key.fingerprint(HashAlg::Sha256).to_string())
}
