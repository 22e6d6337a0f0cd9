//! Gives each command the kind of session that it needs, and runs it.

use std::env;

use super::{
    Session, abandon, accept, approve,
    arguments::{Cli, Command},
    bundle, check, completions, dashboard, data, decide, demo, r#do, doc, doctor, drop, findings, fsck, gates, gc,
    handoff, hooks, import, init, job, list, log, man, mcp, meta, pitfall, pr, purge, queue, refresh,
    remote_session::RemoteSession,
    report, review, rule, run, show, skill, status, steer, stop, sync, usage, verify, waive, worker,
};
use crate::error::{Error, Exit, Result};

pub fn run(Cli { command, options }: Cli) -> Result<Exit> {
    if let Some(directory) = &options.directory {
        env::set_current_dir(directory)
            .map_err(|cause| Error::usage(format!("cannot change to {}: {cause}", directory.display())))?;
    }
    match command {
        // These need no repository, or open one in their own way.
        Command::Bundle(bundle::Action::Verify(args)) => bundle::verify(options.json, args),
        Command::Completions(args) => Ok(completions::run(options.json, args)),
        Command::Demo(args) => demo::run(options, args),
        Command::Hooks(action) => hooks::run(options, action),
        Command::Man(args) => man::run(options.json, args),
        Command::Skill(action) => skill::run(options.json, action),

        // These work with stores and other machines.
        Command::Data(args) => data::run(&RemoteSession::new(options)?, args),
        Command::Job(args) => job::run(&RemoteSession::new(options)?, args),
        Command::Worker(args) => worker::run(&RemoteSession::new(options)?, args),

        // These make decisions that an agent may not make.
        Command::Abandon(args) => abandon::run(&Session::open_for_person(options)?, args),
        Command::Accept(args) => accept::run(&Session::open_for_person(options)?, args),
        Command::Approve(args) => approve::run(&Session::open_for_person(options)?, args),
        Command::Decide(args) => decide::run(&Session::open_for_person(options)?, args),
        Command::Drop(args) => drop::run(&Session::open_for_person(options)?, args),
        Command::Refresh(args) => refresh::run(&Session::open_for_person(options)?, args),
        Command::Pr(args) => pr::run(&Session::open_for_person(options)?, args),
        Command::Purge(args) => purge::run(&Session::open_for_person(options)?, args),
        Command::Steer(args) => steer::run(&Session::open_for_person(options)?, args),
        Command::Waive(args) => waive::run(&Session::open_for_person(options)?, args),

        Command::Bundle(bundle::Action::Create(args)) => bundle::create(&Session::open(options)?, args),
        Command::Check(args) => check::run(&Session::open(options)?, args),
        Command::Dashboard(args) => dashboard::run(&Session::open(options)?, args),
        Command::Do(args) => r#do::run(&Session::open(options)?, args),
        Command::Doc(action) => doc::run(&Session::open(options)?, action),
        Command::Doctor => doctor::run(&Session::open(options)?),
        Command::Findings(args) => findings::run(&Session::open(options)?, args),
        Command::Fsck(args) => fsck::run(&Session::open(options)?, args),
        Command::Gates(args) => gates::run(&Session::open(options)?, args),
        Command::Gc(args) => gc::run(&Session::open(options)?, args),
        Command::Handoff => handoff::run(&Session::open(options)?),
        Command::Import(args) => import::run(&Session::open(options)?, args),
        Command::Init(args) => init::run(&Session::open(options)?, args),
        Command::List => list::run(&Session::open(options)?),
        Command::Log => log::run(&Session::open(options)?),
        Command::Mcp => mcp::run(&Session::open(options)?),
        Command::Meta(action) => meta::run(&Session::open(options)?, action),
        Command::Pitfall(action) => pitfall::run(&Session::open(options)?, action),
        Command::Queue(action) => queue::run(&Session::open(options)?, action),
        Command::Report(args) => report::run(&Session::open(options)?, args),
        Command::Revalidate(args) => review::revalidate(&Session::open(options)?, args),
        Command::Review(args) => review::run(&Session::open(options)?, args),
        Command::Rule(action) => rule::run(&Session::open(options)?, action),
        Command::Run(args) => run::run(&Session::open(options)?, args),
        Command::Show(args) => show::run(&Session::open(options)?, args),
        Command::Status(args) => status::run(&Session::open(options)?, args),
        Command::Stop(args) => stop::run(&Session::open(options)?, args),
        Command::Sync(args) => sync::run(&Session::open(options)?, args),
        Command::Usage(args) => usage::run(&Session::open(options)?, args),
        Command::Verify(args) => verify::run(&Session::open(options)?, args),
    }
}
