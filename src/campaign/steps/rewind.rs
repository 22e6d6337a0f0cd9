//! Works out in git what a rewind leaves landed, and the work that it gives back to the other tasks.

use std::collections::BTreeMap;

use crate::{
    campaign::refresh::{self, overlap},
    error::{Error, Result},
    model::{
        base::ids::{TaskId, TreeId, short},
        campaign::{
            event::Event,
            rewind::{ReturnedWork, Rewind},
            state::Campaign,
        },
        terms::new_base::NewBase,
    },
    store::campaigns::{self, History},
    sys::git::Repo,
};

/// It only reads. The refs move once its event is stored, so a crash before that changes nothing.
pub fn run(repo: &Repo, campaign: &Campaign) -> Result<Event> {
    let plan = campaign.next_rewind().expect("this job is scheduled only while a request waits");
    let base = campaign.base();

    let mut in_the_new_base = campaign.landings();
    let mut audited_tree = None;
    if let Some(onto) = plan.new_base {
        require_commit(repo, onto)?;
        in_the_new_base.truncate(overlap::count_landings_in(repo, campaign, &onto.commit)?);
        audited_tree = replay_audited_change(repo, campaign, onto)?;
    } else {
        in_the_new_base.clear();
    }

    let history = campaigns::history(repo, campaign.id())?;
    let mut joined_files = files_joined_to_the_latest_work(&history);
    let mut returned = Vec::new();
    for (task, landing) in plan.returned {
        returned.push(ReturnedWork {
            task: task.clone(),
            candidate: repo.candidate(&landing.parent, landing.commit.clone())?,
            joined: joined_files.remove(task).unwrap_or_default(),
            is_in_the_base: in_the_new_base.iter().any(|(held, _)| held.spec.id == *task),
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
    let onto = plan.new_base.map(|onto| onto.commit.clone());
    let rewind = Rewind { dropped: plan.dropped, returned, whole, since_baseline, onto, audited_tree };
    Ok(Event::Rewound { rewind: Box::new(rewind) })
}

/// The request may have come from another clone.
fn require_commit(repo: &Repo, onto: &NewBase) -> Result<()> {
    if repo.objects().has(&onto.commit) {
        return Ok(());
    }
    Err(Error::environment(format!(
        "this clone lacks {}, which the campaign is to be refreshed onto: fetch it, or run `git autopilot refresh` here",
        short(&onto.commit)
    )))
}

/// Makes the change that was last audited on the new base, as `verify` will. There is no tree if it could not.
fn replay_audited_change(repo: &Repo, campaign: &Campaign, onto: &NewBase) -> Result<Option<TreeId>> {
    let Some(audit) = campaign.last_audit() else { return Ok(None) };
    if !repo.objects().has(&audit.head) || refresh::is_on_a_lost_base(repo, campaign, &audit.head, onto.trusted())? {
        return Ok(None);
    }
    let replay = repo.replay(&repo.tree_of(&audit.base)?, &repo.tree_of(&audit.head)?, &onto.tree)?;
    Ok(if replay.conflicts.is_none() { Some(replay.tree) } else { None })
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
