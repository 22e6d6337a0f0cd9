//! Finds a project's gates and setup in a commit's tree, which is what the gates will run on.
//!
//! `layout` finds the subprojects, and `ci` the jobs that the repository declares. `steps` reads each command of a job,
//! following the `scripts` that it calls. `choice` takes the checks among them, and asks `stacks` for the usual command
//! wherever none is declared. Nothing but the tree is looked at, since `verify` must get the same result elsewhere.

mod affecting_paths;
mod candidates;
mod choice;
mod ci;
mod doubts;
mod gates;
mod layout;
mod not_run;
mod project;
#[cfg(test)]
pub mod sample;
mod scripts;
mod setup;
mod stacks;
mod steps;
#[cfg(test)]
mod tests;
mod tree;

pub use project::Project;

use crate::{
    error::Result,
    model::{
        base::text,
        terms::{gate::Gate, setup_step::SetupStep},
    },
};
use layout::Layout;
use steps::Reader;
use tree::Tree;

pub const STACKS: &str = "Cargo, npm, pnpm, yarn, bun, Deno, Python, Go, Maven, Gradle, Ruby, PHP, .NET, CMake, Meson, Autotools, Make and just";

/// Why a command that detection does not understand is left out.
pub const NO_KNOWN_CHECK: &str = "is no known check";

/// The gates and setup of all of a project's stacks.
#[derive(Default)]
pub struct Detected {
    pub checks: Vec<DetectedCheck>,
    /// Checks that are no gates, and that may see source which the gates miss.
    pub spare_checks: Vec<DetectedCheck>,
    pub setup: Vec<SetupStep>,
    pub ignore: Vec<String>,
    pub python: bool,
    /// What the project's CI does and no gate will, a sentence each.
    pub not_run: Vec<String>,
    /// Reasons to think that the gates are wrong or too few, a sentence each.
    pub doubts: Vec<String>,
}

/// A gate that was detected.
#[derive(Clone, Debug)]
pub struct DetectedCheck {
    pub gate: Gate,
    pub kind: CheckKind,
    /// The file that declares the command. With none, it is the usual one of its stack.
    pub declared_in: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckKind {
    Test,
    Build,
    Types,
    /// A linter, or a check of formatting.
    Lint,
}

impl Detected {
    pub fn gates(&self) -> Vec<Gate> {
        self.checks.iter().map(|check| check.gate.clone()).collect()
    }
}

/// `wants_gates` is false if the config has gates of its own, so that only the setup is needed.
pub fn detect(project: &Project, wants_gates: bool) -> Result<Detected> {
    let tree = Tree::new(project);
    tree.require_valid_top_manifests()?;
    let mut layout = Layout::of(&tree);

    let mut detected = Detected::default();
    if wants_gates {
        layout.assign_test_files(&tree);
        let reader = Reader::new(&tree, &layout);
        let pipeline = ci::read(&tree);
        let choice = choice::choose(&reader, &pipeline);
        detected.checks = gates::checks(&reader, &choice.taken);
        detected.spare_checks = gates::checks(&reader, &choice.spare);
        setup::add_for_gates(&tree, &layout, &choice, &mut detected);
        detected.doubts = doubts::about(&reader, &pipeline, &choice);
        detected.not_run = not_run::sentences(&pipeline, &choice);
    } else {
        setup::add_for_the_top(&tree, &layout, &mut detected);
    }
    tree.into_read_result()?;
    Ok(detected)
}

/// Whether a gate only lints. A stored gate has no kind, so its name has to tell, as that of a detected one does.
pub fn is_linter(gate: &Gate) -> bool {
    // The name of a project's test gate starts with its folder, which may be called anything.
    if gate.name.ends_with("-test") {
        return false;
    }
    let words = text::words(&gate.name.replace('_', " "));
    gate.name.contains("lint") || ["fmt", "format", "style"].iter().any(|word| words.contains(*word))
}
