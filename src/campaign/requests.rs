//! A person's word to a campaign. It takes one path, whether or not a driver is running.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{notices, recovery};
use crate::{
    error::{Error, Result},
    model::{
        base::ids::CampaignId,
        campaign::{apply::apply, event::Event, state::Campaign},
        evidence::approval::{Ask, Request},
    },
    runner::Observer,
    store::{
        attest,
        campaigns::{self, Purpose},
        log::Log,
        requests,
    },
    sync::automatic,
    sys::{clock, git::Repo, redact::Redactor},
    verify::rules::TrustedPolicy,
};

/// Long enough for a driver to end an agent that ignores TERM.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn new(repo: &Repo, mut ask: Ask) -> Result<Request> {
    let texts = match &mut ask {
        Ask::Waive { reason: text, .. } | Ask::Abandon { reason: Some(text) } | Ask::Steer { text, .. } => {
            std::slice::from_mut(text)
        }
        Ask::Correct { points } => points,
        _ => &mut [],
    };
    texts.iter_mut().for_each(|text| *text = Redactor::new([]).sure_text(text));
    Ok(Request { id: clock::new_id(), by: repo.person()?.clone(), at: clock::now(), ask })
}

/// Makes a request, and files what it grants under the user's signature.
pub(super) fn declare(repo: &Repo, ask: Ask, observer: &dyn Observer) -> Result<Request> {
    let request = new(repo, ask)?;
    let rules = || TrustedPolicy::at(repo, &repo.resolve("HEAD").ok()??).ok()?;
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

/// Lets requests from elsewhere take effect in this clone's campaigns that are at rest. Says whether any did.
pub fn answer_waiting(repo: &Repo) -> Result<bool> {
    let mut answered = false;
    let is_idle_here = |campaign: &Campaign| campaign.owner.clone == repo.clone_id() && !campaign.state.is_active();
    for campaign in campaigns::all(repo)?.0.into_iter().filter(is_idle_here) {
        if requests::waiting(repo, &campaign).is_ok_and(|waiting| !waiting.is_empty())
            && let Some(mut log) = Log::try_open(repo, campaign.id())?
        {
            take_waiting(&mut log)?;
            answered |= !log.flush()?.is_empty();
        }
    }
    Ok(answered)
}

/// Makes another clone's campaign what it will be once the waiting requests reach it.
pub fn foresee(repo: &Repo, campaign: &mut Campaign) -> Result<()> {
    let waiting = if campaign.owner.clone == repo.clone_id() { Vec::new() } else { requests::waiting(repo, campaign)? };
    waiting
        .into_iter()
        .try_for_each(|request| apply(campaign, &Event::Requested { request }).map_err(Error::environment))
}

/// The campaign that `campaigns::select` gives, after `foresee`.
pub fn foreseen(repo: &Repo, wanted: Option<&str>, purpose: Purpose) -> Result<Option<Campaign>> {
    let mut campaign = campaigns::select(repo, wanted, purpose)?;
    campaign.iter_mut().try_for_each(|campaign| foresee(repo, campaign))?;
    Ok(campaign)
}

/// Sends a request and returns the campaign once it has taken effect.
pub fn ask(repo: &Repo, id: &CampaignId, ask: Ask, observer: &dyn Observer) -> Result<Campaign> {
    deliver(repo, id, &declare(repo, ask, observer)?, observer)
}

pub(super) fn deliver(repo: &Repo, id: &CampaignId, request: &Request, observer: &dyn Observer) -> Result<Campaign> {
    requests::send(repo, id, request)?;
    let mut campaign = campaigns::read(&repo.objects(), id, &campaigns::tip(repo, id)?)?;
    // Only one clone writes the log. From any other, the request travels with the evidence.
    if campaign.owner.clone != repo.clone_id() {
        if campaign.policy.run.sync_interval.is_some() {
            automatic::once(repo, observer);
        } else {
            observer
                .notice("another clone has this campaign: `sync` sends it your request, and `run` takes it over here");
        }
        foresee(repo, &mut campaign)?;
        return Ok(campaign);
    }
    let sent = Instant::now();
    while sent.elapsed() < PATIENCE {
        if let Some(mut log) = Log::try_open(repo, id)? {
            recovery::recover(&mut log)?;
            take_waiting(&mut log)?;
            log.flush()?;
            notices::write_actions(repo, log.campaign())?;
            return Ok(log.campaign().clone());
        }
        // After these two, the driver is about to exit.
        if !matches!(request.ask, Ask::Stop | Ask::Abandon { .. }) {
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
