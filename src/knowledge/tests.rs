//! Tests of folding operations, and of choosing from the result.

use std::{num::NonZeroU32, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};

use super::matcher::{Decision, MAX_BYTES, Topic};
use crate::model::{
    base::{ids::Digest, record, time::Time},
    evidence::{
        approval::Person,
        knowledge::{
            Knowledge,
            operation::{KnowledgeChange, Operation},
            pitfall::{FailureDescription, FailureKind, Source},
            rule::{Ageing, Origin, RuleEffect, RuleState, Wording},
        },
    },
};

fn day(number: u64) -> Time {
    Time::default().after(Duration::from_hours(24 * number))
}

pub(super) fn on(number: u64) -> Ageing {
    Ageing { now: day(number), half_life_days: None }
}

fn operation(fingerprint: &Digest, number: u64, change: KnowledgeChange) -> Operation {
    let by = Person { name: "Test User".into(), email: "test@example.invalid".into() };
    Operation { fingerprint: fingerprint.clone(), at: day(number), by, change }
}

pub(super) fn fold(operations: &[Operation]) -> Knowledge {
    let digests: Vec<Digest> = operations.iter().map(|operation| Digest::of(record::encode(operation))).collect();
    Knowledge::fold(digests.iter().zip(operations))
}

fn account(attempted: &str, hypothesis: &str, paths: &[&str]) -> FailureDescription {
    FailureDescription {
        kind: FailureKind::Other,
        attempted: attempted.into(),
        hypothesis: hypothesis.into(),
        missing_context: String::new(),
        paths: paths.iter().map(ToString::to_string).collect(),
    }
}

pub(super) fn recorded(account: FailureDescription, number: u64) -> Operation {
    operation(&account.fingerprint(), number, KnowledgeChange::Record { account, source: Source::Person })
}

/// Returns the fingerprint of a rule about a topic, and the operation that states it on day 0.
fn stated(statement: &str, topic: &str, origin: Origin) -> (Digest, Operation) {
    let wording = Wording { statement: statement.into(), origin, paths: Vec::new(), topics: vec![topic.into()] };
    (wording.fingerprint(), operation(&wording.fingerprint(), 0, KnowledgeChange::State { wording }))
}

const LEARNED: Origin = Origin::Learned { pitfall: None, half_life_days: None };

fn promotion() -> KnowledgeChange {
    KnowledgeChange::Promote { evidence: "it held".into() }
}

fn feedback(effect: RuleEffect) -> KnowledgeChange {
    KnowledgeChange::Feedback { effect, evidence: "seen".into() }
}

fn decisions(operations: &[Operation], text: &str, ageing: Ageing) -> Vec<Decision> {
    let topic = Topic { text: text.into(), paths: &[], own: None };
    fold(operations).choose(&topic, ageing).iter().map(|found| found.decision).collect()
}

fn confidence(operations: &[Operation], rule: &Digest, ageing: Ageing) -> f64 {
    fold(operations).rules[rule].confidence(ageing)
}

/// Returns a learned rule about "csv", and a log in which it is promoted on day 10.
fn promoted_on_day_10() -> (Digest, Vec<Operation>) {
    let (id, stating) = stated("Quote fields", "csv", LEARNED);
    let log = vec![stating, operation(&id, 10, promotion())];
    (id, log)
}

#[test]
fn a_learned_rule_waits_for_promotion() {
    let (_, stating) = stated("Quote fields", "csv", LEARNED);
    assert_eq!(decisions(&[stating], "csv", on(1)), [Decision::Probation]);
}

#[test]
fn confidence_halves_every_90_days_after_promotion() {
    let (id, log) = promoted_on_day_10();
    assert_eq!([0, 10, 100, 190].map(|number| confidence(&log, &id, on(number))), [0.72, 0.72, 0.36, 0.18]);
}

#[test]
fn the_half_life_can_be_configured() {
    let (id, log) = promoted_on_day_10();
    assert_eq!(confidence(&log, &id, Ageing { half_life_days: NonZeroU32::new(30), ..on(40) }), 0.36);
}

#[test]
fn a_rule_leaves_prompts_when_its_confidence_has_faded() {
    let (_, log) = promoted_on_day_10();
    // 0.72 falls to 0.35 in 93.7 days.
    assert_eq!(decisions(&log, "csv", on(103)), [Decision::Included]);
    assert_eq!(decisions(&log, "csv", on(104)), [Decision::Faded]);
}

