//! What `decide` shows of a question: its reason, what the checks saw, and the change that it is about.

mod word_diff;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::Result,
    examples::report::{self as example_report, ExampleDetail},
    model::{
        base::{
            diff::{Change, ChangeKind, RawChange},
            ids::short,
            scope::Scope,
            text::{count, one_line},
        },
        campaign::{
            next_steps::NextStep,
            questions::{DeviatingChange, Question, Topic},
            state::Campaign,
        },
        evidence::flag::FlagKind,
        terms::gate::command_line,
    },
    page::{Page, next_steps},
    sys::git::Repo,
};

const MAX_DIFF_LINES: usize = 120;
const MAX_NOTICED: usize = 8;

/// The questions that were shown where nobody could be asked.
#[derive(Serialize, JsonSchema)]
pub struct OpenQuestions {
    pub questions: Vec<ShownQuestion>,
    pub next: Vec<NextStep>,
}

#[derive(Serialize, JsonSchema)]
pub struct ShownQuestion {
    #[serde(flatten)]
    pub question: Question,
    /// What the task is for.
    pub purpose: Option<String>,
    /// The implementer's reason, if it gave one.
    pub reason: Option<String>,
    /// What the tool's own checks saw, beyond what the question and its diff show.
    pub noticed: Vec<String>,
    /// A word diff of the file, with `[-removed-]` and `{+added+}`. For many files, a list of them.
    pub diff: Option<String>,
    /// The example that fails, with what the work did.
    pub example: Option<ExampleDetail>,
    /// The command that shows the whole change.
    #[serde(skip)]
    diff_command: String,
}

impl OpenQuestions {
    pub fn of(repo: &Repo, campaign: &Campaign, questions: &[Question]) -> Result<Self> {
        let mut shown = Vec::new();
        for question in questions {
            shown.push(ShownQuestion::of(repo, campaign, question)?);
        }
        let ids: Vec<&str> = questions.iter().map(|question| &*question.id).collect();
        let mut next = Vec::new();
        if let Some(first) = ids.first() {
            let all = [&["decide"], &ids[..], &["--yes"]].concat();
            next.push(NextStep { label: "Say yes".into(), argv: campaign.command_line(&all) });
            if questions[0].can_be_refused() {
                let no = ["decide", first, "--no", "--note", "WHAT TO DO"];
                next.push(NextStep { label: "Or say no, and how to go on".into(), argv: campaign.command_line(&no) });
            }
        }
        Ok(Self { questions: shown, next })
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        for question in &self.questions {
            question.write(page.gap());
        }
        next_steps::write(&mut page, &self.next);
        page.finish()
    }
}

impl ShownQuestion {
    pub fn of(repo: &Repo, campaign: &Campaign, question: &Question) -> Result<Self> {
        let mut shown = Self {
            question: question.clone(),
            purpose: question.task.as_ref().map(|id| campaign.tasks[id].spec.subject()),
            reason: None,
            noticed: Vec::new(),
            diff: None,
            example: None,
            diff_command: String::new(),
        };
        if let Topic::SideIssue { task, example } = &question.topic {
            let mut details = campaign.tasks[task].exam.iter().flat_map(example_report::details);
            shown.example = details.find(|detail| detail.id == *example);
        }
        let Topic::Deviation(change) = &question.topic else { return Ok(shown) };
        let deviation = &change.deviation;

        shown.reason = deviation.reason.clone();
        shown.diff = diff_of(repo, change)?;
        let is_all_shown = shown.diff.as_ref().is_some_and(|diff| diff.lines().count() <= MAX_DIFF_LINES);
        for flag in &deviation.flags {
            let is_plain_to_see = match flag.kind {
                FlagKind::OutOfScope | FlagKind::JudgeChanged => true,
                FlagKind::TestBent => is_all_shown,
                _ => false,
            };
            if !is_plain_to_see && !shown.noticed.contains(&flag.problem) {
                shown.noticed.push(flag.problem.clone());
            }
        }
        let words = ["git", "diff", short(&change.base), short(&change.commit)].map(String::from);
        shown.diff_command = command_line(&words);
        Ok(shown)
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        self.write(&mut page);
        page.finish()
    }

    fn write(&self, page: &mut Page) {
        page.hang(&format!("{}  ", self.question.id), &self.question.text);
        example_report::write_side_issues(page, self.example.as_slice());
        let Topic::Deviation(_) = self.question.topic else { return };

        page.optional_field(1, "task", self.purpose.as_ref());
        page.field(1, "reason", self.reason.as_deref().unwrap_or("the implementer gave none"));
        let mut noticed: Vec<String> = self.noticed.iter().take(MAX_NOTICED).cloned().collect();
        if self.noticed.len() > MAX_NOTICED {
            noticed.push(format!("and {} more", self.noticed.len() - MAX_NOTICED));
        }
        page.field(1, "noticed", noticed.join("\n"));

        let lines: Vec<&str> = self.diff.iter().flat_map(|diff| diff.lines()).collect();
        page.quote(&lines[..lines.len().min(MAX_DIFF_LINES)].join("\n"));
        if lines.len() > MAX_DIFF_LINES {
            let rest = count(lines.len() - MAX_DIFF_LINES, "more line");
            page.item("  ", format!("{rest} are not shown. `{}` has them.", self.diff_command));
        } else if !lines.iter().any(|line| line.starts_with("@@")) {
            page.item("  ", format!("`{}` has the whole change.", self.diff_command));
        }
    }
}

/// Returns the word diff of the deviation's file or, for a pattern, a list of its files.
/// Work that has not landed is only in the clone that made it.
fn diff_of(repo: &Repo, DeviatingChange { deviation, base, commit, .. }: &DeviatingChange) -> Result<Option<String>> {
    let Some(path) = &deviation.path else { return Ok(None) };
    if !repo.objects().has(commit) {
        return Ok(None);
    }
    let changes = repo.raw_changes(base, commit)?;
    if let Some(change) = changes.iter().find(|change| change.change().path == *path) {
        return Ok(Some(word_diff::of_change(repo, change)?));
    }

    let pattern = Scope::new([path]);
    let mut listing = String::new();
    for Change { path, kind } in changes.iter().map(RawChange::change).filter(|change| pattern.contains(&change.path)) {
        let verb = match kind {
            ChangeKind::Added => "adds",
            ChangeKind::Modified => "edits",
            ChangeKind::Deleted => "deletes",
        };
        listing += &format!("It {verb} {}\n", one_line(&path));
    }
    Ok(if listing.is_empty() { None } else { Some(listing) })
}
