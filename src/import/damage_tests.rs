//! A damaged file of another tool's is refused with the name of the field that is wrong.

use std::{fs, path::Path};

use crate::{error::Exit, model::base::time::Time};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/imports");

fn copy_directory(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_directory(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// Replaces `from` with `to` in one file of a project that has every tool's files.
#[track_caller]
fn assert_names_the_field(path: &str, from: &str, to: &str, field: &str) {
    let directory = tempfile::tempdir().unwrap();
    let project = directory.path();
    let samples = Path::new(SAMPLES);
    copy_directory(&samples.join("va"), project);
    for name in ["project.yaml", "eloop.yaml"] {
        fs::copy(samples.join(name), project.join(name)).unwrap();
    }
    let sound = fs::read_to_string(project.join(path)).unwrap();
    fs::write(project.join(path), sound.replace(from, to)).unwrap();

    let Err(error) = super::read(project, project, None, Time::default()) else { panic!("{path} was imported") };
    assert_eq!(error.cause.exit(), Exit::Usage, "{error}");
    assert!(error.message.contains(&format!("{path}: {field}")), "{error}");
    assert!(error.hint.unwrap().contains("nothing was written"));
}

#[test]
fn a_damaged_backlog_is_refused() {
    for (from, to, field) in [
        ("\"Failed\"", "\"Lost\"", "tasks[2].state"),
        ("\"P1\"", "\"high\"", "tasks[2].priority"),
        ("[\"SHOP-404\"]", "4", "tasks[3].dependsOn"),
        ("\"SHOP-005\"", "\"SHOP-003\"", "tasks[4].id"),
        ("opens it\" }\n  ]\n}\n", "", "tasks[4].verification"),
        ("[\"SHOP-404\"]", "[\"old/4 $(x)\"]", "task SHOP-003, dependsOn"),
    ] {
        assert_names_the_field("plan/state.json", from, to, field);
    }
}

#[test]
fn a_config_that_names_an_absent_backlog_is_refused() {
    assert_names_the_field(".va-auto-pilot/config.yaml", "state.json", "gone.json", "sprint.stateFile");
}

#[test]
fn damaged_knowledge_is_refused() {
    for (path, from, to, field) in [
        (".va-auto-pilot/pitfalls.json", "\"2026-01-06\"", "\"Tuesday\"", "entries[0].createdAt"),
        (".va-auto-pilot/pitfalls.json", "\"version\": 1", "\"version\": 2", "version"),
        (".va-auto-pilot/constraints/pf-009.yaml", "active", "alive", "governance.status"),
        (".va-auto-pilot/meta-problems.json", "\"title\"", "\"name\"", "entries[0]: missing field `title`"),
    ] {
        assert_names_the_field(path, from, to, field);
    }
}

#[test]
fn a_damaged_document_is_refused() {
    assert_names_the_field(".docstore/designs/orders.json", "design:", "", "id");
}

#[test]
fn a_damaged_charter_is_refused() {
    for (from, to, field) in [
        ("dependencies: [M01]", "dependencies: [M02]", "milestones[0].dependencies"),
        ("fast: sh check.sh, final: sh", "fast: ls | ls, final: sh", "milestones[1].job.test_commands.fast"),
        ("fast: sh check.sh, final: sh", "fast: ls 2>&1, final: sh", "milestones[1].job.test_commands.fast"),
        ("path: M01.txt", "path: ../M01.txt", "milestones[1].job.allowed_paths[0]"),
        ("continuous", "manual", "autonomy.mode"),
        ("non_goals", "nongoals", "nongoals"),
    ] {
        assert_names_the_field("project.yaml", from, to, field);
    }
}

#[test]
fn a_pipeline_that_names_an_absent_profile_is_refused() {
    assert_names_the_field("eloop.yaml", "consensus: judge", "consensus: jury", "pipeline.consensus");
}
