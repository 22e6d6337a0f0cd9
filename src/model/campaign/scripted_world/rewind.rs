//! The scripted world's rewind, which looks up the commits that it has landed.

use super::ScriptedWorld;
use crate::model::{
    base::{diff::Candidate, ids::CommitId},
    campaign::{
        apply::Illegal,
        event::Event,
        rewind::{ReturnedWork, Rewind},
    },
};

#[derive(Clone)]
pub(super) struct LandedCommit {
    /// What it changes in its parent.
    pub change: Candidate,
    /// What it changes in the campaign's base.
    pub whole: Candidate,
}

impl ScriptedWorld {
    pub(super) fn rewind(&mut self) -> Result<Event, Illegal> {
        let plan = self.campaign.next_rewind().ok_or("nobody asked for a rewind")?;
        let mut returned = Vec::new();
        for (task, landing) in plan.returned {
            let candidate = self.landed_commit(&landing.commit)?.change.clone();
            returned.push(ReturnedWork { task: task.clone(), candidate, joined: Vec::new(), is_in_the_base: false });
        }
        let whole = match plan.tip {
            Some(tip) => Some(self.landed_commit(tip)?.whole.clone()),
            None => None,
        };

        let keeps_the_baseline = plan.baseline.is_some();
        let onto = plan.new_base.map(|base| base.commit.clone());
        let mut rewind =
            Rewind { dropped: plan.dropped, returned, whole, since_baseline: None, onto, audited_tree: None };
        if keeps_the_baseline {
            let changes = rewind.whole.iter().flat_map(|whole| whole.diff.changes.clone()).collect();
            rewind.since_baseline = Some(self.diff(changes));
        }
        Ok(Event::Rewound { rewind: Box::new(rewind) })
    }

    fn landed_commit(&self, commit: &CommitId) -> Result<&LandedCommit, Illegal> {
        Ok(self.commits.get(commit).ok_or("only the script's own commits can be rewound")?)
    }
}