#[test]
fn good_feedback_refreshes_a_faded_rule() {
    let (id, mut log) = promoted_on_day_10();
    log.push(operation(&id, 200, feedback(RuleEffect::Effective)));
    assert_eq!(confidence(&log, &id, on(200)), 0.72);
    assert_eq!(decisions(&log, "csv", on(290)), [Decision::Included]);
}

#[test]
fn only_a_new_promotion_brings_a_retired_rule_back() {
    let (id, stating) = stated("Quote fields", "csv", LEARNED);
    let mut log = vec![stating, operation(&id, 1, promotion()), operation(&id, 2, feedback(RuleEffect::Ineffective))];
    log.push(operation(&id, 3, feedback(RuleEffect::Effective)));
    assert_eq!(decisions(&log, "csv", on(4)), [Decision::Retired]);
    log.push(operation(&id, 5, promotion()));
    assert_eq!(decisions(&log, "csv", on(6)), [Decision::Included]);
}

#[test]
fn a_curated_rule_does_not_decay() {
    let (id, stating) = stated("Quote fields", "csv", Origin::Curated);
    let rule = &fold(&[stating]).rules[&id];
    assert_eq!(rule.state(on(36_500)), RuleState::Active);
    assert_eq!(rule.confidence(on(36_500)), 1.0);
}

/// Returns a curated rule about "csv", a learned one about "excel", and a log in which they are in conflict.
fn rules_in_conflict() -> (Digest, Digest, Vec<Operation>) {
    let (commas, stating_commas) = stated("Commas", "csv", Origin::Curated);
    let (tabs, stating_tabs) = stated("Tabs", "excel", LEARNED);
    let conflict = KnowledgeChange::Conflict { with: tabs.clone(), reason: "one or the other".into() };
    let log = vec![stating_commas, stating_tabs, operation(&tabs, 1, promotion()), operation(&commas, 2, conflict)];
    (commas, tabs, log)
}

#[test]
fn two_relevant_rules_in_conflict_are_both_quarantined() {
    let (_, _, log) = rules_in_conflict();
    assert_eq!(decisions(&log, "csv for excel", on(3)), [Decision::Quarantined; 2]);
}

#[test]
fn a_conflict_with_an_irrelevant_rule_does_not_count() {
    let (_, _, log) = rules_in_conflict();
    assert_eq!(decisions(&log, "csv", on(3)), [Decision::Included]);
}

#[test]
fn a_conflict_with_a_faded_rule_does_not_count() {
    let (_, _, log) = rules_in_conflict();
    assert_eq!(decisions(&log, "csv for excel", on(300)), [Decision::Included, Decision::Faded]);
}

#[test]
fn clearing_a_conflict_frees_both_rules() {
    let (commas, tabs, mut log) = rules_in_conflict();
    let clearing = KnowledgeChange::Clear { with: commas, reason: "they are for different files".into() };
    log.push(operation(&tabs, 4, clearing));
    assert_eq!(decisions(&log, "csv for excel", on(5)), [Decision::Included; 2]);
}

/// Returns a pitfall, and a log in which it is recorded on day 1 and resolved on day 2.
fn resolved_pitfall() -> (Digest, Vec<Operation>) {
    let recording = recorded(account("Export CSV", "Commas were not quoted", &["a.rs"]), 1);
    let id = recording.fingerprint.clone();
    let log = vec![recording, operation(&id, 2, KnowledgeChange::Resolve { resolution: "quoted".into() })];
    (id, log)
}

/// Returns the same pitfall, and a log in which it comes again on day 3, in other case and in another file.
fn repeated_pitfall() -> (Digest, Vec<Operation>) {
    let (id, mut log) = resolved_pitfall();
    log.push(recorded(account("export  csv", "commas were not quoted", &["b.rs"]), 3));
    (id, log)
}

#[test]
fn a_resolved_pitfall_is_not_chosen() {
    let (_, log) = resolved_pitfall();
    assert_eq!(decisions(&log, "Export CSV with quoted commas", on(3)), []);
}

#[test]
fn a_repeat_joins_its_pitfall() {
    let (id, log) = repeated_pitfall();
    let known = fold(&log);
    assert_eq!(known.pitfalls.len(), 1);
    assert_eq!(known.pitfalls[&id].sources.len(), 2);
    assert_eq!(known.pitfalls[&id].account.paths, ["a.rs", "b.rs"]);
}

