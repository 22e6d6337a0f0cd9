//! Finds what each old test and helper became, wherever it moved and whatever it is called now.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::integrity::{
    suite::{Function, FunctionRole, SourceFile},
    syntax::{Kind, Token, Tokens, digest},
};

/// How many comparisons to spend on tests that were both renamed and edited.
const MAX_COMPARISONS: usize = 250_000;

/// How many constants to follow from one function.
const MAX_CONSTANTS: usize = 64;

pub struct Unit<'t> {
    pub source: &'t SourceFile<'t>,
    pub function: &'t Function<'t>,
    /// Covers the body, its tables and the constants that they name, but no name and no layout.
    pub content: u64,
}

pub struct Pair<'a, 't> {
    pub old: &'a Unit<'t>,
    pub new: Option<&'a Unit<'t>>,
    /// Only their likeness ties the two.
    pub is_guess: bool,
}

impl Unit<'_> {
    pub fn is_test(&self) -> bool {
        self.function.role == FunctionRole::Test
    }

    pub fn mark_beyond(&self, old: &Unit) -> Option<&str> {
        self.function.scope.marks.iter().find(|mark| !old.function.scope.marks.contains(*mark)).map(String::as_str)
    }

    fn words(&self) -> BTreeSet<&str> {
        let is_telling = |token: &&Token| matches!(token.kind, Kind::Word | Kind::Text | Kind::Number);
        self.function.body.iter().filter(is_telling).map(|token| token.text.as_str()).collect()
    }
}

pub fn units<'t>(sources: &'t [SourceFile<'t>]) -> Vec<Unit<'t>> {
    let mut units = Vec::new();
    for source in sources {
        let mut constants = HashMap::new();
        for function in &source.suite.functions {
            let mut parts = [&[function.body], &function.scope.tables[..], &function.expectations[..]].concat();
            let mut digests: Vec<u64> = parts.iter().map(|part| digest(&part.spelled())).collect();
            let mut seen = BTreeSet::new();
            while let Some(part) = parts.pop().filter(|_| seen.len() < MAX_CONSTANTS) {
                for (name, values) in part.iter().filter_map(|token| source.suite.values.get_key_value(&*token.text)) {
                    if seen.insert(name) {
                        let spelled = || values.iter().map(|value| value.spelled()).collect::<Vec<_>>();
                        digests.push(*constants.entry(name).or_insert_with(|| digest(&spelled())));
                        parts.extend(values);
                    }
                }
            }
            units.push(Unit { source, function, content: digest(&(digests, &function.output)) });
        }
    }
    units
}

pub fn pair<'a, 't>(old: &'a [Unit<'t>], new: &'a [Unit<'t>]) -> Vec<Pair<'a, 't>> {
    fn place(unit: &Unit) -> u64 {
        digest(&(unit.source.path, &unit.function.scope.names, &unit.function.name))
    }
    // From the surest key to the weakest.  A test pairs with a helper only when nothing else fits.
    let keys: [fn(&Unit) -> Option<u64>; 9] = [
        |unit| Some(digest(&(place(unit), unit.content, unit.is_test(), &unit.function.scope.marks))),
        |unit| Some(digest(&(&unit.function.name, unit.content, unit.is_test()))),
        |unit| unit.is_test().then(|| digest(&(unit.content, &unit.function.scope.marks))),
        |unit| (unit.function.role != FunctionRole::Helper).then(|| digest(&(place(unit), unit.content))),
        |unit| Some(digest(&(place(unit), unit.is_test(), unit.function.parameters.items().len()))),
        |unit| Some(digest(&(place(unit), unit.is_test()))),
        |unit| Some(digest(&(&unit.function.name, unit.is_test()))),
        |unit| Some(place(unit)),
        |unit| Some(unit.content),
    ];
    let mut pairs: Vec<Pair> = old.iter().map(|old| Pair { old, new: None, is_guess: false }).collect();
    let mut free = vec![true; new.len()];
    for key in keys {
        let mut candidates: HashMap<u64, VecDeque<usize>> = HashMap::new();
        for (index, key) in new.iter().enumerate().filter(|(i, _)| free[*i]).filter_map(|(i, u)| Some((i, key(u)?))) {
            candidates.entry(key).or_default().push_back(index);
        }
        for pair in pairs.iter_mut().filter(|pair| pair.new.is_none()) {
            if let Some(index) = key(pair.old).and_then(|key| candidates.get_mut(&key)?.pop_front()) {
                (pair.new, free[index]) = (Some(&new[index]), false);
            }
        }
    }
    let unpaired = new.iter().zip(free).filter(|(unit, is_free)| *is_free && unit.is_test());
    pair_by_likeness(&mut pairs, unpaired.map(|(unit, _)| (unit, unit.words())).collect());
    pairs
}

fn pair_by_likeness<'a, 't>(pairs: &mut [Pair<'a, 't>], mut candidates: Vec<(&'a Unit<'t>, BTreeSet<&str>)>) {
    let affordable = MAX_COMPARISONS / candidates.len().max(1);
    for pair in pairs.iter_mut().filter(|pair| pair.new.is_none() && pair.old.is_test()).take(affordable) {
        let words = pair.old.words();
        let percent =
            |other: &BTreeSet<&str>| 100 * words.intersection(other).count() / words.union(other).count().max(1);
        let best = candidates.iter().map(|(_, other)| percent(other)).enumerate().rev().max_by_key(|(_, share)| *share);
        if let Some((index, _)) = best.filter(|(_, share)| *share >= 60) {
            (pair.new, pair.is_guess) = (Some(candidates.remove(index).0), true);
        }
    }
}
