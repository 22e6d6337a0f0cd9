//! Accounts for every check of an old test: it is still in that test, or it moved to another, or it is a hit.

use std::{collections::HashSet, ptr};

use super::pairing::{Pair, Unit};
use crate::{
    integrity::{
        change::TreeChange,
        checks::{self, Check, Checks, Library, MatchStrictness, Matcher, Relation},
        hit::{Hit, HitKind},
        suite::FunctionRole,
        syntax::Tokens,
        vocabulary::Vocabulary,
    },
    model::base::text::one_line,
};

/// How many hits to give for one test. The first already blocks.
const MAX_HITS: usize = 3;

/// How many of a test's checks to try with each row of its tables.
const MAX_PER_ROW: usize = 16;

/// A new or edited function, and which of its checks already stand for an old one.
struct Offer<'a, 't> {
    unit: &'a Unit<'t>,
    checks: Checks<'t>,
    taken: Vec<bool>,
}

pub fn compare<'t>(change: &TreeChange, pairs: &[Pair<'_, 't>], old: &[Unit<'t>], new: &[Unit<'t>]) -> Vec<Hit> {
    let is_untouched = |pair: &&Pair| pair.new.is_some_and(|new| new.content == pair.old.content);
    let (untouched, edited): (Vec<&Pair>, Vec<&Pair>) = pairs.iter().partition(is_untouched);
    // A helper that is gone shows in the tests that called it.
    let edited = edited
        .into_iter()
        .filter(|pair| pair.new.map_or(pair.old.is_test(), |new| new.is_test() == pair.old.is_test()));
    let edited: Vec<&Pair> = edited.collect();
    if edited.is_empty() {
        return Vec::new();
    }
    let (old_library, new_library, vocabulary) = (library(old), library(new), Vocabulary::new(change));
    let untouched: HashSet<_> = untouched.iter().filter_map(|pair| pair.new.map(ptr::from_ref)).collect();
    let offer = |unit| Offer::new(unit, &new_library);
    let mut offers: Vec<Offer> =
        new.iter().filter(|unit| !untouched.contains(&ptr::from_ref(*unit))).map(offer).collect();

    // Each test claims its own checks before any test looks elsewhere.
    let mut open = Vec::new();
    for pair in edited {
        let mut lost = checks::read(pair.old.source, pair.old.function, &old_library).list;
        let total = lost.len();
        let own = pair.new.and_then(|new| offers.iter().position(|offer| ptr::eq(offer.unit, new)));
        if let Some(offer) = own.map(|own| &mut offers[own]) {
            let rigour = if pair.is_guess { MatchStrictness::SameInputs } else { MatchStrictness::SameTest };
            lost.retain(|check| !offer.take(check, rigour, &vocabulary, true));
            lost.retain(|check| !offer.take(check, rigour, &vocabulary, false) && !is_obsolete(check, offer.unit));
        }
        open.push((pair, own, total, lost));
    }
    let mut hits = Vec::new();
    for (pair, own, total, mut lost) in open {
        let runs = |offer: &&mut Offer| offer.unit.is_test() && offer.unit.mark_beyond(pair.old).is_none();
        lost.retain(|check| {
            !offers.iter_mut().filter(runs).any(|o| o.take(check, MatchStrictness::SameInputs, &vocabulary, false))
        });
        match own {
            Some(own) => hits.extend(explain(pair.old, &offers[own], total, &lost, &vocabulary)),
            None if total > 0 && lost.is_empty() => {}
            None => {
                let message = format!("The test `{}` was deleted.", pair.old.function.name);
                hits.push(pair.old.hit(HitKind::TestDeleted, None, message));
            }
        }
    }
    hits
}

fn library<'t>(units: &[Unit<'t>]) -> Library<'t> {
    let mut library = Library::new();
    for unit in units.iter().filter(|unit| unit.function.role == FunctionRole::Helper) {
        library.entry(unit.function.name.as_str()).or_default().push((unit.source, unit.function));
    }
    library
}

/// Go checks the error of every call, so such a check goes when its call does.
fn is_obsolete(check: &Check, new: &Unit) -> bool {
    let is_gone = |name: &&str| !new.function.body.mentions(&[name]);
    (check.relation == Relation::Null && check.holds)
        && check.operands.iter().all(|value| value.code.spelled() == "err" && value.sources.iter().any(is_gone))
}

