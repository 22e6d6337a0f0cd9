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

/// Renders the report's page. `context` has a `report` or a `review`, and may have a `bundle`.
pub fn html(context: Value) -> Result<String> {
    render(&[], "report.html", &context)
}

/// Renders a template, which may include the report's own. Every value in a template that is named `.html` is escaped.
pub fn render(extra_templates: &[(&str, &str)], name: &str, context: &Value) -> Result<String> {
    const FAILURE: &str = "cannot render a page";
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    for (name, source) in TEMPLATES.iter().chain(extra_templates) {
        environment.add_template(name, source).context(FAILURE)?;
    }
    let template = environment.get_template(name).context(FAILURE)?;
    let page = template.render(Serde(context)).context(FAILURE)?;
    Ok(harmless(&page))
}

pub fn markdown(report: &CampaignReport) -> String {
    let Outline { title, facts, sections, commands } = &report.outline;
    let mut page = format!("## {}\n\n", escape_markdown(title));
    for (label, text) in facts {
        page += &format!("- **{label}**: {}\n", escape_markdown(text));
    }
    for section in sections {
        page += &format!("\n### {}\n\n", section.heading);
        for entry in &section.entries {
            page += &format!("- **{}**: {}\n", escape_markdown(&entry.label), escape_markdown(&entry.text));
            for detail in &entry.details {
                page += &format!("  - {}\n", escape_markdown(detail));
            }
        }
    }

    if page.len() > MAX_MARKDOWN_BYTES {
        let limit = page.floor_char_boundary(MAX_MARKDOWN_BYTES);
        let end_of_last_whole_line = page[..limit].rfind('\n').unwrap_or(0);
        page.truncate(end_of_last_whole_line);
        page += "\n\nThis is cut to fit. `git autopilot report` has the rest.\n";
    }
    if let Some((label, command)) = commands.first() {
        page += &format!("\n{}:\n\n    {command}\n", escape_markdown(label));
    }
    page
}

/// Reveals private text before it escapes, so that the revealed text is escaped too.
fn escape_markdown(words: &str) -> String {
    text::markdown(&private_text::reveal(words))
}
