//! A milestone is accepted only once its bundle has been written, read back and verified.

use crate::{
    bundle::{self, BundleSubject, archive, gather},
    error::Error,
    model::{
        campaign::{event::Event, milestone::Acceptance, state::Campaign},
        evidence::accept::Reason,
    },
    runner::context::StepError,
    store::campaigns,
    sys::{files, git::Repo},
};

pub fn milestone(repo: &Repo, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let milestone = campaign.open_milestone().expect("a milestone is open").0.id.clone();
    let history = campaigns::history(repo, campaign.id())?;
    // What a person has added meanwhile comes first.
    if history
        .campaign
        .judge_milestone()
        .iter()
        .any(|it| matches!(it, Reason::UnhandledIntent | Reason::TasksOpen { .. }))
    {
        return Ok(());
    }
    let place = repo.state_dir()?.join("campaigns").join(&**campaign.id()).join(format!("{milestone}.zip"));
    let through_step = history.campaign.step;
    let subject = BundleSubject::Milestone { campaign: campaign.id().clone(), milestone: milestone.clone() };
    files::remove(&place)?;
    archive::write(&place, &gather::of_campaign(repo, subject, history.steps)?)?;
    let checked = bundle::verify(&place, None)?;
    match checked.digest.filter(|_| checked.ok) {
        Some(bundle) => {
            events.push(Event::MilestoneAccepted { milestone, acceptance: Acceptance { bundle, through_step } })
        }
        None => {
            let why = [checked.problems, checked.reasons].concat().join("; ");
            return Err(
                Error::environment(format!("the bundle of milestone `{milestone}` does not verify: {why}")).into()
            );
        }
    }
    Ok(())
}
