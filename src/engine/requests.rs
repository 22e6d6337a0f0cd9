//! A person's word to a campaign. It takes one path, whether or not a driver is running.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{Observer, open::note_dead_driver};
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
    verify::rules::Rules,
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
pub(super) fn declare(repo: &Repo, ask: Ask, observer: &dyn Observer) -> Result<Request> {
    let request = new(repo, ask)?;
    let rules = || Rules::at(repo, &repo.resolve("HEAD").ok()??).ok()?;
    if let Some((claim, rules)) = request.claim().and_then(|claim| Some((claim, rules()?))) {
        let kind = claim.kind();
        rules.would_distrust(repo, claim)?.iter().for_each(|why| {
            observer.notice(&format!(
                "`verify` will not count this {kind}, since {why}: someone whom the policy trusts must repeat it"
            ));
        });
    }
    attest::witnessed(repo, Vec::from_iter(request.claim()))?;
    Ok(request)
}

pub(super) fn take_waiting(log: &mut Log) -> Result<()> {
    let waiting = requests::waiting(log.repo(), log.campaign())?;
    waiting.into_iter().try_for_each(|request| log.record(Event::Requested { request }))
}

/// Sends a request and returns the campaign once it has taken effect.
pub fn ask(repo: &Repo, id: &CampaignId, ask: Ask, observer: &dyn Observer) -> Result<Campaign> {
    deliver(repo, id, &declare(repo, ask, observer)?)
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
