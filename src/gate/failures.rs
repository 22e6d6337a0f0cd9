//! Gives each failure of a run one name, which is the same in the next run.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use crate::{
    model::{
        base::text::{clip, pattern},
        evidence::gate_result::{Failures, Naming},
    },
    sys::redact::Redactor,
    toolchain::output::{RunnerReport, names::numbered_apart},
};

const MAX_NAME_CHARS: usize = 200;

/// Python shows an object's address when it is a parameter of a subtest.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r" at 0x[0-9a-fA-F]+"));

/// `directory` is where the gate ran. The next run may be in another.
pub fn named(reports: &[RunnerReport], directory: &Path, redactor: &Redactor) -> Failures {
    let directory = format!("{}/", directory.display());
    let mut count = 0;
    let mut names = Vec::new();
    let mut naming = Naming::Complete;
    for report in reports {
        count += report.number_of_failures() as usize;
        naming = naming.min(report.naming());
        for name in report.failing.iter().chain(report.broken.iter()) {
            let name = name.replace(&directory, "");
            let name = ADDRESS.replace_all(&name, "");
            names.push(clip(&redactor.text(&name), MAX_NAME_CHARS));
        }
    }
    if count == 0 {
        return Failures::default();
    }

    let mut names = numbered_apart(names);
    if names.len() > Failures::MAX_NAMES {
        names.truncate(Failures::MAX_NAMES);
        naming = Naming::Unreliable;
    }
    Failures { count, names, naming }
}
