//! Puts a diff before a reviewer, an auditor or a panel: fresh processes that may only read.

use serde_json::{Value, json};

use super::{diff, panel};
use crate::{
    agent::{Assignment, verdict},
    config::prompts,
    error::Error,
    model::{
        base::diff::{Candidate, Footprint},
        evidence::{
            agent_run::AgentRun,
            answer::Answer,
            fault::{Fault, FaultKind},
            finding::Finding,
            panel::Panel,
            review::{CampaignLink, Judgement, Review, ReviewMetadata, Reviewer},
        },
        terms::{criterion::Criterion, policy::Depth, role::Role},
    },
    runner::{
        context::{StepContext, StepError},
        question::{Reply, findings_context},
    },
    sys::{clock, git::Repo},
};

/// About 100,000 tokens, which leaves a model room to read the repository too.
const MAX_PART_BYTES: usize = 400_000;
const MAX_PARTS: usize = 100;

/// The criterion for a change that comes with none.
pub const COHERENT: &str = "The change is coherent and complete in itself, and breaks nothing that worked";

pub struct ReviewRequest<'a> {
    pub assignment: Assignment<'a>,
    pub candidate: &'a Candidate,
    pub campaign: Option<CampaignLink>,
    pub branch: Option<String>,
    pub depth: Depth,
    pub criteria: Vec<Criterion>,
    pub open: Vec<&'a Finding>,
    /// Findings that a person has waived. Raising one again does not make it a new one.
    pub waived: Vec<&'a Finding>,
    /// Earlier judgements, of this diff or any other.
    pub earlier: &'a [Judgement],
    /// What the role's prompt needs besides the diff, the criteria and the findings.
    pub context: Value,
}

/// What a judge or a panel is asked.
pub struct ReviewQuestion<'a> {
    pub assignment: Assignment<'a>,
    pub candidate: &'a Candidate,
    pub criteria: &'a [Criterion],
    pub open: &'a [&'a Finding],
    pub context: Value,
}

pub struct ReviewAnswer {
    pub answer: Answer,
    /// The run whose word is final comes last.
    pub runs: Vec<AgentRun>,
    pub panel: Option<Panel>,
    pub first_errors: Vec<String>,
}

impl ReviewQuestion<'_> {
    /// Asks one role, in a workspace of its own. `more` adds to the context.
    pub fn ask_role<T>(
        &self,
        ctx: &StepContext,
        role: Role,
        more: Value,
        read: impl Fn(&Value) -> Result<T, String>,
    ) -> Result<Reply<T>, StepError> {
        let (workspace, held_back) = ctx.reading_workspace(&self.candidate.base, &self.candidate.tree)?;
        let mut context = self.context.clone();
        context["held_back"] = json!(held_back);
        (context["criteria"], context["open_findings"]) = (json!(self.criteria), findings_context(self.open));
        more.as_object().into_iter().flatten().for_each(|(key, value)| context[key] = value.clone());
        ctx.ask_for_json(&workspace, ctx.question(Assignment { role, ..self.assignment }, context)?, read)
    }

    fn ask_reviewer(&self, ctx: &StepContext, depth: Depth) -> Result<ReviewAnswer, StepError> {
        if depth == Depth::Panel {
            return panel::convene(ctx, self);
        }
        let read = |reply: &Value| verdict::answer(reply, self.criteria, self.open);
        let Reply { value, run, first_error } = self.ask_role(ctx, self.assignment.role, json!({}), read)?;
        Ok(ReviewAnswer { answer: value, runs: vec![run], panel: None, first_errors: Vec::from_iter(first_error) })
    }
}

impl ReviewAnswer {
    fn absorb(mut self, part: Self) -> Self {
        self.answer.merge(part.answer);
        self.runs.extend(part.runs);
        self.first_errors.extend(part.first_errors);
        self.panel.iter_mut().zip(part.panel).for_each(|(ours, theirs)| ours.absorb(theirs));
        self
    }
}

