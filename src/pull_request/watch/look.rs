//! One look at a pull request, and the one next thing that it calls for.

use super::{Look, Watch};
use crate::{
    campaign::{refresh, unattended},
    error::{Cause, Error, Exit, Result},
    forge::{ForgeResult, PullRequest, PullState},
    model::{
        base::{ids::short, text::some_of},
        campaign::state::{Campaign, CampaignState},
    },
    notify::Occasion,
    pull_request::{
        branch::RemoteBranch,
        publish::{Published, closed_without_a_merge},
        target::TargetBranch,
    },
    store::{log::has_driver, pull_requests},
};

impl Watch<'_> {
    pub(super) fn look(&mut self) -> ForgeResult<Look> {
        let publisher = self.publisher;
        let campaign = self.campaign()?;
        let Some(pull) = publisher.find(&campaign)? else {
            publisher.publish(&self.id, None)?;
            return Ok(Look::Acted);
        };
        if let Some(published) = self.ending(&campaign, &pull)? {
            return Ok(Look::Over(published));
        }
        if has_driver(publisher.repo, &self.id) {
            return Ok(Look::Waiting);
        }

        let campaign = self.take_comments_as_steering(campaign, &pull)?;
        if campaign.waits_for_a_driver() {
            self.drive()?;
            return Ok(Look::Acted);
        }
        // Half of a refresh or of a fix is no improvement on what the pull request has.
        if !campaign.has_finished_its_work() {
            let reason = campaign.blocker.as_ref().map(ToString::to_string).unwrap_or_default();
            self.tell(Occasion::Blocked, &format!("{reason}; `git autopilot status` says how to go on"));
            return Ok(Look::Waiting);
        }

        let remote_branch = publisher.remote_branch(&campaign)?;
        let Some(head) = remote_branch.head() else {
            // A merge often deletes the branch, and may have come since this look began.
            if publisher.forge.pull(pull.number)?.state != PullState::Open {
                return Ok(Look::Acted);
            }
            let error = Error::needs_person("someone has deleted the branch of the pull request");
            return Err(error.hint("`git autopilot pr` publishes the work again").into());
        };
        let target = publisher.present_target(&campaign, &pull)?;
        if self.refresh_if_needed(&campaign, &remote_branch, &target)? {
            return Ok(Look::Acted);
        }
        if self.is_behind(&campaign, &pull, &target)? {
            publisher.publish(&self.id, None)?;
            self.say(&format!("the pull request is up to date, at {}", short(campaign.tip())));
            return Ok(Look::Acted);
        }

        self.answer_comments(&campaign, &pull)?;
        // The forge learns of a push a moment late, and until then its checks are those of the old head.
        if pull.head != *head {
            return Ok(Look::Waiting);
        }
        if campaign.state != CampaignState::Ready {
            // `verify` fails in CI for as long as a question is open, and no fix task can mend that.
            self.tell(
                Occasion::Blocked,
                "the pull request is a draft until `git autopilot decide` has answered its questions",
            );
            return Ok(Look::Waiting);
        }
        self.see_to_checks(&campaign, &pull, &remote_branch, &target)
    }

    /// Returns the pull request if there is nothing left to watch.
    fn ending(&mut self, campaign: &Campaign, pull: &PullRequest) -> Result<Option<Published>> {
        match pull.state {
            PullState::Merged => {
                let published = self.publisher.close_as_merged(campaign, pull)?;
                self.tell(Occasion::Merged, "the pull request is merged");
                Ok(Some(published))
            }
            PullState::Closed => {
                self.tell_of_error(&closed_without_a_merge(pull));
                Ok(Some(Published::of(&self.id, pull)))
            }
            PullState::Open if !campaign.state.is_open() => {
                self.tell(
                    Occasion::Stopped,
                    &format!("the campaign is {}, and its pull request is left open", campaign.state),
                );
                Ok(Some(Published::of(&self.id, pull)))
            }
            PullState::Open => Ok(None),
        }
    }

    /// Fails if the run was stopped, since the next look would only start it again.
    fn drive(&self) -> Result<()> {
        let publisher = self.publisher;
        let campaign =
            match unattended::drive(publisher.repo, &self.id, publisher.config, self.limits, publisher.observer) {
                // A person's own command has got there first.
                Err(_) if has_driver(publisher.repo, &self.id) => return Ok(()),
                outcome => outcome?,
            };
        match &campaign.blocker {
            Some(blocker) if campaign.state == CampaignState::Stopped => {
                let cause = if blocker.exit() == Exit::BudgetSpent { Cause::BudgetSpent } else { Cause::Cancelled };
                Err(Error::new(cause, blocker.to_string()).hint("go on with `git autopilot pr --watch`"))
            }
            _ => Ok(()),
        }
    }

    /// Reports whether it asked for a refresh. A target that has only moved on needs none, and would cost a run of CI.
    fn refresh_if_needed(&mut self, campaign: &Campaign, branch: &RemoteBranch, target: &TargetBranch) -> Result<bool> {
        let repo = self.publisher.repo;
        if let RemoteBranch::AddedTo(head) | RemoteBranch::Rewritten(head) = branch {
            // A refresh replaces the campaign's commits, and people have built on those.
            if repo.clean_merge(head, &target.tip)?.is_none() {
                let message = format!(
                    "the branch conflicts with {}, and has commits by people, who must resolve that",
                    target.name
                );
                self.tell(Occasion::Blocked, &message);
            }
            return Ok(false);
        }

        if !repo.is_ancestor(campaign.base(), &target.tip)? {
            self.say(&format!("what it was built on is no longer in {}, so it is refreshed", target.name));
        } else {
            let conflicts = refresh::conflicting_paths(repo, campaign, &target.tip)?;
            if conflicts.is_empty() {
                return Ok(false);
            }
            self.say(&format!("it conflicts with {} in {}, so it is refreshed", target.name, some_of(&conflicts, 3)));
        }
        let refreshed = refresh::request(repo, &self.id, &target.tip, self.publisher.observer)?;
        if refreshed.step == campaign.step {
            return Err(Error::needs_person(format!("it cannot be refreshed onto {}", target.name)));
        }
        Ok(true)
    }

    /// Reports whether the campaign has moved on since the pull request was last written.
    fn is_behind(&self, campaign: &Campaign, pull: &PullRequest, target: &TargetBranch) -> Result<bool> {
        let opened = pull_requests::read(self.publisher.repo, &self.id)?.opened;
        let is_current = opened.is_some_and(|opened| opened.step == campaign.step && opened.number == pull.number.0);
        Ok(!is_current || pull.content.target != target.name)
    }
}
