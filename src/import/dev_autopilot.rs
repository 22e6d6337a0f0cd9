//! dev-autopilot: a charter, or one job, becomes a charter. Its first job supplies the gates, agents and limits.

use std::{collections::BTreeMap, num::NonZeroU32};

use serde::Deserialize;
use serde_json::Value;

use super::{
    ImportedItems, safe_name,
    source::{ImportFile, RequiredText, Rest},
};
use crate::{
    error::Result,
    model::{
        base::{diff::MAX_FILES, ids::RecordId, scope::Scope},
        terms::{
            charter::{self, Invariant},
            gate::{Gate, Stage},
            plan::Plan,
            profile::{AgentKind, Dialect, Profile},
        },
    },
};

/// The one value that each key of `autonomy` may have. This tool always works so.
const AUTONOMY: [(&str, &str); 6] = [
    ("mode", "continuous"),
    ("ask_questions", "false"),
    ("ambiguity_policy", "safest_reversible_assumption"),
    ("destructive_actions", "deny"),
    ("overwrite_policy", "version_outputs"),
    ("human_gate", "release_only"),
];

const CAST: [(&str, &str); 4] =
    [("codex", "implementer"), ("agy", "auditor"), ("claude_reviewer", "reviewer"), ("claude_supervisor", "planner")];

