//! The commands and the options that they share. Clap shows the doc comments in this file as help.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::{
    abandon, accept, approve, bundle, check, completions, dashboard, data, decide, demo, r#do, doc, drop, findings,
    fsck, gates, gc, hooks, import, init, job, man, meta, pitfall, pr, purge, queue, refresh, report, review, rule,
    run, show, skill, status, steer, stop, sync, usage, values::non_empty_text, verify, waive, worker,
};
use crate::model::{base::time::Time, terms::policy::Overrides};

const AFTER_HELP: &str = "\
Start with `git autopilot demo`, which needs no agent and spends nothing.
`git autopilot help COMMAND` gives a command's flags and an example.

Exit codes: 0 success, 1 a negative verdict, 2 bad usage or input,
3 a person is needed, 4 a budget is spent, 5 a fault in the environment,
130 interrupted.";

/// Runs coding agents through plan, approval, gates and review, and keeps the proof in git
#[derive(Parser)]
#[command(name = "git-autopilot", bin_name = "git autopilot", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Options {
    /// Run as if started in this directory
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Print the result as JSON, and progress as JSON lines
    #[arg(long, global = true)]
    pub json: bool,
    /// Trace each git call, process and step on standard error
    #[arg(long, short, global = true)]
    pub verbose: bool,
    /// The campaign, by its id or the start of it
    #[arg(long, global = true, value_name = "ID")]
    pub campaign: Option<String>,
    /// A config file that overrides the repository's and yours
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

/// Settings of one campaign. A change to either needs a new approval.
#[derive(clap::Args, Default)]
pub struct Terms {
    /// Start nothing that could run past this time, such as 2030-01-31T07:00:00Z
    #[arg(long, value_name = "TIME")]
    deadline: Option<Time>,
    /// A shell line that implements each task. `{taskId}` stands for the task's id
    #[arg(long, value_name = "COMMAND", value_parser = non_empty_text)]
    agent_template: Option<String>,
}

impl Terms {
    pub fn changes_any(&self) -> bool {
        self.deadline.is_some() || self.agent_template.is_some()
    }
}

impl From<Terms> for Overrides {
    fn from(Terms { deadline, agent_template }: Terms) -> Self {
        Self { deadline, agent_template, ..Self::default() }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch a scripted campaign run in a new, small repository
    Demo(demo::Args),
    /// Write a short starter config
    Init(init::Args),
    /// Show the gates and agents that would be used, and what would stop a campaign
    Doctor,
    /// Take over from va-auto-pilot, dev-autopilot or eloop
    Import(import::Args),
    /// Plan a goal, ask for approval, and carry it out
    Do(r#do::Args),
    /// Read the plan and approve it
    Approve(approve::Args),
    /// Start, resume or recover a campaign
    Run(run::Args),
    /// Answer what a campaign asks, and go on
    Decide(decide::Args),
    /// Stop a running campaign or one of its tasks, keeping the work
    Stop(stop::Args),
    /// Add an objective, constraint, risk, acceptance point or note to a campaign
    Steer(steer::Args),
    /// Take a task out, with what depends on it, and go on with the rest
    Drop(drop::Args),
    /// Move a campaign onto its target's new tip, and have an agent resolve any conflict
    Refresh(refresh::Args),
    /// Bring a ready campaign into your branch
    Accept(accept::Args),
    /// Push a campaign, open or update its pull request, and follow that
    Pr(pr::Args),
    /// Keep several goals for one night, and run them
    #[command(subcommand)]
    Queue(queue::Action),
    /// Close a campaign for good, keeping its branch and record
    Abandon(abandon::Args),
    /// Show where a campaign stands, and what to do next
    #[command(visible_alias = "cockpit")]
    Status(status::Args),
    /// List the campaigns
    List,
    /// Show everything that happened in a campaign
    Log,
    /// Show why a commit is here, or the plan, a task, a finding or a run
    Show(show::Args),
    /// List what reviews found
    Findings(findings::Args),
    /// Sum a campaign up, as text, Markdown, JSON or one HTML page
    Report(report::Args),
    /// Count requests, tokens and cost, by stage, task and model
    Usage(usage::Args),
    /// Print all that someone needs in order to take a campaign over
    Handoff,
    /// Serve a live, read-only page on this machine
    Dashboard(dashboard::Args),
    /// Run the gates on a commit, and record the result on its tree
    Check(check::Args),
    /// Have a change reviewed, and file the result by its diff hash
    Review(review::Args),
    /// Read a reviewer's saved replies again, with no model call
    Revalidate(review::Args),
    /// Check that a range has its reviews, gates and approvals
    Verify(verify::Args),
    /// Let a finding or a red gate stand, for a reason that is recorded
    Waive(waive::Args),
    /// Exchange evidence with a remote
    Sync(sync::Args),
    /// List the gates, audit them, or mend them
    Gates(gates::Args),
    /// Install or remove the git hooks
    #[command(subcommand)]
    Hooks(hooks::Action),
    /// Write a change with all its evidence, or check one with no repository
    #[command(subcommand)]
    Bundle(bundle::Action),
    /// Record, read and resolve the ways in which work here has failed
    #[command(subcommand)]
    Pitfall(pitfall::Action),
    /// Keep the rules that agents are given
    #[command(subcommand)]
    Rule(rule::Action),
    /// Record and report faults of this tool itself
    #[command(subcommand)]
    Meta(meta::Action),
    /// Keep design, decision and process documents
    #[command(subcommand)]
    Doc(doc::Action),
    /// Check the stored records against each other
    Fsck(fsck::Args),
    /// Pack the records, and prune old attempts, logs and workspaces
    Gc(gc::Args),
    /// Remove every trace of this tool from the clone
    Purge(purge::Args),
    /// Serve an interactive agent over the Model Context Protocol
    Mcp,
    /// Teach an interactive agent to manage campaigns
    #[command(subcommand)]
    Skill(skill::Action),
    /// Print the completions for bash, zsh or fish
    Completions(completions::Args),
    /// Print or install the man pages
    Man(man::Args),
    /// Keep large files in a store, in verified parts
    Data(data::Args),
    /// Run a command on another machine
    Job(job::Args),
    /// Run jobs on this machine
    Worker(worker::Args),
}
