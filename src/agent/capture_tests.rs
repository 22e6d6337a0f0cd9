//! The recorded output of real agent programs, against the table in `tests/captures`.

use std::{fs, os::unix::process::ExitStatusExt, path::PathBuf, process::ExitStatus};

use super::{adapter::adapter, reply, transcript::Transcript, usage_in_log};
use crate::{
    model::{
        base::time::Period,
        terms::{profile::AgentKind, spend::Usage},
    },
    sys::process::{Ending, Stream},
};

const CASES: &str = include_str!("../../tests/captures/cases.tsv");

pub fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/captures")
}

fn recorded(kind: AgentKind, case: &str) -> [String; 2] {
    let read = |ending: &str| fs::read_to_string(root().join(format!("{kind}/{case}.{ending}"))).unwrap_or_default();
    [read("jsonl") + &read("txt"), read("stderr")]
}

pub fn ending(exit: &str) -> Ending {
    match exit.parse::<i32>() {
        Ok(code) => Ending::Exited(ExitStatus::from_raw(if code < 0 { -code } else { code << 8 })),
        Err(_) => Ending::Idle(Period::minutes(10)),
    }
}

pub fn heard(kind: AgentKind, [out, err]: [&str; 2], ending: &Ending) -> Transcript {
    let (adapter, mut transcript, empty) = (adapter(kind), Transcript::default(), tempfile::tempdir().unwrap());
    for (stream, text) in [(Stream::Out, out), (Stream::Err, err)] {
        text.split_inclusive('\n').for_each(|line| _ = adapter.read_line(&mut transcript, stream, line));
    }
    adapter.finish(&mut transcript, ending, empty.path(), empty.path());
    transcript
}

fn replayed(kind: AgentKind, case: &str, exit: &str) -> Transcript {
    heard(kind, recorded(kind, case).each_ref().map(String::as_str), &ending(exit))
}

pub fn counts(usage: Usage) -> String {
    let Usage { requests, input_tokens, cached_tokens, cache_creation_tokens, output_tokens, .. } = usage;
    format!("{requests}/{input_tokens}/{cached_tokens}/{cache_creation_tokens}/{output_tokens}")
}

fn cases() -> impl Iterator<Item = [&'static str; 7]> {
    CASES.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>().try_into().unwrap())
}

#[test]
fn every_capture_gives_its_fault_class_and_its_counts() {
    let (scratch, mut wrong) = (tempfile::tempdir().unwrap(), Vec::new());
    for [program, case, exit, fault, served, shown, note] in cases() {
        assert!(note != "-" || shown == "same", "{program} {case} needs a reason");
        if fault == "n/a" {
            continue;
        }
        let kind: AgentKind = serde_json::from_value(program.into()).unwrap();
        let transcript = replayed(kind, case, exit);
        let class = match &transcript.fault {
            Some(fault) => {
                let reset = if fault.resets_at.is_some() { "+reset" } else { "" };
                serde_json::to_value(fault.kind).unwrap().as_str().unwrap().to_owned() + reset
            }
            None if adapter(kind).died(&transcript, &ending(exit)) => "crash".into(),
            None => "none".into(),
        };
        let (found, expected) = (counts(transcript.usage), if shown == "same" { served } else { shown });
        if (&*class, &*found) != (fault, expected) {
            wrong.push(format!("{program} {case}: {class} {found}, and not {fault} {expected}"));
        }

        let log = scratch.path().join("output.log");
        let [out, _] = recorded(kind, case);
        fs::write(&log, out.replace('\n', "\na warning on standard error\n")).unwrap();
        assert_eq!(usage_in_log(kind, &log), (transcript.usage, transcript.model), "{program} {case}");
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_table_and_the_files_name_the_same_runs() {
    let entries = |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = entries(root()).flat_map(entries).map(|file| file.with_extension(""));
    let printed = cases().filter(|[_, _, exit, fault, ..]| *fault != "n/a" && *exit != "idle");
    let listed = printed.map(|[program, case, ..]| root().join(program).join(case));
    assert_eq!(files.collect::<std::collections::BTreeSet<_>>(), listed.collect());
}

#[test]
fn replies_models_costs_and_reset_times_are_found() {
    use AgentKind::*;
    for kind in [Claude, Codex] {
        assert!(reply::last_json(&replayed(kind, "reviewer", "0").reply).unwrap()["verdict"].is_string(), "{kind}");
    }
    for kind in [Claude, Codex, Gemini, Opencode] {
        assert_eq!(replayed(kind, "success", "0").reply, "Done: wrote hello.txt.", "{kind}");
    }
    assert_eq!(replayed(Kimi, "success", "0").reply, r#"{"summary": "made"}"#);

    let model = |kind, case| replayed(kind, case, "0").model.unwrap();
    assert_eq!(model(Gemini, "default_model"), "gemini-3.1-pro-preview-customtools");
    assert_eq!(model(Aider, "success"), "gpt-4o");

    let microdollars = |kind, case| replayed(kind, case, "0").usage.cost_usd.map(|cost| (cost * 1e6).round());
    assert_eq!(microdollars(Opencode, "success"), Some(23_535.0));
    assert_eq!(microdollars(Opencode, "success_chat"), None);
    assert_eq!(microdollars(Claude, "sigterm"), None);

    let resets_at = replayed(Claude, "usage_limit", "1").fault.unwrap().resets_at.unwrap();
    assert_eq!(resets_at.to_string(), "2026-12-25T19:06:43Z");
}
