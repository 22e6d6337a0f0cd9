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

/// All that a commit says, before its subject is worded.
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
        let weightiest = [TaskKind::Feature, TaskKind::Fix].into_iter().find(|kind| kinds.contains(kind));
        Self {
            title: subject(&campaign.origin.goal),
            kind: weightiest.or(kinds.first().copied()),
            body: campaign.origin.goal.clone(),
            points: campaign.ordered_tasks().map(|task| task.spec.subject()).collect(),
            link: link.clone(),
            trailers: trailers(link, diff, review),
        }
    }

    pub fn text(&self, convention: &Convention, signed_off_by: Option<&Person>) -> String {
        let says_more = one_line(&self.body).trim_end_matches('.') != self.title;
        let body = clip(self.body.trim(), MAX_BODY_CHARS);
        // `git am` ends a message at a line of three dashes.
        let lines = body.lines().filter(|line| says_more && line.trim() != "---").map(|line| wrap(line, "", ""));
        let points = self.points.iter().map(|point| wrap(&clip(point, MAX_BODY_CHARS), "- ", "  "));
        let mut trailers = self.trailers.clone();
        if let Some(person) = signed_off_by {
            trailers.push(format!("Signed-off-by: {} <{}>", person.name, person.email));
        }
        let mut paragraphs = vec![
            self.subject(convention),
            Vec::from_iter(lines).join("\n"),
            Vec::from_iter(points).join("\n"),
            trailers.join("\n"),
        ];
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        without_invisible(&paragraphs.join("\n\n")) + "\n"
    }

    /// Whether a text still has every trailer.
    pub fn is_whole_in(&self, text: &str) -> bool {
        self.trailers.iter().all(|trailer| text.lines().any(|line| line == trailer))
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

/// A task's message, for its commit on another parent.
pub fn with_diff(message: &str, diff: &DiffHash) -> String {
    let line = |line: &str| match line.starts_with("Autopilot-Diff: ") {
        true => format!("Autopilot-Diff: {diff}\n"),
        false => format!("{line}\n"),
    };
    message.lines().map(line).collect()
}

/// A word with a capital inside, such as `API` or `GitHub`, is a name and stays.
fn lower_first_word(title: &str) -> String {
    let (word, rest) = title.split_at(title.find(' ').unwrap_or(title.len()));
    if word.chars().skip(1).any(char::is_uppercase) { title.to_owned() } else { word.to_lowercase() + rest }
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

fn wrap(text: &str, first: &str, rest: &str) -> String {
    let options = textwrap::Options::new(WIDTH).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&one_line(text), options.initial_indent(first).subsequent_indent(rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::base::ids::Digest;

    fn subject_among(history: &[&str], title: &str) -> String {
        let link = CampaignLink { id: "c-1".parse().unwrap(), task: None, approval: Digest::of("") };
        let (title, kind) = (title.to_owned(), Some(TaskKind::Fix));
        let message = Message { title, kind, body: String::new(), points: Vec::new(), link, trailers: Vec::new() };
        message.subject(&Convention::of(&Vec::from_iter(history.iter().map(ToString::to_string))))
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
