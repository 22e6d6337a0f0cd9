//! Words a commit's message as the repository does, and as its `commit-msg` hook allows.

use super::hook::{Hook, hook_fault};
use crate::{
    error::Result,
    model::{
        base::ids::{CommitId, TreeId},
        campaign::{message::Message, state::Campaign},
        terms::commit_policy::Convention,
    },
    runner::context::{StepContext, StepError},
    sys::{files, git::Repo},
};

/// How many of the latest commits show the convention.
const RECENT_COMMITS: usize = 50;

const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";

/// Returns the message for the commit of `tree` on `parent`: the first wording that the `commit-msg` hook accepts.
pub fn message_for(
    ctx: &StepContext,
    campaign: &Campaign,
    message: &Message,
    parent: &CommitId,
    tree: &TreeId,
) -> Result<String, StepError> {
    let mut wordings = wordings(ctx.runtime.repo, campaign, message)?;
    let Some(hook) = Hook::find(ctx, "commit-msg")? else { return Ok(wordings.swap_remove(0)) };
    let Some(workspace) = hook.stage(parent, tree)? else {
        return Err(hook_fault("your commit-msg hook cannot run, since setup fails", "run `git autopilot check`"));
    };

    let file = workspace.directory().join(MESSAGE_FILE);
    let mut refusals = Vec::new();
    for text in wordings {
        files::refuse_links(workspace.directory(), MESSAGE_FILE.as_ref())?;
        files::write(&file, &text)?;
        let finished = hook.run(&workspace, Some(MESSAGE_FILE))?;
        if finished.ending.is_success() {
            files::refuse_links(workspace.directory(), MESSAGE_FILE.as_ref())?;
            // A hook may add to the message, as Gerrit's does. It may not take out what ties it to its evidence.
            let edited = files::read_text(&file)?;
            return Ok(if message.is_whole_in(&edited) { edited } else { text });
        }
        let subject = text.lines().next().unwrap_or_default();
        refusals.push(format!("for the subject `{subject}`, {}", hook.describe_refusal(&finished)?));
    }
    Err(hook_fault(&refusals[0], "set `subject` or `sign_off` under [commit], or give the task another `title`"))
}

/// Returns the texts to try for a message, the likeliest first. There is at least one.
fn wordings(repo: &Repo, campaign: &Campaign, message: &Message) -> Result<Vec<String>> {
    let rules = &campaign.policy.commit;
    let signed_off_by = if rules.sign_off == Some(true) { Some(repo.person()?) } else { None };
    let conventions = match &rules.subject {
        Some(template) => vec![Convention::Template(template.clone())],
        None => {
            let of_the_history = Convention::of(&recent_subjects(repo, campaign.base()));
            // A hook may ask for more than the history shows.
            vec![of_the_history, Convention::TYPED, Convention::PLAIN]
        }
    };
    let mut texts: Vec<String> = conventions.iter().map(|convention| message.text(convention, signed_off_by)).collect();
    texts.dedup();
    Ok(texts)
}

/// Returns the subjects that people wrote, newest first.
fn recent_subjects(repo: &Repo, tip: &CommitId) -> Vec<String> {
    let objects = repo.objects();
    let mut subjects = Vec::new();
    let mut next = Some(tip.clone());
    for _ in 0..RECENT_COMMITS {
        let Some(id) = next else { break };
        // A shallow clone's history ends early.
        let Ok(commit) = objects.commit(&id) else { break };
        if commit.parents.len() < 2 && !commit.is_campaign_work() {
            subjects.push(commit.subject());
        }
        // A merge's own subject is git's, and the work is on its second parent.
        next = commit.parents.last().cloned();
    }
    subjects
}
