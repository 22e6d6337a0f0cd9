//! The diff of a campaign, a task or one attempt, with each finding on its line.

use serde::Serialize;

use super::Query;
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{CommitId, DiffHash, TaskId},
            text::clip,
        },
        campaign::state::Campaign,
        evidence::finding::Finding,
    },
    status::show::RawText,
    sys::git::Repo,
};

const MAX_LINES: usize = 4000;
const MAX_LINE_CHARS: usize = 500;

#[derive(Default, Serialize)]
pub struct Annotated<'a> {
    task: Option<&'a TaskId>,
    attempt: Option<u32>,
    attempts: usize,
    files: Vec<File<'a>>,
    /// Those that are on no line that is shown.
    findings: Vec<&'a Finding>,
    /// Why some or all of it is not shown.
    note: Option<&'static str>,
}

#[derive(Serialize)]
struct File<'a> {
    path: String,
    lines: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    kind: &'static str,
    /// In the new file.
    number: Option<u64>,
    text: String,
    findings: Vec<&'a Finding>,
}

struct Chosen<'a> {
    task: Option<&'a TaskId>,
    attempt: Option<u32>,
    change: Option<(&'a CommitId, &'a CommitId, &'a DiffHash)>,
}

/// A task's diff is that of its latest attempt, unless another is asked for.
fn choose<'a>(campaign: &'a Campaign, query: &Query) -> Result<Chosen<'a>> {
    let Some(id) = query.get("task") else {
        return Ok(Chosen {
            task: None,
            attempt: None,
            change: campaign.whole.as_ref().map(|it| (&it.base, &it.commit, &it.diff.hash)),
        });
    };
    let task = campaign
        .ordered_tasks()
        .find(|task| *task.spec.id == **id)
        .ok_or_else(|| Error::usage("there is no such task"))?;
    let attempt = match query.get("attempt") {
        Some(number) => Some(
            task.attempts
                .iter()
                .find(|it| it.number.to_string() == *number)
                .ok_or_else(|| Error::usage("there is no such attempt"))?,
        ),
        None => task.attempts.last(),
    };
    let landing = task.landing.as_ref().filter(|_| attempt == task.attempts.last());
    let change = landing
        .map(|it| (&it.parent, &it.commit, &it.reviewed_diff_hash))
        .or(attempt.map(|it| (&it.base, &it.commit, &it.diff_hash)));
    Ok(Chosen { task: Some(&task.spec.id), attempt: attempt.map(|attempt| attempt.number), change })
}

pub fn raw(repo: &Repo, campaign: &Campaign, query: &Query) -> Result<RawText> {
    let change = choose(campaign, query)?.change.filter(|(_, commit, _)| repo.objects().has(commit));
    let (base, commit, _) = change.ok_or_else(|| Error::usage("this clone has no such diff"))?;
    Ok(RawText { text: repo.patch(base, commit)?.concat() })
}

pub fn annotated<'a>(repo: &Repo, campaign: &'a Campaign, query: &Query) -> Result<Annotated<'a>> {
    let Chosen { task, attempt, change } = choose(campaign, query)?;
    let mut shown = Annotated {
        task,
        attempt,
        attempts: task.map_or(0, |id| campaign.tasks[id].attempts.len()),
        ..Annotated::default()
    };
    let Some((base, commit, hash)) = change.filter(|(_, commit, _)| repo.objects().has(commit)) else {
        let note = if change.is_some() { "This attempt is not in this clone." } else { "There is no change yet." };
        return Ok(Annotated { note: Some(note), ..shown });
    };
    let has_landed =
        |finding: &Finding| finding.task.as_ref().and_then(|id| campaign.tasks.get(id)).is_none_or(|it| it.is_landed());
    let belongs =
        |finding: &&Finding| finding.diff_hash == *hash || task.is_none() && finding.is_open() && has_landed(finding);
    shown.findings = campaign.findings.values().filter(belongs).collect();
    let (mut sections, mut room) = (repo.patch(base, commit)?.into_iter(), MAX_LINES);
    for raw in repo.raw_changes(base, commit)? {
        // Git shows a change of type as a removal and an addition.
        let changes_type =
            raw.old_mode[..2] != raw.new_mode[..2] && raw.old_mode != "000000" && raw.new_mode != "000000";
        let (path, patch): (_, Vec<String>) =
            (raw.change().path, sections.by_ref().take(1 + usize::from(changes_type)).collect());
        let mut lines: Vec<Line> = patch.iter().flat_map(|section| lines(section)).take(room).collect();
        for line in &mut lines {
            let is_here = |it: &mut &Finding| {
                it.issue.path.as_ref() == Some(&path) && line.number.is_some() && it.issue.line == line.number
            };
            line.findings = shown.findings.extract_if(.., is_here).collect();
        }
        room = room.saturating_sub(lines.len() + 1);
        shown.files.push(File { path, lines });
        if room == 0 {
            return Ok(Annotated { note: Some("Only the first 4,000 lines are shown."), ..shown });
        }
    }
    Ok(shown)
}

fn lines<'a>(section: &str) -> impl Iterator<Item = Line<'a>> {
    let mut next = 0;
    let body = section.lines().skip_while(|line| !line.starts_with("@@") && *line != "[binary content]");
    body.map(move |text| {
        let kind = match text.chars().next() {
            Some('+') => "added",
            Some('-') => "removed",
            Some(' ') | None => "same",
            _ => "hunk",
        };
        if let Some(range) = text.strip_prefix("@@").and_then(|header| header.split(" +").nth(1)) {
            next = range.split([',', ' ']).next().and_then(|start| start.parse().ok()).unwrap_or(0);
        }
        let number = matches!(kind, "added" | "same").then_some(next);
        next += u64::from(number.is_some());
        Line { kind, number, text: clip(text, MAX_LINE_CHARS), findings: Vec::new() }
    })
}
