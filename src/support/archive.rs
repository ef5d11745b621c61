//! Tar archives: written the same way every time, and unpacked without trusting them.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use tar::{EntryType, Header};

use super::files::{parent, stays_inside};

/// A zstd-compressed tar whose bytes depend only on the members and their order.
pub struct Writer<W: Write>(tar::Builder<zstd::Encoder<'static, W>>);

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Result<Self> {
        let mut encoder = zstd::Encoder::new(out, 3)?;
        encoder.include_checksum(true)?;
        Ok(Self(tar::Builder::new(encoder)))
    }

    pub fn bytes(&mut self, name: &Path, bytes: &[u8]) -> Result<()> {
        self.file(name, bytes, false)
    }

    pub(crate) fn file(&mut self, name: &Path, bytes: &[u8], is_executable: bool) -> Result<()> {
        let mode = if is_executable { 0o755 } else { 0o644 };
        Ok(self.0.append_data(&mut header(EntryType::Regular, mode, bytes.len() as u64), name, bytes)?)
    }

    pub(crate) fn stream(&mut self, name: &Path, size: u64, content: impl Read) -> Result<()> {
        Ok(self.0.append_data(&mut header(EntryType::Regular, 0o644, size), name, content)?)
    }

    /// Adds the file or folder `source` as `name`, with its links and execute bits.
    pub fn tree(&mut self, name: &Path, source: &Path) -> Result<()> {
        for entry in walkdir::WalkDir::new(source).sort_by_file_name() {
            let entry = entry?;
            let member: PathBuf = name.join(entry.path().strip_prefix(source)?).components().collect();
            let meta = entry.path().symlink_metadata()?;
            if meta.is_symlink() && entry.depth() > 0 {
                self.0.append_link(&mut header(EntryType::Symlink, 0o777, 0), member, entry.path().read_link()?)?;
            } else if entry.path().is_dir() {
                self.0.append_data(&mut header(EntryType::Directory, 0o755, 0), member, io::empty())?;
            } else {
                let file =
                    File::open(entry.path()).with_context(|| format!("cannot read {}", entry.path().display()))?;
                let meta = file.metadata()?;
                let mode = plain_mode(meta.permissions().mode());
                self.0.append_data(&mut header(EntryType::Regular, mode, meta.len()), member, file)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.0.into_inner()?.finish()?;
        Ok(())
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_mtime(0);
    header.set_uid(0);
    header.set_gid(0);
    header
}

fn plain_mode(mode: u32) -> u32 {
    if mode & 0o100 == 0 { 0o644 } else { 0o755 }
}

/// What an archive may hold.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub members: usize,
    pub bytes: u64,
    pub links: bool,
}

pub(crate) enum Member<'a> {
    File { mode: u32, size: u64, content: &'a mut dyn Read },
    Folder,
    Symlink(PathBuf),
    Hardlink(PathBuf),
}

/// Longer than any path that a file system takes. The tar crate holds such a name in memory.
const MAX_HEADER_BYTES: u64 = 1 << 16;

/// Reads through a budget that is topped up for each member.
struct Metered<'a, R>(R, &'a std::cell::Cell<u64>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(count as u64);
        self.1.set(left.ok_or_else(|| io::Error::other("an entry's header is too long"))?);
        Ok(count)
    }
}

