//! Git config under which a plain fetch or push would erase evidence.

use crate::{
    error::Result,
    model::{
        base::refs::{CAMPAIGNS, NOTES, REVIEWS},
        terms::gate::command_line,
    },
    sys::git::Repo,
};

/// Returns a description of each hazard, with the way to remove it.
pub fn hazards(repo: &Repo) -> Result<Vec<(String, String)>> {
    let listing = repo.config(&["-z", "--get-regexp", r"^remote\..*\.(fetch|push|mirror)$"])?.unwrap_or_default();
    let mut hazards = Vec::new();
    for entry in listing.split('\0') {
        let Some((key, value)) = entry.split_once('\n') else { continue };
        let Some(harm) = harm_of_setting(key, value) else { continue };
        let unset = command_line(&["git", "config", "--unset", "--fixed-value", key, value].map(String::from));
        hazards.push((format!("{key} = {value} {harm}"), format!("run `{unset}`, and use `git autopilot sync`")));
    }
    Ok(hazards)
}

fn harm_of_setting(key: &str, value: &str) -> Option<&'static str> {
    match key.rsplit('.').next()? {
        "mirror" if value != "false" => Some("lets a plain `git push` erase the remote's evidence"),
        "push" if value.starts_with('+') && reaches_evidence(value) => {
            Some("lets a plain `git push` overwrite the remote's evidence")
        }
        "fetch" if value.contains(':') && reaches_evidence(value) => {
            Some("lets a plain `git fetch` overwrite or prune unpublished evidence")
        }
        _ => None,
    }
}

/// Reports whether a refspec can write a ref that holds evidence.
fn reaches_evidence(refspec: &str) -> bool {
    let destination = refspec.trim_start_matches('+').rsplit(':').next().unwrap_or_default();
    if destination.starts_with("refs/va-autopilot/") {
        // The refs under `local/` only track what a remote has.
        return !destination.starts_with("refs/va-autopilot/local/");
    }
    let evidence_refs = [CAMPAIGNS, REVIEWS, NOTES];
    match destination.split_once('*') {
        Some((prefix, _)) => evidence_refs.iter().any(|name| name.starts_with(prefix)),
        None => evidence_refs.contains(&destination),
    }
}
