//! Has examples written for the criteria of a change that was made by hand, and runs them on it.

use serde_json::json;

use super::dispute::{self, DisputeRequest};
use crate::{
    agent::Assignment,
    error::Result,
    examples::{
        examiner::{self, ExaminersBrief},
        run, secrets,
    },
    model::{
        base::diff::Candidate,
        evidence::{
            attestation::Claim,
            exam::{Exam, Examination},
            review::Judgement,
            waiver::Waiver,
        },
        terms::{criterion::Criterion, plan::TaskSpec, role::Role},
    },
    runner::context::{StepContext, StepError},
    store::{ledger::Ledger, own_evidence::OwnEvidence},
    sys::git::Repo,
};

/// Returns the examination that a new review goes on from: the latest of this diff, or else of an earlier form of it.
///
/// With no criteria given, that of an earlier form is taken up only while it fails, as an open finding is.
/// Examples are an agent's commands, so those that came from another clone are never taken up.
pub fn examination_to_continue(
    repo: &Repo,
    ledger: &Ledger,
    candidate: &Candidate,
    earlier: &[Judgement],
    criteria: &[String],
) -> Result<Option<Examination>> {
    let own_evidence = OwnEvidence::read(repo)?;
    let criteria = Criterion::numbered(criteria);
    let mut ranked = Vec::new();
    for entry in &ledger.entries {
        let Claim::Examination(examination) = &entry.claim else { continue };
        let is_of_this_diff = examination.diff_hash == candidate.diff.hash;
        let last_review = earlier.iter().rposition(|judgement| judgement.diff_hash == examination.diff_hash);
        let is_of_an_earlier_form = last_review.is_some() && examination.campaign.is_none();
        let has_the_criteria = criteria.is_empty() || examination.exam.criteria == criteria;
        if (is_of_this_diff || is_of_an_earlier_form) && has_the_criteria && own_evidence.holds(entry) {
            let rank = (is_of_this_diff, last_review, examination.exam.version(), examination.tree == candidate.tree);
            ranked.push((rank, examination));
        }
    }

    let Some((_, latest)) = ranked.into_iter().max_by_key(|(rank, _)| *rank) else { return Ok(None) };
    let latest = latest.after_waivers(&ledger.waivers());
    let is_settled = criteria.is_empty() && latest.diff_hash != candidate.diff.hash && !latest.has_failed();
    Ok(if is_settled { None } else { Some(latest) })
}

/// A change by hand, and what it is meant to do.
pub struct ChangeToExamine<'a> {
    pub candidate: &'a Candidate,
    pub task: &'a TaskSpec,
    pub earlier: Option<Examination>,
    pub waivers: &'a [Waiver],
}

pub fn examine(ctx: &StepContext, change: ChangeToExamine) -> Result<Examination, StepError> {
    let candidate = change.candidate;
    let mut exam = written_exam(ctx, &change)?;
    for waiver in change.waivers {
        exam.record_waiver(waiver);
    }

    // The runs stop at an example that runs out of time, so some may be left once a judge has withdrawn it.
    loop {
        if exam.failing_on(&candidate.tree).is_empty() {
            run::those_not_run_yet(ctx, vec![&mut exam], &candidate.commit)?;
        }
        if exam.open_to_a_ruling(&candidate.tree).is_empty() {
            break;
        }
        have_failures_ruled_on(ctx, &change, &mut exam)?;
    }

    Ok(Examination {
        tree: candidate.tree.clone(),
        diff_hash: candidate.diff.hash.clone(),
        campaign: None,
        exam: secrets::opened(&ctx.runtime.pool.state_dir, &exam)?,
    })
}

/// The same diff is held to the same examples, so that asking again cannot wash a failure away.
/// A changed diff must pass the earlier examples, which its author has seen, and new ones too.
fn written_exam(ctx: &StepContext, change: &ChangeToExamine) -> Result<Exam, StepError> {
    let Some(earlier) = &change.earlier else { return ask_the_examiner(ctx, change, None) };
    let mut exam = earlier.exam.clone();
    if earlier.tree != change.candidate.tree {
        exam.forget_runs();
    }
    let is_the_same_diff = earlier.diff_hash == change.candidate.diff.hash;
    if is_the_same_diff && (exam.standing().next().is_some() || ctx.use_saved_replies) {
        return Ok(exam);
    }

    for entry in &mut exam.entries {
        entry.disclosed = true;
    }
    if exam.entries.is_empty() {
        return ask_the_examiner(ctx, change, None);
    }
    let more = ask_the_examiner(ctx, change, Some(&exam))?;
    exam.entries.extend(more.entries);
    Ok(exam)
}

fn ask_the_examiner(ctx: &StepContext, change: &ChangeToExamine, earlier: Option<&Exam>) -> Result<Exam, StepError> {
    let brief = ExaminersBrief {
        failed_checks: &[],
        assignment: assignment(Role::Examiner),
        base: &change.candidate.base,
        goal: &change.task.objective,
        task: change.task,
        constraints: Vec::new(),
        decisions: Vec::new(),
        steering: Vec::new(),
        steering_items: Vec::new(),
        gates: ctx.runtime.policy.gates.iter().collect(),
        earlier,
        inherited: Vec::new(),
    };
    examiner::examine(ctx, &brief)
}

fn have_failures_ruled_on(ctx: &StepContext, change: &ChangeToExamine, exam: &mut Exam) -> Result<(), StepError> {
    let request = DisputeRequest {
        assignment: assignment(Role::Reviewer),
        candidate: change.candidate,
        exam,
        // The author is there to mend a side issue, or to waive it.
        may_set_aside: false,
        context: json!({
            "goal": change.task.objective,
            "task": change.task,
            "constraints": [],
            "decisions": [],
            "steering": [],
            "steering_items": [],
            "other_tasks": [],
            "has_landed": false,
        }),
    };
    for ruling in dispute::settle(ctx, request)? {
        exam.record_ruling(&ruling);
    }
    Ok(())
}

pub fn assignment(role: Role) -> Assignment<'static> {
    Assignment { role, campaign: None, task: None, attempt: 1 }
}
