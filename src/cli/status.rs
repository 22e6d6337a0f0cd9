use std::{
    io::{self, IsTerminal, Write},
    thread,
    time::Duration,
};

use serde_json::json;

use super::{Session, terminal};
use crate::{
    error::{Exit, Result},
    model::base::text::{harmless_json, pretty},
    runner::policy::PolicySources,
    status::Status,
    store::{self, campaigns::Purpose, disk_cache::DiskCache},
    sys::private_text,
};

const INTERVAL: Duration = Duration::from_millis(300);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Args {
    /// Follow it until it comes to rest. With --json, each status is one line
    #[arg(long, short)]
    watch: bool,
}

fn current(session: &Session) -> Result<Status> {
    Ok(session.selected(Purpose::Look)?.map_or_else(Status::empty, |campaign| session.status(&campaign)))
}

/// A long campaign is slow to read, so what was shown is shown again while nothing that bears on it has changed.
fn once(session: &Session) -> Result<Exit> {
    let (repo, form) = (&session.repo, if session.json() { "status.json" } else { "status.txt" });
    let config = PolicySources::read(repo, None).ok().map(|sources| sources.digest);
    let disk_cache =
        DiskCache::new(repo, form, (store::pulse(repo)?, repo.clone_id(), session.wanted_campaign(), config));
    let shown = match disk_cache.recall() {
        Some(shown) => shown,
        None => {
            let status = current(session)?;
            let shown = if session.json() { pretty(&private_text::revealed(json!(status))) } else { status.text() };
            if status.lasts() {
                disk_cache.keep(&shown);
            }
            shown
        }
    };
    if session.json() {
        terminal::write(&shown)
    } else {
        terminal::show(&shown, false)
    }
    Ok(Exit::Success)
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if !args.watch {
        return once(session);
    }
    let mut shown = String::new();
    loop {
        let (pulse, status) = (store::pulse(&session.repo)?, current(session)?);
        let frame = if session.json() {
            format!("{}\n", harmless_json(&private_text::revealed(json!(status)).to_string()))
        } else {
            status.text()
        };
        if frame != shown && !draw(session, &frame) {
            return Ok(Exit::Success);
        }
        shown = frame;
        if !status.campaign.is_some_and(|summary| summary.has_driver || summary.state.is_active() && summary.elsewhere)
        {
            return Ok(Exit::Success);
        }
        while store::pulse(&session.repo)? == pulse {
            thread::sleep(INTERVAL);
        }
    }
}

/// Says whether anyone is still reading.
fn draw(session: &Session, frame: &str) -> bool {
    let mut out = io::stdout();
    if session.json() {
        return out.write_all(frame.as_bytes()).is_ok();
    }
    let is_read = out.write_all(if out.is_terminal() { CLEAR_SCREEN } else { "\n" }.as_bytes()).is_ok();
    terminal::show(frame, false);
    is_read
}
