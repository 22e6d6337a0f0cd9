//! Brings a campaign's pull request up to date. Every step looks before it writes, so all of it can be repeated.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Publisher, body::Body};
use crate::{
    campaign::merged,
    error::{Cause, Error, Result},
    forge::{ForgeResult, PullContent, PullNumber, PullRequest, PullState},
    model::{
        base::{ids::CampaignId, text::without_invisible},
        campaign::state::{Campaign, CampaignState},
        terms::plan::subject,
    },
    store::{
        campaigns,
        log::{Log, has_driver},
        pull_requests::{self, OpenedPullRequest},
        sync::SyncOptions,
    },
    sync,
    sys::{git::Repo, lock::Lock},
};

/// A campaign's pull request, as the forge has it.
#[derive(Serialize, JsonSchema)]
pub struct Published {
    pub campaign: CampaignId,
    pub number: PullNumber,
    pub url: String,
    pub state: PullState,
    pub is_draft: bool,
}

impl Published {
    pub fn of(campaign: &CampaignId, pull: &PullRequest) -> Self {
        let (number, url, state) = (pull.number, pull.url.clone(), pull.state);
        Self { campaign: campaign.clone(), number, url, state, is_draft: pull.content.is_draft }
    }

    /// Returns the pull request as this clone last wrote it, without asking the forge.
    pub fn as_last_seen(repo: &Repo, campaign: &CampaignId) -> Result<Option<Self>> {
        let Some(opened) = pull_requests::read(repo, campaign)?.opened else { return Ok(None) };
        let OpenedPullRequest { number, url, is_draft, .. } = opened;
        Ok(Some(Self { campaign: campaign.clone(), number: PullNumber(number), url, state: PullState::Open, is_draft }))
    }

    pub fn text(&self) -> String {
        let state = match self.state {
            PullState::Open if self.is_draft => "is open, as a draft",
            PullState::Open => "is open",
            PullState::Merged => "is merged",
            PullState::Closed => "was closed without a merge",
        };
        format!("The pull request of {} {state}: {}\n", self.campaign, self.url)
    }
}

