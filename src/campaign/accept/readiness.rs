//! Decides whether any of a campaign that is not ready may be accepted, and says what to do if none may.

use super::Choice;
use crate::{
    campaign::recovery,
    error::{Cause, Error, Result},
    model::{
        base::text::count,
        campaign::{
            blocker::Blocker,
            partial::{Partial, PartialRefusal},
            state::Campaign,
        },
    },
    store::{log::Log, publish, sync::takeover},
};

/// Returns what is to be left out. It fails unless the person asked for a part, and there is one to take.
pub(super) fn part_to_accept(log: &mut Log, choice: &Choice) -> Result<Partial> {
    let campaign = log.campaign();
    if !choice.partial {
        return Err(not_ready(campaign));
    }
    let partial = campaign.partial_acceptance().map_err(|refusal| refused(campaign, &refusal))?;
    if choice.squash {
        return Err(Error::usage("a squash rests on the final audit, so only a ready campaign can be squashed")
            .hint("leave out --squash"));
    }
    bring_to_rest(log)?;
    Ok(partial)
}

/// Makes an unfinished campaign fit to be closed here.
pub fn bring_to_rest(log: &mut Log) -> Result<()> {
    let repo = log.repo();
    let campaign = log.campaign();
    // The owner of an unfinished campaign may be driving it now.
    if campaign.owner.clone != repo.clone_id() {
        return Err(Error::usage("another clone has this campaign")
            .hint("accept it there, or take it over first with `git autopilot run`"));
    }
    if let Some(epoch) = takeover::later_epoch(repo, campaign)? {
        let message = Blocker::Superseded { epoch }.to_string();
        return Err(Error::needs_person(message).hint("run `git autopilot sync` first"));
    }

    // No driver comes after this, so what a dead one left undone is done here. The branch is to keep the rest.
    recovery::recover(log)?;
    log.flush()?;
    match publish::tip(repo, log.campaign()) {
        Err(error) if error.cause != Cause::BranchInUse => Err(error),
        _ => Ok(()),
    }
}

fn not_ready(campaign: &Campaign) -> Error {
    if campaign.blocker == Some(Blocker::QuestionsOpen) {
        let message = format!(
            "campaign {} waits for the answer to {}",
            campaign.id(),
            count(campaign.questions().len(), "question")
        );
        return Error::needs_person(message).hint("run `git autopilot decide`, then accept again");
    }
    let message = format!("campaign {} is {}, and only a ready one can be accepted", campaign.id(), campaign.state);
    let mut hint = "run `git autopilot status` to see what it needs".to_owned();
    if campaign.partial_acceptance().is_ok() {
        hint += ", or take what has landed with `git autopilot accept --partial`";
    }
    Error::usage(message).hint(hint)
}

fn refused(campaign: &Campaign, refusal: &PartialRefusal) -> Error {
    let message = format!("no part of campaign {} can be accepted: {refusal}", campaign.id());
    match refusal {
        PartialRefusal::NotUnfinished(_) => Error::usage(message).hint("start a new one with `git autopilot do GOAL`"),
        PartialRefusal::NotApproved => Error::needs_person(message).hint("run `git autopilot approve`"),
        PartialRefusal::NothingLeft => {
            Error::usage(message).hint("run `git autopilot status` to see what it needs, or give it up with `abandon`")
        }
        PartialRefusal::AuditObjects(_) => Error::needs_person(message)
            .hint("have it mended, or let it stand with `git autopilot waive ID --reason WHY`, then accept again"),
    }
}