#[test]
fn a_repeat_opens_its_pitfall_again() {
    let (_, log) = repeated_pitfall();
    assert_eq!(decisions(&log, "Export CSV with quoted commas", on(4)), [Decision::Included]);
}

#[test]
fn a_clock_that_is_behind_does_not_put_a_change_before_its_cause() {
    let (id, log) = repeated_pitfall();
    assert!(fold(&log).next_time(&id, day(0)) > day(3));
}

#[test]
fn a_prompt_gets_the_best_matches_that_fit() {
    let mut log = Vec::new();
    for number in 0..100 {
        let long_hypothesis = format!("{number} {}", "é".repeat(300));
        log.push(recorded(account("Export invoices as CSV", &long_hypothesis, &["src/out/csv.rs"]), 1));
    }
    log.push(recorded(account("Export invoices as CSV", "Totals lost their currency", &["src/out/csv.rs"]), 1));
    let paths = ["src/out/csv.rs".to_owned()];
    let topic = Topic { text: "Export invoice totals as CSV, with the currency".into(), paths: &paths, own: None };

    let chosen = fold(&log).choose(&topic, on(2));
    let included = chosen.iter().filter(|found| found.decision == Decision::Included);
    let texts: Vec<&str> = included.map(|found| found.text.as_str()).collect();
    assert_eq!(chosen.len(), 101);
    assert!(texts[0].contains("currency"));
    assert!((MAX_BYTES - 800..=MAX_BYTES).contains(&texts.join("\n\n").len()));
}

/// Reports whether a curated rule with these paths is chosen for work with this scope.
fn binds(rule_paths: &[&str], scope: &str) -> bool {
    let paths = rule_paths.iter().map(ToString::to_string).collect();
    let wording = Wording { statement: "Be brief".into(), origin: Origin::Curated, paths, topics: Vec::new() };
    let known = fold(&[operation(&wording.fingerprint(), 0, KnowledgeChange::State { wording })]);
    let topic = Topic { text: "Do it".into(), paths: &[scope.into()], own: None };
    !known.choose(&topic, on(1)).is_empty()
}

#[test]
fn a_curated_rule_with_no_paths_binds_all_work() {
    assert!(binds(&[], "a.txt"));
}

#[test]
fn a_curated_rule_binds_work_by_its_paths() {
    assert!(binds(&["src/db"], "src/**"));
    assert!(binds(&["**/*.sql"], "db/a.sql"));
    assert!(!binds(&["src/db"], "src/ui/**"));
    assert!(!binds(&["**/*.sql"], "db/a.rs"));
}

/// Makes operations on few entries and few days, so that they collide.
fn any_operation() -> impl Strategy<Value = Operation> {
    (0..8, 0..3_u8, 0..3_u8, 0..3_u64).prop_map(|(kind, entry, variant, number)| {
        let text = format!("text {variant}");
        let with = Digest::of([variant]);
        let change = match kind {
            0 => {
                let source = Source::Import { id: text.clone(), task: String::new() };
                KnowledgeChange::Record { account: account(&text, &text, &[&text]), source }
            }
            1 => KnowledgeChange::Resolve { resolution: text },
            2 => stated(&text, &text, LEARNED).1.change,
            3 => KnowledgeChange::Promote { evidence: text },
            4 => feedback(RuleEffect::Effective),
            5 => feedback(RuleEffect::Ineffective),
            6 => KnowledgeChange::Conflict { with, reason: text },
            _ => KnowledgeChange::Clear { with, reason: text },
        };
        operation(&Digest::of([entry]), number, change)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::with_cases(128) })]

    #[test]
    fn merging_is_commutative_and_idempotent(
        ours in prop::collection::vec(any_operation(), 0..20),
        (theirs, shuffled) in prop::collection::vec(any_operation(), 0..20)
            .prop_flat_map(|theirs| (Just(theirs.clone()), Just(theirs).prop_shuffle())),
    ) {
        let merged = fold(&[&ours[..], &theirs].concat());
        prop_assert_eq!(&merged, &fold(&[&shuffled[..], &ours].concat()));
        prop_assert_eq!(&merged, &fold(&[&ours[..], &theirs, &shuffled, &ours].concat()));
    }
}
