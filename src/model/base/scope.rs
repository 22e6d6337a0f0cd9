//! Which paths a task may change.

use std::borrow::Cow;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use unicode_normalization::UnicodeNormalization;

use super::text::clip;

/// Patterns from the repository's root. `*` stays within a directory and `**` crosses them. A pattern
/// also stands for itself, as a file or a directory, so `src` and `app/[id]/page.tsx` work as written.
pub struct Scope {
    written: Vec<String>,
    literals: Vec<String>,
    globs: GlobSet,
}

fn tidy(pattern: &str) -> &str {
    match pattern.trim().trim_start_matches("./").trim_end_matches('/') {
        "." => "**",
        "" if pattern.trim() == "./" => "**",
        tidied => tidied,
    }
}

/// An accent may be saved apart from its letter, as macOS does in file names.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}

fn compile(pattern: &str) -> Result<globset::Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

/// Whether `path` is `directory` or lies below it.
pub fn is_within(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The directories and name that come before a pattern's first wildcard.
pub fn fixed_part(pattern: &str) -> &str {
    match pattern.find(['*', '?', '[', '{']) {
        Some(wildcard) => &pattern[..pattern[..wildcard].rfind('/').unwrap_or(0)],
        None => pattern,
    }
}

/// Returns the first pattern that is really a list of paths, clipped for a message. `is_a_file` excuses a pattern.
pub fn first_list_among<'p>(
    patterns: impl IntoIterator<Item = &'p String>,
    is_a_file: impl Fn(&str) -> bool,
) -> Option<String> {
    let list = patterns.into_iter().find(|pattern| looks_like_a_list(pattern) && !is_a_file(pattern))?;
    Some(super::text::clip(list, 200))
}

/// Whether a pattern has a comma outside braces and brackets, as `src/**, tests/**` does. A test's name may have one.
fn looks_like_a_list(pattern: &str) -> bool {
    let mut depth = 0;
    for c in pattern.split("::").next().unwrap_or_default().chars() {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth -= 1,
            ',' if depth == 0 => return true,
            _ => {}
        }
    }
    false
}

/// A path that a pattern matches, and that no narrower one does.
pub fn sample(pattern: &str) -> String {
    tidy(pattern).replace("**", "§/§/§").replace(['*', '?'], "§")
}

impl Scope {
    pub fn check(pattern: &str) -> Result<(), String> {
        let (tidied, pattern) = (tidy(pattern), clip(pattern, 200));
        if tidied.is_empty() {
            Err("a pattern is empty".into())
        } else if tidied.starts_with('/') || tidied.split('/').any(|part| part == ".." || part == ".git") {
            Err(format!("{pattern:?} must be a path inside the repository, from its root"))
        } else if tidied
            .split('\\')
            .skip(1)
            .any(|rest| rest.starts_with("**") || rest.starts_with(char::is_alphanumeric))
        {
            Err(format!("{pattern:?}: write / between directories"))
        } else if tidied.starts_with('!') {
            Err(format!("{pattern:?}: a scope lists what may change, and has no `!` exclusions"))
        } else {
            compile(tidied).map(drop).map_err(|error| format!("{pattern:?}: {}", error.kind()))
        }
    }

    /// A pattern that `check` refuses matches nothing but itself.
    pub fn new<T: AsRef<str>>(patterns: impl IntoIterator<Item = T>) -> Self {
        let written: Vec<String> = patterns.into_iter().map(|p| tidy(p.as_ref()).to_owned()).collect();
        let literals: Vec<String> = written.iter().map(|pattern| composed(pattern).into_owned()).collect();
        let mut globs = GlobSetBuilder::new();
        for glob in literals.iter().filter_map(|pattern| compile(pattern).ok()) {
            globs.add(glob);
        }
        Self { written, literals, globs: globs.build().unwrap_or_default() }
    }

    pub fn contains(&self, path: &str) -> bool {
        let path = &*composed(path);
        self.literals.iter().any(|literal| is_within(path, literal)) || self.globs.is_match(path)
    }

    /// Whether it holds all that a pattern stands for, going by sample paths. `Bounds` checks the real ones.
    pub fn covers(&self, pattern: &str) -> bool {
        self.named().any(|own| own == tidy(pattern)) || self.contains(&sample(pattern))
    }

    /// Whether a pattern matches all of a name, as opposed to a directory that it is in.
    pub fn matches_whole(&self, name: &str) -> bool {
        self.globs.is_match(&*composed(name))
    }

    /// The patterns, each read as a plain path.
    pub fn named(&self) -> impl Iterator<Item = &String> {
        self.written.iter()
    }
}

/// Whether two scopes start in the same place, so that their tasks should not run side by side.
pub fn overlap(ours: &[String], theirs: &[String]) -> bool {
    let start = |pattern| composed(fixed_part(tidy(pattern)));
    let nested = |a: &str, b: &str| a.is_empty() || b.is_empty() || is_within(a, b) || is_within(b, a);
    ours.iter().any(|a| theirs.iter().any(|b| nested(&start(a), &start(b))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_what_people_mean() {
        for (pattern, path, expected) in [
            ("src/*.rs", "src/a.rs", true),
            ("src/*.rs", "src/deep/a.rs", false),
            ("src/**", "src/deep/a.rs", true),
            ("src", "src/a.rs", true),
            ("./src/", "src/a.rs", true),
            ("src", "src2/a.rs", false),
            ("*.md", "docs/a.md", false),
            (".", "docs/a.md", true),
            ("caf\u{e9}/*.md", "cafe\u{301}/a.md", true),
            ("cafe\u{301}", "caf\u{e9}/a.md", true),
            ("cafe", "cafe\u{301}/a.md", false),
            ("app/[id]/page.tsx", "app/[id]/page.tsx", true),
        ] {
            assert_eq!(Scope::new([pattern]).contains(path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn patterns_that_leave_the_repository_are_refused() {
        for pattern in ["", " ", "/", "/etc/passwd", "../x", "a/../../b", ".git/hooks/**", "!src", "src/[a"] {
            assert!(Scope::check(pattern).is_err(), "{pattern:?}");
        }
    }

    #[test]
    fn overlap_goes_by_the_fixed_part() {
        let overlaps = |a: &str, b: &str| overlap(&[a.into()], &[b.into()]);
        assert!(overlaps("src/**", "src/a.rs"));
        assert!(overlaps("**/*.rs", "docs/a.md"));
        assert!(!overlaps("src/a/**", "src/ab/**"));
        assert!(!overlaps("a.txt", "b.txt"));
    }
}
