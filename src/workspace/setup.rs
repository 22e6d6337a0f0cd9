//! Installs what a workspace needs, again only when the files that decide it have changed.

use std::fs;

use bstr::ByteSlice;

use super::{Workspace, confinement::Need, environment::PYTHON_ENV, fill::literal_pattern};
use crate::{
    error::Result,
    model::{
        base::{
            files::is_setup_input,
            ids::{CommitId, Digest, TreeId},
            time::Period,
        },
        evidence::fault::Fault,
        terms::gate::{Gate, command_line},
    },
    sys::{files, git::records, process::Finished},
};

/// Ignore patterns for what setup created, which is no part of anyone's change.
pub const OUTPUTS: &str = "setup-outputs";
const STAMP: &str = "setup-stamp";
const TIMEOUT: Period = Period::minutes(30);

pub struct SetupFailure {
    pub cause: String,
    /// The command's run, if it came to one.
    pub finished: Option<Finished>,
}

impl Workspace<'_> {
    /// Fills the workspace and sets it up.
    pub fn prepare(&self, head: &CommitId, tree: &TreeId, progress: &dyn Fn(&str)) -> Result<Option<SetupFailure>> {
        self.fill_files(head, tree)?;
        // The work itself may be at fault, by pointing a submodule at a commit that nobody has.
        if let Err(error) = self.fill_submodules(tree) {
            return Ok(Some(SetupFailure { cause: Fault::from(error).message, finished: None }));
        }
        let policy = self.pool.policy;
        let python_env =
            policy.python_env.then(|| ["python3", "-m", "venv", "--clear", PYTHON_ENV].map(String::from).into());
        let commands: Vec<Vec<String>> = python_env.into_iter().chain(policy.setup.clone()).collect();
        if commands.is_empty() {
            return Ok(None);
        }
        let (stamp_file, stamp) = (self.slot.join(STAMP), self.inputs(&commands)?);
        if fs::read_to_string(&stamp_file).is_ok_and(|done| done == *stamp) {
            return Ok(None);
        }
        files::remove(&stamp_file)?;
        if policy.python_env {
            files::remove(&self.directory().join(PYTHON_ENV))?;
        }
        let failure = self.run_setup(&commands, progress)?;
        self.note_outputs()?;
        // Setup's edits to tracked files must not pass for an agent's, nor stand in for the tree under test.
        self.fill(head, tree)?;
        if failure.is_none() {
            files::write(&stamp_file, &*stamp)?;
        }
        Ok(failure)
    }

    fn run_setup(&self, commands: &[Vec<String>], progress: &dyn Fn(&str)) -> Result<Option<SetupFailure>> {
        for argv in commands {
            let command = command_line(argv);
            progress(&format!("setup: {command}"));
            let finished = self.run_with(Need::Dependencies, &Gate::for_command("setup", argv, TIMEOUT), |_| {})?;
            if !finished.ending.is_success() {
                let cause = format!("setup `{command}` failed: {}", finished.outcome());
                return Ok(Some(SetupFailure { cause, finished: Some(finished) }));
            }
        }
        Ok(None)
    }

    /// A digest of the manifests, the lockfiles, and any file that a setup command names.
    fn inputs(&self, commands: &[Vec<String>]) -> Result<Digest> {
        let words = commands.iter().flatten().flat_map(|argument| argument.split([' ', '=', ';']));
        let named: Vec<&str> = words.map(|word| word.trim_start_matches("./")).collect();
        let listing = self.checkout.git(["ls-files", "--stage", "-z"]).bytes()?;
        let path_of = |entry: &[u8]| entry.split_once_str("\t").map(|(_, path)| path.to_str_lossy().into_owned());
        let inputs = records(&listing)
            .filter(|entry| path_of(entry).is_some_and(|path| is_setup_input(&path) || named.contains(&path.as_str())));
        Ok(Digest::of_fields(inputs))
    }

    fn note_outputs(&self) -> Result<()> {
        let untracked = ["ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"];
        let mut patterns = fs::read(self.slot.join(OUTPUTS)).unwrap_or_default();
        for path in records(&self.checkout.git(untracked).bytes()?) {
            patterns.extend(literal_pattern(path));
            patterns.push(b'\n');
        }
        files::write(&self.slot.join(OUTPUTS), patterns)
    }
}
