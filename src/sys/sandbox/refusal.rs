//! Tells from a program's error messages that the sandbox refused it a path.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::{Access, Sandbox};
use crate::{model::base::text::pattern, sys::places};

static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    pattern("[Rr]ead-only file system|[Pp]ermission denied|[Oo]peration not permitted|EROFS|EACCES|EPERM|AccessDenied")
});

/// Bubblewrap shows a hidden folder as empty, and a hidden socket as one on which nobody listens.
static ABSENT: LazyLock<Regex> =
    LazyLock::new(|| pattern("[Nn]o such file|ENOENT|[Cc]onnection refused|Cannot connect|could not be found"));

/// A path ends at a quote or a colon. It may hold spaces.
static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[\s'"`‘(=]|unix://)(/[^'"`’:,()\\\n]+)"#));

/// Some programs name the path first, and give the cause a few lines later.
const LINES_BEFORE: usize = 3;

impl Sandbox {
    /// Describes the first refusal that this output shows, with the setting that would lift it.
    pub fn refusal_in(&self, output: &str) -> Option<String> {
        if !DENIED.is_match(output) && !ABSENT.is_match(output) {
            return None;
        }
        let lines: Vec<&str> = output.lines().collect();
        for (number, line) in lines.iter().enumerate() {
            let is_denied = DENIED.is_match(line);
            if !is_denied && !ABSENT.is_match(line) {
                continue;
            }
            let nearby = &lines[number.saturating_sub(LINES_BEFORE)..=number];
            let path = nearby.iter().rev().find_map(|line| last_path(line));
            if let Some(refusal) = path.and_then(|path| self.refusal_of(path, is_denied)) {
                return Some(refusal);
            }
        }
        None
    }

    fn refusal_of(&self, path: &Path, is_denied: bool) -> Option<String> {
        let shown = places::abbreviate(path);
        match self.rules.access_to(path) {
            Access::Hidden if path.exists() => {
                Some(format!("the sandbox hides {shown}; to allow it, add that path to `workspace.readable`"))
            }
            // Opening this folder would let an agent change the interpreters that the user runs.
            Access::Read if is_denied && path.ends_with("uv/python") => {
                Some("uv needs a Python that is not installed; run `uv python install` in your checkout".to_owned())
            }
            Access::Read if is_denied && could_write(path) => Some(format!(
                "the sandbox refused a write to {shown}; to allow it, add its folder to `workspace.writable`"
            )),
            Access::Write if is_denied && !path.exists() && !self.can_create_in(path.parent()?) => Some(format!(
                "Landlock cannot let {shown} be made, since its folder holds a protected path; \
                 make it first, or install bubblewrap, which needs no `workspace.writable` for it"
            )),
            _ => None,
        }
    }
}

/// Returns the last path in a line, since the first is often the program's own.
fn last_path(line: &str) -> Option<&Path> {
    let last_match = PATH.captures_iter(line).last()?.get(1)?;
    let text = last_match.as_str().trim_end_matches(['.', ' ']);

    // Words may follow the path. A space belongs to it only as far as such a folder exists.
    let mut end = text.len();
    while let Some(space) = text[..end].rfind(' ') {
        let folder_end = match text[space..].find('/') {
            Some(slash) => space + slash,
            None => text.len(),
        };
        if Path::new(&text[..folder_end]).exists() {
            break;
        }
        end = space;
    }
    Some(Path::new(text[..end].trim_end_matches('.')))
}

/// Reports whether the write would have worked outside the sandbox.
fn could_write(path: &Path) -> bool {
    let nearest = path.ancestors().find(|enclosing| enclosing.exists());
    nearest.is_some_and(|nearest| rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_ok())
}

#[cfg(test)]
mod tests {
    use super::{super::Backend, *};
    use crate::sys::files;

    #[test]
    fn the_path_and_the_key_are_named_whichever_way_a_program_words_it() {
        let scratch = files::scratch().unwrap();
        let top = scratch.path().canonicalize().unwrap().join("my home");
        files::write(&top.join(".aws/credentials"), "").unwrap();
        let mut sandbox = Sandbox::of(Backend::Seatbelt);
        sandbox.rules.set(&top, Access::Read);
        sandbox.rules.set(top.join(".aws"), Access::Hidden);
        sandbox.rules.set(top.join("work"), Access::Write);

        let writable = Some("my home/.tool; to allow it, add its folder to `workspace.writable`");
        let readable = Some("my home/.aws/credentials; to allow it, add that path to `workspace.readable`");
        for (output, expected) in [
            ("/bin/sh: 1: cannot create TOP/.tool: Read-only file system", writable),
            ("PermissionError: [Errno 13] Permission denied: 'TOP/.tool'", writable),
            ("Error: EROFS: read-only file system, mkdir 'TOP/.tool'", writable),
            ("error: failed to create `TOP/.tool`\n\nCaused by:\n  Read-only file system (os error 30)", writable),
            ("cannot write TOP/.tool just now: permission denied", writable),
            ("cat: TOP/.aws/credentials: No such file or directory", readable),
            ("open TOP/.aws/credentials: permission denied", readable),
            ("cannot create `TOP/uv/python`: Read-only file system", Some("`uv python install` in your checkout")),
            ("cat: TOP/.aws/absent: No such file or directory", None),
            ("cat: TOP/notes: No such file or directory", None),
            ("touch: cannot touch 'TOP/work/locked': Permission denied", None),
            ("assert 1 == 2 in TOP/.tool", None),
        ] {
            let refusal = sandbox.refusal_in(&output.replace("TOP", top.to_str().unwrap()));
            match expected {
                Some(end) => assert!(refusal.as_ref().is_some_and(|text| text.ends_with(end)), "{output}: {refusal:?}"),
                None => assert_eq!(refusal, None, "{output}"),
            }
        }
    }
}
