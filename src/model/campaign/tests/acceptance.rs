//! `accept` against a plain statement of what it must decide, on any mix of evidence.

use std::collections::BTreeMap;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use crate::model::{
    base::{diff::Diff, ids::Digest},
    evidence::{
        accept::{Evidence, Requirement, Reviewed, accept},
        gate_result::{GateResult, Outcome},
        review::Judgement,
    },
    terms::{gate::Gate, policy::WorkspacePolicy},
};

fn id<T: std::str::FromStr<Err = String>>(is_ours: bool) -> T {
    Digest::of([u8::from(is_ours)]).parse().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn only_evidence_about_this_content_counts_and_no_later_review_shakes_off_an_earlier(
        runs in vec((any::<[bool; 2]>(), prop::sample::select(vec![Outcome::Passed, Outcome::Flaky, Outcome::Failed, Outcome::CouldNotRun])), 0..8),
        reviews in vec((any::<bool>(), 0..8u8), 0..5),
    ) {
        let (workspace, tree) = (WorkspacePolicy::default(), id(true));
        let gate = |is_ours: bool| Gate::new("test".parse().unwrap(), vec![is_ours.to_string()]);
        let result = |([same_tree, same_gate], outcome): &([bool; 2], Outcome)| {
            GateResult::of(&gate(*same_gate), &workspace, &id(*same_tree), *outcome, Default::default())
        };
        let judgement = |(same_diff, flaw): &(bool, u8)| Judgement {
            review: "r".parse().unwrap(),
            diff_hash: id(*same_diff),
            base: id(true),
            head: id(true),
            objections: Vec::from_iter((*flaw == 0).then(|| "no".into())),
            upheld: Vec::from_iter((*flaw == 1).then(|| "f-000000000001".parse().unwrap())),
            degraded: *flaw == 2,
            self_review: false,
        };
        let (results, judgements) = (Vec::from_iter(runs.iter().map(result)), Vec::from_iter(reviews.iter().map(judgement)));
        let (ours, diff, findings) = (gate(true), Diff { hash: id(true), files: 1, changes: Vec::new() }, BTreeMap::new());
        let verdict = accept(&Evidence {
            required: vec![Requirement::to_pass(&ours, &workspace)],
            results: &results,
            change: Some(Reviewed::new(&diff, &judgements, &findings)),
            ..Evidence::on(&tree, &[])
        });

        let last_run = runs.iter().rfind(|(same, outcome)| *same == [true; 2] && *outcome != Outcome::CouldNotRun);
        let flaws = || reviews.iter().filter(|review| review.0).map(|review| review.1);
        let is_reviewed = flaws().all(|flaw| flaw > 1) && flaws().any(|flaw| flaw > 2);
        prop_assert_eq!(verdict.is_ok(), last_run.is_some_and(|run| run.1 != Outcome::Failed) && is_reviewed);
    }
}
