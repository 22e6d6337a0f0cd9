//! A person's requests to a campaign. They take one path, whether or not a driver is running.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{notices, recovery};
use crate::{
    error::{Error, Result},
    model::{
        base::ids::{CampaignId, RecordId},
        campaign::{apply::apply, event::Event, state::Campaign},
        evidence::{
            approval::{Ask, Person, Request},
            attestation::Claim,
        },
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

/// This is long enough for a driver to end an agent that ignores TERM.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// Makes a request in the user's name, with any secret taken out of its text.
pub(super) fn create(repo: &Repo, mut ask: Ask) -> Result<Request> {
    for text in free_text_of(&mut ask) {
        *text = Redactor::new([]).sure_text(text);
    }
    Ok(Request { id: clock::new_id(), by: repo.person()?.clone(), at: clock::now(), ask })
}

fn free_text_of(ask: &mut Ask) -> &mut [String] {
    match ask {
        Ask::Waive { reason: text, .. } | Ask::Abandon { reason: Some(text) } | Ask::Steer { text, .. } => {
            std::slice::from_mut(text)
        }
        Ask::Refuse { note, .. } | Ask::Retry { note, .. } | Ask::UpholdExample { note, .. } => note.as_mut_slice(),
        Ask::Drop { reason, .. } => reason.as_mut_slice(),
        Ask::MendGate { note, .. } | Ask::TestSource { note, .. } => note.as_mut_slice(),
        Ask::Correct { points } => points,
        Ask::RefuseRestatement { note, .. } => note.as_mut_slice(),
        _ => &mut [],
    }
}

/// Makes a request, and files what it grants under the user's signature.
pub(super) fn create_and_attest(repo: &Repo, ask: Ask, observer: &dyn Observer) -> Result<Request> {
    let request = create(repo, ask)?;
    attest(repo, &request, observer)?;
    Ok(request)
}

pub(super) fn attest(repo: &Repo, request: &Request, observer: &dyn Observer) -> Result<()> {
    attest_all(repo, std::slice::from_ref(request), observer)
}

/// The requests are one person's, and of one kind of claim, so what holds of the first claim holds of all.
fn attest_all(repo: &Repo, requests: &[Request], observer: &dyn Observer) -> Result<()> {
    let claims: Vec<Claim> = requests.iter().filter_map(Request::claim).collect();
    let Some(claim) = claims.first() else { return Ok(()) };
    if let Some(policy) = trusted_policy_at_head(repo)
        && let Some(objection) = policy.would_distrust(repo, claim.clone())?
    {
        let kind = claim.kind();
        observer.notice(&format!(
            "`verify` will not count this {kind}, since {objection}: someone whom the policy trusts must repeat it"
        ));
    }
    attest::witnessed(repo, claims)
}

fn trusted_policy_at_head(repo: &Repo) -> Option<TrustedPolicy> {
    let Ok(Some(head)) = repo.resolve("HEAD") else { return None };
    TrustedPolicy::at(repo, &head).ok().flatten()
}

/// Records the requests that the log has not answered yet.
pub(super) fn take_waiting(log: &mut Log) -> Result<()> {
    for request in requests::waiting(log.repo(), log.campaign())? {
        log.record(Event::Requested { request })?;
    }
    Ok(())
}

/// Lets requests from elsewhere take effect in this clone's idle campaigns, and reports whether any did.
pub fn answer_waiting(repo: &Repo) -> Result<bool> {
    let mut answered_any = false;
    let (readable_campaigns, _) = campaigns::all(repo)?;
    for campaign in readable_campaigns {
        if campaign.owner.clone != repo.clone_id() || campaign.state.is_active() {
            continue;
        }
        let has_requests = requests::waiting(repo, &campaign).is_ok_and(|waiting| !waiting.is_empty());
        if has_requests && let Some(mut log) = Log::try_open(repo, campaign.id())? {
            take_waiting(&mut log)?;
            let stored = log.flush()?;
            answered_any |= !stored.is_empty();
        }
    }
    Ok(answered_any)
}

/// Applies the waiting requests to another clone's campaign in memory, to show it as it will be once they reach it.
pub fn apply_waiting_in_memory(repo: &Repo, campaign: &mut Campaign) -> Result<()> {
    if campaign.owner.clone == repo.clone_id() {
        return Ok(());
    }
    for request in requests::waiting(repo, campaign)? {
        apply(campaign, &Event::Requested { request }).map_err(Error::environment)?;
    }
    Ok(())
}

/// Returns the campaign that `campaigns::select` gives, after `apply_waiting_in_memory`.
pub fn select_with_waiting_requests(repo: &Repo, wanted: Option<&str>, purpose: Purpose) -> Result<Option<Campaign>> {
    let Some(mut campaign) = campaigns::select(repo, wanted, purpose)? else { return Ok(None) };
    apply_waiting_in_memory(repo, &mut campaign)?;
    Ok(Some(campaign))
}

/// Sends a request and returns the campaign once it has taken effect.
pub fn ask(repo: &Repo, id: &CampaignId, ask: Ask, observer: &dyn Observer) -> Result<Campaign> {
    let request = create_and_attest(repo, ask, observer)?;
    deliver(repo, id, &request, observer)
}

/// Sends a request under an id of the caller's, so that one which is repeated after a kill takes effect only once.
/// `on_behalf_of` is whoever asked for it on a forge.
pub fn ask_once(
    repo: &Repo,
    id: &CampaignId,
    request_id: RecordId,
    on_behalf_of: Option<Person>,
    ask: Ask,
    observer: &dyn Observer,
) -> Result<Campaign> {
    let request = create(repo, ask)?;
    let by = on_behalf_of.unwrap_or(request.by);
    deliver(repo, id, &Request { id: request_id, by, ..request }, observer)
}

/// Sends a person's answers together. If there are any, it returns the campaign once all have taken effect.
pub(super) fn answer(
    repo: &Repo,
    id: &CampaignId,
    asks: Vec<Ask>,
    observer: &dyn Observer,
) -> Result<Option<Campaign>> {
    let mut answers = Vec::new();
    for ask in asks {
        answers.push(create(repo, ask)?);
    }
    let Some((last, earlier)) = answers.split_last() else { return Ok(None) };
    attest_all(repo, &answers, observer)?;
    for request in earlier {
        requests::send(repo, id, request)?;
    }
    deliver(repo, id, last, observer).map(Some)
}

pub(super) fn deliver(repo: &Repo, id: &CampaignId, request: &Request, observer: &dyn Observer) -> Result<Campaign> {
    requests::send(repo, id, request)?;
    let mut campaign = campaigns::latest(repo, id)?;
    if campaign.owner.clone == repo.clone_id() {
        return wait_for_answer(repo, id, request);
    }

    // Only one clone writes the log. From any other, the request travels with the evidence.
    if campaign.policy.run.sync_interval.is_some() {
        automatic::once(repo, observer);
    } else {
        observer.notice("another clone has this campaign: `sync` sends it your request, and `run` takes it over here");
    }
    apply_waiting_in_memory(repo, &mut campaign)?;
    Ok(campaign)
}

/// Waits until the driver has answered a request. If there is no driver, this process answers it.
fn wait_for_answer(repo: &Repo, id: &CampaignId, request: &Request) -> Result<Campaign> {
    // The driver is about to exit after such a request, so the wait is for its log.
    let ends_the_driver = matches!(request.ask, Ask::Stop | Ask::Abandon { .. });
    let sent_at = Instant::now();
    while sent_at.elapsed() < ANSWER_TIMEOUT {
        if let Some(mut log) = Log::try_open(repo, id)? {
            recovery::recover(&mut log)?;
            take_waiting(&mut log)?;
            log.flush()?;
            notices::write_actions(repo, log.campaign())?;
            return Ok(log.campaign().clone());
        }
        if !ends_the_driver {
            let campaign = campaigns::latest(repo, id)?;
            if campaign.handled_requests.contains(&request.id) {
                return Ok(campaign);
            }
        }
        thread::sleep(Duration::from_millis(50));
    }
    Err(Error::environment("the request is stored, and the process that runs the campaign has not answered it")
        .hint("if that process is suspended, resume or end it; then run `git autopilot status`"))
}
