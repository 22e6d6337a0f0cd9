//! One look at a pull request, and the one next thing that it calls for.

use super::{Look, Watch};
use crate::{
    campaign::{refresh, unattended},
    error::{Cause, Error, Exit, Result},
    forge::{ForgeResult, PullRequest, PullState},
    model::{
        base::{
            ids::{CommitId, short},
            text::some_of,
        },
        campaign::state::{Campaign, CampaignState},
    },
    notify::Occasion,
    pull_request::{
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
            let message = format!("{reason}; `git autopilot status --campaign {}` says how to go on", self.id);
            self.say_that_answers_must_wait(&campaign, &pull)?;
            self.tell(Occasion::Blocked, &message);
            return Ok(Look::Waiting);
        }
        self.look_with_the_work_finished(&campaign, &pull)
    }

    fn look_with_the_work_finished(&mut self, campaign: &Campaign, pull: &PullRequest) -> ForgeResult<Look> {
        let publisher = self.publisher;
        let target = publisher.present_target(campaign, pull)?;
        let branch = publisher.remote_branch(campaign, &target)?;
        let Some(head) = branch.head() else {
            // A merge often deletes the branch, and may have come since this look began.
            if publisher.forge.pull(pull.number)?.state != PullState::Open {
                return Ok(Look::Acted);
            }
            let error = Error::needs_person("someone has deleted the branch of the pull request");
            return Err(error
                .hint(format!("`git autopilot pr --campaign {}` publishes the work again", self.id))
                .into());
        };
        // A refresh replaces the campaign's commits, so it is no help once people have built on those.
        if !branch.has_work_by_people() && self.refresh_if_needed(campaign, &target)? {
            return Ok(Look::Acted);
        }
        if self.is_behind(campaign, pull, &target)? {
            return self.push_what_is_new(campaign, pull, head);
        }

        self.answer_comments(campaign, pull)?;
        // The forge learns of a push a moment late, and until then its checks are those of the old head.
        if pull.head != *head {
            return Ok(Look::Waiting);
        }
        if branch.has_work_by_people() && publisher.repo.clean_merge(head, &target.tip)?.is_none() {
            let message = format!(
                "{} conflicts with {}, and has commits by people, who must resolve that",
                short(head),
                target.name
            );
            self.tell(Occasion::Blocked, &message);
            return Ok(Look::Waiting);
        }
        if campaign.state != CampaignState::Ready {
            // `verify` fails in CI for as long as a question is open, and no fix task can mend that.
            let message =
                format!("it is a draft until `git autopilot decide --campaign {}` has answered its questions", self.id);
            self.tell(Occasion::Blocked, &message);
            return Ok(Look::Waiting);
        }
        self.see_to_checks(campaign, pull, &branch)
    }

    fn push_what_is_new(&mut self, campaign: &Campaign, pull: &PullRequest, head: &CommitId) -> ForgeResult<Look> {
        let this_push = Some((campaign.step, head.clone()));
        if self.last_push_tried == this_push {
            return Ok(Look::Waiting);
        }
        match self.publisher.publish(&self.id, None) {
            Ok(_) => {
                self.last_push_tried = this_push;
                self.say(&format!("the pull request is up to date, at {}", short(campaign.tip())));
                Ok(Look::Acted)
            }
            Err(failure) if failure.error.cause == Cause::NeedsPerson => {
                self.last_push_tried = this_push;
                self.tell_of_error(&failure.error);
                self.say_that_answers_must_wait(campaign, pull)?;
                Ok(Look::Waiting)
            }
            Err(failure) => Err(failure),
        }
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
                self.tell_of_error(&closed_without_a_merge(&self.id, pull));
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
                Err(Error::new(cause, blocker.to_string()).hint(self.hint_to_go_on()))
            }
            _ => Ok(()),
        }
    }

    /// Reports whether it asked for a refresh. A target that has only moved on needs none, and would cost a run of CI.
    fn refresh_if_needed(&mut self, campaign: &Campaign, target: &TargetBranch) -> Result<bool> {
        let repo = self.publisher.repo;
        if !repo.is_ancestor(campaign.base(), &target.tip)? {
            self.say(&format!("what it was built on is no longer in {}, so it is refreshed", target.name));
        } else {
            // The forge merges as git does, which is stricter about ticks than a replay.
            let Some(conflicts) = repo.merge(&target.tip, campaign.tip())?.conflicts else { return Ok(false) };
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
