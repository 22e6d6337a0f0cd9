//! Holds `accept` to a plain statement of what it must decide, on any mix of evidence.

use std::collections::BTreeMap;

use proptest::{collection::vec, prelude::*, sample::select};

use super::seeded_cases;
use crate::model::{
    base::{diff::Diff, ids::Digest},
    evidence::{
        accept::{Evidence, GateEvidence, Part, Reason, Requirement, ReviewEvidence, accept},
        gate_result::{GateResult, Outcome},
        review::Judgement,
    },
    terms::{gate::Gate, policy::WorkspacePolicy},
};

#[derive(Clone, Copy, Debug)]
struct GateRun {
    same_tree: bool,
    same_gate: bool,
    outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum ReviewKind {
    Objecting,
    UpholdingAFinding,
    Degraded,
    Clean,
}

/// Returns one id for the content under judgement, and another for any other content.
fn id<T: std::str::FromStr<Err = String>>(is_ours: bool) -> T {
    Digest::of([u8::from(is_ours)]).parse().unwrap()
}

fn gate(is_ours: bool) -> Gate {
    Gate::new("test".parse().unwrap(), vec![is_ours.to_string()])
}

fn result_of(run: &GateRun) -> GateResult {
    let workspace = WorkspacePolicy::default();
    GateResult::of(&gate(run.same_gate), &workspace, &id(run.same_tree), run.outcome, Default::default())
}

fn judgement_of(&(same_diff, kind): &(bool, ReviewKind)) -> Judgement {
    let mut judgement = Judgement {
        review: "r".parse().unwrap(),
        diff_hash: id(same_diff),
        base: id(true),
        head: id(true),
        objections: Vec::new(),
        upheld: Vec::new(),
        overruled: Vec::new(),
        degraded: false,
        self_review: false,
    };
    match kind {
        ReviewKind::Objecting => judgement.objections.push("no".into()),
        ReviewKind::UpholdingAFinding => judgement.upheld.push("f-000000000001".parse().unwrap()),
        ReviewKind::Degraded => judgement.degraded = true,
        ReviewKind::Clean => {}
    }
    judgement
}

fn any_gate_run() -> impl Strategy<Value = GateRun> {
    let outcome = select(vec![Outcome::Passed, Outcome::Flaky, Outcome::Failed, Outcome::CouldNotRun]);
    (any::<bool>(), any::<bool>(), outcome).prop_map(|(same_tree, same_gate, outcome)| GateRun {
        same_tree,
        same_gate,
        outcome,
    })
}

/// Most reviews are clean, so that a fair share of the cases is accepted.
fn any_review_kind() -> impl Strategy<Value = ReviewKind> {
    let flawed = select(vec![ReviewKind::Objecting, ReviewKind::UpholdingAFinding, ReviewKind::Degraded]);
    prop_oneof![3 => flawed, 5 => Just(ReviewKind::Clean)]
}

proptest! {
    #![proptest_config(seeded_cases(2000))]

    #[test]
    fn only_evidence_about_this_content_decides(
        runs in vec(any_gate_run(), 0..8),
        reviews in vec((any::<bool>(), any_review_kind()), 0..5),
    ) {
        let results: Vec<GateResult> = runs.iter().map(result_of).collect();
        let judgements: Vec<Judgement> = reviews.iter().map(judgement_of).collect();
        let verdict = accept(&Evidence {
            plan_is_approved: Part::Judged(true),
            flags: Part::LeftOut,
            examples: Part::LeftOut,
            gates: Part::Judged(GateEvidence {
                tree: &id(true),
                required: vec![Requirement::to_pass(&gate(true), &WorkspacePolicy::default())],
                results: &results,
                waivers: &[],
            }),
            review: Part::Judged(ReviewEvidence {
                diff: &Diff { hash: id(true), files: 1, changes: Vec::new() },
                unchanged: None,
replayed_from: &[],
                path_limits: None,
                judgements: &judgements,
                findings: &BTreeMap::new(),
                outstanding: Vec::new(),
                fixed_later: Vec::new(),
                overruled: Vec::new(),
allow_degraded: false,
                waivers: &[],
            }),
        });

        let last_run = runs.iter().rfind(|run| run.same_tree && run.same_gate && run.outcome != Outcome::CouldNotRun);
        let gate_passed = last_run.is_some_and(|run| run.outcome != Outcome::Failed);
        // No later review shakes off an earlier one.
        let ours: Vec<ReviewKind> = reviews.iter().filter(|review| review.0).map(|review| review.1).collect();
        let is_rejected = ours.contains(&ReviewKind::Objecting) || ours.contains(&ReviewKind::UpholdingAFinding);
        prop_assert_eq!(verdict.is_ok(), gate_passed && !is_rejected && ours.contains(&ReviewKind::Clean));
    }
}

#[test]
fn nothing_is_accepted_when_the_review_is_left_out() {
    let evidence = Evidence {
        plan_is_approved: Part::LeftOut,
        flags: Part::LeftOut,
        gates: Part::LeftOut,
        examples: Part::LeftOut,
        review: Part::LeftOut,
    };
    assert_eq!(accept(&evidence), Err(vec![Reason::ReviewMissing]));
}
