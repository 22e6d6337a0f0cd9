//! Says what became of an example. Nothing here gives away an example's content.

use std::{collections::BTreeMap, fmt};

use super::{
    exam::{Dropped, Exam, ExamEntry},
    example::ExampleKind,
};
use crate::model::base::text::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Passed,
    PassedAsBefore,
    /// The work could have been fitted to it.
    PassedOnceSeen,
    Failed,
    NotRun,
    FailsOnTheBase,
    CannotRun,
    UnrepeatableOnTheBase,
    /// It gave one result on the base, so the work may be what is not repeatable.
    UnrepeatableOnTheWork,
    Withdrawn,
    SetAside,
    Waived,
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Passed => "passed",
            Self::PassedAsBefore => "passed, as before the change",
            Self::PassedOnceSeen => "passed once the implementer had seen it",
            Self::Failed => "failed",
            Self::NotRun => "not run yet",
            Self::FailsOnTheBase => "dropped for failing before the change",
            Self::CannotRun => "dropped as unable to run",
            Self::UnrepeatableOnTheBase => "dropped as not repeatable",
            Self::UnrepeatableOnTheWork => "dropped for failing and then passing on the same work",
            Self::Withdrawn => "withdrawn by a judge",
            Self::SetAside => "FAILED, and set aside by a judge as a side issue",
            Self::Waived => "waived",
        })
    }
}

impl ExamEntry {
    pub fn fate(&self) -> Fate {
        match &self.dropped {
            Some(Dropped::FailsOnTheBase) => Fate::FailsOnTheBase,
            Some(Dropped::CannotRun) => Fate::CannotRun,
            Some(Dropped::Unrepeatable) if self.run.is_some() => Fate::UnrepeatableOnTheWork,
            Some(Dropped::Unrepeatable) => Fate::UnrepeatableOnTheBase,
            Some(Dropped::Withdrawn { .. }) => Fate::Withdrawn,
            Some(Dropped::SetAside { .. }) => Fate::SetAside,
            Some(Dropped::Waived { .. }) => Fate::Waived,
            None if self.run.is_none() => Fate::NotRun,
            None if !self.has_passed() => Fate::Failed,
            None if self.disclosed => Fate::PassedOnceSeen,
            None if self.kind == ExampleKind::New => Fate::Passed,
            None => Fate::PassedAsBefore,
        }
    }

    /// Words its fate, with the reason of the judge or the person who set it aside.
    pub fn fate_with_reason(&self) -> String {
        match &self.dropped {
            Some(Dropped::Withdrawn { reason } | Dropped::SetAside { reason }) => format!("{}: {reason}", self.fate()),
            Some(Dropped::Waived { by, reason }) => format!("{} by {by}: {reason}", self.fate()),
            _ => self.fate().to_string(),
        }
    }
}

impl Exam {
    /// Counts a criterion's examples by their fate.
    pub fn fates_of(&self, criterion: &str) -> BTreeMap<Fate, usize> {
        let mut fates = BTreeMap::new();
        for entry in self.entries.iter().filter(|entry| entry.criterion == criterion) {
            *fates.entry(entry.fate()).or_default() += 1;
        }
        fates
    }

    /// Says in one line what became of a criterion's examples.
    pub fn summary_of(&self, criterion: &str) -> String {
        let mut clauses = Vec::new();
        for (fate, number) in self.fates_of(criterion) {
            clauses.push(format!("{} {fate}", count(number, "example")));
        }
        match self.reason_not_shown(criterion) {
            Some(reason) => clauses.push(format!("not shown: {reason}")),
            None if clauses.is_empty() => clauses.push("no example was written".into()),
            None => {}
        }
        clauses.join("; ")
    }
}
