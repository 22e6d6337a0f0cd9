//! Looks for an old check in a new or edited function.

use super::pairing::Unit;
use crate::integrity::{
    checks::{self, Check, Checks, Library, MatchStrictness, Matcher},
    vocabulary::Vocabulary,
};

/// How many of a test's checks to try with each row of its tables.
const MAX_CHECKS_PER_ROW: usize = 16;

/// A new or edited function, whose checks may stand for old ones.
pub struct Candidate<'a, 't> {
    pub unit: &'a Unit<'t>,
    pub checks: Checks<'t>,
    /// For each check, whether it already stands for an old one.
    is_claimed: Vec<bool>,
}

impl<'a, 't> Candidate<'a, 't> {
    pub fn new(unit: &'a Unit<'t>, library: &Library<'t>) -> Self {
        let checks = checks::read(unit.source, unit.function, library);
        Self { unit, is_claimed: vec![false; checks.list.len()], checks }
    }

    pub fn matcher<'m>(&'m self, strictness: MatchStrictness, vocabulary: &'m Vocabulary) -> Matcher<'m> {
        Matcher { strictness, vocabulary, variables: &self.checks.variables }
    }

    /// Gives the checks that stand for no old one yet, with their indices.
    pub fn unclaimed(&self) -> impl Iterator<Item = (usize, &Check<'t>)> {
        self.checks.list.iter().enumerate().filter(|(index, _)| !self.is_claimed[*index])
    }

    /// Claims a check that keeps the old one and has the same words. Gives whether there is one.
    pub fn claim_verbatim(&mut self, old: &Check, strictness: MatchStrictness, vocabulary: &Vocabulary) -> bool {
        self.claim_first(old, strictness, vocabulary, |new| has_same_words(old, new))
    }

    /// Claims a check that keeps the old one. Gives whether there is one, or a helper or table that keeps it.
    pub fn claim(&mut self, old: &Check, strictness: MatchStrictness, vocabulary: &Vocabulary) -> bool {
        self.claim_first(old, strictness, vocabulary, |_| true)
            || self.keeps_indirectly(old, &self.matcher(strictness, vocabulary))
    }

    fn claim_first(
        &mut self,
        old: &Check,
        strictness: MatchStrictness,
        vocabulary: &Vocabulary,
        is_eligible: impl Fn(&Check) -> bool,
    ) -> bool {
        let matcher = self.matcher(strictness, vocabulary);
        let found = self
            .unclaimed()
            .find(|(_, new)| is_eligible(new) && new.guard_beyond(old).is_none() && matcher.keeps_directly(old, new));
        let Some((index, _)) = found else { return false };
        self.is_claimed[index] = true;
        true
    }

    /// Whether the check moved into a helper or a table, or out of a helper.
    fn keeps_indirectly(&self, old: &Check, matcher: &Matcher) -> bool {
        let unclaimed = self.unclaimed().map(|(_, new)| new);
        let available: Vec<&Check> = unclaimed.filter(|new| new.guard_beyond(old).is_none()).collect();
        if available.iter().any(|new| matcher.keeps(old, new)) || moved_into_table(old, &available, matcher) {
            return true;
        }
        !old.inner.is_empty() && old.inner.iter().all(|inner| self.keeps_indirectly(inner, matcher))
    }
}

fn moved_into_table(old: &Check, available: &[&Check], matcher: &Matcher) -> bool {
    if old.is_row() {
        return false;
    }
    let alike: Vec<_> = available.iter().filter(|new| new.relation == old.relation).take(MAX_CHECKS_PER_ROW).collect();
    let mut rows = available.iter().filter(|new| new.is_row());
    rows.any(|row| alike.iter().any(|new| matcher.keeps_as_row(old, new, row)))
}

fn has_same_words(old: &Check, new: &Check) -> bool {
    let old_words = old.code.iter().map(|token| &token.text);
    let new_words = new.code.iter().map(|token| &token.text);
    old_words.eq(new_words)
}