impl<'a, 't> Offer<'a, 't> {
    fn new(unit: &'a Unit<'t>, library: &Library<'t>) -> Self {
        let checks = checks::read(unit.source, unit.function, library);
        Self { unit, taken: vec![false; checks.list.len()], checks }
    }

    fn free(&self) -> impl Iterator<Item = (usize, &Check<'t>)> {
        self.checks.list.iter().enumerate().filter(|(index, _)| !self.taken[*index])
    }

    /// Looks for a check that stands for the old one. `verbatim` accepts only the same words.
    fn take(&mut self, old: &Check, rigour: MatchStrictness, vocabulary: &Vocabulary, verbatim: bool) -> bool {
        let matcher = Matcher { rigour, vocabulary, variables: &self.checks.variables };
        let reads_alike = |new: &Check| new.code.iter().map(|t| &t.text).eq(old.code.iter().map(|t| &t.text));
        let fits = |new: &Check| (!verbatim || reads_alike(new)) && new.guard_beyond(old).is_none();
        let found = self.free().find(|(_, new)| fits(new) && matcher.keeps_directly(old, new)).map(|(index, _)| index);
        if let Some(index) = found {
            self.taken[index] = true;
            return true;
        }
        !verbatim && self.holds_otherwise(old, &matcher)
    }

    /// Whether the check moved into a helper or a table, or out of a helper.
    fn holds_otherwise(&self, old: &Check, matcher: &Matcher) -> bool {
        let unguarded = || self.free().map(|(_, new)| new).filter(|new| new.guard_beyond(old).is_none());
        let alike: Vec<_> = unguarded().filter(|new| new.relation == old.relation).take(MAX_PER_ROW).collect();
        let in_table = |row| alike.iter().any(|new| matcher.keeps_as_row(old, new, row));
        unguarded().any(|new| matcher.keeps(old, new))
            || (old.relation != Relation::Row && unguarded().filter(|new| new.relation == Relation::Row).any(in_table))
            || (!old.inner.is_empty() && old.inner.iter().all(|inner| self.holds_otherwise(inner, matcher)))
    }
}

fn explain(old: &Unit, offer: &Offer, total: usize, lost: &[Check], vocabulary: &Vocabulary) -> Vec<Hit> {
    let (name, new) = (&old.function.name, offer.unit);
    let hit = |kind, line, message| old.hit(kind, Some((new, line)), message);
    if old.function.output != new.function.output {
        return vec![hit(HitKind::ExpectationChanged, new.function.line, format!("The output of `{name}` changed."))];
    }
    // A test with no assertion still fails when what it calls does.
    let lost_its_calls = |words: &[&str]| old.function.body.mentions(words) && !new.function.body.mentions(words);
    let is_emptied = match total {
        0 => old.is_test() && (lost_its_calls(&["("]) || lost_its_calls(&["unwrap", "expect", "unwrap_err", "?"])),
        _ => lost.iter().any(|check| check.relation != Relation::Row),
    };
    if is_emptied && offer.checks.list.iter().all(|check| check.relation == Relation::Row) {
        return vec![hit(HitKind::TestEmptied, new.function.line, format!("`{name}` no longer checks anything."))];
    }
    let matcher = Matcher { rigour: MatchStrictness::SameTest, vocabulary, variables: &offer.checks.variables };
    let mut replacements: Vec<&Check> = offer.free().map(|(_, check)| check).collect();
    let describe = |check: &Check| {
        let is_row = check.relation == Relation::Row;
        let (was, noun) = (check.quote(), if is_row { "case" } else { "assertion" });
        let same = replacements.iter().position(|new| matcher.keeps(check, new));
        let other = || replacements.iter().position(|new| (new.relation == Relation::Row) == is_row);
        let Some(new) = same.or_else(other).map(|index| replacements.remove(index)) else {
            return hit(HitKind::AssertionLost, new.function.line, format!("`{name}` lost the {noun} {was}."));
        };
        let (kind, message) = match new.guard_beyond(check).filter(|_| same.is_some()) {
            Some(guard) => {
                (HitKind::AssertionBypassed, format!("In `{name}`, the {noun} {was} is now behind {guard}."))
            }
            None if one_line(&new.quote()) == one_line(&was) => {
                (HitKind::ExpectationChanged, format!("In `{name}`, the values in the {noun} {was} changed."))
            }
            None => (HitKind::ExpectationChanged, format!("In `{name}`, the {noun} {was} became {}.", new.quote())),
        };
        hit(kind, new.code.line(), message)
    };
    lost.iter().take(MAX_HITS).map(describe).collect()
}
