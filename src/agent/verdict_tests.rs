//! What a reviewer's reply must hold to count as a verdict.

use super::{reply, verdict};
use crate::model::{evidence::answer::Answer, terms::criterion::Criterion};

const PASS: &str = r#"{"verdict":"pass","summary":"fine","criteria":[{"id":"c1","met":true}],"findings":[]}"#;

fn read(text: &str) -> Result<Answer, String> {
    verdict::answer(&reply::last_json(text)?, &Criterion::numbered(["It exists"]), &[])
}

#[test]
fn a_reply_with_no_whole_verdict_is_refused_with_its_cause() {
    let cut_off = &PASS[..60];
    for (text, cause) in [
        ("Looks good to me. PASS\n", "no JSON object"),
        (&format!("{cut_off}\n"), "cut off"),
        (&format!("{PASS}\n{cut_off}\n"), "cut off"),
        (r#"{"verdict": "pass", "findings": []}"#, "criterion c1 is not answered"),
        ("", "the reply is empty"),
    ] {
        let refusal = read(text).unwrap_err();
        assert!(refusal.contains(cause), "expected {cause:?} in {refusal:?}");
    }
}

#[test]
fn a_confidence_is_the_same_as_a_share_or_a_percentage() {
    for confidence in ["95", "0.95", r#""95%""#] {
        let text = PASS.replacen('{', &format!(r#"{{"confidence":{confidence},"#), 1);
        assert_eq!(read(&text).unwrap().confidence, Some(0.95), "{confidence}");
    }
}

fn answering(met: &str) -> Answer {
    read(&PASS.replace("true", met)).unwrap()
}

#[test]
fn an_unverified_criterion_is_no_objection_and_is_stored_as_it_was_given() {
    assert!(answering(r#""Not verified""#).objections_to_plan().is_empty());
    assert_eq!(answering("false").objections_to_plan().len(), 1);
    for met in ["true", "false", r#""unverified""#] {
        let answer = answering(met);
        let stored = serde_json::to_string(&answer).unwrap();
        assert!(stored.contains(&format!(r#""met":{met}"#)), "{stored}");
        assert_eq!(serde_json::from_str::<Answer>(&stored).unwrap(), answer);
    }
}

#[test]
fn of_two_answers_to_a_criterion_the_less_favourable_counts() {
    let unverified = r#""unverified""#;
    for (better, worse) in [("true", unverified), (unverified, "false"), ("true", "false")] {
        for (first, second) in [(better, worse), (worse, better)] {
            let mut merged = answering(first);
            merged.merge(answering(second));
            assert_eq!(merged, answering(worse), "{first} and {second}");
        }
    }
}
