use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};
use serde::Deserialize;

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

fn on(number: u64) -> Ageing {
    Ageing { now: day(number), half_life_days: None }
}

fn operation(fingerprint: &Digest, number: u64, change: KnowledgeChange) -> Operation {
    let by = Person { name: "Test User".into(), email: "test@example.invalid".into() };
    Operation { fingerprint: fingerprint.clone(), at: day(number), by, change }
}

fn fold(operations: &[Operation]) -> Knowledge {
    let digests: Vec<Digest> = operations.iter().map(|operation| Digest::of(record::encode(operation))).collect();
    Knowledge::fold(digests.iter().zip(operations))
}

fn account(attempted: &str, hypothesis: &str, paths: &[&str]) -> FailureDescription {
    let (attempted, hypothesis, paths) =
        (attempted.into(), hypothesis.into(), paths.iter().map(|&p| p.into()).collect());
    FailureDescription { kind: FailureKind::Other, attempted, hypothesis, missing_context: String::new(), paths }
}

fn recorded(account: FailureDescription, number: u64) -> Operation {
    operation(&account.fingerprint(), number, KnowledgeChange::Record { account, source: Source::Person })
}

/// A rule about a topic, stated on day 0.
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
    let subject = Topic { text: text.into(), paths: &[], own: None };
    fold(operations).choose(&subject, ageing).iter().map(|found| found.decision).collect()
}

#[test]
fn a_learned_rule_waits_for_promotion_then_decays_until_it_is_refreshed() {
    let (id, stating) = stated("Quote fields", "csv", LEARNED);
    let mut log = vec![stating];
    assert_eq!(decisions(&log, "csv", on(1)), [Decision::Probation]);
    log.push(operation(&id, 10, promotion()));
    let confidence = |log: &[Operation], ageing| fold(log).rules[&id].confidence(ageing);
    assert_eq!([0, 10, 100, 190].map(|number| confidence(&log, on(number))), [0.72, 0.72, 0.36, 0.18]);
    // 0.72 falls to 0.35 in 93.7 days.
    assert_eq!(decisions(&log, "csv", on(103)), [Decision::Included]);
    assert_eq!(decisions(&log, "csv", on(104)), [Decision::Faded]);
    assert_eq!(confidence(&log, Ageing { half_life_days: NonZeroU32::new(30), ..on(40) }), 0.36);
    log.push(operation(&id, 200, feedback(RuleEffect::Effective)));
    assert_eq!((confidence(&log, on(200)), decisions(&log, "csv", on(290))), (0.72, vec![Decision::Included]));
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
    assert_eq!((rule.state(on(36_500)), rule.confidence(on(36_500))), (RuleState::Active, 1.0));
}

#[test]
fn two_relevant_rules_in_conflict_are_both_quarantined_until_it_is_cleared() {
    let ((commas, first), (tabs, second)) =
        (stated("Commas", "csv", Origin::Curated), stated("Tabs", "excel", LEARNED));
    let conflict =
        operation(&commas, 2, KnowledgeChange::Conflict { with: tabs.clone(), reason: "one or the other".into() });
    let mut log = vec![first, second, operation(&tabs, 1, promotion()), conflict];
    assert_eq!(decisions(&log, "csv for excel", on(3)), [Decision::Quarantined; 2]);
    assert_eq!(decisions(&log, "csv", on(3)), [Decision::Included], "only one of them is relevant");
    assert_eq!(decisions(&log, "csv for excel", on(300)), [Decision::Included, Decision::Faded]);
    log.push(operation(
        &tabs,
        4,
        KnowledgeChange::Clear { with: commas, reason: "they are for different files".into() },
    ));
    assert_eq!(decisions(&log, "csv for excel", on(5)), [Decision::Included; 2]);
}

#[test]
fn a_repeat_joins_its_pitfall_and_opens_it_again() {
    let first = recorded(account("Export CSV", "Commas were not quoted", &["a.rs"]), 1);
    let id = first.fingerprint.clone();
    let mut log = vec![first, operation(&id, 2, KnowledgeChange::Resolve { resolution: "quoted".into() })];
    assert_eq!(decisions(&log, "Export CSV with quoted commas", on(3)), []);
    log.push(recorded(account("export  csv", "commas were not quoted", &["b.rs"]), 3));
    let known = fold(&log);
    assert_eq!((known.pitfalls.len(), known.pitfalls[&id].sources.len()), (1, 2));
    assert_eq!(known.pitfalls[&id].account.paths, ["a.rs", "b.rs"]);
    assert_eq!(decisions(&log, "Export CSV with quoted commas", on(4)), [Decision::Included]);
    assert!(known.next_time(&id, day(0)) > day(3), "a clock that is behind does not put a change before its cause");
}

