//! The names that a change takes out of the code or brings into it. A test that follows a rename is not bent.

use std::{cell::OnceCell, collections::HashSet};

use super::{
    change::{Content, TreeChange},
    paths::Language,
    suite::Suite,
    syntax::{Tokens, lex_file},
};

#[derive(Default)]
struct Names {
    /// Written without a receiver or path, as every definition is.
    unqualified: HashSet<String>,
    all: HashSet<String>,
}

pub struct Vocabulary<'c> {
    change: &'c TreeChange<'c>,
    /// Before and after. Reading them takes every changed source file, so it waits for the first question.
    names: OnceCell<[Names; 2]>,
}

impl<'c> Vocabulary<'c> {
    pub fn new(change: &'c TreeChange<'c>) -> Self {
        Self { change, names: OnceCell::new() }
    }

    pub fn is_retired(&self, name: &str) -> bool {
        let [before, after] = self.names();
        before.unqualified.contains(name) && !after.all.contains(name)
    }

    pub fn is_introduced(&self, name: &str) -> bool {
        let [before, after] = self.names();
        after.unqualified.contains(name) && !before.all.contains(name)
    }

    fn names(&self) -> &[Names; 2] {
        self.names.get_or_init(|| {
            let [mut before, mut after] = [Names::default(), Names::default()];
            for path in self.change.edits().iter().map(|edit| edit.path.as_str()) {
                if let Some(language) = Language::of(path).filter(|_| !super::is_test_file(path)) {
                    before.add(path, &self.change.before(path), language);
                    after.add(path, &self.change.after(path), language);
                }
            }
            [before, after]
        })
    }
}

impl Names {
    fn add(&mut self, path: &str, content: &Content, language: Language) {
        let tokens = lex_file(path, content.text(), language);
        let inline =
            if language == Language::Rust { Suite::read(path, "", &tokens, language) } else { Suite::default() };
        let spans = inline.functions.iter().filter_map(|function| Some(function.line..=function.body.last()?.line));
        let in_tests: HashSet<usize> = spans.flatten().collect();
        for (index, token) in tokens.iter().enumerate().filter(|(_, t)| t.is_word() && !in_tests.contains(&t.line)) {
            self.all.insert(token.text.clone());
            let is_own_field = tokens.before(index) == "." && matches!(tokens.before(index - 1), "self" | "this");
            if is_own_field || !matches!(tokens.before(index), "." | "::") {
                self.unqualified.insert(token.text.clone());
            }
        }
    }
}
