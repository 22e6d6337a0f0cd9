//! The gates of a campaign: the configured ones, or else what a trial made of the detected ones.

use super::{
    any_gates_and_workspace,
    detect::{self, CheckKind, Detected, DetectedCheck, Project},
    settings::Settings,
    tried::TrialFile,
};
use crate::{
    error::Result,
    model::{
        base::text::some_of,
        terms::{
            gate::{Gate, Stage},
            policy::{GateNotes, WorkspacePolicy},
        },
    },
    sys::git::Repo,
};

const MAX_SPARE_GATES: usize = 8;

pub struct CampaignGates {
    /// There may be none.
    pub gates: Vec<Gate>,
    pub spare_gates: Vec<Gate>,
    pub workspace: WorkspacePolicy,
    pub notes: GateNotes,
    /// Reasons to think that the gates are wrong or too few. There are none for configured gates.
    pub doubts: Vec<String>,
    /// Whether a trial has shown that the gates work.
    pub have_passed_a_trial: bool,
    /// Whether a trial changed the gates or the setup, so that `verify` would ask for others until they are saved.
    pub differ_from_detection: bool,
}

impl CampaignGates {
    pub fn of(repo: &Repo, settings: &Settings, project: &Project) -> Result<Self> {
        let (gates, workspace) = any_gates_and_workspace(settings, project)?;
        // Configured gates do not depend on detection, so a file that it cannot read is no error here.
        let detected = detect::detect(project, true).unwrap_or_default();
        let notes = GateNotes { not_run: detected.not_run.clone(), ..GateNotes::default() };
        let mut found = Self {
            gates,
            spare_gates: Vec::new(),
            workspace,
            notes,
            doubts: Vec::new(),
            have_passed_a_trial: false,
            differ_from_detection: false,
        };
        if settings.gates.is_none() {
            found.take_in_the_trial(repo, &detected)?;
        }
        // A person or an agent may have made a gate of a command that detection left out.
        for gate in &found.gates {
            let start = format!("`{}` {}", gate.line(), detect::NO_KNOWN_CHECK);
            found.notes.not_run.retain(|sentence| !sentence.starts_with(&start));
        }
        found.spare_gates = spare_gates(&detected, &found.gates);
        Ok(found)
    }

    fn take_in_the_trial(&mut self, repo: &Repo, detected: &Detected) -> Result<()> {
        let tried = TrialFile::of(repo, &self.gates, &self.workspace)?.read();
        if tried.as_ref().is_none_or(|tried| tried.notes.proposed_by.is_none()) {
            self.notes.remarks.extend(origin_in_words(&detected.checks));
            self.doubts.extend_from_slice(&detected.doubts);
        }
        let Some(tried) = tried else { return Ok(()) };

        let workspace = tried.workspace(&self.workspace);
        self.differ_from_detection = tried.gates != self.gates || workspace != self.workspace;
        self.have_passed_a_trial = tried.failures.is_empty();
        self.workspace = workspace;
        self.gates = tried.gates;
        self.notes.proposed_by = tried.notes.proposed_by;
        self.notes.remarks.extend(tried.notes.remarks);
        self.notes.not_run.splice(0..0, tried.notes.not_run);
        self.doubts.extend(tried.failures);
        Ok(())
    }
}

/// Says which files declare the checks, and which checks are only the usual ones of their stack.
fn origin_in_words(checks: &[DetectedCheck]) -> Vec<String> {
    let mut files = Vec::new();
    let mut guessed = Vec::new();
    for check in checks {
        match &check.declared_in {
            Some(file) if files.contains(&file) => {}
            Some(file) => files.push(file),
            None => guessed.push(&check.gate.name),
        }
    }

    let mut sentences = Vec::new();
    if !files.is_empty() {
        sentences.push(format!("Read from {}", some_of(&files, 4)));
    }
    if !guessed.is_empty() {
        sentences.push(format!("Guessed from the kind of project: {}", some_of(&guessed, 6)));
    }
    sentences
}

/// Returns the detected checks that run or build the code, and that are not among the gates.
fn spare_gates(detected: &Detected, gates: &[Gate]) -> Vec<Gate> {
    let mut spare_gates: Vec<Gate> = Vec::new();
    for check in detected.checks.iter().chain(&detected.spare_checks) {
        let candidate = &check.gate;
        let is_the_same = |gate: &Gate| gate.line_from_the_top() == candidate.line_from_the_top();
        if check.kind == CheckKind::Lint || !candidate.required || gates.iter().chain(&spare_gates).any(is_the_same) {
            continue;
        }
        // A name that is too long for the prefix, or is taken, costs only this spare gate.
        let Ok(name) = format!("spare-{}", candidate.name).parse() else { continue };
        if !gates.iter().chain(&spare_gates).any(|gate| gate.name == name) {
            // A build has no tests' effects, so it runs at the end whether or not the gates miss a file.
            let stage = if check.kind == CheckKind::Build { Stage::Final } else { Stage::Fast };
            spare_gates.push(Gate { name, stage, ..candidate.clone() });
        }
    }
    spare_gates.truncate(MAX_SPARE_GATES);
    spare_gates
}
