//! A person's step: taking a task out of a campaign, with all that depends on it.

use super::requests;
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::TaskId,
            text::{join, some_of},
        },
        campaign::{dropping::DropRefusal, state::Campaign},
        evidence::approval::Ask,
    },
    runner::Observer,
    sys::git::Repo,
};

/// The reason is kept in `campaign.json`, which has to stay under the limit of a record.
const MAX_REASON_CHARS: usize = 1000;

/// Sends the request, and returns the campaign once it is marked. The next drive takes the tasks out.
pub fn request(
    repo: &Repo,
    campaign: &Campaign,
    task: TaskId,
    reason: Option<String>,
    observer: &dyn Observer,
) -> Result<Campaign> {
    if reason.as_ref().is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
        return Err(Error::usage("the reason is over the limit of 1,000 characters").hint("give a shorter one"));
    }
    let going = campaign.tasks_dropped_with(&task).map_err(|refusal| refused(campaign, &task, &refusal))?;

    let dependants = &going[1..];
    if dependants.is_empty() {
        observer.notice(&format!("dropping {task}"));
    } else {
        observer.notice(&format!("dropping {task}, and what depends on it: {}", join(dependants)));
    }
    for id in &going {
        let dropped = &campaign.tasks[id];
        if dropped.has_started() && !dropped.spec.effects.is_empty() {
            observer.notice(&format!("{id} may have had effects that stay: {}", join(&dropped.spec.effects)));
        }
    }

    let marked = requests::ask(repo, campaign.id(), Ask::Drop { task: task.clone(), reason }, observer)?;
    // The campaign may have moved on while the request was on its way.
    match marked.tasks_dropped_with(&task) {
        Ok(_) | Err(DropRefusal::AlreadyDropped) => Ok(marked),
        Err(refusal) => Err(refused(&marked, &task, &refusal)),
    }
}

fn refused(campaign: &Campaign, task: &TaskId, refusal: &DropRefusal) -> Error {
    let hint = match refusal {
        DropRefusal::Closed(_) => "start a new one with `git autopilot do GOAL`".into(),
        DropRefusal::NeverApproved => {
            "take it out of what `git autopilot show --editable` prints, and give that to `approve --plan FILE`".into()
        }
        DropRefusal::UnknownTask => format!("the tasks are: {}", some_of(&campaign.order, 20)),
        DropRefusal::AlreadyDropped => "run `git autopilot status` to see what is next".into(),
        DropRefusal::MilestoneAccepted(_) => "ask for its work to be undone with `git autopilot steer TEXT`".into(),
        DropRefusal::LeavesNothing => "give the whole campaign up with `git autopilot abandon`".into(),
        DropRefusal::LeavesMilestoneEmpty(_) => {
            "keep the earlier work with `git autopilot accept --partial`, or give it all up with `abandon`".into()
        }
    };
    Error::usage(format!("task `{task}` cannot be dropped: {refusal}")).hint(hint)
}
