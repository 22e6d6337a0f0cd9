//! Commit messages. They come from the approved plan, never from what an implementer said.

use super::state::Campaign;
use crate::model::{
    base::{
        ids::{DiffHash, RecordId},
        text::{clip, one_line, without_invisible},
    },
    evidence::{approval::Person, review::CampaignLink},
    terms::{
        commit_policy::{Convention, TYPE},
        plan::{TaskKind, TaskSpec, subject},
    },
};

const WIDTH: usize = 72;
const MAX_BODY_CHARS: usize = 4000;

/// The parts of a commit message, before its subject is worded in the repository's convention.
pub struct Message {
    title: String,
    kind: Option<TaskKind>,
    body: String,
    points: Vec<String>,
    link: CampaignLink,
    trailers: Vec<String>,
}

impl Message {
    pub fn for_task(spec: &TaskSpec, link: &CampaignLink, diff: &DiffHash, review: &RecordId) -> Self {
        Self {
            title: spec.subject(),
            kind: spec.kind,
            body: spec.objective.clone(),
            points: spec.acceptance.clone(),
            link: link.clone(),
            trailers: trailers(link, diff, review),
        }
    }

    pub fn for_squash(campaign: &Campaign, link: &CampaignLink, diff: &DiffHash, review: &RecordId) -> Self {
        let kinds: Vec<TaskKind> = campaign.ordered_tasks().filter_map(|task| task.spec.kind).collect();
        let most_notable = [TaskKind::Feature, TaskKind::Fix].into_iter().find(|kind| kinds.contains(kind));
        Self {
            title: subject(&campaign.origin.goal),
            kind: most_notable.or(kinds.first().copied()),
            body: campaign.origin.goal.clone(),
            points: campaign.ordered_tasks().map(|task| task.spec.subject()).collect(),
            link: link.clone(),
            trailers: trailers(link, diff, review),
        }
    }

    pub fn text(&self, convention: &Convention, signed_off_by: Option<&Person>) -> String {
        let mut trailers = self.trailers.clone();
        if let Some(person) = signed_off_by {
            trailers.push(format!("Signed-off-by: {} <{}>", person.name, person.email));
        }

        let mut paragraphs =
            vec![self.subject(convention), self.wrapped_body(), self.wrapped_points(), trailers.join("\n")];
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        without_invisible(&paragraphs.join("\n\n")) + "\n"
    }

    /// Reports whether a text still has every trailer.
    pub fn is_whole_in(&self, text: &str) -> bool {
        self.trailers.iter().all(|trailer| text.lines().any(|line| line == trailer))
    }

    /// The body is left out if it only repeats the title.
    fn wrapped_body(&self) -> String {
        if one_line(&self.body).trim_end_matches('.') == self.title {
            return String::new();
        }
        let mut lines = Vec::new();
        for line in clip(self.body.trim(), MAX_BODY_CHARS).lines() {
            // `git am` ends a message at a line of three dashes.
            if line.trim() != "---" {
                lines.push(wrap(line, "", ""));
            }
        }
        lines.join("\n")
    }

    fn wrapped_points(&self) -> String {
        let mut bullets = Vec::new();
        for point in &self.points {
            bullets.push(wrap(&clip(point, MAX_BODY_CHARS), "- ", "  "));
        }
        bullets.join("\n")
    }

    fn subject(&self, convention: &Convention) -> String {
        let kind = match self.kind {
            Some(TaskKind::Feature) => "feat",
            Some(TaskKind::Fix) => "fix",
            Some(TaskKind::Refactor) => "refactor",
            Some(TaskKind::Test) => "test",
            Some(TaskKind::Docs) => "docs",
            Some(TaskKind::Chore) | None => "chore",
        };
        match *convention {
            Convention::Template(ref template) => template
                .replace("{type}", kind)
                .replace("{task}", self.link.task.as_deref().unwrap_or(&self.link.id))
                .replace("{campaign}", &self.link.id)
                .replace("{title}", &self.title),
            // Whoever wrote the title has followed the convention already.
            Convention::Usual { .. } if TYPE.is_match(&self.title) => self.title.clone(),
            Convention::Usual { has_type, starts_in_lower_case } => {
                let title = if starts_in_lower_case { lower_first_word(&self.title) } else { self.title.clone() };
                if has_type { clip(&format!("{kind}: {title}"), WIDTH - 1) } else { title }
            }
        }
    }
}

/// Returns a task's message with another diff in its trailer, for its commit on another parent.
pub fn with_diff(message: &str, diff: &DiffHash) -> String {
    let mut rewritten = String::new();
    for line in message.lines() {
        if line.starts_with("Autopilot-Diff: ") {
            rewritten += &format!("Autopilot-Diff: {diff}");
        } else {
            rewritten += line;
        }
        rewritten.push('\n');
    }
    rewritten
}

/// A word with a capital inside, such as `API` or `GitHub`, is a name and keeps its case.
fn lower_first_word(title: &str) -> String {
    let (word, rest) = title.split_at(title.find(' ').unwrap_or(title.len()));
    let is_a_name = word.chars().skip(1).any(char::is_uppercase);
    if is_a_name { title.to_owned() } else { word.to_lowercase() + rest }
}

fn trailers(link: &CampaignLink, diff: &DiffHash, review: &RecordId) -> Vec<String> {
    let mut trailers = vec![format!("Autopilot-Campaign: {}", link.id)];
    if let Some(task) = &link.task {
        trailers.push(format!("Autopilot-Task: {task}"));
    }
    trailers.push(format!("Autopilot-Diff: {diff}"));
    trailers.push(format!("Autopilot-Review: {review}"));
    trailers
}

fn wrap(text: &str, first_indent: &str, later_indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(first_indent)
        .subsequent_indent(later_indent);
    textwrap::fill(&one_line(text), options)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::base::ids::Digest;

    fn subject_among(history: &[&str], title: &str) -> String {
        let link = CampaignLink { id: "c-1".parse().unwrap(), task: None, approval: Digest::of("") };
        let message = Message {
            title: title.to_owned(),
            kind: Some(TaskKind::Fix),
            body: String::new(),
            points: Vec::new(),
            link,
            trailers: Vec::new(),
        };
        let history: Vec<String> = history.iter().map(ToString::to_string).collect();
        message.subject(&Convention::of(&history))
    }

    #[test]
    fn a_subject_is_worded_as_most_of_the_history_is() {
        let typed = ["feat(api): add a route", "fix!: drop a flag", "Release 1.0"];
        for (history, title, expected) in [
            (&typed[..], "Mend the parser", "fix: mend the parser"),
            (&typed, "API errors keep their cause", "fix: API errors keep their cause"),
            (&typed, "perf: skip a copy", "perf: skip a copy"),
            (&["feat: Add a route", "docs: Say why"], "Mend the parser", "fix: Mend the parser"),
            (&["add a route", "say why"], "Mend the parser", "mend the parser"),
            (&["Add a route", "fix: typo", "Say why"], "Mend the parser", "Mend the parser"),
            (&["init"], "Mend the parser", "Mend the parser"),
        ] {
            assert_eq!(subject_among(history, title), expected, "{history:?}");
        }
    }
}
