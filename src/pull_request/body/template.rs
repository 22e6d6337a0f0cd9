//! Finds a repository's template for pull requests, and fills it in. It ticks no box, since that is a person's word.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use crate::{
    config::detect::Project,
    error::Result,
    model::base::{ids::CommitId, text::pattern},
    sys::git::Repo,
};

/// The forges take these in any case of letters.
const PATHS: [&str; 6] = [
    ".forgejo/pull_request_template.md",
    ".gitea/pull_request_template.md",
    ".github/pull_request_template.md",
    ".gitlab/merge_request_templates/default.md",
    "pull_request_template.md",
    "docs/pull_request_template.md",
];

const MAX_TEMPLATE_BYTES: usize = 16_000;

static ASKS_FOR_THE_CHANGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(summary|descri\w+|what|why|motivation|overview|purpose|changes)\b"));
static ASKS_FOR_PROOF: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(test\w*|verif\w+|validat\w+|QA)\b"));
static ASKS_FOR_TICKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(checklist|types?|kind|breaking)\b"));

pub fn find(repo: &Repo, commit: &CommitId) -> Result<Option<String>> {
    let project = Project::at(repo, &repo.tree_of(commit)?)?;
    for wanted in PATHS {
        if let Some(path) = project.paths().find(|path| path.eq_ignore_ascii_case(wanted)) {
            let template = project.read(path)?.map(|text| without_front_matter(&text).to_owned());
            return Ok(template.filter(|text| text.len() <= MAX_TEMPLATE_BYTES));
        }
    }
    Ok(None)
}

/// Gitea's templates may begin with settings, which are no part of the body.
fn without_front_matter(template: &str) -> &str {
    let options = pulldown_cmark::Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    match Parser::new_ext(template, options).into_offset_iter().next() {
        Some((Event::Start(Tag::MetadataBlock(_)), range)) => &template[range.end..],
        _ => template,
    }
}

/// Puts each text at the end of the section that asks for it. Where none does, the change comes before the template
/// and the proof after it.
pub fn fill(template: &str, change: &str, proof: &str) -> String {
    let sections = sections_of(template);
    let asks_for = |words: &Regex, heading: &str| words.is_match(heading) && !ASKS_FOR_TICKS.is_match(heading);
    let for_proof = sections.iter().position(|section| asks_for(&ASKS_FOR_PROOF, section.heading));
    let for_change = sections.iter().position(|section| {
        asks_for(&ASKS_FOR_THE_CHANGE, section.heading) && !ASKS_FOR_PROOF.is_match(section.heading)
    });

    let mut blocks = Vec::new();
    if for_change.is_none() {
        blocks.push(change);
    }
    for (index, section) in sections.iter().enumerate() {
        blocks.push(section.text.trim());
        if for_change == Some(index) {
            blocks.push(change);
        }
        if for_proof == Some(index) {
            blocks.push(proof);
        }
    }
    if for_proof.is_none() {
        blocks.push(proof);
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

struct TemplateSection<'a> {
    /// Empty for the text before the first heading.
    heading: &'a str,
    /// The heading, and all up to the next one.
    text: &'a str,
}

fn sections_of(template: &str) -> Vec<TemplateSection<'_>> {
    let mut sections = Vec::new();
    let mut heading = "";
    let mut start = 0;
    for (event, range) in Parser::new(template).into_offset_iter() {
        if matches!(event, Event::Start(Tag::Heading { .. })) {
            sections.push(TemplateSection { heading, text: &template[start..range.start] });
            start = range.start;
            heading = &template[range];
        }
    }
    sections.push(TemplateSection { heading, text: &template[start..] });
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_text_goes_to_the_section_that_asks_for_it() {
        let template = "## Type of changes\n\n- [ ] Fix\n\n## Description\n\n<!-- Say why -->\n\n\
                        ## How has this been tested?\n\n## Checklist\n\n- [ ] I have read the guide\n";
        let expected = "## Type of changes\n\n- [ ] Fix\n\n## Description\n\n<!-- Say why -->\n\nCHANGE\n\n\
                        ## How has this been tested?\n\nPROOF\n\n## Checklist\n\n- [ ] I have read the guide";
        assert_eq!(fill(template, "CHANGE", "PROOF"), expected);
    }

    #[test]
    fn a_template_that_asks_for_neither_is_kept_whole_between_them() {
        let template = "- [ ] Signed\n\n<!--\n## Summary\n-->";
        assert_eq!(fill(template, "CHANGE", "PROOF"), format!("CHANGE\n\n{template}\n\nPROOF"));
        assert_eq!(fill("", "CHANGE", "PROOF"), "CHANGE\n\nPROOF");
    }

    #[test]
    fn settings_at_the_top_are_left_out() {
        assert_eq!(without_front_matter("---\nname: Usual\n---\n## Summary\n").trim(), "## Summary");
    }
}
