//! Reads JUnit XML, which many runners can write.

use super::{RunnerReport, names::SEPARATOR};

/// Adds the tests of one file. If it is not XML, they are missing from the report.
pub fn read(xml: &str, report: &mut RunnerReport) {
    let Ok(document) = roxmltree::Document::parse(xml) else {
        report.stopped_early = true;
        return;
    };
    // A file with no test in it still says that none ran.
    report.count_ran(0);
    report.count_failed(0);

    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        if case.children().any(|child| child.has_tag_name("skipped")) {
            report.skipped_count += 1;
            continue;
        }
        let name = case.attribute("name").unwrap_or_default();
        report.count_ran(1);
        report.ran.push(name);

        if case.children().any(|child| matches!(child.tag_name().name(), "failure" | "error")) {
            report.count_failed(1);
            match case.attribute("classname") {
                None | Some("") => report.failing.push(name),
                Some(class) => report.failing.push(format!("{class}{SEPARATOR}{name}")),
            }
        }
    }
}
