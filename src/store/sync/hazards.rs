//! Git config under which a plain fetch or push would erase evidence.

use crate::{
    error::Result,
    model::{
        base::refs::{CAMPAIGNS, NOTES, REVIEWS},
        terms::gate::command_line,
    },
    sys::git::Repo,
};

/// Each hazard, and how to remove it.
pub fn hazards(repo: &Repo) -> Result<Vec<(String, String)>> {
    let listing = repo.config(&["-z", "--get-regexp", r"^remote\..*\.(fetch|push|mirror)$"])?.unwrap_or_default();
    let hazard = |(key, value): (&str, &str)| {
        let effect = match key.rsplit('.').next()? {
            "mirror" if value != "false" => "lets a plain `git push` erase the remote's evidence",
            "push" if value.starts_with('+') && reaches_evidence(value) => {
                "lets a plain `git push` overwrite the remote's evidence"
            }
            "fetch" if value.contains(':') && reaches_evidence(value) => {
                "lets a plain `git fetch` overwrite or prune unpublished evidence"
            }
            _ => return None,
        };
        let unset = command_line(&["git", "config", "--unset", "--fixed-value", key, value].map(String::from));
        Some((format!("{key} = {value} {effect}"), format!("run `{unset}`, and use `git autopilot sync`")))
    };
    Ok(listing.split('\0').filter_map(|entry| entry.split_once('\n')).filter_map(hazard).collect())
}

fn reaches_evidence(refspec: &str) -> bool {
    let destination = refspec.trim_start_matches('+').rsplit(':').next().unwrap_or_default();
    let fixed = destination.split('*').next().unwrap_or_default();
    let is_own_tracking = destination.starts_with("refs/va-autopilot/local/");
    let covers = |name: &str| destination == name || destination.contains('*') && name.starts_with(fixed);
    !is_own_tracking
        && (destination.starts_with("refs/va-autopilot/") || [CAMPAIGNS, REVIEWS, NOTES].into_iter().any(covers))
}
