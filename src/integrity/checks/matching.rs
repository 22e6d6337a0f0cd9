//! Decides whether a new check still demands what an old one did. If it does, it "keeps" the old one.

use std::collections::BTreeSet;

use super::{Check, Relation, tables, value::Value};
use crate::integrity::vocabulary::Vocabulary;

/// How much of an old check's setup must be the same in the new one.
#[derive(Clone, Copy, PartialEq)]
pub enum MatchStrictness {
    /// The checks are in one test, whose setup is free to change.
    SameTest,
    /// The new check is in another test, where only the same inputs show that it is the same check.
    SameInputs,
}

/// Compares old checks with the checks of one new function.
pub struct Matcher<'a> {
    pub strictness: MatchStrictness,
    pub vocabulary: &'a Vocabulary<'a>,
    /// The variables of the new function. An old variable that is missing here was renamed or inlined.
    pub variables: &'a BTreeSet<&'a str>,
}

impl Matcher<'_> {
    /// Whether the new check, or one in the helper that it calls, keeps the old one.
    pub fn keeps(&self, old: &Check, new: &Check) -> bool {
        self.keeps_directly(old, new)
            || new.inner.iter().any(|inner| inner.guard_beyond(old).is_none() && self.keeps(old, inner))
    }

    /// Whether the old check became a row of a table, with `new` as the check that runs on each row.
    pub fn keeps_as_row(&self, old: &Check, new: &Check, row: &Check) -> bool {
        if old.relation != new.relation || old.holds != new.holds {
            return false;
        }
        if old.operands.iter().all(|value| value.literals.is_empty()) {
            return false;
        }

        let offered: Vec<&Value> = new.operands.iter().chain(&row.operands).collect();
        let mut names = old.operands.iter().flat_map(|value| &value.names);
        let mut literals = old.operands.iter().flat_map(|value| &value.literals);
        names.all(|name| offered.iter().any(|value| value.uses_word(name)))
            && literals.all(|literal| offered.iter().any(|value| value.literals.contains(literal)))
    }

    /// Whether the new check keeps the old one, without a look into any helper.
    pub fn keeps_directly(&self, old: &Check, new: &Check) -> bool {
        match (&old.relation, &new.relation) {
            (_, Relation::Call(helper)) if new.inner.is_empty() && old.relation != new.relation => {
                self.trusts_unread_helper(old, helper) && self.keeps_operands_among_more(old, new)
            }
            (Relation::Call(old_helper), Relation::Call(new_helper)) => {
                old_helper == new_helper && self.keeps_operands_among_more(old, new)
            }
            // A `fail()` or a flag after a call that must throw became a proper assertion.
            (Relation::Fails, Relation::Throws) => new.holds,
            (Relation::True, Relation::Throws) => {
                new.holds && old.holds && old.operands.iter().all(|flag| flag.is_data)
            }
            (Relation::Contains | Relation::Null, Relation::Equal) if new.holds => self.is_made_exact(old, new),
            _ => self.keeps_with_same_relation(old, new),
        }
    }

    /// A helper outside the change cannot be read. It is trusted in place of an assertion, or of its own old name.
    fn trusts_unread_helper(&self, old: &Check, helper: &str) -> bool {
        match &old.relation {
            Relation::Call(old_helper) => self.vocabulary.is_retired(old_helper),
            _ => !self.vocabulary.is_introduced(helper),
        }
    }

    fn keeps_with_same_relation(&self, old: &Check, new: &Check) -> bool {
        if old.relation != new.relation || old.holds != new.holds {
            return false;
        }
        if compares_value_with_itself(new) && !compares_value_with_itself(old) {
            return false;
        }
        match old.relation {
            Relation::Row => self.keeps_row(&old.operands[0], &new.operands[0]),
            Relation::Throws => self.keeps_operands_among_more(old, new),
            _ if old.operands.len() != new.operands.len() => false,
            Relation::Equal => {
                self.keeps_operands(old, new.operands.iter()) || self.keeps_operands(old, new.operands.iter().rev())
            }
            _ => self.keeps_operands(old, new.operands.iter()),
        }
    }

    /// Whether the new check pins the whole value, where the old one asked for a part of it, or for any value.
    fn is_made_exact(&self, old: &Check, new: &Check) -> bool {
        let (subject, exact) = match &new.operands[..] {
            [exact, subject] if exact.is_data => (subject, exact),
            [subject, exact] if exact.is_data => (subject, exact),
            _ => return false,
        };
        let implies_old = match &old.operands[..] {
            [_] => !old.holds,
            [_, Value { code: [part], is_data: true, .. }] => {
                old.holds && exact.code.iter().any(|token| token.kind == part.kind && token.text.contains(&part.text))
            }
            _ => false,
        };
        implies_old && self.keeps_value(&old.operands[0], subject)
    }

    /// Whether each old operand is kept by the new one in the same place.
    fn keeps_operands<'v, 't: 'v>(&self, old: &Check, new_operands: impl Iterator<Item = &'v Value<'t>>) -> bool {
        old.operands.iter().zip(new_operands).all(|(old, new)| self.keeps_value(old, new))
    }

    /// Whether the old operands are kept in order, with room for added ones.
    fn keeps_operands_among_more(&self, old: &Check, new: &Check) -> bool {
        let mut remaining = new.operands.iter();
        old.operands.iter().all(|old| remaining.any(|new| self.keeps_value(old, new)))
    }

    /// A row may gain literals only together with a column.
    fn keeps_row(&self, old: &Value, new: &Value) -> bool {
        if !is_subsequence(&old.literals, &new.literals) {
            return false;
        }
        let gains_literals = new.literals.len() > old.literals.len();
        if gains_literals && tables::columns(new.code).len() <= tables::columns(old.code).len() {
            return false;
        }
        self.keeps_names(&old.names, new)
    }

    fn keeps_value(&self, old: &Value, new: &Value) -> bool {
        if old.is_data {
            return old.literals == new.literals && self.keeps_names(&old.names, new);
        }
        if new.is_data || !keeps_literals(old, new) || new.operator_count > old.operator_count {
            return false;
        }
        if self.strictness == MatchStrictness::SameInputs && !self.keeps_inputs(old, new) {
            return false;
        }
        self.keeps_variables(old, new) && (self.keeps_names(&old.names, new) || self.follows_new_api(old, new))
    }

    /// A name may go only if the change retires it from the code under test.
    fn keeps_names(&self, names: &BTreeSet<&str>, new: &Value) -> bool {
        names.iter().all(|name| new.uses_word(name) || self.vocabulary.is_retired(name))
    }

    /// Whether the new value gains a name that the change introduces in the code under test.
    fn follows_new_api(&self, old: &Value, new: &Value) -> bool {
        new.names.difference(&old.names).any(|name| self.vocabulary.is_introduced(name))
    }

    /// Whether everything that went into the old value's variables goes into the new value.
    fn keeps_inputs(&self, old: &Value, new: &Value) -> bool {
        old.inherited_literals.iter().all(|literal| new.uses_literal(literal))
            && (self.keeps_names(&old.inherited_names, new) || self.follows_new_api(old, new))
    }

    fn keeps_variables(&self, old: &Value, new: &Value) -> bool {
        let drops_existing_variable =
            old.variables.iter().any(|name| self.variables.contains(name) && !new.uses_word(name));
        !drops_existing_variable || self.is_inlined(old, new)
    }

    /// Whether the new value spells out the expressions that the old value's variables held.
    fn is_inlined(&self, old: &Value, new: &Value) -> bool {
        let uses_other_variable =
            new.variables.iter().any(|name| self.variables.contains(name) && !old.inherited_variables.contains(name));
        !uses_other_variable
            && !old.inherited_names.is_empty()
            && old.inherited_names.iter().all(|name| new.uses_word(name))
            && old.inherited_literals.iter().all(|literal| new.uses_literal(literal))
    }
}

/// The literals must stay in order, unless some of them moved into a variable.
fn keeps_literals(old: &Value, new: &Value) -> bool {
    if new.literals.len() < old.literals.len() {
        return old.literals.iter().all(|literal| new.uses_literal(literal));
    }
    is_subsequence(&old.literals, &new.literals)
}

fn compares_value_with_itself(check: &Check) -> bool {
    matches!(&check.operands[..], [a, b] if a.identity == b.identity)
}

fn is_subsequence(part: &[u64], whole: &[u64]) -> bool {
    let mut remaining = whole.iter();
    part.iter().all(|wanted| remaining.any(|found| found == wanted))
}
