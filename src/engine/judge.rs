//! Puts a diff before a reviewer or an auditor: a fresh process that may only read.

use serde_json::{Value, json};

use super::bench::{Bench, Halt, findings_context};
use crate::{
    agent::{Assignment, verdict},
    config::prompts,
    model::{
        blocker::{Fault, FaultKind},
        diff::{Candidate, Footprint},
        finding::Finding,
        review::{Answer, CampaignLink, Criterion, Hearing, Judgement, Review, Reviewer},
    },
    sys::clock,
    workspace::Use,
};

/// About 100,000 tokens, which leaves a model room to read the repository too.
const MAX_PART_BYTES: usize = 400_000;

/// The criterion for a change that comes with none.
pub const COHERENT: &str = "The change is coherent and complete in itself, and breaks nothing that worked";

pub struct Case<'a> {
    pub assignment: Assignment<'a>,
    pub candidate: &'a Candidate,
    pub campaign: Option<CampaignLink>,
    pub branch: Option<String>,
    pub criteria: Vec<Criterion>,
    pub open: Vec<&'a Finding>,
    /// Earlier judgements, of this diff or any other.
    pub earlier: &'a [Judgement],
    /// What the role's prompt needs besides the diff, the criteria and the findings.
    pub context: Value,
}

pub fn review(bench: &Bench, case: Case) -> Result<Review, Halt> {
    let Case { assignment, candidate, campaign, branch, criteria, open, earlier, mut context } = case;
    let (shop, role) = (bench.shop, assignment.role);
    let workspace = shop.pool.take(Use::Read)?;
    workspace.fill(&candidate.base, &candidate.tree)?;
    let untouched = workspace.snapshot()?;
    let parts = pack(&shop.repo.patch(&candidate.base, &candidate.commit)?, MAX_PART_BYTES);
    context["criteria"] = json!(criteria);
    context["open_findings"] = findings_context(&open);
    context["diff_hash"] = json!(candidate.diff.hash);
    context["parts"] = json!(parts.len());

    let (mut merged, mut runs) = (None::<Answer>, Vec::new());
    for (part, number) in parts.into_iter().zip(1..) {
        (context["diff"], context["part"]) = (part.into(), json!(number));
        let question = bench.question(assignment, context.clone())?;
        let (answer, run) = bench.consult(&workspace, question, |reply| verdict::answer(reply, &criteria, &open))?;
        if workspace.snapshot()? != untouched {
            let message = format!("the {role} ({}) changed files, which voids its review", run.profile);
            return Err(Halt::Fault(Fault::new(FaultKind::Reply, message)));
        }
        runs.push(run);
        match &mut merged {
            Some(merged) => merged.merge(answer),
            None => merged = Some(answer),
        }
    }
    let agent = shop.agent(role)?;
    let reviewer = Reviewer {
        role,
        profile: agent.name.clone(),
        profile_digest: agent.profile.digest(),
        model: runs.first().and_then(|run| run.model.clone()),
        template_digest: prompts::digest(&shop.policy.prompts),
        own_prompts: shop.policy.own_prompts.clone(),
        prompt_digests: runs.into_iter().map(|run| run.prompt).collect(),
    };
    let same_diff = earlier.iter().filter(|judgement| judgement.diff_hash == candidate.diff.hash);
    let hearing = Hearing {
        id: clock::new_id(),
        at: clock::now(),
        candidate,
        base_tree: shop.repo.tree_of(&candidate.base)?,
        footprint: Footprint::of(&shop.repo.raw_changes(&candidate.base, &candidate.commit)?),
        branch,
        campaign,
        reviewer,
        open: &open,
        confirmed: &Vec::from_iter(same_diff.flat_map(|judgement| judgement.upheld.clone())),
    };
    Ok(Review::new(hearing, merged.expect("a diff has at least one part")))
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
