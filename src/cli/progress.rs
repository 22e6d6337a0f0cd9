//! Progress on standard error: a live line for each track at a terminal, plain or JSON lines elsewhere.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal, Write},
    sync::Mutex,
    time::{Duration, Instant},
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    model::{
        base::{
            text::{clip, harmless, harmless_json, one_line},
            time::Period,
        },
        campaign::event::Event,
    },
    runner::Observer,
    sys::{private_text, threads::locked},
};

/// Without a terminal, each track says what it is doing at most this often.
const QUIET: Duration = Duration::from_secs(2);

pub struct Progress {
    json: bool,
    bars: Option<MultiProgress>,
    tracks: Mutex<BTreeMap<String, Track>>,
    /// What each task has cost in this run. Work that belongs to no task is under the empty name.
    costs: Mutex<BTreeMap<String, f64>>,
}

/// One line of progress under `--json`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Line")]
pub struct ProgressLine<'a> {
    /// That of the event, or `activity`, `notice` or `error`.
    #[serde(rename = "type")]
    kind: &'a str,
    /// Empty for an event that says nothing by itself.
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<&'a Event>,
}

struct Track {
    bar: Option<ProgressBar>,
    began: Instant,
    spoke: Instant,
}

impl Progress {
    pub fn new(json: bool) -> Self {
        let bars = (!json && io::stderr().is_terminal()).then(MultiProgress::new).filter(|bars| !bars.is_hidden());
        Self { json, bars, tracks: Mutex::default(), costs: Mutex::default() }
    }

    /// A closed standard error must not end a campaign, so failures to write are ignored.
    fn say(&self, kind: &str, text: &str, event: Option<&Event>) {
        let line = if self.json {
            harmless_json(&private_text::revealed(json!(ProgressLine { kind, message: text, event })).to_string())
        } else {
            harmless(&private_text::reveal(text))
        };
        let write = || _ = writeln!(io::stderr().lock(), "{line}");
        self.bars.as_ref().map_or_else(write, |bars| bars.suspend(write));
    }

    fn start(&self, label: &str) -> Track {
        let style = ProgressStyle::with_template("{spinner} {prefix} ({elapsed}{wide_msg}").expect("a valid template");
        let bar = self.bars.as_ref().map(|bars| bars.add(ProgressBar::new_spinner().with_style(style)));
        bar.iter().for_each(|bar| {
            bar.set_prefix(label.to_owned());
            bar.set_message(")");
            bar.enable_steady_tick(Duration::from_millis(120));
        });
        Track { bar, began: Instant::now(), spoke: Instant::now() }
    }
}

impl Observer for Progress {
    fn event(&self, event: &Event) {
        if let Event::AgentRan { run } = event
            && let Some(cost) = run.usage.cost_usd
        {
            let mut costs = locked(&self.costs);
            *costs.entry(run.task.as_deref().unwrap_or_default().into()).or_default() += cost;
        }
        // The live line says what has started, and the result says why the campaign paused.
        let shown_elsewhere =
            matches!(event, Event::Started { .. }) && self.bars.is_some() || matches!(event, Event::Paused { .. });
        if let Some(text) = event.narrate().filter(|_| !shown_elsewhere || self.json).or(self.json.then(String::new)) {
            let written = if self.json { json!(event) } else { Value::Null };
            self.say(written["type"].as_str().unwrap_or_default(), &text, Some(event));
        }
    }

    fn activity(&self, label: &str, doing: &str) {
        let mut tracks = locked(&self.tracks);
        let track = tracks.entry(label.to_owned()).or_insert_with(|| self.start(label));
        let task = label.split_once(": ").map_or("", |(task, _)| task);
        let cost = locked(&self.costs).get(task).map(|cost| format!(", ${cost:.2}")).unwrap_or_default();
        let doing = || clip(&one_line(doing), 160);
        if let Some(bar) = &track.bar {
            bar.set_message(harmless(&format!("{cost}) {}", doing())));
        } else if track.spoke.elapsed() >= QUIET {
            track.spoke = Instant::now();
            let elapsed = Period::elapsed(track.began.elapsed().as_millis() as u64);
            self.say("activity", &format!("{label} ({elapsed}{cost}): {}", doing()), None);
        }
    }

    fn finished(&self, label: &str) {
        let track = locked(&self.tracks).remove(label);
        track.and_then(|track| track.bar).iter().for_each(ProgressBar::finish_and_clear);
    }

    fn notice(&self, text: &str) {
        self.say("notice", &format!("note: {text}"), None);
    }
}
