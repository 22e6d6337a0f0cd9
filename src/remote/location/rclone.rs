//! A store behind the rclone program, which has the user's login and speaks each provider's protocol.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{ErrorKind, Read, Seek, Write},
    ops::Range,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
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

/// Lists without times and types. On S3, each of those would cost a request for every object.
const NAMES_AND_SIZES: [&str; 3] = ["lsjson", "--no-modtime", "--no-mimetype"];

/// One item in the output of `rclone lsjson`.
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

/// A running rclone.
struct Call<'p> {
    path: &'p str,
    child: Child,
    stderr_file: File,
}

impl<'p> Call<'p> {
    fn start(arguments: &[&str], path: &'p str) -> Result<Self> {
        let stderr_file = tempfile::tempfile().context("cannot create a temporary file")?;
        let mut command = Command::new("rclone");
        command.args(arguments).args(["--ask-password=false", "--", path]);
        // Progress would be mixed into the bytes.
        command.env_remove("RCLONE_PROGRESS");
        // Its own group keeps Ctrl-C from cutting a last checkpoint short.
        command.process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(stderr_file.try_clone().context("cannot share a temporary file")?);

        match command.spawn() {
            Ok(child) => Ok(Self { path, child, stderr_file }),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Err(Error::environment(format!("{path} names an rclone remote, and rclone is not installed"))
                    .hint("install rclone, or start a local path with ./"))
            }
            Err(cause) => Err(cause).context("cannot run rclone"),
        }
    }

    /// Waits for rclone, and combines its exit status with the result of our own reading or writing.
    /// Returns `None` if the path is not there.
    fn finish<T>(mut self, our_result: Result<T>) -> Result<Option<T>> {
        drop(self.child.stdin.take());
        drop(self.child.stdout.take());
        if our_result.is_err() {
            _ = self.child.kill();
        }
        let status = self.child.wait().context("cannot wait for rclone")?;

        let was_killed_by_us = status.code().is_none() && our_result.is_err();
        if status.success() || was_killed_by_us {
            return our_result.map(Some).map_err(Error::while_reaching_out);
        }
        if status.code().is_some_and(|code| NOT_FOUND.contains(&code)) {
            return Ok(None);
        }
        Err(self.failure(status))
    }

    /// Describes a failed call by the last line that rclone printed.
    fn failure(&mut self, status: ExitStatus) -> Error {
        let mut stderr = String::new();
        if self.stderr_file.rewind().is_ok() {
            _ = self.stderr_file.read_to_string(&mut stderr);
        }
        let reason = match stderr.lines().rfind(|line| !line.trim().is_empty()) {
            Some(last_line) => one_line(last_line),
            None => status.to_string(),
        };
        let message = Redactor::new([]).text(&format!("rclone failed on {}: {reason}", self.path));
        Error::new(Cause::Unreachable, clip(&message, 600))
            .hint("check the remote with `rclone config`, and run it again")
    }
}

/// Runs a command that prints JSON. Returns `None` if the path is not there.
fn query_json<T: DeserializeOwned>(arguments: &[&str], path: &str) -> Result<Option<T>> {
    let mut call = Call::start(arguments, path)?;
    let mut bytes = Vec::new();
    let read = call.child.stdout.as_mut().expect("it is piped").read_to_end(&mut bytes).context(path);
    if call.finish(read)?.is_none() {
        return Ok(None);
    }
    let answer = serde_json::from_slice(&bytes).context("cannot read rclone's listing")?;
    Ok(Some(answer))
}

fn not_found(path: &str) -> Error {
    Error::new(Cause::Unreachable, format!("rclone did not find {path}"))
}

/// Splits `remote:a/b` into `remote:a/` and `b`. Returns `None` for the top of a remote.
pub fn parent_and_name(path: &str) -> Option<(&str, &str)> {
    let path = path.trim_end_matches('/');
    let last_separator = path.rfind('/').or(path.rfind(':'))?;
    let (parent, name) = path.split_at(last_separator + 1);
    if name.is_empty() || !parent.contains(':') {
        return None;
    }
    Some((parent, name))
}

pub fn stamp(path: &str) -> Result<Option<Stamp>> {
    let Some(entry) = query_json::<Entry>(&["lsjson", "--stat"], path)? else { return Ok(None) };
    if entry.is_dir {
        return Ok(None);
    }
    let Ok(size) = u64::try_from(entry.size) else {
        return Err(Error::usage(format!("{path} has no fixed size")).hint("export it as an ordinary file first"));
    };
    Ok(Some(Stamp { size, modified: entry.mod_time }))
}

pub fn known_digest(path: &str) -> Option<Digest> {
    let Ok(Some(entry)) = query_json::<Entry>(&["lsjson", "--stat", "--hash", "--hash-type", "sha256"], path) else {
        return None;
    };
    entry.hashes.get("sha256")?.parse().ok()
}

fn duplicate_name(folder: &str, name: &str) -> Error {
    Error::needs_person(format!("{folder} holds {name} more than once, so it is unclear which is meant"))
        .hint(format!("Google Drive allows that; settle it with `rclone dedupe {}`", command_line(&[folder.into()])))
}

pub fn list(path: &str) -> Result<Sizes> {
    let mut arguments = NAMES_AND_SIZES.to_vec();
    arguments.push("--recursive");
    let entries: Vec<Entry> = query_json(&arguments, path)?.unwrap_or_default();

    let mut seen_paths = BTreeSet::new();
    let mut sizes = Sizes::new();
    for entry in entries {
        if !seen_paths.insert(entry.path.clone()) {
            return Err(duplicate_name(path, &entry.path));
        }
        if !entry.is_dir {
            sizes.insert(entry.path, entry.size.max(0) as u64);
        }
    }
    Ok(sizes)
}

pub fn refuse_duplicate_names(mut path: &str) -> Result<()> {
    while let Some((parent, name)) = parent_and_name(path) {
        // A login may be allowed to read an object and not to list what is above it.
        let Ok(entries) = query_json::<Vec<Entry>>(&NAMES_AND_SIZES, parent) else { break };
        if entries.iter().flatten().filter(|entry| entry.path == name).count() > 1 {
            return Err(duplicate_name(parent, name));
        }
        path = parent;
    }
    Ok(())
}

pub fn read<T>(path: &str, range: Option<Range<u64>>, take: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
    let mut call = match range {
        Some(range) => {
            let offset = format!("--offset={}", range.start);
            let count = format!("--count={}", range.end - range.start);
            Call::start(&["cat", &offset, &count], path)?
        }
        None => Call::start(&["cat"], path)?,
    };
    let taken = take(call.child.stdout.as_mut().expect("it is piped"));
    call.finish(taken)?.ok_or_else(|| not_found(path))
}

/// Uploads an object. Given the size, rclone streams with no local copy, and refuses a stream that ends early.
pub fn write<T>(path: &str, size: u64, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let mut call = Call::start(&["rcat", &format!("--size={size}")], path)?;
    let filled = fill(call.child.stdin.as_mut().expect("it is piped"));
    call.finish(filled)?.ok_or_else(|| not_found(path))
}

/// Runs `deletefile` or `purge`. A path that is not there is no error.
pub fn remove(path: &str, command: &str) -> Result<()> {
    Call::start(&[command], path)?.finish(Ok(()))?;
    Ok(())
}
