//! Words what `accept` would meet in the target, and changes the advice to fit.

use crate::{
    campaign::{accept::outlook::Outlook, merged},
    model::{
        base::{ids::short, text::some_of},
        campaign::{
            next_steps::NextStep,
            state::{Campaign, CampaignState},
        },
    },
};

const MAX_NAMED_PATHS: usize = 4;

pub fn describe(outlook: &Outlook) -> String {
    match outlook {
        Outlook::Merged { branch, commit, has_changed_since: true } => merged::describe_a_later_change(branch, commit),
        Outlook::Merged { branch, commit, .. } => format!("{branch} has all that has landed, at {}", short(commit)),
        Outlook::NoTarget { branch } => format!("there is no branch {branch}"),
        Outlook::Conflicts { branch, paths } => {
            format!("it conflicts with {branch} in {}", some_of(paths, MAX_NAMED_PATHS))
        }
        Outlook::OnUncommittedWork { paths } => {
            format!("it is built on your uncommitted changes to {}", some_of(paths, MAX_NAMED_PATHS))
        }
        Outlook::Stacked { on, conflicts } if conflicts.is_empty() => format!("it is built on campaign {on}"),
        Outlook::Stacked { on, conflicts } => {
            format!(
                "it is built on campaign {on}, and without that conflicts in {}",
                some_of(conflicts, MAX_NAMED_PATHS)
            )
        }
    }
}

/// Returns the decision that takes the place of the usual one, if any does.
pub fn decision(campaign: &Campaign, outlook: &Outlook) -> Option<String> {
    if campaign.state != CampaignState::Ready {
        return match outlook {
            Outlook::Merged { branch, .. } => {
                Some(format!("It was merged into {branch} before it was ready. Close it, or go on with the rest."))
            }
            _ => None,
        };
    }
    Some(match outlook {
        Outlook::Merged { branch, .. } => format!("It was merged into {branch}. Close it."),
        Outlook::NoTarget { branch } => format!("There is no branch {branch}. Accept it into another, or give it up."),
        Outlook::Conflicts { branch, .. } => format!("It conflicts with {branch}. Refresh it, or give it up."),
        Outlook::OnUncommittedWork { .. } => "Commit the work that it is built on, then accept it.".into(),
        Outlook::Stacked { on, .. } => format!("Accept {on} first, and then this one."),
    })
}

/// Returns the next steps, without any of the usual ones that would fail.
pub fn next_steps(campaign: &Campaign, outlook: &Outlook, usual: Vec<NextStep>, is_elsewhere: bool) -> Vec<NextStep> {
    let step = |label: &str, words: &[&str]| NextStep { label: label.into(), argv: campaign.command_line(words) };
    let (accepting, mut others): (Vec<NextStep>, Vec<NextStep>) = usual.into_iter().partition(is_an_accept);

    if campaign.state != CampaignState::Ready {
        match outlook {
            // Only the clone that has an unfinished campaign can close it.
            Outlook::Merged { .. } if is_elsewhere => {}
            Outlook::Merged { .. } => others.insert(0, step("Close it, without the rest", &["accept", "--partial"])),
            Outlook::Conflicts { branch, .. } => {
                others.push(step(&format!("Or first have it fitted to {branch}"), &["refresh"]));
            }
            Outlook::NoTarget { .. } => others.extend(accepting.into_iter().map(into_a_named_branch)),
            Outlook::OnUncommittedWork { .. } | Outlook::Stacked { .. } => {}
        }
        return others;
    }

    let mut steps = Vec::new();
    match outlook {
        Outlook::Merged { .. } => return vec![step("Close it", &["accept"])],
        Outlook::NoTarget { .. } => steps.push(step("Bring it into a branch", &["accept", "--into", "BRANCH"])),
        Outlook::Conflicts { .. } => steps.push(step("Have an agent resolve that", &["refresh"])),
        Outlook::OnUncommittedWork { .. } => steps.push(NextStep::new("See what to commit", &["git", "status"])),
        Outlook::Stacked { on, conflicts } => {
            steps.push(NextStep::new("See to that one", &["git", "autopilot", "status", "--campaign", on]));
            if conflicts.is_empty() {
                steps.extend(
                    accepting.into_iter().map(|accept| NextStep { label: "Or accept only this".into(), ..accept }),
                );
            } else {
                steps.push(step("Or have it fitted to the target without that one", &["refresh"]));
            }
        }
    }
    steps.extend(others);
    steps
}

fn into_a_named_branch(mut accept: NextStep) -> NextStep {
    accept.argv.extend(["--into".into(), "BRANCH".into()]);
    accept
}

fn is_an_accept(step: &NextStep) -> bool {
    step.argv.get(2).is_some_and(|command| command == "accept")
}
