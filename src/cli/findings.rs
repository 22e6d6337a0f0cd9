//! `findings` lists what reviews and integrity checks found.

use std::collections::BTreeMap;

use super::Session;
use crate::{
    error::{Exit, Result},
    model::{
        base::ids::{FindingId, TreeId},
        evidence::finding::{Finding, ranked},
    },
    status::show::Findings,
    store::{campaigns::Purpose, ledger::Ledger},
    sys::git::Repo,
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

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let mut findings = match session.campaign_if_any(Purpose::Look)? {
        Some(campaign) => campaign.findings,
        None => BTreeMap::new(),
    };
    if session.wanted_campaign().is_none() {
        add_from_ledger(&session.repo, args.all, &mut findings)?;
    }
    if args.open {
        findings.retain(|_, finding| finding.is_open());
    }
    Ok(session.page(&Findings { findings: ranked(findings.values()) }, Findings::text))
}

/// Adds what `check` and `review` found on the current branch or, with `all`, on every branch and campaign.
fn add_from_ledger(repo: &Repo, all: bool, findings: &mut BTreeMap<FindingId, Finding>) -> Result<()> {
    let ledger = Ledger::local(repo)?;
    let current_branch = repo.current_branch()?;
    let mut filed = ledger.findings();
    let current_tree = tree_of_current_change(repo);

    for inspection in ledger.inspections() {
        if all || current_tree.as_ref() == Some(&inspection.tree) {
            findings.extend(inspection.flags.iter().filter_map(|flag| filed.remove_entry(&flag.finding)));
        }
    }
    for review in ledger.reviews() {
        let is_of_current_branch =
            review.campaign.is_none() && (review.branch.is_none() || review.branch == current_branch);
        if !all && !is_of_current_branch {
            continue;
        }
        let raised = review.findings.iter().map(|finding| &finding.id);
        for id in raised.chain(&review.upheld) {
            if let Some(finding) = filed.remove(id) {
                findings.entry(finding.id.clone()).or_insert(finding);
            }
        }
    }
    Ok(())
}

fn tree_of_current_change(repo: &Repo) -> Option<TreeId> {
    let range = repo.range(None).ok()?;
    let change = repo.change_in(&range).ok()?;
    Some(change.tree)
}
