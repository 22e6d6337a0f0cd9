//! Progress on standard error: a live line for each track at a terminal, plain or JSON lines elsewhere.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal, Write},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde_json::json;

use super::page::harmless;
use crate::{
    engine::Observer,
    model::{
        event::Event,
        text::{clip, one_line},
    },
};

/// Without a terminal, each track says what it is doing at most this often.
const QUIET: Duration = Duration::from_secs(2);

pub struct Progress {
    json: bool,
    bars: Option<MultiProgress>,
    tracks: Mutex<BTreeMap<String, Track>>,
}

struct Track {
    bar: Option<ProgressBar>,
    spoke: Instant,
}

impl Progress {
    pub fn new(json: bool) -> Self {
        let bars = (!json && io::stderr().is_terminal()).then(MultiProgress::new).filter(|bars| !bars.is_hidden());
        Self { json, bars, tracks: Mutex::default() }
    }

    /// A closed standard error must not end a campaign, so failures to write are ignored.
    fn say(&self, text: &str, mut details: serde_json::Value) {
        details["message"] = text.into();
        let line = if self.json { details.to_string() } else { harmless(text) };
        let write = || _ = writeln!(io::stderr().lock(), "{line}");
        self.bars.as_ref().map_or_else(write, |bars| bars.suspend(write));
    }

    fn start(&self, label: &str) -> Track {
        let style =
            ProgressStyle::with_template("{spinner} {prefix} ({elapsed}) {wide_msg}").expect("a valid template");
        let bar = self.bars.as_ref().map(|bars| bars.add(ProgressBar::new_spinner().with_style(style)));
        bar.iter().for_each(|bar| {
            bar.set_prefix(label.to_owned());
            bar.enable_steady_tick(Duration::from_millis(120));
        });
        Track { bar, spoke: Instant::now() }
    }
}

impl Observer for Progress {
    fn event(&self, event: &Event) {
        // The live line says what has started, and the result says why the campaign paused.
        let shown_elsewhere = matches!(event, Event::Started { .. }) && self.bars.is_some()
            || matches!(event, Event::Paused { .. }) && !self.json;
        if let Some(text) = event.narrate().filter(|_| !shown_elsewhere) {
            self.say(&text, json!({ "type": json!(event)["type"] }));
        }
    }

    fn activity(&self, label: &str, doing: &str) {
        let mut tracks = self.tracks.lock().unwrap_or_else(PoisonError::into_inner);
        let track = tracks.entry(label.to_owned()).or_insert_with(|| self.start(label));
        let doing = || clip(&one_line(doing), 160);
        if let Some(bar) = &track.bar {
            bar.set_message(harmless(&doing()));
        } else if track.spoke.elapsed() >= QUIET {
            track.spoke = Instant::now();
            self.say(&format!("{label}: {}", doing()), json!({ "type": "activity" }));
        }
    }

    fn finished(&self, label: &str) {
        let track = self.tracks.lock().unwrap_or_else(PoisonError::into_inner).remove(label);
        track.and_then(|track| track.bar).iter().for_each(ProgressBar::finish_and_clear);
    }

    fn notice(&self, text: &str) {
        self.say(&format!("note: {text}"), json!({ "type": "notice" }));
    }
}
