//! Appending to a campaign's log. Holding a `Log` is what makes a process the campaign's one writer.

use std::{thread, time::Duration};

use super::{attest, campaigns, publish, state_files};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            digest::Sealed,
            ids::{CampaignId, CommitId},
            record,
            refs::CAMPAIGNS,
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
    sys::{clock, git::Repo, lock::Lock},
};

pub struct Log<'r> {
    repo: &'r Repo,
    _lock: Lock,
    /// The last step written, and the state after it.
    stored: Option<(CommitId, Campaign)>,
    campaign: Campaign,
    pending: Vec<Event>,
    runs: Vec<AgentRun>,
}

pub(super) fn lock_path(repo: &Repo, id: &CampaignId) -> std::path::PathBuf {
    repo.lock_path(&format!("campaign-{id}"))
}

pub fn has_driver(repo: &Repo, id: &CampaignId) -> bool {
    Lock::is_held(&lock_path(repo, id))
}

impl<'r> Log<'r> {
    /// Nothing is stored until the first `commit`.
    pub fn create(repo: &'r Repo, origin: Origin, policy: Policy) -> Result<Self> {
        let lock = Lock::wait(&lock_path(repo, &origin.id))?;
        let policy = Sealed::new(policy);
        let campaign = apply::open(origin.clone(), policy.clone());
        let pending = vec![Event::Opened { origin, policy: Box::new(policy) }];
        Ok(Self { repo, _lock: lock, stored: None, campaign, pending, runs: Vec::new() })
    }

    /// Verifies the log, and redoes whatever a crash left undone after its last step.
    /// Gives `None` while another process holds it.
    pub fn try_open(repo: &'r Repo, id: &CampaignId) -> Result<Option<Self>> {
        let Some(lock) = Lock::attempt(&lock_path(repo, id))? else { return Ok(None) };
        // The last ref write of a driver that was killed may still be under way.
        drop(repo.lock_refs()?);
        let tip = campaigns::tip(repo, id)?;
        let history = campaigns::replay(&repo.objects(), id, &tip, campaigns::Depth::Tip)?;
        attest::restored(repo, history.events().flat_map(Event::claims).collect())?;
        let runs = history.events().filter_map(Event::agent_run).cloned().collect();
        let stored = Some((tip, history.campaign.clone()));
        Ok(Some(Self { repo, _lock: lock, stored, campaign: history.campaign, pending: Vec::new(), runs }))
    }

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

    /// Every agent run that has ended, oldest first.
    pub fn runs(&self) -> impl Iterator<Item = &AgentRun> {
        self.runs.iter()
    }

    pub fn pending(&self) -> &[Event] {
        &self.pending
    }

    /// Applies an event, which the next `commit` stores.
    pub fn record(&mut self, event: Event) -> Result<()> {
        apply(&mut self.campaign, &event).map_err(Error::usage)?;
        self.runs.extend(event.agent_run().cloned());
        self.pending.push(event);
        Ok(())
    }

    /// Stores what a command recorded while no work was running, and returns it.
    pub fn flush(&mut self) -> Result<Vec<Event>> {
        if self.pending.is_empty() { Ok(Vec::new()) } else { Ok(self.commit(self.campaign.spend.runtime_ms)?.events) }
    }

    /// Writes the pending events as one step. Moving the campaign's ref is the commit point,
    /// and after a failure before it they are still pending.
    pub fn commit(&mut self, runtime_ms: u64) -> Result<Step> {
        let step = Step { step: self.campaign.step + 1, at: clock::now(), runtime_ms, events: self.pending.clone() };
        let mut after = self.campaign.clone();
        apply::stamp(&mut after, &step);
        publish::list_as_own(self.repo, &step.events)?;
        self.stored = Some((self.write(&step, &after)?, after));
        apply::stamp(&mut self.campaign, &step);
        self.pending.clear();
        tracing::debug!(step = step.step, events = step.events.len(), "stored");
        publish::evidence(self.repo, &step.events)?;
        Ok(step)
    }

    fn write(&self, step: &Step, after: &Campaign) -> Result<CommitId> {
        let (parent, before) = self.stored.as_ref().map(|(commit, campaign)| (commit, campaign)).unzip();
        let mut edits = state_files::edits(before, after);
        // The goal has its own limit, and must not use up the room of the record that quotes it.
        let limit = record::MAX_BYTES + record::encode(&self.campaign.origin).len();
        if let Some((path, _)) = edits.iter().find(|(_, bytes)| bytes.as_ref().is_some_and(|b| b.len() > limit)) {
            return Err(Error::usage(format!("{path} would be over the limit of 1 MiB for a stored record")));
        }
        edits.insert(state_files::EVENTS.into(), Some(record::encode(step)));

        let _hold = self.repo.hold_off_gc()?;
        let objects = self.repo.objects();
        let base = parent.map(|parent| self.repo.tree_of(parent)).transpose()?;
        let tree = objects.edit_tree(base.as_ref(), &edits)?;
        let commit = objects.write_commit(&tree, &Vec::from_iter(parent), self.repo.person()?, &message(step))?;
        self.repo.move_ref(&format!("{CAMPAIGNS}{}", self.campaign.id()), parent, &commit)?;
        Ok(commit)
    }
}

fn message(step: &Step) -> String {
    let lines: Vec<String> = step.events.iter().filter_map(Event::narrate).collect();
    let subject = lines.first().map(|line| format!(": {}", clip(line, 60))).unwrap_or_default();
    format!("Step {}{subject}\n\n{}", step.step, lines.join("\n"))
}
