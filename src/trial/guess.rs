//! Runs the detected gates, mends what can be mended by rule, and says what is left wrong.

use super::{GatesWithResults, Trial, likely_causes};
use crate::{
    check::passing_tests,
    config::{
        detect::{CheckKind, DetectedCheck},
        tried::TriedGates,
    },
    error::Result,
    model::{
        base::{files, paths, scope::is_within},
        evidence::gate_result::{GateResult, Outcome},
        terms::{gate::Gate, setup_step::SetupStep},
    },
    runner::context::StepContext,
    workspace::WorkspaceUse,
};

/// Each step that is left out means another run of the whole setup.
const MAX_STEPS_LEFT_OUT: usize = 4;

/// Projects commit these as the pattern of an ignored `.env`.
const ENV_TEMPLATES: [&str; 4] = [".env.example", ".env.sample", ".env.dist", ".env.template"];

/// What one run of the setup and of all the gates showed.
struct Round {
    tried: TriedGates,
    failed_step: Option<SetupStep>,
    runs: Vec<GateRun>,
}

struct GateRun {
    gate: Gate,
    kind: CheckKind,
    result: GateResult,
    /// Whether its runner got as far as running tests, so that a failure is the project's and not the command's.
    ran_tests: bool,
    /// The likely causes of its failure, in words.
    causes: Vec<String>,
}

pub fn try_and_mend(trial: &Trial, checks: &[DetectedCheck]) -> Result<GatesWithResults> {
    let guess = TriedGates::untried(trial.policy.gates.clone(), &trial.policy.workspace);
    let mut round = run_round(trial, guess, checks)?;
    if !trial.user_gave_the_setup() {
        round = without_failing_steps(trial, round, checks)?;
        round = with_env_from_its_template(trial, round, checks)?;
    }
    Ok(conclude(trial, round))
}

fn run_round(trial: &Trial, tried: TriedGates, checks: &[DetectedCheck]) -> Result<Round> {
    let mut round = Round { tried: tried.clone(), failed_step: None, runs: Vec::new() };
    if checks.is_empty() {
        return Ok(round);
    }
    trial.with_context(&tried, |ctx| {
        let commit = trial.request.commit;
        let tree = ctx.runtime.repo.tree_of(commit)?;
        let setup_failure = ctx.workspace(WorkspaceUse::Gate)?.prepare(commit, &tree, &|doing| ctx.progress(doing))?;
        for check in checks {
            let result = match &setup_failure {
                Some(failure) => ctx.result_without_setup(&check.gate, &tree, failure)?,
                None => ctx.gate_once(&check.gate, commit)?,
            };
            round.runs.push(describe_run(trial, ctx, check, result)?);
        }
        round.failed_step = setup_failure.and_then(|failure| failure.step);
        Ok(())
    })?;
    Ok(round)
}

fn describe_run(trial: &Trial, ctx: &StepContext, check: &DetectedCheck, result: GateResult) -> Result<GateRun> {
    let gate = check.gate.clone();
    let mut run = GateRun { gate, kind: check.kind, result, ran_tests: true, causes: Vec::new() };
    if run.result.outcome.is_pass() {
        return Ok(run);
    }
    let causes = likely_causes::of(ctx, trial.project, &run.gate, &run.result)?;
    let names_failing_tests = run.result.names_all_its_failures() && causes.is_empty();
    run.ran_tests = run.result.outcome == Outcome::Failed
        && (names_failing_tests || passing_tests::are_any(ctx, &run.gate, trial.request.commit)?);
    run.causes = causes.iter().map(ToString::to_string).collect();
    Ok(run)
}

impl Round {
    fn some_tests_pass(&self) -> bool {
        self.runs.iter().any(|run| run.kind == CheckKind::Test && run.result.outcome.is_pass())
    }

    fn passes(&self) -> usize {
        self.runs.iter().filter(|run| run.result.outcome.is_pass()).count()
    }
}

/// One project that cannot be installed must not keep the others from being tested.
fn without_failing_steps(trial: &Trial, whole: Round, checks: &[DetectedCheck]) -> Result<Round> {
    let mut tried = whole.tried.clone();
    let mut failed_step = whole.failed_step.clone();
    let mut steps_left_out = Vec::new();
    for _ in 0..MAX_STEPS_LEFT_OUT {
        let Some(failed) = failed_step else { break };
        // The step that makes a Python environment is the tool's own, and goes only with its folder.
        if failed.dir.is_none() && !tried.setup.contains(&failed) {
            break;
        }
        tried.setup.retain(|step| *step != failed && (failed.dir.is_none() || step.dir != failed.dir));
        tried.notes.not_run.push(format!("The setup step `{failed}` fails here, and is left out"));
        steps_left_out.push(failed);

        let mut round = run_round(trial, tried.clone(), checks)?;
        if round.some_tests_pass() {
            // Without its dependencies, a gate's failure says nothing about the project.
            for run in round.runs.iter_mut().filter(|run| lacks_its_setup(run, &steps_left_out)) {
                run.result.outcome = Outcome::CouldNotRun;
            }
            return Ok(round);
        }
        failed_step = round.failed_step;
    }
    Ok(whole)
}

