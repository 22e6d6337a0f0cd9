//! The person's step: bringing a ready campaign, or the finished part of another, into a branch.

mod checks;
mod commits;
pub mod outlook;
pub(super) mod readiness;

use self::commits::Route;
use super::{
    merged, notices,
    refresh::{overlap, target::TargetBranch},
    requests,
};
use crate::{
    error::{Error, Result},
    model::{
        base::ids::{CampaignId, CommitId},
        campaign::{
            event::{Event, Merge},
            partial::Partial,
            state::{Campaign, CampaignState},
            task::Task,
        },
        terms::gate::command_line,
    },
    runner::Observer,
    store::{attest, log::Log, publish},
    sys::git::{Git, Repo},
};

/// How the person wants the campaign brought in.
pub struct Choice<'a> {
    pub into: Option<String>,
    pub squash: bool,
    /// Whether a part will do, if the campaign is not ready.
    pub partial: bool,
    /// This is called before any of the campaign's commands runs, and may refuse that.
    pub before_running: &'a dyn Fn(&Campaign) -> Result<()>,
}

pub fn accept(repo: &Repo, id: &CampaignId, choice: Choice, observer: &dyn Observer) -> Result<Campaign> {
    let mut log = Log::open(repo, id)?;
    requests::take_waiting(&mut log)?;
    if log.campaign().state == CampaignState::Accepted || close_if_merged(&mut log, &choice, observer)? {
        return Ok(log.campaign().clone());
    }
    let partial = match log.campaign().state {
        CampaignState::Ready => None,
        _ => Some(readiness::part_to_accept(&mut log, &choice)?),
    };
    let campaign = log.campaign().clone();
    let Some(into) = choice.into.or(campaign.origin.target.clone()) else {
        return Err(Error::usage("the campaign started on a detached HEAD").hint("name the branch with --into BRANCH"));
    };
    let Some(branch) = TargetBranch::named(repo, &into)? else {
        return Err(Error::usage(format!("there is no branch {into}")).hint("name the branch with --into BRANCH"));
    };
    let old = branch.commit_to_build_on(repo, &campaign)?.clone();
    // Commits added to the campaign's branch by hand would be left behind, and its reader would expect all of it.
    if let Some(moved) = repo.branch_tip(&campaign.branch())?
        && !repo.is_ancestor(&moved, campaign.tip())?
        && !repo.is_ancestor(&moved, &old)?
        && !publish::was_taken_back(repo, &campaign, &moved)?
    {
        return Err(publish::moved_by_hand(&campaign.branch(), &moved));
    }

    let target = Target {
        repo,
        campaign: &campaign,
        partial: partial.as_ref(),
        branch: &into,
        old: &old,
        before_running: choice.before_running,
        observer,
    };
    // New commits are under no ref until the gates have passed on them.
    let _hold = repo.hold_off_gc()?;
    let Route { method, commit, landings } = target.prepare(choice.squash)?;
    let gates = if commit == old { Vec::new() } else { target.gate(&commit)? };
    let examinations = if commit == old { Vec::new() } else { target.examine(&commit)? };

    // Evidence goes first, so that the branch never holds a commit without it.
    target.keep_reviewed_commits(&landings)?;
    let by = repo.person()?.clone();
    let merge = Merge { into: into.clone(), commit: commit.clone(), method, by, partial: partial.clone() };
    let event = Event::Accepted { merge, landings, gates };
    publish::list_as_own(repo, std::slice::from_ref(&event))?;
    publish::evidence(repo, std::slice::from_ref(&event))?;
    attest::witnessed(repo, examinations)?;
    if commit != branch.local.commit {
        target.advance(&branch.local.commit, &commit)?;
    }
    if old != branch.local.commit {
        observer.notice(&format!("{into} has also caught up with its upstream, as far as the campaign's base"));
    }
    log.record(event)?;
    log.flush()?;
    if partial.is_some() {
        notices::write_actions(repo, log.campaign())?;
    }
    Ok(log.campaign().clone())
}

