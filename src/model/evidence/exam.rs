//! An exam: the examples of one change's criteria, and what became of each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    accept::Reason,
    example::{Example, ExampleKind},
    review::CampaignLink,
    waiver::{Waived, Waiver},
};
use crate::model::{
    base::{
        ids::{DiffHash, Digest, ExampleId, TreeId},
        text::{clip, one_line},
    },
    terms::criterion::Criterion,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exam {
    /// The criteria, as the examiner was given them.
    pub criteria: Vec<Criterion>,
    /// The interface that the examiner was given, if any.
    pub interface: Option<String>,
    pub entries: Vec<ExamEntry>,
    pub not_shown: Vec<NotShown>,
}

/// One example of an exam.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExamEntry {
    pub id: ExampleId,
    /// The digest of the example, which is on record while its content is secret.
    pub sha256: Digest,
    pub criterion: String,
    /// What its runs on the base showed it to be.
    pub kind: ExampleKind,
    /// Whether it was written to show something new. If it passed on the base all the same, its kind is `kept`.
    pub meant_as_new: bool,
    /// Null until the work has landed.
    pub example: Option<Example>,
    /// Whether an implementer has been shown it.
    pub disclosed: bool,
    /// Its latest run on the work.
    pub run: Option<ExampleRun>,
    /// Why the implementer holds it to be wrong, until a judge has ruled on that.
    pub dispute: Option<String>,
    /// The latest ruling that let it stand.
    pub upheld: Option<Ruling>,
    /// Set once it no longer counts.
    pub dropped: Option<Dropped>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExampleRun {
    pub example: ExampleId,
    pub tree: TreeId,
    pub outcome: ExampleOutcome,
    /// What a failing run did. A stored record has only a mark, since the text stays local.
    pub output: String,
    pub sandboxed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExampleOutcome {
    Passed,
    /// It failed twice in the same way, or ran out of time.
    Failed,
    /// It failed twice with different output, for which either the example or the work is to blame.
    FailedUnevenly,
    /// It failed, and then passed on the same tree.
    Unrepeatable,
}

/// A judge's word on an example that the work fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    pub example: ExampleId,
    /// The work that the judge saw.
    pub tree: TreeId,
    pub outcome: RulingOutcome,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RulingOutcome {
    /// The work has to pass it.
    Upheld,
    /// It is wrong, or out of date.
    Withdrawn,
    /// It is right, but shows a side issue, over which a task that has no attempt left is not given up.
    SetAside,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Dropped {
    /// It was written as `kept`, and the base fails it.
    FailsOnTheBase,
    /// It would replace a file of the project.
    CannotRun,
    Unrepeatable,
    /// A judge found it wrong, or out of date.
    Withdrawn {
        reason: String,
    },
    /// The work fails it, and a judge found that to be a side issue.
    SetAside {
        reason: String,
    },
    Waived {
        by: String,
        reason: String,
    },
}

/// A criterion for which the examiner has no example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotShown {
    pub criterion: String,
    pub reason: String,
}

/// An exam with the content of its examples, as evidence about one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Examination {
    pub tree: TreeId,
    /// The change whose criteria these are. The tree may hold later changes too.
    pub diff_hash: DiffHash,
    pub campaign: Option<CampaignLink>,
    #[serde(flatten)]
    pub exam: Exam,
}

impl ExamEntry {
    /// Creates the entry of an example that has not run yet. It does not hold the example's content.
    pub fn of(example: &Example) -> Self {
        let sha256 = example.digest();
        Self {
            id: ExampleId::from_digest(&sha256),
            sha256,
            criterion: example.criterion.clone(),
            kind: example.kind,
            meant_as_new: example.kind == ExampleKind::New,
            example: None,
            disclosed: false,
            run: None,
            dispute: None,
            upheld: None,
            dropped: None,
        }
    }

    pub fn run_on(&self, tree: &TreeId) -> Option<&ExampleRun> {
        self.run.as_ref().filter(|run| run.tree == *tree)
    }

    pub fn is_upheld_on(&self, tree: &TreeId) -> bool {
        self.upheld.as_ref().is_some_and(|ruling| ruling.tree == *tree)
    }

    /// Returns its latest run, if it counts and that run failed.
    pub fn failed_run(&self) -> Option<&ExampleRun> {
        if self.dropped.is_some() || self.has_passed() { None } else { self.run.as_ref() }
    }

    pub fn is_set_aside(&self) -> bool {
        matches!(self.dropped, Some(Dropped::SetAside { .. }))
    }

    pub(super) fn has_passed(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.outcome == ExampleOutcome::Passed)
    }
}

impl Exam {
    /// Gives the examples that count.
    pub fn standing(&self) -> impl Iterator<Item = &ExamEntry> {
        self.entries.iter().filter(|entry| entry.dropped.is_none())
    }

    pub fn failing_on(&self, tree: &TreeId) -> Vec<&ExamEntry> {
        self.standing().filter(|entry| entry.run_on(tree).is_some() && !entry.has_passed()).collect()
    }

