//! Applies the dispute of a finding, and the second judge's ruling on it.

use super::{Illegal, task_mut};
use crate::model::{
    base::ids::{FindingId, TaskId},
    campaign::{
        finding_dispute::{FindingRuling, FindingRulingOutcome},
        state::Campaign,
    },
    evidence::{finding::FindingStatus, review::Judgement},
};

pub fn record_ruling(campaign: &mut Campaign, id: &TaskId, ruling: &FindingRuling) -> Result<(), Illegal> {
    let task = task_mut(campaign, id)?;
    let dispute = task.disputes.iter_mut().find(|dispute| dispute.finding == ruling.finding);
    dispute.ok_or("a judge rules on a finding that nobody disputed")?.ruling = Some(ruling.clone());
    if ruling.outcome == FindingRulingOutcome::Upheld {
        return Ok(());
    }

    take_out(&ruling.finding, &mut task.judgements);
    take_out(&ruling.finding, &mut campaign.audits);
    if let Some(finding) = campaign.findings.get_mut(&ruling.finding)
        && finding.is_open()
    {
        finding.status = FindingStatus::Invalid;
    }
    Ok(())
}

/// A review that rested on the finding alone is forgotten. It never passed the work, so a new review has to.
fn take_out(finding: &FindingId, judgements: &mut Vec<Judgement>) {
    judgements.retain(|judgement| judgement.upheld != std::slice::from_ref(finding));
    for judgement in judgements {
        judgement.upheld.retain(|id| id != finding);
    }
}
