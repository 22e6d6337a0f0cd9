//! A report as one self-contained HTML page, and as Markdown for a pull request.

use minijinja::{Environment, UndefinedBehavior, value::Serde};
use serde_json::Value;

use super::{CampaignReport, Outline};
use crate::{
    error::{Context, Result},
    model::base::text::{self, harmless},
    sys::private_text,
};

const TEMPLATES: [(&str, &str); 3] = [
    ("style.css", include_str!("style.css")),
    ("outline.html", include_str!("outline.html")),
    ("report.html", include_str!("report.html")),
];

/// GitHub refuses a description of over 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 60_000;

/// `context` has a `report` or a `review`, and may have a `bundle`.
pub fn html(context: Value) -> Result<String> {
    render(&[], "report.html", &context)
}

/// Every value in a template that is named `.html` is escaped.
pub fn render(more: &[(&str, &str)], name: &str, context: &Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    let page = TEMPLATES.iter().chain(more).try_for_each(|(name, text)| environment.add_template(name, text));
    let page = page.and_then(|()| environment.get_template(name)?.render(Serde(context)));
    Ok(harmless(&page.context("cannot render a page")?))
}

pub fn markdown(report: &CampaignReport) -> String {
    let Outline { title, facts, sections, commands } = &report.outline;
    let plain = |words: &str| text::markdown(&private_text::reveal(words));
    let mut page = format!("## {}\n\n", plain(title));
    page.extend(facts.iter().map(|(label, text)| format!("- **{label}**: {}\n", plain(text))));
    for section in sections {
        page += &format!("\n### {}\n\n", section.heading);
        for entry in &section.entries {
            page += &format!("- **{}**: {}\n", plain(&entry.label), plain(&entry.text));
            page.extend(entry.details.iter().map(|detail| format!("  - {}\n", plain(detail))));
        }
    }
    if page.len() > MAX_MARKDOWN_BYTES {
        page.truncate(page[..page.floor_char_boundary(MAX_MARKDOWN_BYTES)].rfind('\n').unwrap_or(0));
        page += "\n\nThis is cut to fit. `git autopilot report` has the rest.\n";
    }
    page.extend(commands.first().map(|(label, line)| format!("\n{}:\n\n    {line}\n", plain(label))));
    page
}
