//! The result of `import`, as text.

use super::{
    apply::{Imported, ImportedPlan},
    items::Skipped,
};
use crate::{
    model::{
        base::text::{count, join, some_of},
        campaign::next_steps::NextStep,
    },
    page::{Page, next_steps},
};

/// Says what was carried over, what was not, and how to start the imported plans.
pub fn text(imported: &Imported) -> String {
    let records = record_counts(imported);
    let opening = if imported.files.is_empty() && records.is_empty() {
        "Nothing is new from"
    } else if imported.dry_run {
        "Would import from"
    } else {
        "Imported from"
    };

    let mut page = Page::default();
    page.line(format!("{opening} {}", join(&imported.tools)));
    page.field(1, "config", imported.settings.join("\n"));
    page.field(1, "files", some_of(&imported.files, 12));
    page.field(1, "records", records);
    write_skipped(&mut page, &imported.not_carried);

    let mut steps = Vec::new();
    if !imported.dry_run {
        steps.extend(imported.plans.iter().map(step_that_starts));
    }
    next_steps::write(&mut page, &steps);
    page.finish()
}

fn record_counts(imported: &Imported) -> String {
    let kinds = [(imported.pitfalls, "pitfall"), (imported.rules, "rule"), (imported.meta_problems, "meta-problem")];
    let mut counts = Vec::new();
    for (number, noun) in kinds {
        if number > 0 {
            counts.push(count(number, noun));
        }
    }
    join(counts)
}

fn write_skipped(page: &mut Page, all_skipped: &[Skipped]) {
    for of_one_file in all_skipped.chunk_by(|earlier, later| earlier.file == later.file) {
        page.gap().hang("Not carried: ", &of_one_file[0].file);
        for skipped in of_one_file {
            page.hang("  - ", format!("{}: {}", skipped.what, skipped.why));
        }
    }
}

fn step_that_starts(plan: &ImportedPlan) -> NextStep {
    if plan.milestones == 0 {
        let action = format!("Have the planner complete the draft of {}", count(plan.tasks, "task"));
        NextStep::new(action, &["git", "autopilot", "do", "--draft", &plan.path])
    } else {
        let action = format!("Start the charter of {}", count(plan.milestones, "milestone"));
        NextStep::new(action, &["git", "autopilot", "do", "--plan", &plan.path])
    }
}
