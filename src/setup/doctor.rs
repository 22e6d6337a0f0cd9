//! Says what a campaign would use here, and what would stop it. It changes nothing and calls no model.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    config::{self, detect::Project, trust::Demand},
    error::{Error, Exit, Result},
    model::{
        base::text::{display_as_json, join},
        terms::{
            gate::{Gate, command_line},
            policy::{SandboxMode, WorkspacePolicy},
            profile::{Agent, AgentKind, Billing},
            role::Role,
        },
    },
    runner::{policy::PolicySources, preflight},
    store::sync,
    sys::{
        git::{self, Repo},
        process,
    },
    verify::rules::TrustedPolicy,
    workspace::confinement,
};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Warning,
    Problem,
}
display_as_json!(Health);

#[derive(Serialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub status: Health,
    pub detail: String,
    pub hint: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    pub ok: bool,
    pub checks: Vec<Check>,
    /// That of the first problem.
    #[serde(skip)]
    pub exit: Exit,
}

pub fn examine(repo: &Repo, explicit: Option<&Path>) -> Diagnosis {
    let mut diagnosis = Diagnosis { ok: true, checks: Vec::new(), exit: Exit::Success };
    diagnosis.examine(repo, explicit);
    diagnosis
}

impl Diagnosis {
    /// Stops where a later check would need what an earlier one could not get.
    fn examine(&mut self, repo: &Repo, explicit: Option<&Path>) -> Option<()> {
        self.check("git", git::version(), String::clone);
        let person = self.check("identity", repo.person(), ToString::to_string);
        let files = |sources: &PolicySources| match &sources.files[..] {
            [] => "none, so everything is detected".into(),
            files => join(files),
        };
        let head = self.require("repository", preflight::head(repo))?;
        if person.is_some() {
            let signs = |signs: &bool| if *signs { "commits are signed" } else { "commits are not signed" }.into();
            self.check("signing", preflight::signing(repo, &head), signs);
        }
        let key = |key: &Option<String>| key.as_ref().map_or("not signed".into(), |key| format!("signed by {key}"));
        let has_key = self.check("evidence", preflight::evidence_key(repo), key).flatten().is_some();
        if !has_key
            && TrustedPolicy::at(repo, &head)
                .is_ok_and(|rules| rules.is_some_and(|rules| rules.verify.demands(Demand::Signatures)))
        {
            let (detail, hint) = (
                "the policy counts only signed evidence, and you have no key",
                "run `git config autopilot.signingKey FILE`",
            );
            self.checks.push(Check {
                name: "signatures".into(),
                status: Health::Warning,
                detail: detail.into(),
                hint: Some(hint.into()),
            });
        }
        for (detail, hint) in self.require("refspecs", sync::hazards(repo)).unwrap_or_default() {
            self.checks.push(Check { name: "refspec".into(), status: Health::Warning, detail, hint: Some(hint) });
        }
        self.require("branches", preflight::branch_name_is_free(repo));
        self.check("local state", repo.state_dir(), |path| path.display().to_string());
        let sources = self.check("config", PolicySources::read(repo, explicit), files)?;
        let project = self.require("repository", repo.tree_of(&head).and_then(|tree| Project::at(repo, &tree)))?;
        if let Some((gates, workspace)) =
            self.require("gates", config::gates_and_workspace(&sources.settings, &project))
        {
            self.require("copied files", preflight::copied_files(repo, &workspace));
            self.commands(&gates, &workspace);
            self.sandbox(&workspace);
        }
        let agents = self.require("agents", sources.agents(&Role::CAMPAIGN))?;
        self.agents(repo, &project, &agents);
        Some(())
    }

    fn sandbox(&mut self, workspace: &WorkspacePolicy) {
        let Some(found) = self.require("sandbox", confinement::available(workspace)) else { return };
        let (status, detail, hint) = match found {
            Some(sandbox) if workspace.sandbox == SandboxMode::Off => (
                Health::Warning,
                format!("{}, although the repository's config says \"off\"", sandbox.backend),
                Some("only your own config can turn it off; `workspace.writable` opens single paths".into()),
            ),
            Some(sandbox) => (Health::Ok, sandbox.backend.to_string(), None),
            None => (
                Health::Warning,
                "none: your own config turns it off".into(),
                Some("agents and gates can read and change all that you can".into()),
            ),
        };
        self.checks.push(Check { name: "sandbox".into(), status, detail, hint });
    }

    fn commands(&mut self, gates: &[Gate], workspace: &WorkspacePolicy) {
        let setup = workspace.setup.iter().map(|argv| ("setup".to_owned(), argv.clone(), command_line(argv)));
        let (gates, elsewhere): (Vec<&Gate>, Vec<&Gate>) = gates.iter().partition(|gate| gate.runs_on.is_none());
        for (gate, class) in elsewhere.iter().filter_map(|gate| Some((gate, gate.runs_on?))) {
            self.check(&format!("gate {}", gate.name), Ok(gate.line()), |line| format!("{line} (as a {class} job)"));
        }
        let gates = gates.iter().map(|gate| (format!("gate {}", gate.name), gate.argv(), gate.line()));
        for (name, argv, line) in setup.chain(gates) {
            // A workspace's own Python environment is made by python3, and brings other programs with it.
            let program =
                if workspace.python_env && !matches!(&*argv[0], "uv" | "poetry") { "python3" } else { &argv[0] };
            let found = match Path::new(program).is_relative() && program.contains('/') || which::which(program).is_ok()
            {
                true => Ok(line),
                false => Err(Error::environment(format!("`{program}` was not found, so `{line}` cannot run"))
                    .hint(format!("install it, or change the command in {}", config::FILE))),
            };
            self.check(&name, found, String::clone);
        }
    }

    fn agents(&mut self, repo: &Repo, project: &Project, agents: &BTreeMap<Role, Agent>) {
        for (agent, roles) in Agent::with_roles(agents) {
            let name = format!("agent {}", agent.name);
            if self.require(&name, preflight::can_start(repo, project, agent)).is_none() {
                continue;
            }
            let detail = format!("{}; {}; {}", join(roles), version(agent), agent.billing);
            let (status, hint) = match agent.billing {
                Billing::NoLogin => (Health::Warning, Some(format!("run `{}` and log in", agent.profile.kind))),
                _ => (Health::Ok, None),
            };
            self.checks.push(Check { name, status, detail, hint });
        }
    }

    fn check<T>(&mut self, name: &str, result: Result<T>, describe: impl Fn(&T) -> String) -> Option<T> {
        let value = self.require(name, result)?;
        self.checks.push(Check { name: name.into(), status: Health::Ok, detail: describe(&value), hint: None });
        Some(value)
    }

    /// A check that is worth a line only when it fails.
    fn require<T>(&mut self, name: &str, result: Result<T>) -> Option<T> {
        let note = |Error { cause, message, hint, .. }| {
            if std::mem::take(&mut self.ok) {
                self.exit = cause.exit();
            }
            self.checks.push(Check { name: name.into(), status: Health::Problem, detail: message, hint });
        };
        result.map_err(note).ok()
    }
}

/// A program of kind `command` is not started, since any argument might set it to work.
fn version(agent: &Agent) -> String {
    let launcher = agent.profile.launcher();
    let argv = [launcher.clone(), vec!["--version".into()]].concat();
    let asked = (agent.profile.kind != AgentKind::Command).then(|| process::query(&argv, &Default::default()).ok());
    let answer = asked.flatten().and_then(|finished| Some(finished.tail.lines().last()?.trim().to_owned()));
    answer.unwrap_or_else(|| command_line(&launcher))
}
