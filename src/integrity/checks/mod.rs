//! What a test asserts, in a form that survives reformatting, renamed variables and another assertion style.

mod claims;
mod matching;
mod value;
mod walk;

use std::collections::BTreeSet;

pub use claims::is_standard_assertion;
pub use matching::{MatchStrictness, Matcher};
use value::Value;
pub use walk::{Library, read};

use super::syntax::{Token, Tokens};
use crate::model::base::text::clip;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    /// The operands are the whole, then the part.
    Contains,
    Less,
    AtMost,
    True,
    Null,
    Throws,
    /// A statement that fails the test when it is reached.
    Fails,
    /// One case of a table.
    Row,
    /// A call to a helper that asserts.
    Call(String),
    Other(String),
}

#[derive(Clone)]
pub struct Check<'t> {
    pub relation: Relation,
    /// False if the relation must not hold.
    pub holds: bool,
    pub operands: Vec<Value<'t>>,
    /// What could keep the check from running or from failing the test.
    pub guards: Vec<&'static str>,
    /// For a call to a helper in the change, the helper's checks with the arguments filled in.
    pub inner: Vec<Check<'t>>,
    pub code: &'t [Token],
}

pub struct Checks<'t> {
    pub list: Vec<Check<'t>>,
    pub variables: BTreeSet<&'t str>,
}

impl Check<'_> {
    pub fn quote(&self) -> String {
        format!("`{}`", clip(&self.code.shown(), 120))
    }

    /// A guard that this check has more often than the earlier one had.
    pub fn guard_beyond(&self, earlier: &Check) -> Option<&'static str> {
        let count = |check: &Check, guard: &str| check.guards.iter().filter(|other| **other == guard).count();
        self.guards.iter().copied().find(|guard| count(self, guard) > count(earlier, guard))
    }
}
