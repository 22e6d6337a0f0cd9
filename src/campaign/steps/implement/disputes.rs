//! Reads what an implementer holds to be wrong: the example that it was shown, or a reviewer's findings.

use serde_json::Value;

use crate::{
    agent::reply,
    error::Result,
    model::{
        base::ids::TreeId,
        campaign::{
            event::Event,
            finding_dispute::FindingDispute,
            state::Campaign,
            task::{Dispute, Task},
        },
    },
    sys::private_text,
};

/// The disputes in one reply.
#[derive(Default)]
pub(super) struct Disputes {
    pub events: Vec<Event>,
    /// Whether the run counts as no attempt. That is so once for the same files, or a task could dispute for ever.
    pub are_free: bool,
}

impl Disputes {
    /// `unchanged` is the tree that the implementer found, if it left that as it was.
    pub fn in_reply(reply: &Value, campaign: &Campaign, task: &Task, unchanged: Option<&TreeId>) -> Result<Self> {
        let mut disputes = Self::default();
        disputes.add_example(reply, campaign, task, unchanged.is_some())?;
        // Changed files get a new review, which can find a finding invalid by itself.
        if let Some(tree) = unchanged {
            disputes.add_findings(reply, campaign, task, tree)?;
        }
        Ok(disputes)
    }

    /// The implementer knows of no other failing example than the one that it was shown.
    fn add_example(&mut self, reply: &Value, campaign: &Campaign, task: &Task, is_unchanged: bool) -> Result<()> {
        let Some(entry) = campaign.example_to_disclose(task) else { return Ok(()) };
        let Some(reason) = reply::reason_for_disputing(reply, &entry.id) else { return Ok(()) };
        let dispute = Dispute { example: entry.id.clone(), reason: private_text::conceal(&reason)? };
        self.events.push(Event::ExampleDisputed { task: task.spec.id.clone(), dispute });
        self.are_free |= is_unchanged && !entry.is_upheld_on(campaign.examined_tree(task));
        Ok(())
    }

    fn add_findings(&mut self, reply: &Value, campaign: &Campaign, task: &Task, tree: &TreeId) -> Result<()> {
        let is_first_on_these_files = !task.disputes.iter().any(|earlier| earlier.tree == *tree);
        for finding in campaign.disputable_findings(task) {
            let Some(reason) = reply::reason_for_disputing(reply, &finding.id) else { continue };
            let reason = private_text::conceal(&reason)?;
            let dispute = FindingDispute { finding: finding.id.clone(), tree: tree.clone(), reason, ruling: None };
            self.events.push(Event::FindingDisputed { task: task.spec.id.clone(), dispute });
            self.are_free |= is_first_on_these_files;
        }
        Ok(())
    }
}
