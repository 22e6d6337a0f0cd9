use serde_json::{Value, json};

use super::{reply, verdict};
use crate::model::{
    evidence::answer::{Answer, Verdict},
    terms::criterion::Criterion,
};

/// Returns the field `v` of the object that is found in a text.
fn verdict_in(text: &str) -> Option<Value> {
    let object = reply::last_json(text).ok()?;
    Some(object["v"].clone())
}

fn read_answer(reply: &Value) -> Result<Answer, String> {
    verdict::answer(reply, &Criterion::numbered(["It works"]), &[])
}

#[test]
fn only_the_last_object_counts_and_a_broken_one_is_never_mended() {
    assert_eq!(
        verdict_in("Say {\"v\": 1}, or fn f() { x }:\n```json\n{\"v\": 2}\n```\nDone {really}."),
        Some(json!(2))
    );
    assert_eq!(verdict_in(r#"{"v": 1} {"v": 2, "inner": {"v": 3}"#), None);
    assert_eq!(verdict_in(r#"{"v": 1} {"v": 2,}"#), None);
    assert_eq!(verdict_in("PASS"), None);
}

#[test]
fn wording_is_forgiven_and_gaps_are_not() {
    let loose = json!({
        "Verdict": "Approved", "mood": "good", "Criteria": [{ "ID": "C1", "met": "yes" }],
        "findings": [{ "severity": "Minor", "file": "a.rs", "line": "7", "description": "Odd" }],
    });
    let answer = read_answer(&loose).unwrap();
    assert_eq!(answer.verdict, Verdict::Pass);
    assert_eq!(answer.findings[0].headline(), "P2 a.rs:7: Odd");

    let met = json!([{ "id": "c1", "met": true }]);
    for gap in [
        json!({ "criteria": met, "findings": [] }),
        json!({ "verdict": "pass", "criteria": met }),
        json!({ "verdict": "pass", "criteria": [], "findings": [] }),
        json!({ "verdict": "mostly", "criteria": met, "findings": [] }),
        json!({ "verdict": "pass", "criteria": met, "findings": [{ "severity": "spicy", "problem": "x" }] }),
    ] {
        assert!(read_answer(&gap).is_err(), "{gap}");
    }
}
