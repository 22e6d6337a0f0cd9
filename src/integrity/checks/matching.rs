//! Decides whether a new check still demands what an old one did.

use std::collections::BTreeSet;

use super::{Check, Relation, value::Value};
use crate::integrity::{syntax::Tokens, vocabulary::Vocabulary};

#[derive(Clone, Copy, PartialEq)]
pub enum MatchStrictness {
    /// Within one test, whose setup is free to change.
    SameTest,
    /// In another test, where only the same inputs show that it is the same check.
    SameInputs,
}

pub struct Matcher<'a> {
    pub rigour: MatchStrictness,
    pub vocabulary: &'a Vocabulary<'a>,
    /// The variables of the new test. One that is missing here was renamed or inlined.
    pub variables: &'a BTreeSet<&'a str>,
}

impl Matcher<'_> {
    pub fn keeps(&self, old: &Check, new: &Check) -> bool {
        self.keeps_directly(old, new)
            || new.inner.iter().any(|inner| inner.guard_beyond(old).is_none() && self.keeps(old, inner))
    }

    /// Whether the old check became a row of a table, with `new` as the check that runs on each row.
    pub fn keeps_as_row(&self, old: &Check, new: &Check, row: &Check) -> bool {
        let offered = || new.operands.iter().chain(&row.operands);
        let mut literals = old.operands.iter().flat_map(|value| &value.literals).peekable();
        let is_offered = |literal| offered().any(|value| value.literals.contains(literal));
        (old.relation == new.relation && old.holds == new.holds)
            && literals.peek().is_some()
            && old.operands.iter().all(|value| value.names.iter().all(|name| offered().any(|new| new.draws_on(name))))
            && literals.all(is_offered)
    }

    pub fn keeps_directly(&self, old: &Check, new: &Check) -> bool {
        let pairs = |new: &[&Value]| old.operands.iter().zip(new).all(|(old, new)| self.keeps_value(old, new));
        let operands: Vec<&Value> = new.operands.iter().collect();
        let same_count = old.operands.len() == operands.len();
        match (&old.relation, &new.relation) {
            // A helper outside the change cannot be read, so it is trusted with the same values.
            (_, Relation::Call(helper)) if new.inner.is_empty() && old.relation != new.relation => {
                let is_renamed = matches!(&old.relation, Relation::Call(name) if self.vocabulary.is_retired(name));
                let replaces_assertion =
                    !matches!(old.relation, Relation::Call(_)) && !self.vocabulary.is_introduced(helper);
                (is_renamed || replaces_assertion) && self.keeps_each(old, new)
            }
            (Relation::Call(name), Relation::Call(other)) => name == other && self.keeps_each(old, new),
            // A flag or a `fail()` after a call that must throw became a proper assertion.
            (Relation::Fails, Relation::Throws) => new.holds,
            (Relation::True, Relation::Throws) => {
                new.holds && old.holds && old.operands.iter().all(|flag| flag.is_data)
            }
            (Relation::Contains | Relation::Null, Relation::Equal) if new.holds => self.is_made_exact(old, new),
            (a, b) if a != b || old.holds != new.holds || (is_vacuous(new) && !is_vacuous(old)) => false,
            (Relation::Row, _) => self.keeps_row(&old.operands[0], &new.operands[0]),
            (Relation::Throws, _) => self.keeps_each(old, new),
            (Relation::Equal, _) if same_count => {
                pairs(&operands) || pairs(&operands.into_iter().rev().collect::<Vec<_>>())
            }
            _ => same_count && pairs(&operands),
        }
    }

    /// Whether the new check pins the whole value, where the old one asked for a part of it, or for any value.
    fn is_made_exact(&self, old: &Check, new: &Check) -> bool {
        let [a, b] = &new.operands[..] else { return false };
        let (subject, exact) = if a.is_data { (b, a) } else { (a, b) };
        let implies = match &old.operands[..] {
            [_] => !old.holds,
            [_, Value { code: [part], is_data: true, .. }] => {
                old.holds && exact.code.iter().any(|token| token.kind == part.kind && token.text.contains(&part.text))
            }
            _ => false,
        };
        implies && exact.is_data && self.keeps_value(&old.operands[0], subject)
    }

    /// In order, with room for added arguments.
    fn keeps_each(&self, old: &Check, new: &Check) -> bool {
        let mut offered = new.operands.iter();
        old.operands.iter().all(|old| offered.any(|new| self.keeps_value(old, new)))
    }

    /// A row may gain a column.
    fn keeps_row(&self, old: &Value, new: &Value) -> bool {
        is_subsequence(&old.literals, &new.literals)
            && (old.literals.len() == new.literals.len() || columns(new) > columns(old))
            && old.names.iter().all(|name| new.draws_on(name) || self.vocabulary.is_retired(name))
    }

    fn keeps_value(&self, old: &Value, new: &Value) -> bool {
        if old.is_data {
            let keeps_name = |name: &&str| new.draws_on(name) || self.vocabulary.is_retired(name);
            return old.literals == new.literals && old.names.iter().all(keeps_name);
        }
        let has = |literal| new.literals.contains(literal) || new.inputs.contains(literal);
        let keeps_literals = is_subsequence(&old.literals, &new.literals)
            || (old.literals.len() > new.literals.len() && old.literals.iter().all(has));
        let follows_new_api = || new.names.difference(&old.names).any(|name| self.vocabulary.is_introduced(name));
        let keeps_name = |name: &&str| new.draws_on(name) || self.vocabulary.is_retired(name) || follows_new_api();
        let is_inlined = || {
            new.variables.iter().all(|name| old.ancestors.contains(name) || !self.variables.contains(name))
                && !old.sources.is_empty()
                && old.sources.iter().all(|name| new.draws_on(name))
                && old.inputs.iter().all(has)
        };
        let keeps_variable = |name: &&str| new.draws_on(name) || !self.variables.contains(name) || is_inlined();
        !new.is_data
            && keeps_literals
            && new.operators <= old.operators
            && (self.rigour == MatchStrictness::SameTest
                || (old.inputs.iter().all(has) && old.sources.iter().all(keeps_name)))
            && old.variables.iter().all(keeps_variable)
            && old.names.iter().all(keeps_name)
    }
}

impl Value<'_> {
    fn draws_on(&self, name: &str) -> bool {
        [&self.names, &self.variables, &self.sources, &self.ancestors].iter().any(|words| words.contains(name))
    }
}

fn columns(row: &Value) -> usize {
    row.code.top().last().map_or(0, |(open, _)| row.code.inside(open).items().len())
}

/// Whether the check compares a value with itself.
fn is_vacuous(check: &Check) -> bool {
    matches!(&check.operands[..], [a, b] if a.identity == b.identity)
}

fn is_subsequence(part: &[u64], whole: &[u64]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|wanted| rest.any(|found| found == wanted))
}
