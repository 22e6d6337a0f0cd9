//! A bundle's files on disk, as a directory or a zip. Reading one writes nothing and follows no link.

use std::{
    fs,
    io::{self, Cursor, Read, Write},
    path::Path,
};

use zip::{DateTime, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{Files, manifest::is_safe};
use crate::{
    error::{Context, Error, Result},
    model::base::ids::Digest,
    sys::files,
};

const MAX_BYTES: u64 = 1 << 30;
const MAX_FILES: usize = 60_000;
const LIMITS: &str = "the bundle is over the limit of 1 GiB or 60,000 files";

/// A zip's comment is the SHA-256 of all that comes before it, which covers the bytes that belong to no file.
const COMMENT_BYTES: usize = 64;
/// Where the count of entries is, from the start of the comment.
const COUNT_BEFORE_COMMENT: usize = 12;

/// It appears whole or not at all, and replaces nothing but an empty directory.
pub fn write(path: &Path, files: &Files) -> Result<()> {
    let is_zip = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
    if !files::is_vacant(path) || is_zip && path.exists() {
        return Err(
            Error::usage(format!("{} exists already", path.display())).hint("name a new path, or remove that one")
        );
    }
    if files.len() > MAX_FILES || files.values().map(|bytes| bytes.len() as u64).sum::<u64>() > MAX_BYTES {
        return Err(Error::usage(LIMITS).hint("name fewer `artifacts` in the plan, or bundle one task"));
    }
    let write = || -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let parent = path.parent().unwrap_or(&path);
        fs::create_dir_all(parent)?;
        let scratch = tempfile::tempdir_in(parent)?;
        let draft = scratch.path().join("bundle");
        match is_zip {
            true => fs::write(&draft, zipped(files)?)?,
            false => {
                for (file, bytes) in files.iter().map(|(name, bytes)| (draft.join(name), bytes)) {
                    file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, bytes))?;
                }
            }
        }
        fs::rename(draft, path)
    };
    write().context(format!("cannot write {}", path.display()))
}

fn zipped(files: &Files) -> io::Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(
            name,
            SimpleFileOptions::default().last_modified_time(DateTime::default()).unix_permissions(0o644),
        )?;
        zip.write_all(bytes)?;
    }
    zip.set_comment(" ".repeat(COMMENT_BYTES))?;
    let mut bytes = zip.finish()?.into_inner();
    bytes.truncate(bytes.len() - COMMENT_BYTES);
    let comment = Digest::of(&bytes);
    Ok([&bytes, comment.as_bytes()].concat())
}

#[derive(Default)]
struct Reading {
    files: Files,
    problems: Vec<String>,
    bytes: u64,
}

/// The plain files, and what is wrong with everything else.
pub fn read(path: &Path) -> Result<(Files, Vec<String>)> {
    let unreadable = |cause| {
        Error::usage(format!("cannot read {}: {cause}", path.display())).hint("name a bundle's directory or zip")
    };
    let mut reading = Reading::default();
    let outcome = match path.metadata().map_err(unreadable)? {
        found if found.is_dir() => reading.directory(path, ""),
        found if found.is_file() && found.len() <= MAX_BYTES => reading.zip(&fs::read(path).map_err(unreadable)?),
        found => Err(io::Error::other(if found.is_file() { LIMITS } else { "it is not a directory or a zip" })),
    };
    reading.problems.extend(outcome.err().map(|cause| format!("it cannot be read: {cause}")));
    Ok((reading.files, reading.problems))
}

impl Reading {
    fn take(
        &mut self,
        name: String,
        is_plain: bool,
        source: impl FnOnce(u64) -> io::Result<Vec<u8>>,
    ) -> io::Result<()> {
        if !is_safe(&name) {
            self.problems.push(format!("{name:?} is not a safe path"));
        } else if !is_plain {
            self.problems.push(format!("{name} is a link or something else that is not a plain file"));
        } else {
            let bytes = source(MAX_BYTES - self.bytes + 1)?;
            self.bytes += bytes.len() as u64;
            self.files.insert(name, bytes);
        }
        if self.bytes > MAX_BYTES || self.files.len() > MAX_FILES { Err(io::Error::other(LIMITS)) } else { Ok(()) }
    }

    fn directory(&mut self, path: &Path, prefix: &str) -> io::Result<()> {
        let entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        self.problems
            .extend((entries.is_empty() && !prefix.is_empty()).then(|| format!("{prefix} is no part of the bundle")));
        for entry in entries {
            let (name, kind) = (format!("{prefix}{}", entry.file_name().to_string_lossy()), entry.file_type()?);
            match kind.is_dir() {
                true => self.directory(&entry.path(), &format!("{name}/"))?,
                false => self.take(name, kind.is_file(), |limit| at_most(fs::File::open(entry.path())?, limit))?,
            }
        }
        Ok(())
    }

    fn zip(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut zip = ZipArchive::new(Cursor::new(bytes))?;
        for index in 0..zip.len() {
            let entry = zip.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            self.take(name, entry.is_file() && !entry.is_symlink(), |limit| at_most(entry, limit))?;
        }
        let (body, comment) = bytes.split_at(bytes.len().saturating_sub(COMMENT_BYTES));
        // The reader shows only one of two entries with the same name, so the count is compared too.
        let count = body.len().checked_sub(COUNT_BEFORE_COMMENT).map(|at| u16::from_le_bytes([body[at], body[at + 1]]));
        if Digest::of(body).as_bytes() != comment || count.map(usize::from) != Some(zip.len()) {
            self.problems.push("the zip is not as it was written: if it was packed again, verify its directory".into());
        }
        Ok(())
    }
}

fn at_most(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit).read_to_end(&mut bytes).map(|_| bytes)
}

#[cfg(test)]
mod tests {
    use super::{super::manifest, *};

    fn small() -> Files {
        manifest::seal(Files::from([("a/b.txt".into(), b"some text".into()), ("c".into(), vec![0, 255])]))
    }

    fn problems_of_zip(bytes: &[u8]) -> Vec<String> {
        let mut reading = Reading::default();
        let failure = reading.zip(bytes).err().map(|cause| cause.to_string());
        [reading.problems, Vec::from_iter(failure), manifest::check(&reading.files).1].concat()
    }

    #[test]
    fn every_byte_of_the_files_and_of_the_zip_matters() {
        let (files, zip) = (small(), zipped(&small()).unwrap());
        assert!(manifest::check(&files).1.is_empty() && problems_of_zip(&zip).is_empty());
        for (name, at) in files.iter().flat_map(|(name, bytes)| (0..bytes.len()).map(move |at| (name, at))) {
            let mut changed = files.clone();
            changed.get_mut(name).unwrap()[at] ^= 1;
            assert!(!manifest::check(&changed).1.is_empty(), "{name} at {at}");
        }
        for at in 0..zip.len() {
            let mut changed = zip.clone();
            changed[at] ^= 0x20;
            assert!(!problems_of_zip(&changed).is_empty(), "the zip at {at}");
        }
    }

    #[test]
    fn a_zip_with_an_unsafe_path_or_a_link_is_refused_even_if_it_is_listed() {
        for name in ["../up", "/root", "a/../../up", "C:/drive", "a\\..\\up", "a/.git/config"] {
            let zip = zipped(&manifest::seal(Files::from([(name.into(), Vec::new())]))).unwrap();
            assert!(problems_of_zip(&zip)[0].contains("is not a safe path"), "{name}");
        }
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.add_symlink("link", "elsewhere", SimpleFileOptions::default()).unwrap();
        assert!(problems_of_zip(&zip.finish().unwrap().into_inner())[0].contains("is a link"));
    }
}
