//! Each job as a bar on a track, against the time for which work has run. Waiting takes no room.

use std::time::Duration;

use serde::Serialize;

use crate::model::{
    base::time::Period,
    campaign::event::{Event, Job, Step},
};

/// Earlier ones would be too thin to see.
const MAX_BARS: usize = 600;

#[derive(Serialize)]
pub struct Timeline {
    from: String,
    to: String,
    tracks: Vec<Vec<Bar>>,
}

#[derive(Serialize)]
struct Bar {
    label: String,
    title: String,
    stage: &'static str,
    /// In percent of the width.
    left: f64,
    width: f64,
}

struct Span<'a> {
    job: &'a Job,
    track: usize,
    start: u64,
    end: Option<u64>,
}

fn spans(steps: &[Step]) -> Vec<Span<'_>> {
    let (mut ended, mut running, mut before): (Vec<Span>, Vec<Span>, u64) = Default::default();
    for step in steps {
        for event in &step.events {
            match event {
                Event::Started { job } => {
                    let is_free = |track: &usize| running.iter().all(|span| span.track != *track);
                    let usual = ended
                        .iter()
                        .rfind(|span| job.task().is_some() && span.job.task() == job.task())
                        .map(|span| span.track);
                    let track = usual.into_iter().chain(0..).find(is_free).unwrap_or_default();
                    running.push(Span { job, track, start: step.runtime_ms, end: None });
                }
                Event::Ended { job } => {
                    ended.extend(
                        running
                            .extract_if(.., |span| span.job == job)
                            .map(|span| Span { end: Some(step.runtime_ms), ..span }),
                    );
                }
                Event::Resumed => ended.extend(running.drain(..).map(|span| Span { end: Some(before), ..span })),
                _ => {}
            }
        }
        before = step.runtime_ms;
    }
    ended.into_iter().chain(running).collect()
}

pub fn of(steps: &[Step], since_last_step: Duration) -> Timeline {
    let (all, to) = (spans(steps), steps.last().map_or(0, |step| step.runtime_ms) + since_last_step.as_millis() as u64);
    let shown = &all[all.len().saturating_sub(MAX_BARS)..];
    let from = shown.iter().map(|span| span.start).min().unwrap_or(0);
    let percent = |length: u64| 100.0 * length as f64 / to.saturating_sub(from).max(1) as f64;
    let mut tracks: Vec<Vec<Bar>> = Vec::new();
    for Span { job, track, start, end } in shown {
        let stage = match job {
            Job::Scan | Job::Plan | Job::Critique => "plan",
            Job::Implement(_) => "implement",
            Job::Baseline | Job::Gate(_) => "gates",
            Job::Review(_) | Job::Audit | Job::Assess => "review",
            Job::Replay(_) | Job::Land(_) | Job::Bundle => "land",
        };
        let length = end.unwrap_or(to).saturating_sub(*start);
        let (label, title) =
            (job.task().map_or(job.to_string(), ToString::to_string), format!("{job}, {}", Period::elapsed(length)));
        tracks.resize_with(tracks.len().max(track + 1), Vec::new);
        tracks[*track].push(Bar { label, title, stage, left: percent(start - from), width: percent(length) });
    }
    Timeline { from: Period::elapsed(from).to_string(), to: Period::elapsed(to).to_string(), tracks }
}
