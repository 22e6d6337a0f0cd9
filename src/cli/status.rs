//! `status` shows where a campaign stands, once or as it changes.

use std::{
    io::{self, IsTerminal, Write},
    thread,
    time::Duration,
};

use super::{Session, terminal};
use crate::{
    error::{Exit, Result},
    model::campaign::next_steps::NextStep,
    page::json::{one_line_json, pretty_json},
    runner::policy::PolicySources,
    status::Status,
    store::{self, campaigns::Purpose, disk_cache::DiskCache, queue},
    unattended::duty::Duty,
};

const POLL_INTERVAL: Duration = Duration::from_millis(300);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Args {
    /// Follow it until it comes to rest. With --json, each status is one line
    #[arg(long, short)]
    watch: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if args.watch {
        watch(session)?;
    } else if session.json() {
        terminal::write(&cached_screen(session)?);
    } else {
        terminal::show(&cached_screen(session)?);
    }
    Ok(Exit::Success)
}

fn current_status(session: &Session) -> Result<Status> {
    match session.campaign_if_any(Purpose::Look)? {
        Some(campaign) if session.wanted_campaign().is_some() => Ok(session.status(&campaign)),
        Some(latest) => Status::of_all(&session.repo, &latest),
        None if queue::read(&session.repo)?.items.is_empty() => Ok(Status::empty()),
        None => {
            let step = NextStep::new("Start the goals that wait in the queue", &["git", "autopilot", "queue", "run"]);
            Ok(Status { next: vec![step], ..Status::empty() })
        }
    }
}

/// Returns the status as text or JSON. A long campaign is slow to read, so the last screen is used again while nothing
/// that bears on it has changed.
fn cached_screen(session: &Session) -> Result<String> {
    let repo = &session.repo;
    let file_name = if session.json() { "status.json" } else { "status.txt" };
    let config_digest = PolicySources::read(repo, None).ok().map(|sources| sources.digest);
    let key = (
        store::change_digest(repo)?,
        Duty::all_under_way(repo),
        repo.clone_id(),
        session.wanted_campaign(),
        config_digest,
    );
    let cache = DiskCache::new(repo, file_name, key);
    if let Some(screen) = cache.recall() {
        return Ok(screen);
    }

    let status = current_status(session)?;
    let screen = if session.json() { pretty_json(&status) } else { status.text() };
    if status.can_be_cached() {
        cache.keep(&screen);
    }
    Ok(screen)
}

/// Draws the status each time that it changes, until the campaign comes to rest or the reader goes away.
fn watch(session: &Session) -> Result<()> {
    let mut last_frame = String::new();
    loop {
        let change_digest = store::change_digest(&session.repo)?;
        let status = current_status(session)?;
        let frame = if session.json() { one_line_json(&status) + "\n" } else { status.text() };
        if frame != last_frame && draw(session, &frame).is_err() {
            return Ok(());
        }
        last_frame = frame;

        if !is_running(&status) {
            return Ok(());
        }
        while store::change_digest(&session.repo)? == change_digest {
            thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Reports whether the campaign is being driven, here or in another clone.
fn is_running(status: &Status) -> bool {
    let Some(summary) = &status.campaign else { return false };
    summary.has_driver || (summary.state.is_active() && summary.elsewhere)
}

/// Draws one frame. It fails once nobody is reading.
fn draw(session: &Session, frame: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    if session.json() {
        return stdout.write_all(frame.as_bytes());
    }
    let separator = if stdout.is_terminal() { CLEAR_SCREEN } else { "\n" };
    let written = stdout.write_all(separator.as_bytes());
    terminal::show(frame);
    written
}
