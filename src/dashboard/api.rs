//! The JSON routes. Each gives the same document as a command does with `--json`.

use super::{Query, diff};
use crate::{
    campaign::requests,
    error::{Error, Result},
    knowledge::listing,
    model::evidence::finding::ranked,
    page::json::pretty_json,
    status::{Status, approval_screen::ApprovalScreen, list::Listing, log::Timeline, report, show::Findings, unlocks},
    store::{
        campaigns::{self, Purpose},
        log::has_driver,
    },
    sys::git::Repo,
    usage,
};

/// Returns the document at a path.
pub fn answer(repo: &Repo, path: &str, query: &Query) -> Result<String> {
    let segments: Vec<&str> = path.split('/').collect();
    let (id, part) = match segments[..] {
        ["", "api", "campaigns"] => return Ok(pretty_json(&Listing::of(repo)?)),
        ["", "api", "pitfalls"] => return Ok(pretty_json(&listing::pitfalls(repo)?.only_open())),
        ["", "api", "campaigns", id] => (id, "status"),
        ["", "api", "campaigns", id, part] => (id, part),
        _ => return Err(unknown_route(path)),
    };
    let Some(campaign) = &requests::select_with_waiting_requests(repo, Some(id), Purpose::Look)? else {
        return Err(unknown_route(path));
    };

    let document = match part {
        "status" => pretty_json(&Status::of(repo, campaign)),
        "plan" => {
            let has_driver = has_driver(repo, campaign.id());
            pretty_json(&ApprovalScreen::of(campaign, has_driver, unlocks::of(repo, campaign)?))
        }
        "findings" => pretty_json(&Findings { findings: ranked(campaign.findings.values()) }),
        "report" => pretty_json(&report::of(repo, campaign)),
        "log" => {
            let history = campaigns::history(repo, campaign.id())?;
            pretty_json(&Timeline { campaign: campaign.id().clone(), steps: history.steps })
        }
        "usage" => {
            let history = campaigns::history(repo, campaign.id())?;
            pretty_json(&usage::account(&history, None))
        }
        "diff" => pretty_json(&diff::raw(repo, campaign, query)?),
        _ => return Err(unknown_route(path)),
    };
    Ok(document)
}

fn unknown_route(path: &str) -> Error {
    Error::usage(format!("there is no route {path}"))
}
