//! Words a commit's message as the repository does, and as its `commit-msg` hook allows.

use super::{Hook, fault};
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

/// The text of the commit of `tree` on `parent`.
pub fn message_for(
    ctx: &StepContext,
    campaign: &Campaign,
    message: &Message,
    parent: &CommitId,
    tree: &TreeId,
) -> Result<String, StepError> {
    let (repo, rules) = (ctx.runtime.repo, &campaign.policy.commit);
    let signed_off_by = if rules.sign_off == Some(true) { Some(repo.person()?) } else { None };
    let conventions = match &rules.subject {
        Some(template) => vec![Convention::Template(template.clone())],
        // A hook may ask for more than the history shows.
        None => {
            vec![Convention::of(&recent_subjects(repo, &campaign.origin.base)), Convention::TYPED, Convention::PLAIN]
        }
    };
    let mut texts: Vec<String> = conventions.iter().map(|convention| message.text(convention, signed_off_by)).collect();
    texts.dedup();
    let Some(hook) = Hook::find(ctx, "commit-msg")? else { return Ok(texts.swap_remove(0)) };
    let Some(workspace) = hook.stage(parent, tree)? else {
        return Err(fault("your commit-msg hook cannot run, since setup fails", "run `git autopilot check`"));
    };

    let file = workspace.directory().join(MESSAGE_FILE);
    let mut refusals = Vec::new();
    for text in texts {
        files::refuse_links(workspace.directory(), MESSAGE_FILE.as_ref())?;
        files::write(&file, &text)?;
        let finished = hook.run(&workspace, Some(MESSAGE_FILE))?;
        if finished.ending.is_success() {
            files::refuse_links(workspace.directory(), MESSAGE_FILE.as_ref())?;
            // A hook may add to the message, as Gerrit's does. It may not take out what ties it to its evidence.
            let edited = files::read_text(&file)?;
            return Ok(if message.is_whole_in(&edited) { edited } else { text });
        }
        refusals.push(format!(
            "for the subject `{}`, {}",
            text.lines().next().unwrap_or_default(),
            hook.refusal(&finished)?
        ));
    }
    Err(fault(&refusals[0], "set `subject` or `sign_off` under [commit], or give the task another `title`"))
}

/// The subjects that people wrote, newest first.
fn recent_subjects(repo: &Repo, tip: &CommitId) -> Vec<String> {
    let objects = repo.objects();
    let mut subjects = Vec::new();
    let mut next = Some(tip.clone());
    for _ in 0..RECENT_COMMITS {
        // A shallow clone's history ends early.
        let Some(Ok(commit)) = next.map(|id| objects.commit(&id)) else { break };
        if commit.parents.len() < 2 && !commit.is_campaign_work() {
            subjects.push(commit.subject());
        }
        // A merge's own subject is git's, and the work is on its second parent.
        next = commit.parents.last().cloned();
    }
    subjects
}
