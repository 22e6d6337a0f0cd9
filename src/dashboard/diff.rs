//! The diff of a campaign, a task or one attempt, with each finding on its line.

use serde::Serialize;

use super::Query;
use crate::{
    error::{Error, Result},
    model::{
        base::{
            diff::RawChange,
            file_mode,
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

/// A diff as the page's template reads it.
#[derive(Default, Serialize)]
pub struct AnnotatedDiff<'a> {
    task: Option<&'a TaskId>,
    attempt: Option<u32>,
    attempts: usize,
    files: Vec<File<'a>>,
    /// The findings that are on no line that is shown.
    findings: Vec<&'a Finding>,
    /// The reason that some or all of the diff is not shown.
    note: Option<&'static str>,
}

#[derive(Serialize)]
struct File<'a> {
    path: String,
    lines: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    kind: LineKind,
    /// The line's number in the new file.
    number: Option<u64>,
    text: String,
    findings: Vec<&'a Finding>,
}

/// The page uses these names as CSS classes.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum LineKind {
    Added,
    Removed,
    Same,
    Hunk,
}

/// The diff that a query asks for.
struct Selection<'a> {
    task: Option<&'a TaskId>,
    attempt: Option<u32>,
    change: Option<Change<'a>>,
}

struct Change<'a> {
    base: &'a CommitId,
    commit: &'a CommitId,
    /// The hash that the findings on this change are filed under.
    diff_hash: &'a DiffHash,
}

/// Selects the whole campaign, or a task. A task's diff is that of its latest attempt, unless another is asked for.
fn select<'a>(campaign: &'a Campaign, query: &Query) -> Result<Selection<'a>> {
    let Some(id) = query.get("task") else {
        let whole = campaign.whole.as_ref();
        let change =
            whole.map(|whole| Change { base: &whole.base, commit: &whole.commit, diff_hash: &whole.diff.hash });
        return Ok(Selection { task: None, attempt: None, change });
    };
    let Some(task) = campaign.ordered_tasks().find(|task| *task.spec.id == **id) else {
        return Err(Error::usage("there is no such task"));
    };
    let attempt = match query.get("attempt") {
        Some(number) => {
            let attempt = task.attempts.iter().find(|attempt| attempt.number.to_string() == *number);
            Some(attempt.ok_or_else(|| Error::usage("there is no such attempt"))?)
        }
        None => task.attempts.last(),
    };

    let change = match &task.landing {
        Some(landing) if attempt == task.attempts.last() => {
            Some(Change { base: &landing.parent, commit: &landing.commit, diff_hash: &landing.reviewed_diff_hash })
        }
        _ => attempt.map(|attempt| Change {
            base: &attempt.base,
            commit: &attempt.commit,
            diff_hash: &attempt.diff_hash,
        }),
    };
    Ok(Selection { task: Some(&task.spec.id), attempt: attempt.map(|attempt| attempt.number), change })
}

/// Returns the selected diff as a patch.
pub fn raw(repo: &Repo, campaign: &Campaign, query: &Query) -> Result<RawText> {
    match select(campaign, query)?.change {
        Some(change) if repo.objects().has(change.commit) => {
            Ok(RawText { text: repo.patch(change.base, change.commit)?.concat() })
        }
        _ => Err(Error::usage("this clone has no such diff")),
    }
}

/// Returns the selected diff line by line, with its findings.
pub fn annotated<'a>(repo: &Repo, campaign: &'a Campaign, query: &Query) -> Result<AnnotatedDiff<'a>> {
    let Selection { task, attempt, change } = select(campaign, query)?;
    let mut diff = AnnotatedDiff { task, attempt, ..AnnotatedDiff::default() };
    if let Some(id) = task {
        diff.attempts = campaign.tasks[id].attempts.len();
    }
    let Some(change) = change else {
        diff.note = Some("There is no change yet.");
        return Ok(diff);
    };
    if !repo.objects().has(change.commit) {
        diff.note = Some("This attempt is not in this clone.");
        return Ok(diff);
    }

    let is_whole_campaign = task.is_none();
    for finding in campaign.findings.values() {
        if finding.diff_hash == *change.diff_hash || (is_whole_campaign && is_open_on_landed_work(campaign, finding)) {
            diff.findings.push(finding);
        }
    }
    diff.add_files(repo, &change)?;
    if diff.files.is_empty() && diff.note.is_none() {
        diff.note = Some("No file was changed.");
    }
    Ok(diff)
}

fn is_open_on_landed_work(campaign: &Campaign, finding: &Finding) -> bool {
    let task = finding.task.as_ref().and_then(|id| campaign.tasks.get(id));
    finding.is_open() && task.is_none_or(|task| task.is_landed())
}

impl<'a> AnnotatedDiff<'a> {
    /// Adds the changed files until there is no more room, and moves each finding onto its line.
    fn add_files(&mut self, repo: &Repo, change: &Change) -> Result<()> {
        let mut sections = repo.patch(change.base, change.commit)?.into_iter();
        let mut lines_left = MAX_LINES;
        for raw_change in repo.raw_changes(change.base, change.commit)? {
            let path = raw_change.change().path;
            let own_sections: Vec<String> = sections.by_ref().take(sections_in_patch(&raw_change)).collect();
            let mut lines: Vec<Line> =
                own_sections.iter().flat_map(|section| parse_section(section)).take(lines_left).collect();
            for line in &mut lines {
                if let Some(number) = line.number {
                    line.findings = self.take_findings_at(&path, number);
                }
            }

            // The file's name takes a line too.
            lines_left = lines_left.saturating_sub(lines.len() + 1);
            self.files.push(File { path, lines });
            if lines_left == 0 {
                self.note = Some("Only the first 4,000 lines are shown.");
                break;
            }
        }
        Ok(())
    }

    fn take_findings_at(&mut self, path: &str, line: u64) -> Vec<&'a Finding> {
        self.findings
            .extract_if(.., |finding| finding.issue.path.as_deref() == Some(path) && finding.issue.line == Some(line))
            .collect()
    }
}

/// Counts a file's sections in the patch. Git shows a change of type as a removal and an addition.
fn sections_in_patch(change: &RawChange) -> usize {
    let is_on_both_sides = change.old_mode != file_mode::ABSENT && change.new_mode != file_mode::ABSENT;
    let changes_type = is_on_both_sides && change.old_mode[..2] != change.new_mode[..2];
    if changes_type { 2 } else { 1 }
}

/// Reads the lines after a section's header. It is lazy, because only the start of a huge file is shown.
fn parse_section<'a>(section: &str) -> impl Iterator<Item = Line<'a>> {
    let mut next_number = 0;
    let body = section.lines().skip_while(|line| !line.starts_with("@@") && *line != "[binary content]");
    body.map(move |text| {
        let kind = match text.chars().next() {
            Some('+') => LineKind::Added,
            Some('-') => LineKind::Removed,
            Some(' ') | None => LineKind::Same,
            _ => LineKind::Hunk,
        };
        if let Some(start) = start_of_hunk(text) {
            next_number = start;
        }
        let mut number = None;
        if matches!(kind, LineKind::Added | LineKind::Same) {
            number = Some(next_number);
            next_number += 1;
        }
        Line { kind, number, text: clip(text, MAX_LINE_CHARS), findings: Vec::new() }
    })
}

/// Reads the first line in the new file from a header such as `@@ -1,4 +7,5 @@`.
fn start_of_hunk(line: &str) -> Option<u64> {
    let (_, new_range) = line.strip_prefix("@@")?.split_once(" +")?;
    let start = new_range.split([',', ' ']).next()?;
    Some(start.parse().unwrap_or(0))
}
