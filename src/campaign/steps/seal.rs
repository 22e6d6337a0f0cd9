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
    let (open_milestone, _) = campaign.open_milestone().expect("a milestone is open");
    let milestone = open_milestone.id.clone();
    let history = campaigns::history(repo, campaign.id())?;
    // Work that a person has added since this job started comes first.
    if history.campaign.judge_milestone().iter().any(is_new_work) {
        return Ok(());
    }

    let file = repo.state_dir()?.join("campaigns").join(&**campaign.id()).join(format!("{milestone}.zip"));
    let through_step = history.campaign.step;
    let subject = BundleSubject::Milestone { campaign: campaign.id().clone(), milestone: milestone.clone() };
    files::remove(&file)?;
    archive::write(&file, &gather::of_campaign(repo, subject, history.steps)?)?;

    let checked = bundle::verify(&file, None)?;
    if checked.ok
        && let Some(bundle) = checked.digest
    {
        events.push(Event::MilestoneAccepted { milestone, acceptance: Acceptance { bundle, through_step } });
        return Ok(());
    }
    let why = [checked.problems, checked.reasons].concat().join("; ");
    Err(Error::environment(format!("the bundle of milestone `{milestone}` does not verify: {why}")).into())
}

fn is_new_work(reason: &Reason) -> bool {
    matches!(reason, Reason::UnhandledIntent | Reason::TasksOpen { .. })
}