/// Streams the members of an uncompressed tar, refusing any that breaks `limits` or leaves its folder.
pub(crate) fn read_members(
    tar: impl Read,
    limits: Limits,
    mut visit: impl FnMut(&Path, Member) -> Result<()>,
) -> Result<()> {
    let budget = std::cell::Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered(tar, &budget));
    let mut seen = HashSet::new();
    let mut total = 0u64;
    for entry in archive.entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        let size = entry.size();
        total = total.saturating_add(size);
        budget.set(size.saturating_add(MAX_HEADER_BYTES));
        let name = without_dots(&entry.path()?);
        ensure!(total <= limits.bytes, "it unpacks to more than the limit of {} at {name:?}", ByteSize(limits.bytes));
        ensure!(seen.len() < limits.members, "it has more than the limit of {} members", limits.members);
        ensure!(seen.insert(name.clone()), "member {name:?} appears twice");
        if kind == EntryType::XGlobalHeader || (kind.is_dir() && name.as_os_str().is_empty()) {
            continue;
        }
        ensure!(stays_inside(&name), "member {name:?} would land outside the folder");
        let link = entry.link_name()?.map(|link| link.into_owned());
        let member = match (kind, link) {
            (EntryType::Regular, _) => Member::File { mode: entry.header().mode()?, size, content: &mut entry },
            (EntryType::Directory, _) => Member::Folder,
            (EntryType::Symlink, Some(link)) if limits.links => Member::Symlink(link),
            (EntryType::Link, Some(link)) if limits.links => Member::Hardlink(without_dots(&link)),
            _ => bail!("member {name:?} is a link or a special file"),
        };
        visit(&name, member)?;
        io::copy(&mut entry, &mut io::sink())?;
        budget.set(MAX_HEADER_BYTES);
    }
    // The compressor's checksum comes last.
    budget.set(1 << 20);
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(())
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

/// Unpacks into the empty folder `target`, without the first `strip` parts of each name.
pub(crate) fn unpack(tar: impl Read, target: &Path, strip: usize, limits: Limits) -> Result<()> {
    let place = |name: &Path| target.join(name.components().skip(strip).collect::<PathBuf>());
    let mut symlinks = Vec::new();
    read_members(tar, limits, |name, member| {
        let path = place(name);
        fs::create_dir_all(parent(&path))?;
        match member {
            Member::Folder => fs::create_dir_all(&path)?,
            Member::Symlink(link) => symlinks.push((path, link)),
            Member::Hardlink(original) => {
                ensure!(stays_inside(&original), "member {name:?} links outside the folder");
                fs::hard_link(place(&original), &path)?;
            }
            Member::File { mode, size, content } => {
                let mut file = File::create_new(&path).with_context(|| format!("cannot create {name:?}"))?;
                let copied = io::copy(content, &mut file).with_context(|| format!("cannot unpack {name:?}"))?;
                ensure!(copied == size, "it ends in the middle of {name:?}");
                file.set_permissions(Permissions::from_mode(plain_mode(mode)))?;
            }
        }
        Ok(())
    })?;
    // Links come last, when every folder exists, so that nothing is ever written through one.
    for (path, link) in symlinks {
        std::os::unix::fs::symlink(link, &path)
            .with_context(|| format!("cannot create the link {}", path.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits { members: 3, bytes: 100, links: true };

    fn raw_tar(members: &[(&str, EntryType, &str)]) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for (name, kind, content) in members {
            let body = if kind.is_file() { content.as_bytes() } else { b"" };
            let mut header = header(*kind, 0o644, body.len() as u64);
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            if !kind.is_file() {
                header.set_link_name_literal(content).unwrap();
            }
            header.set_cksum();
            tar.append(&header, body).unwrap();
        }
        tar.into_inner().unwrap()
    }

    #[test]
    fn hostile_archives_are_refused_and_write_nothing_outside() {
        use EntryType::{Fifo, Link, Regular, Symlink};
        let big = "x".repeat(101);
        let cases: [(&[_], &str); 8] = [
            (&[("../escaped", Regular, "x")], "outside"),
            (&[("/escaped", Regular, "x")], "outside"),
            (&[("door", Symlink, ".."), ("door/escaped", Regular, "x")], "cannot create the link"),
            (&[("copy", Link, "../secret")], "outside"),
            (&[("a", Regular, "x"), ("./a", Regular, "y")], "twice"),
            (&[("pipe", Fifo, "x")], "special"),
            (&[("big", Regular, &big)], "more than the limit"),
            (&[("a", Regular, ""), ("b", Regular, ""), ("c", Regular, ""), ("d", Regular, "")], "3 members"),
        ];
        for (members, complaint) in cases {
            let root = tempfile::tempdir().unwrap();
            let error = unpack(&raw_tar(members)[..], &root.path().join("in"), 0, LIMITS).unwrap_err();
            assert!(error.to_string().contains(complaint), "{members:?}: {error}");
            assert!(!root.path().join("escaped").exists());
        }
    }
}
