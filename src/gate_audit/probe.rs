//! Runs the gates on code that was broken on purpose, to see which of them notice.

use super::{Audited, Soundness};
use crate::{
    check::Checker,
    config::detect::Project,
    error::{Error, Result},
    model::{
        base::{files, ids::CommitId},
        evidence::gate_result::{GateResult, Outcome},
        terms::policy::Policy,
    },
    sys::git::{Edits, Repo},
    toolchain::{runners, scripts},
};

/// No language takes this for a program.
const BROKEN: &str = "}{ )( this file was broken to probe the gates \"\n";

const MAX_BROKEN_FILES: usize = 5000;

/// Updates the status of each gate that reading found sound. `gates` is in the order of the policy's gates.
pub fn run(
    checker: &Checker,
    policy: &Policy,
    project: &Project,
    head: &CommitId,
    gates: &mut [Audited],
) -> Result<()> {
    let broken_commit = commit_broken_code(checker.repo, policy, project, head)?;
    let on_whole_code = checker.gates(policy, head)?;
    let on_broken_code = checker.gates(policy, &broken_commit)?;

    for (audited, (whole, broken)) in gates.iter_mut().zip(on_whole_code.into_iter().zip(on_broken_code)) {
        if audited.is_sound() {
            (audited.status, audited.detail) = compare(whole, broken);
        }
    }
    Ok(())
}

fn commit_broken_code(repo: &Repo, policy: &Policy, project: &Project, head: &CommitId) -> Result<CommitId> {
    let mut executed_by_gates = scripts::of_policy(policy, &[]);
    executed_by_gates.extend(scripts::tests_named_by(&policy.gates));

    let code = project.files().filter(|path| is_code(path, &executed_by_gates)).take(MAX_BROKEN_FILES);
    let edits: Edits = code.map(|path| (path.to_owned(), Some(BROKEN.into()))).collect();
    if edits.is_empty() {
        return Err(Error::usage("the last commit has no code to break").hint("run the audit without --probe"));
    }

    let objects = repo.objects();
    let tree = objects.edit_tree(Some(&repo.tree_of(head)?), &edits)?;
    objects.write_commit(&tree, &[head], &repo.record_author(), "Probe")
}

/// Whether the file is what the gates are meant to judge. Breaking their own parts would show nothing.
fn is_code(path: &str, executed_by_gates: &[String]) -> bool {
    let is_hidden = path.starts_with('.') || path.contains("/.");
    let is_setting = is_hidden || files::is_setup_input(path) || runners::is_config(path);
    let is_part_of_a_gate = files::is_test(path) || executed_by_gates.iter().any(|executed| executed == path);
    let is_prose = path.ends_with(".md") || path.starts_with("LICENSE");
    !is_setting && !is_part_of_a_gate && !is_prose
}

fn compare(whole: GateResult, broken: GateResult) -> (Soundness, String) {
    match (whole.outcome, broken.outcome) {
        (Outcome::CouldNotRun, _) => (Soundness::CannotRun, whole.detail),
        (Outcome::Failed, _) => (Soundness::Sound, "it fails already, so the probe shows nothing".into()),
        (_, Outcome::CouldNotRun) => (Soundness::Sound, format!("the probe shows nothing, since {}", broken.detail)),
        (_, Outcome::Failed) => (Soundness::Sound, "it noticed broken code".into()),
        _ => (Soundness::Blind, "it passed with every source file broken".into()),
    }
}
