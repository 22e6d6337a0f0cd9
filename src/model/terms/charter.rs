//! A charter: a plan whose tasks are not written yet. It holds milestones, and each is planned when its turn comes.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    criterion::{Criterion, MAX_CRITERIA},
    effect::{self, Effect},
    gate::Gate,
    plan::{Plan, subject},
};
use crate::model::base::{
    ids::{GateName, MilestoneId},
    scope::Scope,
    text::some_of,
};

const MAX_MILESTONES: usize = 100;
const USUAL_SCORE: u32 = 90;

/// What must stay true throughout. Judges are asked about each, and one with a command also runs as a gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Invariant {
    pub text: String,
    /// The name of its gate. The default is `invariant-N`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<GateName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
}

/// A quality that counts towards a milestone's score, and does not deny it by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quality {
    pub text: String,
    /// An acceptance point weighs 1.
    pub weight: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Milestone {
    pub id: MilestoneId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub objective: String,
    /// Each must be met, with evidence.
    pub acceptance: Vec<String>,
    /// What its tasks may change. The default is the charter's scope.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<MilestoneId>,
    /// Gates that fail on the base and that this milestone makes pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<GateName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_change_tests: Vec<String>,
    /// What its tasks may do outside the repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
    /// Added to the charter's rubric.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rubric: Vec<Quality>,
    /// Out of 100. The default is the charter's, or 90.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub required_score: Option<u32>,
}

impl Milestone {
    pub fn subject(&self) -> String {
        subject(self.title.as_deref().unwrap_or(&self.objective))
    }
}

impl Plan {
    pub fn is_charter(&self) -> bool {
        !self.milestones.is_empty()
    }

    pub fn milestone(&self, id: &MilestoneId) -> Option<&Milestone> {
        self.milestones.iter().find(|milestone| milestone.id == *id)
    }

    /// As they are written, except that each comes after those that it depends on. Any in a cycle are left out.
    pub fn milestones_in_turn(&self) -> Vec<&Milestone> {
        let mut turn: Vec<&Milestone> = Vec::new();
        loop {
            let has_had = |id: &MilestoneId| turn.iter().any(|earlier| earlier.id == *id);
            let is_due = |milestone: &&Milestone| !has_had(&milestone.id) && milestone.depends_on.iter().all(has_had);
            match self.milestones.iter().find(is_due) {
                Some(due) => turn.push(due),
                None => return turn,
            }
        }
    }

    pub fn scope_of<'a>(&'a self, milestone: &'a Milestone) -> &'a [String] {
        if milestone.scope.is_empty() { &self.scope } else { &milestone.scope }
    }

    pub fn required_score_of(&self, milestone: &Milestone) -> u32 {
        milestone.required_score.or(self.required_score).unwrap_or(USUAL_SCORE)
    }

    /// Its points, then the rubric. The last milestone also answers for the definition of done.
    pub fn criteria_of(&self, milestone: &Milestone) -> Vec<Criterion> {
        let is_last = self.milestones_in_turn().last().is_some_and(|last| last.id == milestone.id);
        let points = milestone.acceptance.iter().chain(self.definition_of_done.iter().filter(|_| is_last));
        let qualities =
            self.rubric.iter().chain(&milestone.rubric).map(|quality| (&quality.text, Some(quality.weight)));
        let (texts, weights): (Vec<&String>, Vec<_>) = points.map(|text| (text, None)).chain(qualities).unzip();
        let weighed = |(criterion, weight)| Criterion { needs_evidence: true, weight, ..criterion };
        Criterion::numbered(texts).into_iter().zip(weights).map(weighed).collect()
    }

    pub fn invariant_gates(&self) -> Vec<Gate> {
        let gate = |(invariant, number): (&Invariant, u32)| {
            let Invariant { name, command, shell, .. } = invariant.clone();
            let name = name.unwrap_or_else(|| format!("invariant-{number}").parse().expect("a plain word"));
            (shell.is_some() || !command.is_empty()).then(|| Gate { shell, ..Gate::new(name, command) })
        };
        self.invariants.iter().zip(1..).filter_map(gate).collect()
    }

    pub(super) fn charter_problems(&self, gates: &[Gate]) -> Vec<String> {
        if self.milestones.len() > MAX_MILESTONES {
            return vec![format!("the charter has {} milestones, and the limit is 100", self.milestones.len())];
        }
        let mut problems = Vec::new();
        if !self.tasks.is_empty() {
            problems
                .push("it has both tasks and milestones: a charter's tasks are planned when their turn comes".into());
        }
        if self.definition_of_done.is_empty() {
            problems.push("a charter needs a `definition_of_done`".into());
        }
        problems.extend(self.scope.iter().filter_map(|pattern| Scope::check(pattern).err()));
        let mut seen = BTreeSet::new();
        for milestone in &self.milestones {
            let id = &milestone.id;
            if !seen.insert(id.to_ascii_lowercase()) {
                problems.push(format!("two milestones have the id `{id}`"));
            }
            problems.extend(
                self.problems_of(milestone, gates).iter().map(|problem| format!("milestone `{id}`: {problem}")),
            );
        }
        let turn = self.milestones_in_turn();
        let stuck: Vec<_> = self.milestones.iter().filter(|it| !turn.contains(it)).map(|it| &it.id).collect();
        if problems.is_empty() && !stuck.is_empty() {
            problems.push(format!("the dependencies form a cycle, so these can never start: {}", some_of(&stuck, 10)));
        }
        problems
    }

    fn problems_of(&self, milestone: &Milestone, gates: &[Gate]) -> Vec<String> {
        let (criteria, outer) = (self.criteria_of(milestone), Scope::new(&self.scope));
        let flaws = [
            (milestone.objective.trim().is_empty(), "the objective is empty"),
            (milestone.acceptance.is_empty(), "`acceptance` needs at least one point"),
            (criteria.iter().any(|criterion| criterion.text.trim().is_empty()), "a point or a rubric's text is empty"),
            (criteria.len() > MAX_CRITERIA, "its points and rubric are over the limit of 100"),
            (criteria.iter().any(|criterion| criterion.weight == Some(0)), "a rubric's weight must be at least 1"),
            (self.required_score_of(milestone) > 100, "`required_score` is out of 100"),
            (self.scope_of(milestone).is_empty(), "neither it nor the charter has a `scope`"),
        ];
        let mut problems: Vec<String> = flaws.iter().filter(|flaw| flaw.0).map(|flaw| flaw.1.into()).collect();
        problems.extend(milestone.scope.iter().filter_map(|pattern| Scope::check(pattern).err()));
        let wider = milestone.scope.iter().filter(|pattern| !self.scope.is_empty() && !outer.covers(pattern));
        problems.extend(wider.map(|pattern| format!("{pattern:?} is outside the charter's scope")));
        let unknown = milestone.depends_on.iter().filter(|id| self.milestone(id).is_none());
        problems.extend(unknown.map(|id| format!("it depends on `{id}`, which is not in the charter")));
        let unknown = milestone.fixes.iter().filter(|name| !gates.iter().any(|gate| gate.name == **name));
        problems.extend(unknown.map(|name| format!("it fixes `{name}`, which is not a gate")));
        problems.extend(effect::undeclared(&milestone.objective, &milestone.effects));
        problems
    }
}