#[test]
fn a_prompt_gets_the_best_matches_that_fit() {
    let one =
        |n| recorded(account("Export invoices as CSV", &format!("{n} {}", "é".repeat(300)), &["src/out/csv.rs"]), 1);
    let mut log: Vec<Operation> = (0..100).map(one).collect();
    log.push(recorded(account("Export invoices as CSV", "Totals lost their currency", &["src/out/csv.rs"]), 1));
    let paths = ["src/out/csv.rs".to_owned()];
    let subject = Topic { text: "Export invoice totals as CSV, with the currency".into(), paths: &paths, own: None };
    let chosen = fold(&log).choose(&subject, on(2));
    let included: Vec<&str> = chosen.iter().filter(|m| m.decision == Decision::Included).map(|m| &*m.text).collect();
    assert!(included[0].contains("currency") && chosen.len() == 101);
    assert!((MAX_BYTES - 800..=MAX_BYTES).contains(&included.join("\n\n").len()));
}

#[test]
fn a_curated_rule_binds_work_by_its_paths() {
    let binds = |rule: &[&str], scope: &str| {
        let paths = rule.iter().map(|&path| path.into()).collect();
        let wording = Wording { statement: "Be brief".into(), origin: Origin::Curated, paths, topics: Vec::new() };
        let known = fold(&[operation(&wording.fingerprint(), 0, KnowledgeChange::State { wording })]);
        !known.choose(&Topic { text: "Do it".into(), paths: &[scope.into()], own: None }, on(1)).is_empty()
    };
    assert!(binds(&[], "a.txt") && binds(&["src/db"], "src/**") && binds(&["**/*.sql"], "db/a.sql"));
    assert!(!binds(&["src/db"], "src/ui/**") && !binds(&["**/*.sql"], "db/a.rs"));
}

/// Few entries and few days, so that operations collide.
fn any_operation() -> impl Strategy<Value = Operation> {
    (0..8, 0..3_u8, 0..3_u8, 0..3_u64).prop_map(|(kind, entry, variant, number)| {
        let (text, with) = (format!("text {variant}"), Digest::of([variant]));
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

#[derive(Deserialize)]
struct Labelled {
    pitfalls: BTreeMap<String, toml::Table>,
    tasks: Vec<LabelledTask>,
}

#[derive(Deserialize)]
struct LabelledTask {
    text: String,
    scope: Vec<String>,
    related: Vec<String>,
}

/// Precision and recall over every pair of a set's tasks and pitfalls.
fn measure(name: &str, set: &str) -> (f64, f64) {
    let Labelled { pitfalls, tasks } = toml::from_str(set).unwrap();
    let record = |(name, mut fields): (String, toml::Table)| {
        fields.insert("kind".into(), "other".into());
        (name, recorded(fields.try_into().unwrap(), 0))
    };
    let (names, log): (Vec<String>, Vec<Operation>) = pitfalls.into_iter().map(record).unzip();
    let (known, mut hits, mut chosen, mut related) = (fold(&log), 0, 0, 0);
    for task in &tasks {
        let matches = known.choose(&Topic { text: task.text.clone(), paths: &task.scope, own: None }, on(1));
        for (pitfall, operation) in names.iter().zip(&log) {
            let found = matches.iter().find(|found| found.id == known.pitfalls[&operation.fingerprint].id);
            let is_related = task.related.contains(pitfall);
            if found.is_some() != is_related {
                println!("{name}: {pitfall} is {} for: {}", if is_related { "missed" } else { "chosen" }, task.text);
            }
            hits += usize::from(found.is_some() && is_related);
            (chosen, related) = (chosen + usize::from(found.is_some()), related + usize::from(is_related));
        }
    }
    println!("{name}: {} pairs, {related} related, {chosen} chosen, {hits} rightly", names.len() * tasks.len());
    (hits as f64 / chosen as f64, hits as f64 / related as f64)
}

#[test]
fn relevance_on_the_tuning_set() {
    let (precision, recall) = measure("tuning", include_str!("../../tests/relevance/tuning.toml"));
    assert!(precision >= 0.85 && recall >= 0.85, "precision {precision:.2}, recall {recall:.2}");
}

#[test]
fn relevance_on_the_held_out_set() {
    let (precision, recall) = measure("held out", include_str!("../../tests/relevance/held-out.toml"));
    assert!(precision >= 0.85 && recall >= 0.85, "precision {precision:.2}, recall {recall:.2}");
}
