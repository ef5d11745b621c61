//! Downloads that resume, through the user's proxy and certificate settings.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{StatusCode, header};

const TRIES: u32 = 4;

/// A client for `url` that honours `HTTPS_PROXY`, `NO_PROXY` and `SSL_CERT_FILE`.
pub(crate) fn client(url: &str) -> reqwest::ClientBuilder {
    let mut client = reqwest::Client::builder();
    // No proxy can reach this machine's loopback, and a bare node may have no certificates to load.
    if ["http://127.0.0.1:", "http://localhost:"].iter().any(|local| url.starts_with(local)) {
        client = client.no_proxy().tls_certs_only([]);
    }
    client
        .user_agent(concat!("tlaps-bench/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(30))
        .tcp_keepalive(Duration::from_secs(30))
}

pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// Saves `url` as `target`. An interrupted download continues from `<target>.part`.
pub(crate) fn download(url: &str, target: &Path) -> Result<()> {
    let partial = target.with_added_extension("part");
    fs::create_dir_all(super::files::parent(target))?;
    block_on(async {
        let client = client(url).read_timeout(Duration::from_secs(60)).build()?;
        let mut tries = 1;
        loop {
            match continue_download(&client, url, &partial).await {
                Err(error) if tries < TRIES && was_cut(&error) => tries += 1,
                result => return result,
            }
        }
    })
    .with_context(|| format!("cannot download {url}"))?;
    Ok(fs::rename(partial, target)?)
}

fn was_cut(error: &anyhow::Error) -> bool {
    error.downcast_ref::<reqwest::Error>().is_some_and(|error| !error.is_status() && !error.is_connect())
}

async fn continue_download(client: &reqwest::Client, url: &str, partial: &Path) -> Result<()> {
    let mut file = File::options().create(true).append(true).open(partial)?;
    let have = file.metadata()?.len();
    let mut response = client.get(url).header(header::RANGE, format!("bytes={have}-")).send().await?;
    if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
        response = client.get(url).send().await?;
    }
    let mut response = response.error_for_status()?;
    let start = if response.status() == StatusCode::PARTIAL_CONTENT { have } else { 0 };
    file.set_len(start)?;
    let progress = ProgressBar::new(start + response.content_length().unwrap_or(0))
        .with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}")?)
        .with_position(start);
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        progress.inc(chunk.len() as u64);
    }
    progress.finish_and_clear();
    Ok(())
}
