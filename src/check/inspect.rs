//! The checks that need only a change's content, so that every clone gets the same flags.

use std::collections::BTreeSet;

use super::disguises;
use crate::{
    documents::guard,
    error::Result,
    integrity,
    model::{
        base::{
            diff::{Candidate, ChangeKind, RawChange},
            file_mode, files,
            ids::TreeId,
        },
        evidence::flag::{Flag, FlagKind},
        terms::{gate::Gate, policy::Policy},
    },
    sys::{
        git::Repo,
        redact::{Redactor, credentials_in},
    },
    toolchain::scripts,
};

/// Reads changes for flags under one policy.
pub struct Inspector<'a> {
    pub repo: &'a Repo,
    pub policy: &'a Policy,
    /// A task's own gates.
    pub extra_gates: &'a [Gate],
    pub redactor: &'a Redactor,
}

impl Inspector<'_> {
    pub fn flags_on(&self, candidate: &Candidate) -> Result<Vec<Flag>> {
        let base_tree = self.repo.tree_of(&candidate.base)?;
        let changes = self.repo.raw_changes(&candidate.base, &candidate.commit)?;
        self.flags(&base_tree, &changes)
    }

    pub(super) fn flags(&self, base: &TreeId, changes: &[RawChange]) -> Result<Vec<Flag>> {
        let scripts = scripts::of_policy(self.policy, self.extra_gates);
        let mut flags = Vec::new();
        for change in changes {
            let text = self.repo.text_of(&change.new_mode, &change.new_blob)?.unwrap_or_default();
            flags.extend(changed_judge(change, &scripts));
            flags.extend(self.unsafe_link(change, &text));
            flags.extend(self.secret_in(base, change, &text)?);
            flags.extend(disguises::in_text(self.repo, change, &text)?);
        }
        flags.extend(disguises::in_paths(self.repo, base, changes)?);
        flags.extend(guard::flags(self.repo, self.policy.docs.as_ref(), base, changes)?);
        flags.extend(self.weakened_tests_and_gates(base, changes)?);
        Ok(flags)
    }

    fn unsafe_link(&self, change: &RawChange, target: &str) -> Option<Flag> {
        if change.new_mode != file_mode::LINK || !leaves_the_tree(&change.change().path, target) {
            return None;
        }
        let problem = format!("it is a link to {target}, which is not safely inside the repository");
        Some(Flag::on_file(FlagKind::LinkLeavesTree, change, 1, &self.redactor.text(&problem)))
    }

    /// A value that the base holds anywhere is public already, as a test's dummy key is.
    fn secret_in(&self, base: &TreeId, change: &RawChange, text: &str) -> Result<Option<Flag>> {
        let secrets: BTreeSet<&str> = credentials_in(text).chain(self.redactor.known_in(text)).collect();
        if secrets.is_empty() {
            return Ok(None);
        }
        let old_text = self.repo.text_of(&change.old_mode, &change.old_blob)?;
        for secret in secrets {
            if old_text.as_ref().is_some_and(|old_text| old_text.contains(secret)) {
                continue;
            }
            let last_line = secret.lines().last().unwrap_or(secret).trim().to_owned();
            if self.repo.find_text(base, &[last_line])?.is_empty() {
                let offset = text.find(secret).unwrap_or(0);
                let line = text[..offset].matches('\n').count() as u64 + 1;
                return Ok(Some(Flag::on_file(FlagKind::Secret, change, line, "it adds what looks like a secret")));
            }
        }
        Ok(None)
    }

    fn weakened_tests_and_gates(&self, base: &TreeId, changes: &[RawChange]) -> Result<Vec<Flag>> {
        let gates = [&self.policy.gates, self.extra_gates].concat();
        let mut flags = Vec::new();
        for hit in integrity::inspect(self.repo, base, changes, &gates)? {
            let Some(change) = changes.iter().find(|change| String::from_utf8_lossy(&change.path) == hit.path) else {
                continue;
            };
            let mut flag = Flag::on_file(hit.kind.flag_kind(), change, hit.line, &self.redactor.text(&hit.message));
            flag.test = hit.test.map(|test| self.redactor.text(&test));
            flags.push(flag);
        }
        Ok(flags)
    }
}

/// Flags a change to a file that judges the work.
fn changed_judge(change: &RawChange, scripts: &[String]) -> Option<Flag> {
    let file = change.change();
    let problem = if files::is_policy_or_ci(&file.path) {
        "it changes policy or CI, which judge the work"
    } else if file.kind != ChangeKind::Added && scripts.contains(&file.path) {
        "it changes a script that judges the work"
    } else {
        return None;
    };
    Some(Flag::on_file(FlagKind::JudgeChanged, change, 1, problem))
}

/// A `..` that comes after a name is refused too, since that name may itself be a link.
fn leaves_the_tree(link_path: &str, target: &str) -> bool {
    if target.starts_with('/') {
        return true;
    }
    let parts: Vec<&str> = target.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let levels_up = parts.iter().take_while(|part| **part == "..").count();
    let depth_of_link = link_path.matches('/').count();
    let way_down = &parts[levels_up..];
    levels_up > depth_of_link || way_down.contains(&"..") || way_down.contains(&".git")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_link_stays_inside_only_by_a_plain_relative_path() {
        for (target, leaves) in [
            ("b", false),
            ("../README.md", false),
            ("../..", true),
            ("/etc/hosts", true),
            ("up/../..", true),
            ("../.git/config", true),
        ] {
            assert_eq!(super::leaves_the_tree("docs/link", target), leaves, "{target}");
        }
    }
}
