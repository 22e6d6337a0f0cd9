//! The result of `import`, as text.

use super::apply::{Imported, ImportedPlan};
use crate::{
    model::{
        base::text::{count, join, some_of},
        campaign::next_steps::NextStep,
    },
    page::{Page, next_steps},
};

pub fn text(imported: &Imported) -> String {
    let Imported { dry_run, tools, settings, files, pitfalls, rules, meta_problems, plans, not_carried } = imported;
    let counts = [(pitfalls, "pitfall"), (rules, "rule"), (meta_problems, "meta-problem")];
    let records = join(counts.iter().filter(|(n, _)| **n > 0).map(|(n, noun)| count(**n, noun)));
    let opening = match (files.is_empty() && records.is_empty(), dry_run) {
        (true, _) => "Nothing is new from",
        (false, true) => "Would import from",
        (false, false) => "Imported from",
    };
    let mut page = Page::default();
    page.line(format!("{opening} {}", join(tools)));
    page.field(1, "config", settings.join("\n")).field(1, "files", some_of(files, 12)).field(1, "records", records);
    let mut last_file = None;
    for left in not_carried {
        if last_file.replace(&left.file) != Some(&left.file) {
            page.gap().hang("Not carried: ", &left.file);
        }
        page.hang("  - ", format!("{}: {}", left.what, left.why));
    }
    let step = |ImportedPlan { path, tasks, milestones }: &ImportedPlan| match milestones {
        0 => NextStep::new(
            format!("Have the planner complete the draft of {}", count(*tasks, "task")),
            &["git", "autopilot", "do", "--draft", path],
        ),
        _ => NextStep::new(
            format!("Start the charter of {}", count(*milestones, "milestone")),
            &["git", "autopilot", "do", "--plan", path],
        ),
    };
    next_steps::write(&mut page, &plans.iter().filter(|_| !dry_run).map(step).collect::<Vec<_>>());
    page.finish()
}
