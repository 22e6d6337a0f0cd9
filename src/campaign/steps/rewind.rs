//! Works out in git what a rewind leaves landed, and the work that it gives back to the other tasks.

use std::collections::BTreeMap;

use crate::{
    error::Result,
    model::{
        base::ids::TaskId,
        campaign::{
            event::Event,
            rewind::{ReturnedWork, Rewind},
            state::Campaign,
        },
    },
    store::campaigns::{self, History},
    sys::git::Repo,
};

/// It only reads. The refs move once its event is stored, so a crash before that changes nothing.
pub fn run(repo: &Repo, campaign: &Campaign) -> Result<Event> {
    let plan = campaign.next_rewind().expect("this job is scheduled only while a request waits");
    let base = &campaign.origin.base;

    let history = campaigns::history(repo, campaign.id())?;
    let mut joined_files = files_joined_to_the_latest_work(&history);
    let mut returned = Vec::new();
    for (task, landing) in plan.returned {
        returned.push(ReturnedWork {
            task: task.clone(),
            candidate: repo.candidate(&landing.parent, landing.commit.clone())?,
            joined: joined_files.remove(task).unwrap_or_default(),
        });
    }

    let whole = match plan.tip {
        Some(tip) => Some(repo.candidate(base, tip.clone())?),
        None => None,
    };
    let since_baseline = match plan.baseline {
        Some(baseline) => Some(repo.diff(baseline, plan.tip.unwrap_or(base))?),
        None => None,
    };
    Ok(Event::Rewound { rewind: Box::new(Rewind { dropped: plan.dropped, returned, whole, since_baseline }) })
}

/// A landed task's state no longer says which of its files a gate or a hook wrote. They may lie outside its scope.
fn files_joined_to_the_latest_work(history: &History) -> BTreeMap<&TaskId, Vec<String>> {
    let mut joined: BTreeMap<&TaskId, Vec<String>> = BTreeMap::new();
    for event in history.events() {
        match event {
            Event::Attempted { task, .. } => _ = joined.remove(task),
            Event::LockfilesJoined { task, paths, .. } => joined.entry(task).or_default().extend_from_slice(paths),
            _ => {}
        }
    }
    joined
}
