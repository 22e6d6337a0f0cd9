//! A person's word to a campaign. It takes one path, whether or not a driver is running.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::open::note_dead_driver;
use crate::{
    error::{Error, Result},
    model::{
        approval::{Ask, Request},
        campaign::Campaign,
        event::Event,
        ids::CampaignId,
    },
    store::{attest, campaigns, log::Log, requests},
    sys::{clock, git::Repo, redact::Redactor},
};

/// Long enough for a driver to end an agent that ignores TERM.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn new(repo: &Repo, mut ask: Ask) -> Result<Request> {
    if let Ask::Waive { reason, .. } | Ask::Abandon { reason: Some(reason) } = &mut ask {
        *reason = Redactor::new([]).text(reason);
    }
    Ok(Request { id: clock::new_id(), by: repo.person()?.clone(), at: clock::now(), ask })
}

/// Makes a request, and files what it grants under the user's signature.
pub(super) fn declare(repo: &Repo, ask: Ask) -> Result<Request> {
    let request = new(repo, ask)?;
    attest::witnessed(repo, Vec::from_iter(request.claim()))?;
    Ok(request)
}

pub(super) fn take_waiting(log: &mut Log) -> Result<()> {
    let waiting = requests::waiting(log.repo(), log.campaign())?;
    waiting.into_iter().try_for_each(|request| log.record(Event::Requested { request }))
}

/// Sends a request and returns the campaign once it has taken effect.
pub fn ask(repo: &Repo, id: &CampaignId, ask: Ask) -> Result<Campaign> {
    deliver(repo, id, &declare(repo, ask)?)
}

pub(super) fn deliver(repo: &Repo, id: &CampaignId, request: &Request) -> Result<Campaign> {
    requests::send(repo, id, request)?;
    let sent = Instant::now();
    while sent.elapsed() < PATIENCE {
        if let Some(mut log) = Log::try_open(repo, id)? {
            note_dead_driver(&mut log)?;
            take_waiting(&mut log)?;
            log.flush()?;
            return Ok(log.campaign().clone());
        }
        // After any other request, the driver is about to exit.
        if matches!(request.ask, Ask::Approve { .. } | Ask::Waive { .. }) {
            let campaign = campaigns::read(&repo.objects(), id, &campaigns::tip(repo, id)?)?;
            if campaign.handled_requests.contains(&request.id) {
                return Ok(campaign);
            }
        }
        thread::sleep(Duration::from_millis(50));
    }
    Err(Error::environment("the request is stored, and the process that runs the campaign has not answered it")
        .hint("if that process is suspended, resume or end it; then run `git autopilot status`"))
}
