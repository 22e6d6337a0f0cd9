//! The names of tests: how a full name is put together, and how the test's own name is found in it.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use crate::model::base::text::pattern;

/// Keeps memory bounded when a runner floods its output.
pub(super) const MAX_NAMES: usize = 100_000;

/// Stands between a test's name and that of its file, package or suite.
pub(super) const SEPARATOR: &str = " › ";

static NAMESAKE_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r" \(no\. \d+\)$"));

/// unittest prints `adds (module.Case.adds)`, and then the parameters of a subtest.
static UNITTEST_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+) \([^\W\d]\w*\.[\w.]+\)"));

/// A list of names in bounded memory. Once it is full, its count no longer agrees with the runner's.
#[derive(Default)]
pub struct Names(Vec<String>);

impl Names {
    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(super) fn push(&mut self, name: impl Into<String>) {
        if self.0.len() < MAX_NAMES {
            self.0.push(name.into());
        }
    }

    pub(super) fn pop(&mut self) -> Option<String> {
        self.0.pop()
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// Moves all names out of `other`.
    pub(super) fn append(&mut self, other: &mut Self) {
        for name in other.0.drain(..) {
            self.push(name);
        }
    }

    /// Moves all names out of `other`, and puts the name of their file or package before each.
    pub(super) fn append_under(&mut self, place: &str, other: &mut Self) {
        for name in other.0.drain(..) {
            self.push(format!("{place}{SEPARATOR}{name}"));
        }
    }

    /// Some runners list a test once for each of its errors. Only their count tells that from tests of the same name.
    pub(super) fn remove_repeats_if_more_than(&mut self, count: u64) {
        if self.count() > count {
            let distinct: BTreeSet<String> = self.0.drain(..).collect();
            self.0.extend(distinct);
        }
    }
}

/// Sorts names, and numbers those that are the same, so that each is distinct.
pub fn numbered_apart(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    let mut distinct = Vec::new();
    for namesakes in names.chunk_by(|one, other| one == other) {
        let name = &namesakes[0];
        distinct.push(name.clone());
        for number in 2..=namesakes.len() {
            distinct.push(format!("{name} (no. {number})"));
        }
    }
    distinct.sort();
    distinct
}

/// Returns a test's own name, without its file, class, module or parameters. Moving a test leaves that as it was.
pub fn bare_name(full_name: &str) -> &str {
    let mut name = match NAMESAKE_NUMBER.find(full_name) {
        Some(number) => &full_name[..number.start()],
        None => full_name,
    };
    name = name.rsplit(SEPARATOR).next().unwrap_or(name);
    // Python's parameters can hold any text, so they are cut off before more separators are looked for.
    if let Some((_, in_file)) = name.split_once(".py::") {
        name = in_file.split(['[', ' ']).next().unwrap_or(in_file);
    } else if let Some(found) = UNITTEST_NAME.captures(name) {
        name = &name[..found[1].len()];
    }
    // Vitest and Gradle put the names of files and suites first.
    name = name.rsplit(" > ").next().unwrap_or(name).trim();

    let without_parameters = name.split(['[', '(', '{']).next().unwrap_or(name);
    let is_sentence = without_parameters.contains(' ');
    if is_sentence || without_parameters.is_empty() {
        return name;
    }
    if let Some((_, own_name)) = without_parameters.rsplit_once("::") {
        return own_name;
    }
    // Go puts a subtest after a slash, and Java puts the class before a dot.
    let without_subtest = without_parameters.split('/').next().unwrap_or(without_parameters);
    without_subtest.rsplit('.').next().unwrap_or(without_subtest)
}

#[cfg(test)]
mod tests {
    use super::bare_name;

    #[test]
    fn a_name_is_the_same_wherever_its_test_lives() {
        for name in [
            "a::b::adds",
            "-p sum --lib › tests::adds",
            "t/a.py::Case::adds[1-2]",
            "my tests/a.py::adds[a > b]",
            "t/a.py::adds [a message] (i=1)",
            "adds (t.Case.adds)",
            "adds (t.Case.adds) (text='a > b')",
            "a.SumTest.adds",
            "a.SumTest › adds(int)[1]",
            "a.test.js › sum › adds (no. 2)",
            "a.test.js > sum > adds",
            "example.com/sum › adds/empty",
        ] {
            assert_eq!(bare_name(name), "adds", "{name}");
        }
    }

    #[test]
    fn a_name_that_is_a_sentence_stays_whole() {
        for name in ["adds 1.5 to a/b (twice)", "maps a -> b", "adds (twice)"] {
            assert_eq!(bare_name(name), name);
            assert_eq!(bare_name(&format!("sum › {name}")), name);
        }
    }
}