pub fn review(ctx: &StepContext, case: ReviewRequest) -> Result<Review, StepError> {
    let ReviewRequest { assignment, candidate, campaign, branch, depth, criteria, open, waived, earlier, mut context } =
        case;
    let (repo, policy) = (ctx.runtime.repo, ctx.runtime.policy);
    let base_tree = repo.tree_of(&candidate.base)?;
    let limit = (MAX_PARTS * MAX_PART_BYTES) as u64;
    let sections = diff::sections(repo, &base_tree, &candidate.tree, limit)?;
    let parts = sections.map(|sections| pack(&sections, MAX_PART_BYTES)).unwrap_or_default();
    if parts.is_empty() || parts.len() > MAX_PARTS {
        let message = format!("the diff is too long to review: the limit is {MAX_PARTS} parts, or 40 MB");
        return Err(match assignment.campaign {
            Some(_) => StepError::Fault(Fault::new(FaultKind::Reply, message)),
            None => {
                StepError::Refused(Error::usage(message).hint("split the change, or keep its large files in Git LFS"))
            }
        });
    }
    context["diff_hash"] = json!(candidate.diff.hash);
    context["interdiff"] = json!(interdiff(repo, candidate, earlier));
    (context["diagnosis"], context["sources"], context["parts"]) = (json!(false), json!([]), json!(parts.len()));
    let ask_reviewer = |(part, number): (String, u32)| {
        (context["diff"], context["part"]) = (part.into(), json!(number));
        ReviewQuestion { assignment, candidate, criteria: &criteria, open: &open, context: context.clone() }
            .ask_reviewer(ctx, depth)
    };
    let heard = parts
        .into_iter()
        .zip(1..)
        .map(ask_reviewer)
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .reduce(ReviewAnswer::absorb);
    let ReviewAnswer { answer, runs, panel, first_errors } = heard.expect("a diff has at least one part");

    let last = runs.last().expect("an answer comes from a run");
    let reviewer = Reviewer {
        role: assignment.role,
        profile: last.profile.clone(),
        profile_digest: ctx.agent(last.role)?.profile.digest(),
        model: last.model.clone(),
        template_digest: prompts::digest(&policy.prompts),
        own_prompts: policy.own_prompts.clone(),
        prompt_digests: runs.iter().map(|run| run.prompt.clone()).collect(),
        sandboxed: runs.iter().all(|run| run.sandboxed),
        self_review: runs.iter().any(|run| ctx.agent(run.role).is_ok_and(|agent| policy.implements(&agent.profile))),
        panel,
        first_errors,
    };
    let same_diff = earlier.iter().filter(|judgement| judgement.diff_hash == candidate.diff.hash);
    let metadata = ReviewMetadata {
        id: clock::new_id(),
        at: clock::now(),
        candidate,
        base_tree,
        footprint: Footprint::of(&repo.raw_changes(&candidate.base, &candidate.commit)?),
        branch,
        campaign,
        reviewer,
        open: &open,
        waived: &waived,
        confirmed: &Vec::from_iter(same_diff.flat_map(|judgement| judgement.upheld.clone())),
    };
    Ok(Review::new(metadata, answer))
}

/// What has changed since the last review, leaving out what the base has gained. It is only a help,
/// so there is none when it would be large or when this clone lacks what was reviewed.
fn interdiff(repo: &Repo, candidate: &Candidate, earlier: &[Judgement]) -> Option<String> {
    let last = earlier.iter().rfind(|judgement| judgement.diff_hash != candidate.diff.hash && !judgement.is_clean())?;
    let [from, to, onto] = [&last.base, &last.head, &candidate.base].map(|commit| repo.tree_of(commit).ok());
    let then = repo.replay(&from?, &to?, &onto?).ok().filter(|replay| replay.conflicts.is_none())?;
    let limit = MAX_PART_BYTES / 4;
    let patch = diff::sections(repo, &then.tree, &candidate.tree, limit as u64).ok()??.concat();
    if patch.len() <= limit { Some(patch) } else { None }
}

/// Fills parts with whole files where it can. A file too long for one goes on in the next, under its header.
fn pack(sections: &[String], limit: usize) -> Vec<String> {
    let (mut parts, mut part) = (Vec::new(), String::new());
    for section in sections {
        if !part.is_empty() && part.len() + section.len() > limit {
            parts.push(std::mem::take(&mut part));
        }
        let mut rest = section.as_str();
        while rest.len() > limit {
            let room = &rest[..rest.floor_char_boundary(limit)];
            let (piece, later) = rest.split_at(room.rfind('\n').map_or(room.len(), |end| end + 1));
            parts.push(part + piece);
            (part, rest) = (format!("{} (continued)\n", section.lines().next().unwrap_or_default()), later);
        }
        part += rest;
    }
    parts.push(part);
    parts
}

#[cfg(test)]
mod tests {
    #[test]
    fn packing_loses_nothing_and_keeps_small_files_whole() {
        let long = format!("diff b\n{}{}\n", "+line\n".repeat(20), "é".repeat(60));
        let sections = ["diff a\n+one\n".to_owned(), long, "diff c\n+three\n".to_owned()];
        let parts = super::pack(&sections, 41);
        assert_eq!(parts.concat().replace("diff b (continued)\n", ""), sections.concat());
        assert_eq!(parts[0], sections[0]);
        assert!(parts.iter().all(|part| part.len() <= 41 + "diff b (continued)\n".len()));
    }
}
