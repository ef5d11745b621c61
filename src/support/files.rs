//! Reading what people save, and writing so that a crash leaves the old file or the new one.

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::env_var;

/// Above any manifest, task list or results file; a million results take about this much.
const MAX_TEXT_BYTES: u64 = 1 << 30;

/// Text with LF line ends, whatever its byte-order mark and line ends were.
pub(crate) fn decode_text(bytes: &[u8]) -> String {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// At most `limit + 1` bytes, so that the caller can tell a file that is too long.
pub(crate) fn read_prefix(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// The last whole line of a file that is being appended to. `None` if it has none, or one of more than 16 MiB.
pub(crate) fn last_line(path: &Path) -> Option<Vec<u8>> {
    let file = File::open(path).ok()?;
    let length = file.metadata().ok()?.len();
    [1 << 14, 1 << 19, 1 << 24].into_iter().find_map(|window| {
        let mut tail = vec![0; length.min(window) as usize];
        std::os::unix::fs::FileExt::read_exact_at(&file, &mut tail, length.saturating_sub(window)).ok()?;
        let whole = &tail[..tail.iter().rposition(|byte| *byte == b'\n')?];
        let start =
            whole.iter().rposition(|byte| *byte == b'\n').map(|end| end + 1).or((length <= window).then_some(0))?;
        Some(whole[start..].to_vec())
    })
}

pub fn read_text(path: &Path) -> Result<String> {
    let size = path.metadata().map_or(0, |meta| meta.len());
    ensure!(size <= MAX_TEXT_BYTES, "{} is larger than the limit of {}", path.display(), ByteSize(MAX_TEXT_BYTES));
    Ok(decode_text(&read_prefix(path, MAX_TEXT_BYTES)?))
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).with_context(|| format!("{} is not valid", path.display()))
}

/// Replaces `path` with what `fill` writes, all at once and durably.
pub(crate) fn write_atomic_with<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let replace = || -> Result<T> {
        let folder = parent(path);
        fs::create_dir_all(folder)?;
        let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        let mut writer = BufWriter::new(draft.as_file());
        let result = fill(&mut writer)?;
        writer.into_inner().map_err(|error| error.into_error())?.sync_data()?;
        draft.persist(path)?;
        Ok(result)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn write_atomic(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_atomic_with(path, |out| Ok(out.write_all(bytes.as_ref())?))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomic_with(path, |out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        Ok(out.write_all(b"\n")?)
    })
}

/// A plain write, for files that can be made again or that a journal entry vouches for.
pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(parent(path))
        .and_then(|()| fs::write(path, bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// On a full disk, half a line must not stay in front of a later whole one.
pub(crate) fn append_whole(mut file: &File, line: &[u8]) -> std::io::Result<()> {
    let length = file.metadata()?.len();
    file.write_all(line).inspect_err(|_| drop(file.set_len(length)))
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether `path` names something strictly inside whatever folder it is joined to.
pub(crate) fn stays_inside(path: &Path) -> bool {
    path.components().next().is_some() && path.components().all(|part| matches!(part, Component::Normal(_)))
}

/// The regular files under `root`, relative to it and sorted. Links are not followed.
pub fn files_under(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(root)?.to_owned());
        }
    }
    Ok(files)
}

pub(crate) fn home_dir() -> Option<PathBuf> {
    std::env::home_dir()
}

/// Where downloads, imported toolchains and other things that can be made again are kept.
pub fn cache_dir() -> Result<PathBuf> {
    let chosen = env_var("TLAPS_BENCH_CACHE")
        .map(PathBuf::from)
        .or_else(|| env_var("XDG_CACHE_HOME").map(|cache| Path::new(&cache).join("tlaps-bench")))
        .or_else(|| home_dir().map(|home| home.join(".cache/tlaps-bench")))
        .context("there is no home folder; set TLAPS_BENCH_CACHE to a folder you can write")?;
    fs::create_dir_all(&chosen)
        .and_then(|()| chosen.canonicalize())
        .with_context(|| format!("cannot create {}; set TLAPS_BENCH_CACHE to a folder you can write", chosen.display()))
}

/// Waits for an exclusive lock on `path`, held until the result is dropped.
pub(crate) fn lock(path: &Path) -> Result<File> {
    fs::create_dir_all(parent(path)).with_context(|| format!("cannot create {}", parent(path).display()))?;
    let file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    // Some cluster file systems have no locks. Callers stay correct without, at the cost of repeated work.
    if let Err(error) = file.lock() {
        tracing::debug!("cannot lock {}: {error}", path.display());
    }
    Ok(file)
}

/// Makes the folder `target` unless it exists. Others see it whole or not at all.
pub(crate) fn install_once(target: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if target.exists() {
        return Ok(());
    }
    let _held = lock(&target.with_added_extension("lock"))
        .context("the cache cannot be written to; set TLAPS_BENCH_CACHE to a folder you can write")?;
    if target.exists() {
        return Ok(());
    }
    let draft = tempfile::Builder::new().prefix(".partial-").tempdir_in(parent(target))?;
    fill(draft.path())?;
    match fs::rename(draft.path(), target) {
        Err(error) if !target.exists() => Err(error).with_context(|| format!("cannot create {}", target.display())),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_decodes_alike() {
        let utf16: Vec<u8> = "\u{feff}a\r\né".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in ["a\né".as_bytes(), "\u{feff}a\r\né".as_bytes(), "a\ré".as_bytes(), &utf16] {
            assert_eq!(decode_text(saved), "a\né");
        }
    }

    #[test]
    fn a_failed_install_leaves_no_folder() {
        let root = tempfile::tempdir().unwrap();
        let target = root.path().join("tool");
        let failed = install_once(&target, |draft| {
            write_file(&draft.join("half"), "x")?;
            anyhow::bail!("interrupted")
        });
        assert!(failed.is_err());
        assert_eq!(files_under(root.path()).unwrap(), [PathBuf::from("tool.lock")]);
    }
}