impl Publisher<'_> {
    /// Syncs the evidence, pushes the branch, and opens or updates the pull request. `into` names its target.
    pub fn publish(&self, id: &CampaignId, into: Option<&str>) -> ForgeResult<Published> {
        let _only_publisher = self.lock_pull_request(id)?;
        let campaign = campaigns::latest(self.repo, id)?;
        let mut existing = self.find(&campaign)?;
        if let Some(pull) = &existing {
            match pull.state {
                PullState::Open => {}
                PullState::Merged => return Ok(self.close_as_merged(&campaign, pull)?),
                // A forge closes a pull request whose branch is deleted, and cannot reopen it without that.
                PullState::Closed if self.fetch_own_branch(&campaign)?.is_none() => existing = None,
                PullState::Closed => return Err(closed_without_a_merge(id, pull).into()),
            }
        }
        self.refuse_if_unfit(&campaign)?;

        let target = match &existing {
            Some(pull) if into.is_none() => self.present_target(&campaign, pull)?,
            _ => self.first_target(&campaign, into)?,
        };
        self.refuse_unpublished_base(&campaign, &target)?;
        // The push starts CI, which must find the evidence. Opening the log files any that a kill left unfiled.
        drop(Log::try_open(self.repo, id)?);
        self.sync_evidence(id)?;
        let head = self.push_branch(&campaign, &target)?;

        let mut body = Body::of(self.repo, &campaign)?;
        if head != *campaign.tip() {
            body.add_unchecked("The branch has commits that are not the campaign's. Nothing above covers them.");
        }
        let is_draft = campaign.state != CampaignState::Ready;
        let pull = match existing {
            Some(pull) => self.update(&campaign, pull, &body, target.name)?,
            None => {
                let title = without_invisible(&subject(&campaign.origin.goal));
                let body = body.in_template_of(self.repo, &target.tip)?;
                self.forge
                    .create_pull(&campaign.branch(), &PullContent { title, body, is_draft, target: target.name })?
            }
        };

        let remote = self.forge.location().remote.clone();
        let opened =
            OpenedPullRequest { remote, number: pull.number.0, url: pull.url.clone(), is_draft, step: campaign.step };
        pull_requests::update(self.repo, id, |record| record.opened = Some(opened))?;
        Ok(Published::of(id, &pull))
    }

    /// Keeps two processes from writing to one pull request at once.
    pub(super) fn lock_pull_request(&self, id: &CampaignId) -> Result<Lock> {
        Lock::wait(&self.repo.lock_path(&format!("pull-request-{id}")))
    }

    pub(super) fn find(&self, campaign: &Campaign) -> ForgeResult<Option<PullRequest>> {
        let opened = pull_requests::read(self.repo, campaign.id())?.opened;
        let Some(opened) = opened.filter(|opened| opened.remote == self.forge.location().remote) else {
            return self.forge.find_pull(&campaign.branch());
        };
        let known = self.forge.pull(PullNumber(opened.number))?;
        if known.state != PullState::Closed {
            return Ok(Some(known));
        }
        // A person may have opened another in its place.
        Ok(self.forge.find_pull(&campaign.branch())?.or(Some(known)))
    }

    fn refuse_if_unfit(&self, campaign: &Campaign) -> Result<()> {
        let id = campaign.id();
        if !campaign.state.is_open() {
            return Err(Error::usage(format!("campaign {id} is {}, so it gets no pull request", campaign.state))
                .hint("choose another with --campaign, or start one with `git autopilot do GOAL --pr`"));
        }
        if campaign.state.is_active() && has_driver(self.repo, id) {
            return Err(Error::needs_person(format!("campaign {id} is still running")).hint(format!(
                "`git autopilot run --pr --campaign {id}` follows it, and then opens the pull request"
            )));
        }
        if campaign.tip() == campaign.base() {
            return Err(
                Error::usage(format!("campaign {id} has no change to offer")).hint("run `git autopilot status`")
            );
        }
        Ok(())
    }

    /// Changes only what is ours: the marked parts of the body, the target, and a draft state that has changed.
    fn update(&self, campaign: &Campaign, pull: PullRequest, body: &Body, target: String) -> ForgeResult<PullRequest> {
        let mut content = PullContent { body: body.in_place_of(&pull.content.body), target, ..pull.content.clone() };
        let is_draft = campaign.state != CampaignState::Ready;
        let opened = pull_requests::read(self.repo, campaign.id())?.opened;
        if opened.is_none_or(|opened| opened.is_draft != is_draft) {
            content.is_draft = is_draft;
        }
        if content == pull.content { Ok(pull) } else { self.forge.update_pull(&pull, &content) }
    }

    fn sync_evidence(&self, id: &CampaignId) -> Result<()> {
        // A person who works from a fork may not be able to push to `origin`.
        let chosen = self.repo.config(&["autopilot.remote"])?;
        let remote = self.remote(chosen.as_ref().unwrap_or(&self.forge.location().push_remote))?;
        let synced =
            sync::sync(self.repo, &remote, SyncOptions { only_campaign: Some(id), ..SyncOptions::default() }, false)
                .map_err(Error::while_reaching_out)?;
        for problem in &synced.problems {
            self.observer.notice(&format!("sync: {problem}"));
        }
        for withheld in &synced.withheld {
            self.observer.notice(&format!("sync withheld {withheld}"));
        }
        Ok(())
    }

    /// Closes the campaign, and tells the other clones.
    pub(super) fn close_as_merged(&self, campaign: &Campaign, pull: &PullRequest) -> Result<Published> {
        if campaign.state.is_open() {
            let target_tip = self.fetch_branch(&self.forge.location().remote, &pull.content.target)?;
            let merge_commit = pull.merge_commit.as_ref().filter(|commit| self.repo.objects().has(commit));
            let Some(merge_commit) = merge_commit.or(target_tip.as_ref()) else {
                let message = format!("{} is merged, and the branch that it went into is gone", pull.url);
                return Err(Error::new(Cause::NeedsPerson, message).hint("close it with `git autopilot abandon`"));
            };
            merged::close(self.repo, campaign.id(), merge_commit, &pull.head, self.observer)?;
        }
        self.sync_evidence(campaign.id())?;
        Ok(Published::of(campaign.id(), pull))
    }
}

pub(super) fn closed_without_a_merge(id: &CampaignId, pull: &PullRequest) -> Error {
    Error::needs_person(format!("{} was closed without a merge", pull.url)).hint(format!(
        "reopen it, or abandon the campaign; if its branch is deleted, `git autopilot pr --campaign {id}` opens another"
    ))
}
