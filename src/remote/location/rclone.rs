//! A store behind the rclone program, which has the user's login and speaks each provider's protocol.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{ErrorKind, Read, Seek, Write},
    ops::Range,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use serde::{Deserialize, de::DeserializeOwned};

use super::{Sizes, Stamp};
use crate::{
    error::{Cause, Context, Error, Result},
    model::{
        base::{
            ids::Digest,
            text::{clip, one_line},
        },
        terms::gate::command_line,
    },
    sys::redact::Redactor,
};

/// rclone's exit codes for a directory and for a file that is not there.
const NOT_FOUND: [i32; 2] = [3, 4];

/// On S3, each of these would cost a request for every object.
const NAMES_AND_SIZES: [&str; 3] = ["lsjson", "--no-modtime", "--no-mimetype"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    path: String,
    /// Negative for a folder, and for a document that is made on download.
    size: i64,
    #[serde(default)]
    mod_time: String,
    is_dir: bool,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

struct Call<'p> {
    path: &'p str,
    child: Child,
    complaints: File,
}

impl<'p> Call<'p> {
    fn start(arguments: &[&str], path: &'p str) -> Result<Self> {
        let complaints = tempfile::tempfile().context("cannot create a temporary file")?;
        let mut command = Command::new("rclone");
        command.args(arguments).args(["--ask-password=false", "--", path]);
        // Progress would be mixed into the bytes. Its own group keeps Ctrl-C from cutting a last checkpoint short.
        command.env_remove("RCLONE_PROGRESS").process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        match command.stderr(complaints.try_clone().context("cannot share a temporary file")?).spawn() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Err(Error::environment(format!("{path} names an rclone remote, and rclone is not installed"))
                    .hint("install rclone, or start a local path with ./"))
            }
            child => Ok(Self { path, child: child.context("cannot run rclone")?, complaints }),
        }
    }

    /// Joins what we made of the stream with rclone's own verdict. Nothing means that the path is not there.
    fn finish<T>(mut self, ours: Result<T>) -> Result<Option<T>> {
        drop((self.child.stdin.take(), self.child.stdout.take()));
        if ours.is_err() {
            _ = self.child.kill();
        }
        let status = self.child.wait().context("cannot wait for rclone")?;
        match status.code() {
            Some(0) => ours.map(Some).map_err(Error::while_reaching_out),
            None if ours.is_err() => ours.map(Some).map_err(Error::while_reaching_out),
            Some(code) if NOT_FOUND.contains(&code) => Ok(None),
            _ => {
                let mut text = String::new();
                _ = self.complaints.rewind().and_then(|()| self.complaints.read_to_string(&mut text));
                let words = text.lines().rfind(|line| !line.trim().is_empty()).map_or(status.to_string(), one_line);
                let message = Redactor::new([]).text(&format!("rclone failed on {}: {words}", self.path));
                Err(Error::new(Cause::Unreachable, clip(&message, 600))
                    .hint("check the remote with `rclone config`, and run it again"))
            }
        }
    }
}

fn ask<T: DeserializeOwned>(arguments: &[&str], path: &str) -> Result<Option<T>> {
    let (mut call, mut bytes) = (Call::start(arguments, path)?, Vec::new());
    let read = call.child.stdout.as_mut().expect("it is piped").read_to_end(&mut bytes).context(path);
    call.finish(read)?.map(|_| serde_json::from_slice(&bytes).context("cannot read rclone's listing")).transpose()
}

fn gone(path: &str) -> Error {
    Error::new(Cause::Unreachable, format!("rclone did not find {path}"))
}

pub fn parent_and_name(path: &str) -> Option<(&str, &str)> {
    let path = path.trim_end_matches('/');
    let (parent, name) = path.split_at(path.rfind('/').or(path.rfind(':'))? + 1);
    Some((parent, name)).filter(|_| !name.is_empty() && parent.contains(':'))
}

pub fn stamp(path: &str) -> Result<Option<Stamp>> {
    let Some(entry) = ask::<Entry>(&["lsjson", "--stat"], path)?.filter(|entry| !entry.is_dir) else { return Ok(None) };
    let no_size = |_| Error::usage(format!("{path} has no fixed size")).hint("export it as an ordinary file first");
    Ok(Some(Stamp { size: entry.size.try_into().map_err(no_size)?, modified: entry.mod_time }))
}

pub fn known_digest(path: &str) -> Option<Digest> {
    ask::<Entry>(&["lsjson", "--stat", "--hash", "--hash-type", "sha256"], path)
        .ok()??
        .hashes
        .get("sha256")?
        .parse()
        .ok()
}

fn twins(folder: &str, name: &str) -> Error {
    Error::needs_person(format!("{folder} holds {name} more than once, so it is unclear which is meant"))
        .hint(format!("Google Drive allows that; settle it with `rclone dedupe {}`", command_line(&[folder.into()])))
}

pub fn list(path: &str) -> Result<Sizes> {
    let entries: Vec<Entry> = ask(&[&NAMES_AND_SIZES[..], &["--recursive"]].concat(), path)?.unwrap_or_default();
    let mut seen = BTreeSet::new();
    if let Some(twin) = entries.iter().find(|entry| !seen.insert(&entry.path)) {
        return Err(twins(path, &twin.path));
    }
    Ok(entries.into_iter().filter(|entry| !entry.is_dir).map(|entry| (entry.path, entry.size.max(0) as u64)).collect())
}

pub fn refuse_twins(mut path: &str) -> Result<()> {
    while let Some((parent, name)) = parent_and_name(path) {
        // A login may be allowed to read an object and not to list what is above it.
        let Ok(entries) = ask::<Vec<Entry>>(&NAMES_AND_SIZES, parent) else { break };
        if entries.iter().flatten().filter(|entry| entry.path == name).count() > 1 {
            return Err(twins(parent, name));
        }
        path = parent;
    }
    Ok(())
}

pub fn read<T>(path: &str, range: Option<Range<u64>>, take: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
    let bounds =
        range.map(|range| [format!("--offset={}", range.start), format!("--count={}", range.end - range.start)]);
    let arguments: Vec<&str> = ["cat"].into_iter().chain(bounds.iter().flatten().map(String::as_str)).collect();
    let mut call = Call::start(&arguments, path)?;
    let taken = take(call.child.stdout.as_mut().expect("it is piped"));
    call.finish(taken)?.ok_or_else(|| gone(path))
}

/// With the size given, rclone streams and keeps no local copy, and it refuses a stream that ends early.
pub fn write<T>(path: &str, size: u64, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let mut call = Call::start(&["rcat", &format!("--size={size}")], path)?;
    let filled = fill(call.child.stdin.as_mut().expect("it is piped"));
    call.finish(filled)?.ok_or_else(|| gone(path))
}

pub fn remove(path: &str, command: &str) -> Result<()> {
    Call::start(&[command], path)?.finish(Ok(())).map(drop)
}
