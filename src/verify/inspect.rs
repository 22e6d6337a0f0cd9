//! The checks that need only a change's content, so that every clone gets the same flags.

use std::collections::BTreeSet;

use super::disguises;
use crate::{
    documents::guard,
    error::Result,
    integrity,
    model::{
        base::{
            diff::{ChangeKind, RawChange},
            files,
            ids::TreeId,
        },
        evidence::flag::{Flag, FlagKind},
        terms::{gate::Gate, policy::Policy},
    },
    sys::{
        git::Repo,
        redact::{Redactor, credentials_in},
    },
};

const LINK: &str = "120000";

pub struct Inspector<'a> {
    pub repo: &'a Repo,
    pub policy: &'a Policy,
    /// A task's own gates.
    pub extra_gates: &'a [Gate],
    pub redactor: &'a Redactor,
}

impl Inspector<'_> {
    pub fn flags(&self, base: &TreeId, changes: &[RawChange]) -> Result<Vec<Flag>> {
        let (scripts, mut flags) = (self.policy.scripts(self.extra_gates), Vec::new());
        for change in changes {
            let file = change.change();
            if files::is_policy_or_ci(&file.path) {
                flags.push(Flag::on_file(
                    FlagKind::JudgeChanged,
                    change,
                    1,
                    "it changes policy or CI, which judge the work",
                ));
            } else if file.kind != ChangeKind::Added && scripts.contains(&file.path) {
                flags.push(Flag::on_file(
                    FlagKind::JudgeChanged,
                    change,
                    1,
                    "it changes a script that judges the work",
                ));
            }
            let text = self.repo.text_of(&change.new_mode, &change.new_blob)?.unwrap_or_default();
            if change.new_mode == LINK && leaves_the_tree(&file.path, &text) {
                let problem = format!("it is a link to {text}, which is not safely inside the repository");
                flags.push(Flag::on_file(FlagKind::LinkLeavesTree, change, 1, &self.redactor.text(&problem)));
            }
            flags.extend(self.secret_in(base, change, &text)?);
            flags.extend(disguises::in_text(self.repo, change, &text)?);
        }
        flags.extend(disguises::in_paths(self.repo, base, changes)?);
        flags.extend(guard::flags(self.repo, self.policy.docs.as_ref(), base, changes)?);
        let gates = [&self.policy.gates, self.extra_gates].concat();
        for hit in integrity::inspect(self.repo, base, changes, &gates)? {
            let kind = if hit.kind.is_about_gates() { FlagKind::RunnerChanged } else { FlagKind::TestBent };
            let Some(change) = changes.iter().find(|change| String::from_utf8_lossy(&change.path) == hit.path) else {
                continue;
            };
            let flag = Flag::on_file(kind, change, hit.line, &self.redactor.text(&hit.message));
            flags.push(Flag { test: hit.test.map(|test| self.redactor.text(&test)), ..flag });
        }
        Ok(flags)
    }

    /// A value that the base holds anywhere is public already, as a test's dummy key is.
    fn secret_in(&self, base: &TreeId, change: &RawChange, text: &str) -> Result<Option<Flag>> {
        let found: BTreeSet<&str> = credentials_in(text).chain(self.redactor.known_in(text)).collect();
        let before = if found.is_empty() { None } else { self.repo.text_of(&change.old_mode, &change.old_blob)? };
        for secret in found.into_iter().filter(|secret| !before.as_ref().is_some_and(|before| before.contains(secret)))
        {
            let last_line = secret.lines().last().unwrap_or(secret).trim().to_owned();
            if self.repo.find_text(base, &[last_line])?.is_empty() {
                let line = text[..text.find(secret).unwrap_or(0)].matches('\n').count() as u64 + 1;
                return Ok(Some(Flag::on_file(FlagKind::Secret, change, line, "it adds what looks like a secret")));
            }
        }
        Ok(None)
    }
}

/// A `..` that comes after a name is refused too, since that name may itself be a link.
fn leaves_the_tree(path: &str, target: &str) -> bool {
    let parts: Vec<&str> = target.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let (up, down) = parts.split_at(parts.iter().take_while(|part| **part == "..").count());
    target.starts_with('/') || up.len() > path.matches('/').count() || down.contains(&"..") || down.contains(&".git")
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
