use super::Session;
use crate::{
    error::{Exit, Result},
    model::evidence::{finding::ranked, flag::Inspection, review::Review},
    status::show::Findings,
    store::{campaigns::Purpose, ledger::Ledger},
};

#[derive(clap::Args)]
pub struct Args {
    /// Leave out those that are settled
    #[arg(long)]
    open: bool,
    /// Those of every campaign and branch
    #[arg(long)]
    all: bool,
}

/// Without `--campaign`, those of the current branch's reviews come too.
pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let mut findings = session.selected(Purpose::Look)?.map(|campaign| campaign.findings).unwrap_or_default();
    if session.wanted_campaign().is_none() {
        let (ledger, branch) = (Ledger::local(&session.repo)?, session.repo.current_branch()?);
        let is_wanted = |review: &&Review| {
            args.all || review.campaign.is_none() && (review.branch.is_none() || review.branch == branch)
        };
        let mut filed = ledger.findings();
        let current = session.repo.range(None).and_then(|range| session.repo.change_in(&range)).ok();
        let is_current =
            |found: &&Inspection| args.all || current.as_ref().is_some_and(|change| change.tree == found.tree);
        let flagged = ledger.inspections().filter(is_current).flat_map(|found| &found.flags);
        findings.extend(flagged.filter_map(|flag| filed.remove_entry(&flag.finding)));
        for review in ledger.reviews().into_iter().filter(is_wanted) {
            for finding in
                review.findings.iter().map(|raised| &raised.id).chain(&review.upheld).filter_map(|id| filed.remove(id))
            {
                findings.entry(finding.id.clone()).or_insert(finding);
            }
        }
    }
    let findings = ranked(findings.values().filter(|finding| !args.open || finding.is_open()));
    Ok(session.page(&Findings { findings }, Findings::text))
}
