//! Turns one job into gates, profiles, limits and a scope.

use std::{fmt::Display, num::NonZeroU32};

use super::format::{AllowedPath, Job};
use crate::{
    error::{Error, Result},
    import::{items::ImportedItems, safe_name, source::ImportFile},
    model::{
        base::{diff::MAX_FILES, scope::Scope},
        terms::{
            gate::{Gate, Stage},
            profile::{AgentKind, Dialect, Profile},
        },
    },
};

// dev-autopilot uses these where a job gives no value.
const DEFAULT_TIMEOUT_SECONDS: u32 = 3600;
const DEFAULT_CORRECTION_ROUNDS: u32 = 3;
const DEFAULT_CHANGED_FILES: u32 = 200;
const DEFAULT_RETRIES: u32 = 8;

/// The settings of a job that have no counterpart, and why. Each key is a JSON pointer without its first slash.
pub const WITHOUT_COUNTERPART: [(&str, &str); 12] = [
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

/// A job, and where it is in its file.
pub struct JobInFile<'a> {
    pub source: &'a ImportFile,
    /// The start of the path to each of the job's keys, such as `milestones[0].job.`.
    pub key_prefix: String,
    pub job: &'a Job,
}

impl JobInFile<'_> {
    /// Returns the patterns of the paths that the job may change.
    pub fn scope(&self) -> Result<Vec<String>> {
        if self.job.allowed_paths.is_empty() {
            return Err(self.damaged("allowed_paths", "it is empty"));
        }

        let mut patterns = Vec::new();
        for (index, allowed) in self.job.allowed_paths.iter().enumerate() {
            let pattern = match allowed {
                AllowedPath::File { path } | AllowedPath::Tree { path } => path,
                AllowedPath::Glob { pattern } => pattern,
            };
            Scope::check(pattern).map_err(|problem| self.damaged(format!("allowed_paths[{index}]"), problem))?;
            patterns.push(pattern.clone());
        }
        Ok(patterns)
    }

    /// Returns the score rounded up, because scores here are whole numbers.
    pub fn required_score(&self) -> Result<Option<u32>> {
        let Some(score) = self.job.evidence.required_score else {
            return Ok(None);
        };
        if !(0.0..=100.0).contains(&score) {
            return Err(self.damaged("evidence.required_score", "it is out of 100"));
        }
        Ok(Some(score.ceil() as u32))
    }

    pub fn refuse_unknown_keys(&self) -> Result<()> {
        let Job { retry_policy, gates, review, evidence, .. } = self.job;
        let tables = [("retry_policy", retry_policy), ("gates", gates), ("review", review), ("evidence", evidence)];
        for (table_name, table) in tables {
            for key in table.other_keys.keys() {
                let pointer = format!("{table_name}/{key}");
                if !WITHOUT_COUNTERPART.iter().any(|(known, _)| *known == pointer) {
                    return Err(self.damaged(pointer.replace('/', "."), "there is no such key"));
                }
            }
        }
        Ok(())
    }

    /// Adds the job's gates, agents and limits to the imported config.
    pub fn add_to_config(&self, items: &mut ImportedItems) -> Result<()> {
        items.gates.extend(self.gates()?);

        let commands = &self.job.test_commands;
        if let Some(baseline) = &commands.baseline
            && *baseline != commands.fast
            && *baseline != commands.r#final
        {
            items.skip(&self.source.name, "test_commands.baseline", "the gates themselves run on the base");
        }

        self.add_agents(items)?;
        self.add_budget(items);
        Ok(())
    }

    /// Returns an acceptance point for each test command that the first job lacks, since a charter has one set of
    /// gates.
    pub fn points_for_own_gates(&self, first: &Self, items: &mut ImportedItems) -> Result<Vec<String>> {
        let shared_lines: Vec<String> = first.gates()?.iter().map(Gate::line).collect();

        let mut points = Vec::new();
        for gate in self.gates()? {
            if shared_lines.contains(&gate.line()) {
                continue;
            }
            points.push(format!("`{}` passes", gate.line()));
            let why = "it differs from the first job's, so it is an acceptance point and no gate";
            items.skip(&self.source.name, format!("{}test_commands.{}", self.key_prefix, gate.name), why);
        }
        Ok(points)
    }

    /// Reports the tables that differ from the first job's, since a charter has one set of agents and limits.
    pub fn skip_own_settings(&self, first: &Self, items: &mut ImportedItems) {
        let tables = [
            ("agents", self.job.agents != first.job.agents),
            ("retry_policy", self.job.retry_policy != first.job.retry_policy),
            ("gates", self.job.gates != first.job.gates),
            ("review", self.job.review != first.job.review),
        ];
        for (key, differs) in tables {
            if differs {
                let why = "the first job's holds for all milestones";
                items.skip(&self.source.name, format!("{}{key}", self.key_prefix), why);
            }
        }
    }

    fn gates(&self) -> Result<Vec<Gate>> {
        let commands = &self.job.test_commands;
        let mut gates = vec![self.gate("fast", &commands.fast.0, Stage::Fast)?];
        if commands.r#final != commands.fast {
            gates.push(self.gate("final", &commands.r#final.0, Stage::Final)?);
        }
        Ok(gates)
    }

    fn gate(&self, name: &str, line: &str, stage: Stage) -> Result<Gate> {
        let gate = Gate { stage, ..Gate::new(safe_name(name), Vec::new()) };
        if self.job.test_commands.allow_shell {
            return Ok(Gate { shell: Some(line.into()), ..gate });
        }

        let Some(command) = words_without_a_shell(line) else {
            let problem = "it has a shell operator or an open quote, and `allow_shell` is not true";
            return Err(self.damaged(format!("test_commands.{name}"), problem));
        };
        Ok(Gate { command, ..gate })
    }

    fn add_agents(&self, items: &mut ImportedItems) -> Result<()> {
        items.default_role = None;
        for (name, agent) in &self.job.agents {
            let key = format!("agents.{name}");
            let Some(role) = role_of(name) else {
                return Err(self.damaged(key, "there is no such agent"));
            };
            if agent.command.is_empty() {
                return Err(self.damaged(key, "its command is empty"));
            }

            let profile_name = format!("dev-{name}");
            let profile = Profile {
                command: agent.command.clone(),
                pass_env: agent.allowed_environment.clone(),
                dialect: Some(Dialect::DevAutopilot),
                ..Profile::of_kind(AgentKind::Command)
            };
            items.profiles.push((safe_name(&profile_name), profile));
            if role == "reviewer" {
                items.default_role = Some(safe_name(&profile_name));
            }
            items.add_setting("roles", role, profile_name);
        }
        Ok(())
    }

    fn add_budget(&self, items: &mut ImportedItems) {
        let Job { agents, retry_policy, gates, review, .. } = self.job;

        let timeouts = agents.values().map(|agent| number_or(agent.timeout_seconds, DEFAULT_TIMEOUT_SECONDS));
        if let Some(seconds) = timeouts.max() {
            items.add_setting("budget", "agent_timeout", format!("{seconds}s"));
            // dev-autopilot's agents need not print anything while they work.
            items.add_setting("budget", "idle_timeout", format!("{seconds}s"));
        }

        let correction_rounds = review.max_correction_rounds.unwrap_or(DEFAULT_CORRECTION_ROUNDS);
        items.add_setting("budget", "attempts", correction_rounds.saturating_add(1));

        let changed_files = number_or(gates.max_changed_files, DEFAULT_CHANGED_FILES);
        items.add_setting("budget", "changed_files", changed_files.min(MAX_FILES as u32));

        items.add_setting("budget", "retries", retry_policy.max_attempts.unwrap_or(DEFAULT_RETRIES));
        let first_delay = retry_policy.delays_seconds.first().copied().unwrap_or(1.0);
        items.add_setting("budget", "retry_delay", format!("{}s", first_delay.ceil().max(1.0)));
    }

    fn damaged(&self, key: impl Display, problem: impl Display) -> Error {
        self.source.damaged(format!("{}{key}", self.key_prefix), problem)
    }
}

fn role_of(agent_name: &str) -> Option<&'static str> {
    match agent_name {
        "codex" => Some("implementer"),
        "agy" => Some("auditor"),
        "claude_reviewer" => Some("reviewer"),
        "claude_supervisor" => Some("planner"),
        _ => None,
    }
}

fn number_or(given: Option<NonZeroU32>, default: u32) -> u32 {
    match given {
        Some(number) => number.get(),
        None => default,
    }
}

/// Splits a command line into words, unless it has an open quote or an operator that only a shell could run.
fn words_without_a_shell(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(line)?;
    for word in &words {
        let is_unquoted = line.split_whitespace().any(|bare| bare == word);
        if is_unquoted && word.contains(['&', '|', ';', '<', '>']) {
            return None;
        }
    }
    Some(words)
}
