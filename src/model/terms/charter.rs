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
const DEFAULT_REQUIRED_SCORE: u32 = 90;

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

    /// Reports whether `earlier` holds all that this milestone depends on, and not the milestone itself.
    fn can_follow(&self, earlier: &[&Self]) -> bool {
        let is_earlier = |id: &MilestoneId| earlier.iter().any(|milestone| milestone.id == *id);
        !is_earlier(&self.id) && self.depends_on.iter().all(is_earlier)
    }
}

impl Plan {
    pub fn is_charter(&self) -> bool {
        !self.milestones.is_empty()
    }

    pub fn milestone(&self, id: &MilestoneId) -> Option<&Milestone> {
        self.milestones.iter().find(|milestone| milestone.id == *id)
    }

    /// Returns the milestones in their written order, except that each comes after those that it depends on.
    /// Milestones in a cycle are left out.
    pub fn milestones_in_turn(&self) -> Vec<&Milestone> {
        let mut ordered = Vec::new();
        while let Some(next) = self.milestones.iter().find(|milestone| milestone.can_follow(&ordered)) {
            ordered.push(next);
        }
        ordered
    }

    pub fn scope_of<'a>(&'a self, milestone: &'a Milestone) -> &'a [String] {
        if milestone.scope.is_empty() { &self.scope } else { &milestone.scope }
    }

    pub fn required_score_of(&self, milestone: &Milestone) -> u32 {
        milestone.required_score.or(self.required_score).unwrap_or(DEFAULT_REQUIRED_SCORE)
    }

    /// Returns a milestone's points, then the rubric. The last milestone also answers for the definition of done.
    pub fn criteria_of(&self, milestone: &Milestone) -> Vec<Criterion> {
        let mut points: Vec<&String> = milestone.acceptance.iter().collect();
        let is_last = self.milestones_in_turn().last().is_some_and(|last| last.id == milestone.id);
        if is_last {
            points.extend(&self.definition_of_done);
        }

        let mut criteria = Vec::new();
        for point in points {
            let criterion = Criterion::new(criteria.len() + 1, point.clone());
            criteria.push(Criterion { needs_evidence: true, ..criterion });
        }
        for quality in self.rubric.iter().chain(&milestone.rubric) {
            let criterion = Criterion::new(criteria.len() + 1, quality.text.clone());
            criteria.push(Criterion { needs_evidence: true, weight: Some(quality.weight), ..criterion });
        }
        criteria
    }

    /// Returns a gate for each invariant that has a command.
    pub fn invariant_gates(&self) -> Vec<Gate> {
        let mut gates = Vec::new();
        for (index, invariant) in self.invariants.iter().enumerate() {
            let Invariant { name, command, shell, .. } = invariant.clone();
            if shell.is_none() && command.is_empty() {
                continue;
            }
            let name = name.unwrap_or_else(|| format!("invariant-{}", index + 1).parse().expect("a plain word"));
            gates.push(Gate { shell, ..Gate::new(name, command) });
        }
        gates
    }

    pub(super) fn charter_problems(&self, gates: &[Gate]) -> Vec<String> {
        if self.milestones.len() > MAX_MILESTONES {
            return vec![format!("the charter has {} milestones, and the limit is 100", self.milestones.len())];
        }

        let mut problems = Vec::new();
        if !self.tasks.is_empty() {
            let problem = "it has both tasks and milestones: a charter's tasks are planned when their turn comes";
            problems.push(problem.into());
        }
        if self.definition_of_done.is_empty() {
            problems.push("a charter needs a `definition_of_done`".into());
        }
        problems.extend(Scope::problems(&self.scope));

        let mut seen_ids = BTreeSet::new();
        for milestone in &self.milestones {
            let id = &milestone.id;
            if !seen_ids.insert(id.to_ascii_lowercase()) {
                problems.push(format!("two milestones have the id `{id}`"));
            }
            for problem in self.milestone_problems(milestone, gates) {
                problems.push(format!("milestone `{id}`: {problem}"));
            }
        }

        // An unknown dependency also keeps a milestone from starting, and has been reported above.
        let can_start = self.milestones_in_turn();
        let stuck = self.milestones.iter().filter(|milestone| !can_start.contains(milestone));
        let stuck: Vec<&MilestoneId> = stuck.map(|milestone| &milestone.id).collect();
        if problems.is_empty() && !stuck.is_empty() {
            problems.push(format!("the dependencies form a cycle, so these can never start: {}", some_of(&stuck, 10)));
        }
        problems
    }

    fn milestone_problems(&self, milestone: &Milestone, gates: &[Gate]) -> Vec<String> {
        let mut problems = Vec::new();
        if milestone.objective.trim().is_empty() {
            problems.push("the objective is empty".into());
        }
        problems.extend(self.scoring_problems(milestone));
        problems.extend(self.scope_problems(milestone));
        for id in &milestone.depends_on {
            if self.milestone(id).is_none() {
                problems.push(format!("it depends on `{id}`, which is not in the charter"));
            }
        }
        for name in &milestone.fixes {
            if !gates.iter().any(|gate| gate.name == *name) {
                problems.push(format!("it fixes `{name}`, which is not a gate"));
            }
        }
        problems.extend(effect::undeclared(&milestone.objective, &milestone.effects));
        problems
    }

    fn scoring_problems(&self, milestone: &Milestone) -> Vec<String> {
        let criteria = self.criteria_of(milestone);
        let mut problems = Vec::new();
        if milestone.acceptance.is_empty() {
            problems.push("`acceptance` needs at least one point".into());
        }
        if criteria.iter().any(|criterion| criterion.text.trim().is_empty()) {
            problems.push("a point or a rubric's text is empty".into());
        }
        if criteria.len() > MAX_CRITERIA {
            problems.push("its points and rubric are over the limit of 100".into());
        }
        if criteria.iter().any(|criterion| criterion.weight == Some(0)) {
            problems.push("a rubric's weight must be at least 1".into());
        }
        if self.required_score_of(milestone) > 100 {
            problems.push("`required_score` is out of 100".into());
        }
        problems
    }

    fn scope_problems(&self, milestone: &Milestone) -> Vec<String> {
        if self.scope_of(milestone).is_empty() {
            return vec!["neither it nor the charter has a `scope`".into()];
        }
        let mut problems = Scope::problems(&milestone.scope);
        if !self.scope.is_empty() {
            let charter_scope = Scope::new(&self.scope);
            for pattern in milestone.scope.iter().filter(|pattern| !charter_scope.covers(pattern)) {
                problems.push(format!("{pattern:?} is outside the charter's scope"));
            }
        }
        problems
    }
}