/// A step at the top may serve any gate, so there a gate that got to run its tests is taken not to need it.
fn lacks_its_setup(run: &GateRun, steps_left_out: &[SetupStep]) -> bool {
    let serves_it = |step: &SetupStep| match &step.dir {
        Some(dir) => is_within(run.gate.folder(), dir),
        None => !run.ran_tests,
    };
    !run.result.outcome.is_pass() && steps_left_out.iter().any(serves_it)
}

/// The user's own `.env` may hold secrets, so it is never copied unasked. Its committed template holds none.
fn with_env_from_its_template(trial: &Trial, without: Round, checks: &[DetectedCheck]) -> Result<Round> {
    let mut steps = Vec::new();
    for run in without.runs.iter().filter(|run| run.kind != CheckKind::Lint && !run.result.outcome.is_pass()) {
        let folder = run.gate.folder();
        let has = |name: &&str| trial.project.has(&paths::join(folder, name));
        let Some(template) = ENV_TEMPLATES.into_iter().find(has) else { continue };
        let step = SetupStep { dir: run.gate.dir.clone(), command: ["cp", template, ".env"].map(String::from).into() };
        if !has(&".env") && !steps.contains(&step) && !without.tried.setup.contains(&step) {
            steps.push(step);
        }
    }
    if steps.is_empty() {
        return Ok(without);
    }

    let mut tried = without.tried.clone();
    for step in &steps {
        tried.notes.remarks.push(format!("The gates need a .env, so setup has `{step}`"));
    }
    tried.setup.splice(0..0, steps);
    let with = run_round(trial, tried, checks)?;
    Ok(if with.passes() > without.passes() { with } else { without })
}

/// What becomes of a detected gate.
enum Fate {
    Kept,
    Advisory,
    LeftOut,
    /// It stays, and shows that the guess is wrong.
    Failure,
}

impl Round {
    fn has_a_test_gate(&self) -> bool {
        self.runs.iter().any(|run| run.kind == CheckKind::Test && run.gate.required)
    }

    fn fate_of(&self, run: &GateRun, trial: &Trial) -> Fate {
        if run.result.outcome.is_pass() {
            return Fate::Kept;
        }
        if self.failed_step.is_some() {
            return Fate::Failure;
        }

        let could_not_run = run.result.outcome == Outcome::CouldNotRun;
        if !could_not_run && trial.request.gates_to_be_fixed.contains(&run.gate.name) {
            return Fate::Kept;
        }
        if run.kind == CheckKind::Test {
            return match could_not_run {
                true if self.some_tests_pass() => Fate::LeftOut,
                false if run.ran_tests => Fate::Kept,
                _ => Fate::Failure,
            };
        }

        let some_gate_passes = self.runs.iter().any(|other| other.gate.required && other.result.outcome.is_pass());
        if !self.has_a_test_gate() && !some_gate_passes {
            return Fate::Failure;
        }
        if could_not_run { Fate::LeftOut } else { Fate::Advisory }
    }
}

/// Applies each gate's fate, and lists the failures that only other commands can mend.
fn conclude(trial: &Trial, round: Round) -> GatesWithResults {
    let mut tried = TriedGates { gates: Vec::new(), ..round.tried.clone() };
    let mut results = Vec::new();
    for run in &round.runs {
        let mut gate = run.gate.clone();
        let name = &run.gate.name;
        let detail = &run.result.detail;
        match round.fate_of(run, trial) {
            Fate::Kept if run.kind == CheckKind::Test && run.result.tests == Some(0) => {
                tried.notes.remarks.push(format!("Gate {name} runs no test"));
            }
            Fate::Kept => {
                tried.notes.remarks.extend(run.causes.iter().map(|cause| format!("Gate {name} fails: {cause}")));
            }
            Fate::Advisory => {
                gate.required = false;
                tried
                    .notes
                    .remarks
                    .push(format!("Gate {name} is advisory, since it fails before any change ({detail})"));
            }
            Fate::LeftOut => {
                let line = gate.line_from_the_top();
                tried.notes.not_run.push(format!("`{line}` cannot run here ({detail}), and is left out"));
                continue;
            }
            Fate::Failure => tried.failures.push(failure_in_words(run, round.failed_step.is_some())),
        }
        tried.gates.push(gate);
        results.push(run.result.clone());
    }
    // A failed setup is the failure of every gate.
    tried.failures.dedup();

    if tried.gates.is_empty() {
        tried.failures.push("No test command was found".into());
    } else if !round.has_a_test_gate() && trial.project.paths().any(files::has_test_name) {
        tried.failures.push("The project has test files, and no gate that runs tests was found".into());
    } else if !tried.gates.iter().any(|gate| gate.required) {
        tried.failures.push("Every gate that was found is advisory".into());
    }
    GatesWithResults { tried, results }
}

fn failure_in_words(run: &GateRun, is_the_setups: bool) -> String {
    let mut sentence = if is_the_setups {
        format!("The {}", run.result.detail)
    } else {
        format!("`{}` fails before any change ({})", run.gate.line_from_the_top(), run.result.detail)
    };
    for cause in &run.causes {
        sentence += &format!(": {cause}");
    }
    sentence
}
