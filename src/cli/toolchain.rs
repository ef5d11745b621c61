//! `toolchain`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::common::{ChoiceArgs, print};
use crate::report::document::Document;
use crate::toolchain::{self, Choice, Toolchain, archive, fetch, pins};

#[derive(clap::Args)]
pub(super) struct ToolchainArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Download the pinned releases
    Fetch,
    /// Unpack an exported archive and use it from now on, or install a pinned release that was downloaded by hand
    Import { file: PathBuf },
    /// Write the toolchain as one archive that needs nothing of the host
    Export {
        /// The archive to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        #[command(flatten)]
        choice: ChoiceArgs,
    },
    /// Show the toolchain's digest, provers and parts
    Show(ChoiceArgs),
    /// Move a pin to the release at URL
    Pin {
        /// tlapm, sany, community or apalache
        name: String,
        /// Where it is, and then any copies of it
        #[arg(required = true, value_name = "URL")]
        urls: Vec<String>,
        /// What to call the release
        #[arg(long)]
        version: Option<String>,
        /// The pins to change, such as sandbox-rootfs/pins.json [default: your own, in the cache]
        #[arg(long)]
        file: Option<PathBuf>,
    },
}

pub(super) fn toolchain(arguments: ToolchainArgs) -> Result<u8> {
    let present = |choice: &Choice| {
        toolchain::find(choice)?
            .context("there is no toolchain here; `tlaps-bench toolchain fetch` or `toolchain import` gets one")
    };
    match arguments.action {
        Action::Fetch => show(&toolchain::fetch_all()?),
        Action::Import { file } => match fetch::adopt(&file)? {
            Some(name) => print(format!("installed the pinned {name}")),
            None => show(&present(&Choice { toolchain: Some(archive::import(&file)?), ..Choice::default() })?),
        },
        Action::Export { output, choice } => {
            let toolchain = present(&choice.into())?;
            archive::export(&toolchain, &output)?;
            print(format!("wrote {}, with the toolchain {}", output.display(), toolchain.identity.digest))
        }
        Action::Show(choice) => show(&present(&choice.into())?),
        Action::Pin { name, urls, version, file } => {
            let file = file.map_or_else(pins::own_file, Ok)?;
            let pin = fetch::repin(&file, &name, &urls, version.as_deref())?;
            print(format!("pinned {name} to {} in {}", pin.sha256.or(pin.tree).unwrap_or_default(), file.display()))
        }
    }
}

fn show(toolchain: &Toolchain) -> Result<u8> {
    let (parts, identity) = (toolchain.parts()?, &toolchain.identity);
    let mut out = Document::new(false);
    out.fact("Digest", identity.digest.to_string());
    out.fact("Provers", identity.prover_names());
    out.fact("Kind", parts.rootfs.as_ref().map_or("host".into(), |root| format!("rootfs at {}", root.display())));
    let places = [
        ("tlapm", &parts.tlapm),
        ("SANY", &parts.sany),
        ("Community modules", &parts.community),
        ("Java", &parts.java),
    ];
    places
        .into_iter()
        .chain(parts.apalache.iter().map(|folder| ("Apalache", folder)))
        .for_each(|(name, path)| out.fact(name, path.to_string_lossy()));
    print(out.finish())
}
