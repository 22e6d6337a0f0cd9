//! Commit messages. They come from the approved plan, never from what an implementer said.

use super::{
    campaign::Campaign,
    ids::{DiffHash, RecordId},
    plan::{TaskSpec, subject},
    review::CampaignLink,
    text::{clip, one_line},
};

const WIDTH: usize = 72;
const MAX_BODY_CHARS: usize = 4000;

pub fn for_task(spec: &TaskSpec, link: &CampaignLink, diff: &DiffHash, review: &RecordId) -> String {
    compose(&spec.subject(), &spec.objective, spec.acceptance.iter().cloned(), &trailers(link, diff, review))
}

pub fn for_squash(campaign: &Campaign, link: &CampaignLink, diff: &DiffHash, review: &RecordId) -> String {
    let (goal, tasks) = (&campaign.origin.goal, campaign.ordered_tasks().map(|task| task.spec.subject()));
    compose(&subject(goal), goal, tasks, &trailers(link, diff, review))
}

fn trailers(link: &CampaignLink, diff: &DiffHash, review: &RecordId) -> String {
    let task = link.task.as_ref().map(|task| format!("Autopilot-Task: {task}\n")).unwrap_or_default();
    format!("Autopilot-Campaign: {}\n{task}Autopilot-Diff: {diff}\nAutopilot-Review: {review}\n", link.id)
}

fn compose(subject: &str, body: &str, points: impl Iterator<Item = String>, trailers: &str) -> String {
    let wrap = |text: &str, first: &str, rest: &str| {
        let options =
            textwrap::Options::new(WIDTH).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(&one_line(text), options.initial_indent(first).subsequent_indent(rest))
    };
    let says_more = one_line(body).trim_end_matches('.') != subject;
    // `git am` ends a message at a line of three dashes.
    let lines = clip(body.trim(), MAX_BODY_CHARS);
    let lines = lines.lines().filter(|line| says_more && line.trim() != "---").map(|line| wrap(line, "", ""));
    let points = points.map(|point| wrap(&clip(&point, MAX_BODY_CHARS), "- ", "  "));
    let paragraphs =
        [subject.into(), Vec::from_iter(lines).join("\n"), Vec::from_iter(points).join("\n"), trailers.into()];
    paragraphs.into_iter().filter(|paragraph: &String| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
}
