use serde_json::json;

use super::*;
use crate::model::{evidence::answer::Verdict, terms::criterion::Criterion};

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
