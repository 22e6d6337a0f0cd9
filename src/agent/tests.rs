use serde_json::json;

use super::*;
use crate::model::review::{Criterion, Verdict};

/// Feeds an adapter the recorded output of the real program.
fn heard(kind: AgentKind, capture: &str) -> Transcript {
    let path = format!("{}/tests/captures/{kind}/{capture}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let mut transcript = Transcript::default();
    std::fs::read_to_string(path).unwrap().lines().for_each(|line| _ = (adapter(kind).observe)(&mut transcript, line));
    transcript
}

#[test]
fn faults_are_told_from_the_programs_own_events() {
    use {AgentKind::*, FaultKind::*};
    for (kind, capture, fault) in [
        (Claude, "success", None),
        (Claude, "http429_recover", None),
        (Claude, "max_turns", None),
        (Claude, "context_overflow", None),
        (Claude, "http401_retries0", Some(Login)),
        (Claude, "no_login", Some(Login)),
        (Claude, "usage_limit", Some(UsageLimit)),
        (Claude, "credit", Some(UsageLimit)),
        (Claude, "http529", Some(Provider)),
        (Codex, "success", None),
        (Codex, "context_overflow", None),
        (Codex, "http401", Some(Login)),
        (Codex, "usage_limit", Some(UsageLimit)),
        (Codex, "credit", Some(UsageLimit)),
        (Codex, "http429", Some(UsageLimit)),
        (Codex, "http503", Some(Provider)),
        (Codex, "conn_refused", Some(Provider)),
    ] {
        assert_eq!(heard(kind, capture).fault.map(|fault| fault.kind), fault, "{kind} {capture}");
    }
}

#[test]
fn tokens_are_counted_once_and_subagents_are_included() {
    let tokens = |kind, capture| {
        let Usage { input_tokens, cached_tokens, cache_creation_tokens, output_tokens, .. } =
            heard(kind, capture).usage;
        [input_tokens, cached_tokens, cache_creation_tokens, output_tokens]
    };
    assert_eq!(tokens(AgentKind::Claude, "subagent"), [10_000, 2000, 300, 500]);
    assert_eq!(tokens(AgentKind::Codex, "success"), [6000, 1200, 0, 300]);
}

#[test]
fn a_real_reviewers_reply_is_found() {
    for kind in [AgentKind::Claude, AgentKind::Codex] {
        assert!(reply::last_json(&heard(kind, "reviewer").reply).unwrap()["verdict"].is_string(), "{kind}");
    }
}

#[test]
fn only_the_last_object_counts_and_a_broken_one_is_never_mended() {
    let verdict = |text: &str| reply::last_json(text).map(|value| value["v"].clone()).ok();
    assert_eq!(verdict("Say {\"v\": 1}, or fn f() { x }:\n```json\n{\"v\": 2}\n```\nDone {really}."), Some(json!(2)));
    assert_eq!(verdict(r#"{"v": 1} {"v": 2, "inner": {"v": 3}"#), None);
    assert_eq!(verdict(r#"{"v": 1} {"v": 2,}"#), None);
    assert_eq!(verdict("PASS"), None);
}

#[test]
fn wording_is_forgiven_and_gaps_are_not() {
    let read = |reply| verdict::answer(&reply, &Criterion::numbered(["It works"]), &[]);
    let loose = json!({
        "Verdict": "Approved", "mood": "good", "Criteria": [{ "ID": "C1", "met": "yes" }],
        "findings": [{ "severity": "Minor", "file": "a.rs", "line": "7", "description": "Odd" }],
    });
    let answer = read(loose).unwrap();
    assert_eq!((answer.verdict, answer.findings[0].headline()), (Verdict::Pass, "P2 a.rs:7: Odd".into()));
    let met = json!([{ "id": "c1", "met": true }]);
    for gap in [
        json!({ "criteria": met, "findings": [] }),
        json!({ "verdict": "pass", "criteria": met }),
        json!({ "verdict": "pass", "criteria": [], "findings": [] }),
        json!({ "verdict": "mostly", "criteria": met, "findings": [] }),
        json!({ "verdict": "pass", "criteria": met, "findings": [{ "severity": "spicy", "problem": "x" }] }),
    ] {
        assert!(read(gap.clone()).is_err(), "{gap}");
    }
}
