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
const OVER_THE_LIMIT: &str = "the bundle is over the limit of 1 GiB or 60,000 files";

/// A zip's comment is the SHA-256 of all that comes before it, which covers the bytes that belong to no file.
const COMMENT_BYTES: usize = 64;
/// A zip's count of entries starts this many bytes before its comment.
const COUNT_BEFORE_COMMENT: usize = 12;

/// Writes a bundle. It appears whole or not at all, and replaces nothing but an empty directory.
pub fn write(path: &Path, files: &Files) -> Result<()> {
    let is_zip = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
    if !files::is_vacant(path) || (is_zip && path.exists()) {
        let message = format!("{} exists already", path.display());
        return Err(Error::usage(message).hint("name a new path, or remove that one"));
    }
    let total_bytes: u64 = files.values().map(|bytes| bytes.len() as u64).sum();
    if files.len() > MAX_FILES || total_bytes > MAX_BYTES {
        return Err(Error::usage(OVER_THE_LIMIT).hint("name fewer `artifacts` in the plan, or bundle one task"));
    }
    write_and_rename(path, files, is_zip).context(format!("cannot write {}", path.display()))
}

fn write_and_rename(path: &Path, files: &Files, is_zip: bool) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let parent = path.parent().unwrap_or(&path);
    fs::create_dir_all(parent)?;

    let scratch = tempfile::tempdir_in(parent)?;
    let draft = scratch.path().join("bundle");
    if is_zip {
        fs::write(&draft, zipped(files)?)?;
    } else {
        for (name, bytes) in files {
            let file = draft.join(name);
            files::create_parent(&file)?;
            fs::write(file, bytes)?;
        }
    }
    fs::rename(draft, path)
}

fn zipped(files: &Files) -> io::Result<Vec<u8>> {
    // With a fixed time and mode, the same files always give the same zip.
    let options = SimpleFileOptions::default().last_modified_time(DateTime::default()).unix_permissions(0o644);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(name, options)?;
        zip.write_all(bytes)?;
    }

    // The digest covers the comment's length, so a blank comment of that length is written first and then replaced.
    zip.set_comment(" ".repeat(COMMENT_BYTES))?;
    let mut bytes = zip.finish()?.into_inner();
    bytes.truncate(bytes.len() - COMMENT_BYTES);
    let comment = Digest::of(&bytes);
    bytes.extend_from_slice(comment.as_bytes());
    Ok(bytes)
}

/// What was found in a bundle's directory or zip.
#[derive(Default)]
pub struct BundleContents {
    /// The plain files that have safe names.
    pub files: Files,
    /// What is wrong with everything else.
    pub problems: Vec<String>,
    total_bytes: u64,
}

pub fn read(path: &Path) -> Result<BundleContents> {
    let metadata = path.metadata().map_err(|cause| unreadable(path, &cause))?;
    let mut contents = BundleContents::default();
    let outcome = if metadata.is_dir() {
        contents.read_directory(path, "")
    } else if !metadata.is_file() {
        Err(io::Error::other("it is not a directory or a zip"))
    } else if metadata.len() > MAX_BYTES {
        Err(io::Error::other(OVER_THE_LIMIT))
    } else {
        let bytes = fs::read(path).map_err(|cause| unreadable(path, &cause))?;
        contents.read_zip(&bytes)
    };
    if let Err(cause) = outcome {
        contents.problems.push(format!("it cannot be read: {cause}"));
    }
    Ok(contents)
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::usage(format!("cannot read {}: {cause}", path.display())).hint("name a bundle's directory or zip")
}

impl BundleContents {
    fn read_directory(&mut self, path: &Path, prefix: &str) -> io::Result<()> {
        let entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        if entries.is_empty() && !prefix.is_empty() {
            self.problems.push(format!("{prefix} is no part of the bundle"));
        }
        for entry in entries {
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let file_type = entry.file_type()?;
            if file_type.is_dir() {
                self.read_directory(&entry.path(), &format!("{name}/"))?;
            } else if let Some(problem) = problem_with_entry(&name, file_type.is_file()) {
                self.problems.push(problem);
            } else {
                self.add_file(name, fs::File::open(entry.path())?)?;
            }
        }
        Ok(())
    }

