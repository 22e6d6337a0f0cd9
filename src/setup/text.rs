//! The results of `init`, `doctor`, `fsck` and `demo`, as text.

use std::path::Path;

use super::{doctor::Diagnosis, gc::Collected, init::Initialized, purge::Traces};
use crate::{
    config::FILE,
    model::{
        base::{refs::CAMPAIGNS, text::count},
        campaign::state::Campaign,
        terms::gate::command_line,
    },
    page::Page,
    store::fsck::Fsck,
    sync::text::described,
};

pub fn chartered(result: &Initialized, file: &Path) -> String {
    let argv = ["git", "autopilot", "do", "--rehearse", "--plan", &file.to_string_lossy()].map(String::from);
    files(result)
        .line("Make it yours, then walk through it at no cost:")
        .line(format!("    {}", command_line(&argv)))
        .finish()
}

pub fn files(result: &Initialized) -> Page {
    let mut page = Page::default();
    result.written.iter().for_each(|path| _ = page.line(format!("Wrote {path}")));
    result.kept.iter().for_each(|path| _ = page.line(format!("Kept {path}, which was there already")));
    page
}

pub fn initialized(result: &Initialized) -> String {
    let mut page = files(result);
    if let Some(key) = &result.new_key {
        page.line(format!("Made {key}, which signs your evidence."));
    }
    if !result.written.is_empty() {
        page.line("Commit .autopilot/ on your main branch: `verify` reads its rules and signers there.");
    }
    match result.needs_gate {
        true => page.line(format!("No test command was detected. Add a gate to {FILE}, as its comments show.")),
        false => page.line("Check the set-up with `git autopilot doctor`."),
    };
    page.finish()
}

pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    let mut page = Page::default();
    let width = diagnosis.checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
    for check in &diagnosis.checks {
        page.hang(&format!("{:<8} {:<width$}  ", check.status, check.name), &check.detail);
        for line in check.hint.iter().flat_map(|hint| hint.lines()) {
            page.line(format!("{:indent$}{line}", "", indent = width + 11).trim_end());
        }
    }
    if diagnosis.ok {
        page.heading("Start a campaign with `git autopilot do GOAL`.");
    }
    page.finish()
}

pub fn fsck(report: &Fsck) -> String {
    let mut page = Page::default();
    report.problems.iter().for_each(|problem| _ = page.hang("problem: ", problem));
    let Fsck { campaigns, steps, reviews, attestations, problems, .. } = report;
    let checked = [(campaigns, "campaign"), (steps, "step"), (reviews, "review"), (attestations, "attestation")];
    let checked = checked.map(|(n, noun)| count(*n, noun)).join(", ");
    page.line(format!("Checked {checked}: {}.", count(problems.len(), "problem"))).finish()
}

pub fn demo_tour(directory: &Path, campaign: &Campaign) -> String {
    let (log, branch) = (format!("{CAMPAIGNS}{}", campaign.id()), campaign.branch());
    let mut page = Page::default();
    page.line("The agent was scripted; the gates, commits and records are real. To look at them:").gap();
    page.line(format!("  {}", command_line(&["cd".into(), directory.display().to_string()])));
    page.line(format!("  git log --notes=va-autopilot main..{branch}"));
    page.line(format!("  git log --oneline {log}"));
    page.line(format!("  git show {log}:campaign.json"));
    page.line("  git autopilot findings").line("  git autopilot accept").finish()
}

pub fn collected(collected: &Collected) -> String {
    let Collected { dry_run, attempts, logs, workspaces, unsaved } = collected;
    let (mut page, verb) = (Page::default(), if *dry_run { "Would prune" } else { "Packed the records, and pruned" });
    page.line(format!(
        "{verb} {}, {} and {}.",
        count(*attempts, "attempt"),
        count(*logs, "local file"),
        count(*workspaces, "workspace")
    ));
    unsaved
        .iter()
        .fold(&mut page, |page, path| page.line(format!("Kept {}, whose work no ref holds yet.", path.display())))
        .finish()
}

pub fn traces(traces: &Traces) -> String {
    let paths =
        |paths: &[std::path::PathBuf]| paths.iter().map(|path| format!("{}\n", path.display())).collect::<String>();
    let mut page = Page::default();
    page.line("Purging removes, from this clone only:").field(1, "refs", described(traces.refs.keys()));
    page.field(1, "NOT MERGED", traces.unmerged.join("\n")).field(1, "hooks", paths(&traces.hooks));
    page.field(1, "directories", paths(&traces.directories));
    let kept = traces.kept.iter().map(|branch| format!(", branch {branch}")).collect::<String>();
    page.hang("It leaves ", format!("your commits, .autopilot/{kept} and whatever was synced.")).finish()
}