/// The settings of a job that have no counterpart, and why.
const WITHOUT_COUNTERPART: [(&str, &str); 12] = [
    ("repository", "the work is on the repository that you import into"),
    ("gates/allow_network", "`network = false` on a gate does that, and needs the sandbox"),
    ("gates/allow_git_writes", "an agent has a git directory of its own"),
    ("gates/require_clean_baseline", "a gate that fails on the base always stops a campaign"),
    ("gates/max_context_bytes", "prompts have fixed limits"),
    ("retry_policy/jitter_fraction", "waits double from the first delay, with jitter of their own"),
    ("review/repair_malformed_output_once", "a reply always gets one request to repair it"),
    ("review/require_agy", "the audit always runs"),
    ("evidence/generate_bundle", "every milestone gets a bundle"),
    ("evidence/enforce_acceptance", "acceptance is always enforced"),
    ("evidence/bundle_directory", "`git autopilot bundle create --out PATH` says where a bundle goes"),
    ("evidence/milestone_id", "a bundle is named for its milestone"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Charter {
    project_id: RequiredText,
    title: RequiredText,
    mission: RequiredText,
    definition_of_done: Vec<RequiredText>,
    #[serde(default)]
    non_goals: Vec<String>,
    #[serde(default)]
    autonomy: BTreeMap<String, Value>,
    milestones: Vec<Milestone>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Milestone {
    milestone_id: String,
    title: RequiredText,
    objective: RequiredText,
    #[serde(default)]
    dependencies: Vec<String>,
    job: Job,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Job {
    name: RequiredText,
    objective: RequiredText,
    #[serde(default, rename = "repository")]
    _repository: String,
    #[serde(default)]
    scientific_invariants: Vec<String>,
    allowed_paths: Vec<AllowedPath>,
    test_commands: Commands,
    #[serde(default)]
    agents: BTreeMap<String, Agent>,
    #[serde(default)]
    retry_policy: Limits,
    #[serde(default)]
    gates: Limits,
    #[serde(default)]
    review: Limits,
    #[serde(default)]
    evidence: Limits,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum AllowedPath {
    File { path: String },
    Tree { path: String },
    Glob { pattern: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Commands {
    baseline: Option<RequiredText>,
    fast: RequiredText,
    r#final: RequiredText,
    #[serde(default)]
    allow_shell: bool,
}

#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Agent {
    command: Vec<String>,
    timeout_seconds: Option<NonZeroU32>,
    #[serde(default)]
    allowed_environment: Vec<String>,
}

/// The keys of a job's four small tables that carry over.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
struct Limits {
    delays_seconds: Vec<f64>,
    max_attempts: Option<u32>,
    max_changed_files: Option<NonZeroU32>,
    max_correction_rounds: Option<u32>,
    required_score: Option<f64>,
    #[serde(flatten)]
    rest: Rest,
}

/// A job, and where it is in its file.
struct Placed<'a> {
    source: &'a ImportFile,
    field: String,
    job: &'a Job,
}

impl Placed<'_> {
    fn scope(&self) -> Result<Vec<String>> {
        let pattern = |(at, allowed): (usize, &AllowedPath)| {
            let (AllowedPath::File { path } | AllowedPath::Tree { path } | AllowedPath::Glob { pattern: path }) =
                allowed;
            let checked = Scope::check(path).map(|()| path.clone());
            checked.map_err(|problem| self.source.damaged(format!("{}allowed_paths[{at}]", self.field), problem))
        };
        match self.job.allowed_paths.is_empty() {
            true => Err(self.source.damaged(format!("{}allowed_paths", self.field), "it is empty")),
            false => self.job.allowed_paths.iter().enumerate().map(pattern).collect(),
        }
    }

    /// Scores here are whole numbers.
    fn required_score(&self) -> Result<Option<u32>> {
        match self.job.evidence.required_score {
            Some(score) if !(0.0..=100.0).contains(&score) => {
                Err(self.source.damaged(format!("{}evidence.required_score", self.field), "it is out of 100"))
            }
            score => Ok(score.map(|score| score.ceil() as u32)),
        }
    }

    fn known_keys(&self) -> Result<()> {
        let Job { retry_policy, gates, review, evidence, .. } = self.job;
        let tables = [("retry_policy", retry_policy), ("gates", gates), ("review", review), ("evidence", evidence)];
        let mut keys =
            tables.iter().flat_map(|(name, table)| table.rest.keys().map(move |key| format!("{name}/{key}")));
        match keys.find(|key| !WITHOUT_COUNTERPART.iter().any(|(known, _)| known == key)) {
            Some(key) => {
                Err(self.source.damaged(format!("{}{}", self.field, key.replace('/', ".")), "there is no such key"))
            }
            None => Ok(()),
        }
    }

    fn gate(&self, name: &'static str, RequiredText(line): &RequiredText, stage: Stage) -> Result<Gate> {
        let gate = Gate { stage, ..Gate::new(safe_name(name), Vec::new()) };
        let is_operator = |word: &String| {
            word.contains(['&', '|', ';', '<', '>']) && line.split_whitespace().any(|bare| bare == word)
        };
        match shlex::split(line).filter(|words| !words.iter().any(is_operator)) {
            _ if self.job.test_commands.allow_shell => Ok(Gate { shell: Some(line.clone()), ..gate }),
            Some(command) => Ok(Gate { command, ..gate }),
            None => Err(self.source.damaged(
                format!("{}test_commands.{name}", self.field),
                "it has a shell operator or an open quote, and `allow_shell` is not true",
            )),
        }
    }

    fn gates(&self) -> Result<Vec<Gate>> {
        let Commands { fast, r#final, .. } = &self.job.test_commands;
        let last = (r#final != fast).then(|| self.gate("final", r#final, Stage::Final));
        [self.gate("fast", fast, Stage::Fast)].into_iter().chain(last).collect()
    }

    fn configure(&self, haul: &mut ImportedItems) -> Result<()> {
        let Job { agents, retry_policy, gates, review, test_commands, .. } = self.job;
        haul.gates.extend(self.gates()?);
        haul.default_role =
            agents.keys().find(|name| *name == "claude_reviewer").map(|name| safe_name(&format!("dev-{name}")));
        if test_commands
            .baseline
            .as_ref()
            .is_some_and(|line| ![&test_commands.fast, &test_commands.r#final].contains(&line))
        {
            haul.leave(&self.source.name, "test_commands.baseline", "the gates themselves run on the base");
        }
        for (name, agent) in agents {
            let damaged = |problem| self.source.damaged(format!("{}agents.{name}", self.field), problem);
            let (_, role) =
                CAST.iter().find(|(known, _)| known == name).ok_or_else(|| damaged("there is no such agent"))?;
            if agent.command.is_empty() {
                return Err(damaged("its command is empty"));
            }
            let (command, pass_env) = (agent.command.clone(), agent.allowed_environment.clone());
            let profile = Profile {
                command,
                pass_env,
                dialect: Some(Dialect::DevAutopilot),
                ..Profile::of_kind(AgentKind::Command)
            };
            haul.profiles.push((safe_name(&format!("dev-{name}")), profile));
            haul.set("roles", role, format!("dev-{name}"));
        }
        // Its agents need not print anything while they work.
        if let Some(seconds) = agents.values().map(|agent| agent.timeout_seconds.map_or(3600, u32::from)).max() {
            ["agent_timeout", "idle_timeout"].iter().for_each(|key| haul.set("budget", key, format!("{seconds}s")));
        }
        haul.set("budget", "attempts", review.max_correction_rounds.unwrap_or(3).saturating_add(1));
        haul.set("budget", "changed_files", gates.max_changed_files.map_or(200, u32::from).min(MAX_FILES as u32));
        haul.set("budget", "retries", retry_policy.max_attempts.unwrap_or(8));
        haul.set(
            "budget",
            "retry_delay",
            format!("{}s", retry_policy.delays_seconds.first().map_or(1.0, |delay| delay.ceil().max(1.0))),
        );
        Ok(())
    }

    /// A charter has one set of gates and agents, so what a later job does differently is only reported.
    fn differences(&self, first: &Self, points: &mut Vec<String>, haul: &mut ImportedItems) -> Result<()> {
        let shared: Vec<String> = first.gates()?.iter().map(Gate::line).collect();
        for gate in self.gates()?.iter().filter(|gate| !shared.contains(&gate.line())) {
            points.push(format!("`{}` passes", gate.line()));
            let why = "it differs from the first job's, so it is an acceptance point and no gate";
            haul.leave(&self.source.name, format!("{}test_commands.{}", self.field, gate.name), why);
        }
        let (ours, theirs) = (self.job, first.job);
        let same = [
            ("agents", ours.agents == theirs.agents),
            ("retry_policy", ours.retry_policy == theirs.retry_policy),
            ("gates", ours.gates == theirs.gates),
            ("review", ours.review == theirs.review),
        ];
        for (key, _) in same.iter().filter(|(_, is_same)| !is_same) {
            haul.leave(&self.source.name, format!("{}{key}", self.field), "the first job's holds for all milestones");
        }
        Ok(())
    }
}

/// dev-autopilot's order: by layer of dependencies, then by id.
fn in_turn(source: &ImportFile, milestones: &[Milestone]) -> Result<Vec<usize>> {
    let id = |at: &usize| &milestones[*at].milestone_id;
    for (at, Milestone { milestone_id, dependencies, .. }) in milestones.iter().enumerate() {
        if milestones[..at].iter().any(|earlier| earlier.milestone_id == *milestone_id) {
            return Err(
                source.damaged(format!("milestones[{at}].milestone_id"), format!("{milestone_id} is there twice"))
            );
        }
        if let Some(unknown) = dependencies.iter().find(|name| !milestones.iter().any(|m| m.milestone_id == **name)) {
            return Err(source.damaged(format!("milestones[{at}].dependencies"), format!("there is no {unknown}")));
        }
    }
    let mut turn: Vec<usize> = Vec::new();
    while let Some(waiting) = (0..milestones.len()).find(|at| !turn.contains(at)) {
        let has_had = |name: &String| turn.iter().any(|at| id(at) == name);
        let is_due = |at: &usize| !turn.contains(at) && milestones[*at].dependencies.iter().all(has_had);
        let mut layer: Vec<usize> = (0..milestones.len()).filter(is_due).collect();
        if layer.is_empty() {
            return Err(source.damaged(format!("milestones[{waiting}].dependencies"), "they lead into a cycle"));
        }
        layer.sort_by_key(id);
        turn.extend(layer);
    }
    Ok(turn)
}

/// `field` gives the start of the path to a milestone's job.
fn convert(source: &ImportFile, charter: Charter, field: fn(usize) -> String, haul: &mut ImportedItems) -> Result<()> {
    haul.found("dev-autopilot");
    let Charter { project_id, title, mission, definition_of_done, non_goals, milestones, .. } = charter;
    let turn = in_turn(source, &milestones)?;
    let placed = |at: usize| Placed { source, field: field(at), job: &milestones[at].job };
    let first = placed(*turn.first().ok_or_else(|| source.damaged("milestones", "it is empty"))?);
    first.configure(haul)?;
    let holds_for_all = |text: &&String| milestones.iter().all(|each| each.job.scientific_invariants.contains(text));
    let invariant = |text: &String| Invariant { text: text.clone(), name: None, command: Vec::new(), shell: None };
    let mut plan = Plan {
        goal: if mission == title { mission.0 } else { format!("{}\n\n{}", title.0, mission.0) },
        definition_of_done: definition_of_done.into_iter().map(|point| point.0).collect(),
        non_goals,
        invariants: first.job.scientific_invariants.iter().filter(holds_for_all).map(invariant).collect(),
        ..Plan::default()
    };
    for at in turn {
        let Milestone { milestone_id, title, objective, dependencies, job } = &milestones[at];
        let own_invariants = job.scientific_invariants.iter().filter(|text| !holds_for_all(text));
        let mut acceptance = [&objective.0].into_iter().chain(own_invariants).cloned().collect();
        placed(at).known_keys()?;
        placed(at).differences(&first, &mut acceptance, haul)?;
        plan.milestones.push(charter::Milestone {
            id: safe_name(milestone_id),
            title: Some(title.0.clone()),
            objective: if job.objective == *objective {
                objective.0.clone()
            } else {
                format!("{}\n\n{}", objective.0, job.objective.0)
            },
            acceptance,
            scope: placed(at).scope()?,
            depends_on: dependencies.iter().map(|name| safe_name(name)).collect(),
            required_score: placed(at).required_score()?,
            fixes: Vec::new(),
            may_change_tests: Vec::new(),
            effects: Vec::new(),
            rubric: Vec::new(),
        });
    }
    let jobs = source.value["milestones"]
        .as_array()
        .map_or(vec![&source.value], |all| all.iter().map(|m| &m["job"]).collect());
    for (key, why) in WITHOUT_COUNTERPART {
        if jobs.iter().any(|job| job.pointer(&format!("/{key}")).is_some()) {
            haul.leave(&source.name, key.replace('/', "."), why);
        }
    }
    haul.plans.push((format!("charter-{}", safe_name::<RecordId>(&project_id.0)), plan));
    Ok(())
}

pub fn charter(source: &ImportFile, haul: &mut ImportedItems) -> Result<()> {
    let charter: Charter = source.parse()?;
    for (key, value) in &charter.autonomy {
        let given = value.as_str().map_or(value.to_string(), str::to_owned);
        match AUTONOMY.iter().find(|(known, _)| known == key) {
            Some((_, only)) if given == *only => {}
            Some((_, only)) => return Err(source.damaged(format!("autonomy.{key}"), format!("it can only be {only}"))),
            None => return Err(source.damaged(format!("autonomy.{key}"), "there is no such key")),
        }
    }
    if charter.definition_of_done.is_empty() {
        return Err(source.damaged("definition_of_done", "it is empty"));
    }
    convert(source, charter, |at| format!("milestones[{at}].job."), haul)
}

pub fn job(source: &ImportFile, haul: &mut ImportedItems) -> Result<()> {
    let job: Job = source.parse()?;
    let (name, objective) = (job.name.clone(), job.objective.clone());
    let milestone = Milestone {
        milestone_id: "M01".into(),
        title: name.clone(),
        objective: objective.clone(),
        dependencies: Vec::new(),
        job,
    };
    let charter = Charter {
        project_id: name,
        title: objective.clone(),
        mission: objective,
        definition_of_done: vec![RequiredText("The job's objective is met, and its tests pass".into())],
        non_goals: Vec::new(),
        autonomy: BTreeMap::new(),
        milestones: vec![milestone],
    };
    convert(source, charter, |_| String::new(), haul)
}
