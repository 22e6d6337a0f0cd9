//! Appending to a campaign's log. Holding a `Log` is what makes a process the campaign's one writer.

use std::{path::PathBuf, thread, time::Duration};

use super::{attest, campaigns, publish, state_files};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            digest::Sealed,
            ids::{CampaignId, CommitId},
            record,
            refs::campaign_log,
            text::clip,
        },
        campaign::{
            apply::{self, apply},
            event::{Event, Origin, Step},
            state::Campaign,
        },
        evidence::agent_run::AgentRun,
        terms::policy::Policy,
    },
    sys::{
        clock,
        git::{Edits, Repo},
        lock::Lock,
    },
};

/// A campaign's log, locked for writing until this is dropped.
pub struct Log<'r> {
    repo: &'r Repo,
    _lock: Lock,
    /// The last step written, and the state after it.
    stored: Option<(CommitId, Campaign)>,
    /// The state after the pending events too.
    campaign: Campaign,
    pending: Vec<Event>,
    runs: Vec<AgentRun>,
}

pub(super) fn lock_path(repo: &Repo, id: &CampaignId) -> PathBuf {
    repo.lock_path(&format!("campaign-{id}"))
}

/// Reports whether some process holds the campaign's log.
pub fn has_driver(repo: &Repo, id: &CampaignId) -> bool {
    Lock::is_held(&lock_path(repo, id))
}

impl<'r> Log<'r> {
    /// Starts the log of a new campaign. Nothing is stored until the first `commit`.
    pub fn create(repo: &'r Repo, origin: Origin, policy: Policy) -> Result<Self> {
        let lock = Lock::wait(&lock_path(repo, &origin.id))?;
        let policy = Sealed::new(policy);
        let campaign = apply::open(origin.clone(), policy.clone());
        let pending = vec![Event::Opened { origin, policy: Box::new(policy) }];
        Ok(Self { repo, _lock: lock, stored: None, campaign, pending, runs: Vec::new() })
    }

    /// Verifies the log, and redoes whatever a crash left undone after its last step.
    /// Returns `None` while another process holds it.
    pub fn try_open(repo: &'r Repo, id: &CampaignId) -> Result<Option<Self>> {
        let Some(lock) = Lock::attempt(&lock_path(repo, id))? else { return Ok(None) };
        // The last ref write of a driver that was killed may still be under way.
        drop(repo.lock_refs()?);

        let tip = campaigns::tip(repo, id)?;
        let history = campaigns::replay(&repo.objects(), id, &tip, campaigns::Depth::Tip)?;
        if let Some(last_step) = history.steps.last() {
            publish::evidence_cut_short(repo, &last_step.events)?;
        }
        attest::restored(repo, history.events().flat_map(Event::claims).collect())?;

        let runs = history.events().filter_map(Event::agent_run).cloned().collect();
        let stored = Some((tip, history.campaign.clone()));
        Ok(Some(Self { repo, _lock: lock, stored, campaign: history.campaign, pending: Vec::new(), runs }))
    }

    /// Opens the log as `try_open` does, and fails if another process keeps holding it.
    pub fn open(repo: &'r Repo, id: &CampaignId) -> Result<Self> {
        // `status` holds the lock for an instant to see whether it is free.
        for _ in 0..10 {
            if let Some(log) = Self::try_open(repo, id)? {
                return Ok(log);
            }
            thread::sleep(Duration::from_millis(50));
        }
        Err(Error::usage(format!("campaign {id} is already running in another process"))
            .hint("follow it with `git autopilot status`, or end it with `git autopilot stop`"))
    }

    pub fn repo(&self) -> &'r Repo {
        self.repo
    }

    pub fn campaign(&self) -> &Campaign {
        &self.campaign
    }

    /// Returns every agent run that has ended, oldest first.
    pub fn runs(&self) -> impl Iterator<Item = &AgentRun> {
        self.runs.iter()
    }

    /// Returns the events that are recorded and not yet stored.
    pub fn pending(&self) -> &[Event] {
        &self.pending
    }

    /// Applies an event, which the next `commit` stores.
    pub fn record(&mut self, event: Event) -> Result<()> {
        apply(&mut self.campaign, &event).map_err(Error::usage)?;
        if let Some(run) = event.agent_run() {
            self.runs.push(run.clone());
        }
        self.pending.push(event);
        Ok(())
    }

    /// Records events in their order, and stops at the first that does not apply.
    pub fn record_all(&mut self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        for event in events {
            self.record(event)?;
        }
        Ok(())
    }

    /// Stores what a command recorded while no work was running, and returns it.
    pub fn flush(&mut self) -> Result<Vec<Event>> {
        if self.pending.is_empty() {
            return Ok(Vec::new());
        }
        let step = self.commit(self.campaign.spend.runtime_ms)?;
        Ok(step.events)
    }

    /// Writes the pending events as one step. Moving the campaign's ref is the commit point,
    /// and after a failure before it they are still pending.
    pub fn commit(&mut self, runtime_ms: u64) -> Result<Step> {
        let step = Step { step: self.campaign.step + 1, at: clock::now(), runtime_ms, events: self.pending.clone() };
        let mut after = self.campaign.clone();
        apply::stamp(&mut after, &step);
        publish::list_as_own(self.repo, &step.events)?;

        let commit = self.write_step(&step, &after)?;

        self.stored = Some((commit, after));
        apply::stamp(&mut self.campaign, &step);
        self.pending.clear();
        tracing::debug!(step = step.step, events = step.events.len(), "stored");
        publish::evidence(self.repo, &step.events)?;
        Ok(step)
    }

    /// Writes the step's commit, and moves the campaign's ref to it.
    fn write_step(&self, step: &Step, after: &Campaign) -> Result<CommitId> {
        let parent = self.stored.as_ref().map(|(commit, _)| commit);
        let before = self.stored.as_ref().map(|(_, campaign)| campaign);
        let mut edits = state_files::edits(before, after);
        self.refuse_oversized_records(&edits)?;
        edits.insert(state_files::EVENTS.into(), Some(record::encode(step)));

        let _gc_hold = self.repo.hold_off_gc()?;
        let objects = self.repo.objects();
        let parent_tree = match parent {
            Some(parent) => Some(self.repo.tree_of(parent)?),
            None => None,
        };
        let tree = objects.edit_tree(parent_tree.as_ref(), &edits)?;
        let commit = objects.write_commit(&tree, parent.as_slice(), self.repo.person()?, &commit_message(step))?;
        self.repo.move_ref(&campaign_log(self.campaign.id()), parent, &commit)?;
        Ok(commit)
    }

    fn refuse_oversized_records(&self, edits: &Edits) -> Result<()> {
        // The goal has its own limit, and must not use up the room of the record that quotes it.
        let limit = record::MAX_BYTES + record::encode(&self.campaign.origin).len();
        for (path, bytes) in edits {
            if bytes.as_ref().is_some_and(|bytes| bytes.len() > limit) {
                return Err(Error::usage(format!("{path} would be over the limit of 1 MiB for a stored record")));
            }
        }
        Ok(())
    }
}

fn commit_message(step: &Step) -> String {
    let lines: Vec<String> = step.events.iter().filter_map(Event::narrate).collect();
    let subject = match lines.first() {
        Some(line) => format!("Step {}: {}", step.step, clip(line, 60)),
        None => format!("Step {}", step.step),
    };
    format!("{subject}\n\n{}", lines.join("\n"))
}