    pub fn not_run_on(&self, tree: &TreeId) -> Vec<&ExamEntry> {
        self.standing().filter(|entry| entry.run_on(tree).is_none()).collect()
    }

    /// Returns the failing examples on which no judge has ruled for this tree.
    pub fn open_to_a_ruling(&self, tree: &TreeId) -> Vec<&ExamEntry> {
        let mut failing = self.failing_on(tree);
        failing.retain(|entry| !entry.is_upheld_on(tree));
        failing
    }

    /// Returns the text of the criterion that an example is for.
    pub fn criterion_of<'a>(&'a self, entry: &'a ExamEntry) -> &'a str {
        match self.criteria.iter().find(|criterion| criterion.id == entry.criterion) {
            Some(criterion) => &criterion.text,
            None => &entry.criterion,
        }
    }

    /// Returns that text as a `Reason` quotes it.
    pub fn short_criterion_of(&self, entry: &ExamEntry) -> String {
        clip(&one_line(self.criterion_of(entry)), 300)
    }

    pub fn entry_mut(&mut self, id: &ExampleId) -> Option<&mut ExamEntry> {
        self.entries.iter_mut().find(|entry| entry.id == *id)
    }

    pub fn record_run(&mut self, run: &ExampleRun) {
        let Some(entry) = self.entry_mut(&run.example) else { return };
        match run.outcome {
            ExampleOutcome::Passed => entry.dispute = None,
            ExampleOutcome::Unrepeatable => entry.dropped = Some(Dropped::Unrepeatable),
            ExampleOutcome::Failed | ExampleOutcome::FailedUnevenly => {}
        }
        entry.run = Some(run.clone());
    }

    /// Has the examples that failed run again, in case the machine was at fault.
    pub fn forget_failed_runs(&mut self) {
        for entry in &mut self.entries {
            if entry.dropped.is_none() && !entry.has_passed() {
                entry.run = None;
            }
        }
    }

    pub fn record_ruling(&mut self, ruling: &Ruling) {
        let Some(entry) = self.entry_mut(&ruling.example) else { return };
        entry.dispute = None;
        let reason = ruling.reason.clone();
        match ruling.outcome {
            RulingOutcome::Upheld => entry.upheld = Some(ruling.clone()),
            RulingOutcome::Withdrawn => entry.dropped = Some(Dropped::Withdrawn { reason }),
            RulingOutcome::SetAside => entry.dropped = Some(Dropped::SetAside { reason }),
        }
    }

    pub fn record_waiver(&mut self, waiver: &Waiver) {
        if let Waived::Example { example, .. } = &waiver.waived
            && let Some(entry) = self.entry_mut(example)
        {
            entry.dropped = Some(Dropped::Waived { by: waiver.by.name.clone(), reason: waiver.reason.clone() });
        }
    }

    /// Returns what the examples hold against a tree. Once one fails, it does not matter that others have not run.
    pub(super) fn reasons_against(&self, tree: &TreeId) -> Vec<Reason> {
        let failing = self.failing_on(tree);
        if failing.is_empty() {
            return if self.not_run_on(tree).is_empty() { Vec::new() } else { vec![Reason::ExamplesNotRun] };
        }

        let mut reasons = Vec::new();
        for entry in &failing {
            let criterion = self.short_criterion_of(entry);
            let same_criterion = failing.iter().filter(|other| other.criterion == entry.criterion);
            let reason =
                Reason::ExamplesFailed { criterion, examples: same_criterion.map(|other| other.id.clone()).collect() };
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        reasons
    }

    /// Reports whether examples show a criterion: it has some, each has passed its latest run, and none was set aside.
    /// Where the examiner set out to show something new, one of them must also have failed on the base.
    pub fn shows(&self, criterion: &str) -> bool {
        let standing: Vec<&ExamEntry> = self.standing().filter(|entry| entry.criterion == criterion).collect();
        if standing.is_empty() || !standing.iter().all(|entry| entry.has_passed()) {
            return false;
        }
        if self.has_a_side_issue(criterion) {
            return false;
        }
        if standing.iter().any(|entry| entry.kind == ExampleKind::New) {
            return true;
        }
        let asks_for_something_new =
            self.entries.iter().any(|entry| entry.criterion == criterion && entry.meant_as_new);
        !asks_for_something_new && self.reason_not_shown(criterion).is_none()
    }

    /// Reports whether an example of a criterion failed in its latest run.
    pub fn refutes(&self, criterion: &str) -> bool {
        self.entries.iter().any(|entry| entry.criterion == criterion && entry.failed_run().is_some())
    }

    /// Reports whether the work fails an example of a criterion that a judge has set aside.
    pub(super) fn has_a_side_issue(&self, criterion: &str) -> bool {
        self.entries.iter().any(|entry| entry.criterion == criterion && entry.is_set_aside())
    }

    pub(super) fn reason_not_shown(&self, criterion: &str) -> Option<&str> {
        let not_shown = self.not_shown.iter().find(|not_shown| not_shown.criterion == criterion)?;
        Some(&not_shown.reason)
    }
}