    fn read_zip(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut zip = ZipArchive::new(Cursor::new(bytes))?;
        for index in 0..zip.len() {
            let entry = zip.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let is_plain_file = entry.is_file() && !entry.is_symlink();
            match problem_with_entry(&name, is_plain_file) {
                Some(problem) => self.problems.push(problem),
                None => self.add_file(name, entry)?,
            }
        }
        if !is_as_written(bytes, zip.len()) {
            self.problems.push("the zip is not as it was written: if it was packed again, verify its directory".into());
        }
        Ok(())
    }

    fn add_file(&mut self, name: String, source: impl Read) -> io::Result<()> {
        // One more byte is enough to know that the bundle is too large.
        let mut bytes = Vec::new();
        source.take(MAX_BYTES - self.total_bytes + 1).read_to_end(&mut bytes)?;
        self.total_bytes += bytes.len() as u64;
        self.files.insert(name, bytes);
        if self.total_bytes > MAX_BYTES || self.files.len() > MAX_FILES {
            return Err(io::Error::other(OVER_THE_LIMIT));
        }
        Ok(())
    }
}

fn problem_with_entry(name: &str, is_plain_file: bool) -> Option<String> {
    if !is_safe(name) {
        return Some(format!("{name:?} is not a safe path"));
    }
    if !is_plain_file {
        return Some(format!("{name} is a link or something else that is not a plain file"));
    }
    None
}

/// Checks a zip against the digest in its comment.
fn is_as_written(zip: &[u8], entries_read: usize) -> bool {
    let (body, comment) = zip.split_at(zip.len().saturating_sub(COMMENT_BYTES));
    // The reader shows only one of two entries with the same name, so the count is compared too.
    let Some(count_at) = body.len().checked_sub(COUNT_BEFORE_COMMENT) else { return false };
    let entries_stated = u16::from_le_bytes([body[count_at], body[count_at + 1]]);
    Digest::of(body).as_bytes() == comment && usize::from(entries_stated) == entries_read
}

#[cfg(test)]
mod tests {
    use super::{super::manifest, *};

    fn small() -> Files {
        manifest::seal(Files::from([("a/b.txt".into(), b"some text".into()), ("c".into(), vec![0, 255])]))
    }

    fn problems_of_zip(bytes: &[u8]) -> Vec<String> {
        let mut contents = BundleContents::default();
        if let Err(cause) = contents.read_zip(bytes) {
            contents.problems.push(cause.to_string());
        }
        contents.problems.extend(manifest::check(&contents.files).problems);
        contents.problems
    }

    #[test]
    fn every_byte_of_the_files_matters() {
        let files = small();
        assert!(manifest::check(&files).problems.is_empty());
        for (name, bytes) in &files {
            for at in 0..bytes.len() {
                let mut changed = files.clone();
                changed.get_mut(name).unwrap()[at] ^= 1;
                assert!(!manifest::check(&changed).problems.is_empty(), "{name} at {at}");
            }
        }
    }

    #[test]
    fn every_byte_of_the_zip_matters() {
        let zip = zipped(&small()).unwrap();
        assert!(problems_of_zip(&zip).is_empty());
        for at in 0..zip.len() {
            let mut changed = zip.clone();
            changed[at] ^= 0x20;
            assert!(!problems_of_zip(&changed).is_empty(), "the zip at {at}");
        }
    }

    #[test]
    fn a_zip_with_an_unsafe_path_is_refused_even_if_it_is_listed() {
        for name in ["../up", "/root", "a/../../up", "C:/drive", "a\\..\\up", "a/.git/config"] {
            let zip = zipped(&manifest::seal(Files::from([(name.into(), Vec::new())]))).unwrap();
            assert!(problems_of_zip(&zip)[0].contains("is not a safe path"), "{name}");
        }
    }

    #[test]
    fn a_zip_with_a_link_is_refused() {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.add_symlink("link", "elsewhere", SimpleFileOptions::default()).unwrap();
        assert!(problems_of_zip(&zip.finish().unwrap().into_inner())[0].contains("is a link"));
    }
}