/// Closes a campaign whose work the branch or its upstream has already, and reports whether it did.
fn close_if_merged(log: &mut Log, choice: &Choice, observer: &dyn Observer) -> Result<bool> {
    let repo = log.repo();
    let campaign = log.campaign();
    let is_ready = campaign.state == CampaignState::Ready;
    let may_be_closed = is_ready || (choice.partial && campaign.state.is_open());
    let Some(name) = choice.into.as_ref().or(campaign.origin.target.as_ref()) else { return Ok(false) };
    if may_be_closed
        && let Some(branch) = TargetBranch::named(repo, name)?
        && let Some(found) = merged::find(repo, campaign, &branch)?
    {
        if found.has_changed_since {
            observer.notice(&merged::describe_a_later_change(&found.at.name, &found.at.commit));
        } else if is_ready && found.at.commit == branch.local.commit {
            // The usual way has nothing to do then but to record it.
            return Ok(false);
        }
        merged::record(log, found.at, None)?;
        return Ok(true);
    }
    Ok(false)
}

/// The branch that the campaign goes into.
struct Target<'a> {
    repo: &'a Repo,
    campaign: &'a Campaign,
    /// What is left out, if the campaign is not ready.
    partial: Option<&'a Partial>,
    branch: &'a str,
    /// The commit that the campaign's work goes onto.
    old: &'a CommitId,
    before_running: &'a dyn Fn(&Campaign) -> Result<()>,
    observer: &'a dyn Observer,
}

impl Target<'_> {
    fn takes(&self, task: &Task) -> bool {
        self.partial.is_none_or(|partial| !partial.leaves_out(&task.spec.id))
    }

    fn refusal(&self, problem: String) -> Error {
        let hint = self.way_out().unwrap_or_else(|_| "run `git autopilot status`".into());
        Error::needs_person(format!("{problem}; nothing was changed")).hint(hint)
    }

    /// Says what to do when the work does not fit the branch.
    fn way_out(&self) -> Result<String> {
        let Self { repo, campaign, old, .. } = *self;
        if !overlap::uncommitted_paths_of_the_base(repo, campaign, old)?.is_empty() {
            return Ok("the campaign was built on your uncommitted work: commit that, then accept again".into());
        }
        if campaign.base() == old {
            return Ok(
                "`git autopilot status` says how to finish the campaign, and `drop` takes a task out of it".into()
            );
        }

        let mut words = vec!["refresh"];
        if campaign.origin.target.as_deref() != Some(self.branch) {
            words.extend(["--onto", self.branch]);
        }
        let refresh = command_line(&campaign.command_line(&words));
        Ok(match outlook::unaccepted_lower_campaign(repo, campaign, old)? {
            Some(lower) => {
                format!("it is built on campaign {lower}, so accept that first; or take it off with `{refresh}`")
            }
            None => format!("have an agent fit the work to {} with `{refresh}`, then accept again", self.branch),
        })
    }

    /// Moves the branch, and the checkout that has it.
    fn advance(&self, old: &CommitId, commit: &CommitId) -> Result<()> {
        let Self { repo, branch, .. } = *self;
        if repo.is_rebasing(branch) {
            return Err(
                Error::needs_person(format!("{branch} is being rebased")).hint("finish that, then accept again")
            );
        }
        let Some(worktree) = repo.worktree_of(branch)? else {
            return repo.move_ref(&format!("refs/heads/{branch}"), Some(old), commit);
        };
        // Git refuses before it would overwrite a changed, untracked or ignored file.
        let flags = ["--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
        let merged = Git::outside(&worktree).attended().args(["merge"]).args(flags).args([&**commit]).run();
        merged.map_err(|error| {
            Error::needs_person(format!("{branch} was left as it is: {}", error.message))
                .hint("commit or move your own changes, then accept again")
        })
    }
}
