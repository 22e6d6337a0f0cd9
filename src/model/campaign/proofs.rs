//! What a campaign has proved: each task's criteria, and those of the whole change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    event::{Event, Step},
    state::Campaign,
    task::Task,
};
use crate::model::{
    base::ids::{RecordId, TaskId},
    evidence::{
        proof::{CriterionProof, Examined, NOTHING_TO_RUN, ONLY_TASKS_HAVE_EXAMPLES, Proof},
        review::Review,
    },
    terms::{criterion::Criterion, plan::TaskKind},
};

#[derive(Default, Serialize, Deserialize)]
pub struct Proofs {
    tasks: BTreeMap<TaskId, Proved>,
    /// This is empty until the final audit has judged what has landed. It has the goal's criteria too.
    pub whole_change: Proved,
    /// The summary of the check against the goal, once that has judged what has landed.
    #[serde(default)]
    pub goal_check_summary: Option<String>,
}

/// What was proved of one change.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Proved {
    pub criteria: Vec<CriterionProof>,
    /// The judge's summary, if any criterion rests on that judge.
    pub judges_summary: Option<String>,
}

impl Proofs {
    /// A judge's words are not part of the campaign's state, so they are read from its steps.
    pub fn of(campaign: &Campaign, steps: &[Step]) -> Self {
        let mut reviews: BTreeMap<&RecordId, &Review> = BTreeMap::new();
        for event in steps.iter().flat_map(|step| &step.events) {
            if let Event::Reviewed { review } = event {
                reviews.insert(&review.id, review);
            }
        }

        let mut proofs = Self::default();
        for task in campaign.tasks.iter() {
            let review = task.landing.as_ref().and_then(|landing| reviews.get(&landing.review)).copied();
            let answers = review.map(|review| review.criteria.as_slice()).unwrap_or_default();
            let examined = examples_of(campaign, task);
            let mut criteria = Vec::new();
            for criterion in Criterion::numbered(&task.spec.acceptance) {
                criteria.push(CriterionProof::of(&criterion, examined, answers));
            }
            proofs.tasks.insert(task.spec.id.clone(), Proved::new(criteria, review));
        }

        if let Some(audit) = campaign.last_audit()
            && campaign.is_all_that_has_landed(&audit.diff_hash)
            && let Some(review) = reviews.get(&audit.review)
        {
            let criteria =
                CriterionProof::of_each(&review.criteria, Examined::Not { because: ONLY_TASKS_HAVE_EXAMPLES });
            proofs.whole_change = Proved::new(criteria, Some(review));
        }
        if let Some(check) = campaign.current_goal_check()
            && let Some(review) = reviews.get(&check.review)
        {
            let examined = Examined::Not { because: ONLY_TASKS_HAVE_EXAMPLES };
            for mut criterion in CriterionProof::of_each(&review.criteria, examined) {
                // The audit's criteria are numbered from 1 as well.
                criterion.id = format!("goal-{}", criterion.id);
                proofs.whole_change.criteria.push(criterion);
            }
            proofs.goal_check_summary = Some(review.summary.clone());
        }
        proofs
    }

    pub fn of_task(&self, id: &TaskId) -> Proved {
        self.tasks.get(id).cloned().unwrap_or_default()
    }
}

impl Proved {
    fn new(criteria: Vec<CriterionProof>, review: Option<&Review>) -> Self {
        let mut judges_summary = None;
        if let Some(review) = review
            && criteria.iter().any(|criterion| criterion.proof != Proof::Shown)
        {
            judges_summary = Some(review.summary.clone());
        }
        Self { criteria, judges_summary }
    }

    pub fn count(&self, proof: Proof) -> usize {
        self.criteria.iter().filter(|criterion| criterion.proof == proof).count()
    }
}

fn examples_of<'a>(campaign: &Campaign, task: &'a Task) -> Examined<'a> {
    if let Some(exam) = campaign.exam_of(task) {
        return Examined::By(exam);
    }
    let because = if task.spec.kind == Some(TaskKind::Docs) && !campaign.is_examined(task) {
        NOTHING_TO_RUN
    } else if campaign.awaits_examples(task) {
        "its examples are not written yet"
    } else {
        "examples were turned off"
    };
    Examined::Not { because }
}
