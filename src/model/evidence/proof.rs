//! What a criterion rests on. Every screen that says what was proved gets it from here.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    answer::{CriterionAnswer, CriterionOutcome},
    exam::Exam,
};
use crate::model::{
    base::text::{display_as_json, join},
    terms::criterion::Criterion,
};

pub const NOTHING_TO_RUN: &str = "documentation has nothing to run";
pub const ONLY_TASKS_HAVE_EXAMPLES: &str = "only tasks have examples";

// The order is from the most proof to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// Its examples passed.
    Shown,
    /// It rests on a judge's word alone.
    Reviewed,
    /// The judge could not tell, or found that it does not hold, or the work fails an example that was set aside.
    Unverified,
    /// Its work has not been accepted yet.
    Pending,
}
display_as_json!(Proof);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CriterionProof {
    pub id: String,
    pub text: String,
    pub proof: Proof,
    /// What became of its examples, or why it has none.
    pub examples: String,
    /// The judge's own words on it, unless examples show it.
    pub judge: Option<String>,
}

/// The examples of a change, or the reason why it has none.
#[derive(Clone, Copy)]
pub enum Examined<'a> {
    By(&'a Exam),
    Not { because: &'a str },
}

impl CriterionProof {
    /// `answers` are those of the review on which the work was accepted. There are none until it has been.
    pub fn of(criterion: &Criterion, examined: Examined, answers: &[CriterionAnswer]) -> Self {
        let answer = answers.iter().find(|answer| answer.criterion == *criterion);
        let proof = proof_of(criterion, examined, answer);
        let examples = match examined {
            Examined::By(exam) if exam.criteria.contains(criterion) => exam.summary_of(&criterion.id),
            Examined::By(_) => "no example was asked for".into(),
            Examined::Not { because } => because.into(),
        };
        let judge = match answer {
            Some(_) if proof == Proof::Shown => None,
            Some(answer) if answer.is_unmet() => Some(format!("NOT met: {}", answer.evidence)),
            Some(answer) => Some(answer.evidence.clone()),
            None => None,
        };
        Self { id: criterion.id.clone(), text: criterion.text.clone(), proof, examples, judge }
    }

    /// Gives the proof of each criterion that a review answered.
    pub fn of_each(answers: &[CriterionAnswer], examined: Examined) -> Vec<Self> {
        answers.iter().map(|answer| Self::of(&answer.criterion, examined, answers)).collect()
    }

    pub fn headline(&self) -> String {
        format!("{}: {}", self.proof, self.text)
    }

    /// Says what it rests on, a line for the examples and a line for the judge.
    pub fn grounds(&self) -> Vec<String> {
        let mut lines = vec![self.examples.clone()];
        if let Some(words) = &self.judge
            && !words.trim().is_empty()
        {
            lines.push(format!("the judge said: {words}"));
        }
        lines
    }
}

fn proof_of(criterion: &Criterion, examined: Examined, answer: Option<&CriterionAnswer>) -> Proof {
    let Some(answer) = answer else { return Proof::Pending };
    // A waiver lets such work go on, and passing examples do not answer the judge's objection.
    if answer.is_unmet() {
        return Proof::Unverified;
    }
    if let Examined::By(exam) = examined
        && exam.criteria.contains(criterion)
    {
        if exam.shows(&criterion.id) {
            return Proof::Shown;
        }
        if exam.refutes(&criterion.id) {
            return Proof::Pending;
        }
        if exam.has_a_side_issue(&criterion.id) {
            return Proof::Unverified;
        }
    }
    if answer.outcome == CriterionOutcome::Met { Proof::Reviewed } else { Proof::Unverified }
}

/// Counts criteria by their proof, as in "3 shown, 1 reviewed".
pub fn tally<'a>(criteria: impl IntoIterator<Item = &'a CriterionProof>) -> String {
    let mut counts: BTreeMap<Proof, usize> = BTreeMap::new();
    for criterion in criteria {
        *counts.entry(criterion.proof).or_default() += 1;
    }
    join(counts.iter().map(|(proof, number)| format!("{number} {proof}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Examined, Proof, proof_of};
    use crate::model::{
        evidence::{
            answer::{CriterionAnswer, CriterionOutcome},
            exam::{Exam, ExamEntry, ExampleOutcome, ExampleRun},
        },
        terms::criterion::Criterion,
    };

    fn exam_of(text: &str, outcome: ExampleOutcome) -> Exam {
        let example = serde_json::from_value(json!({ "criterion": "c1", "shell": "true", "expect": {} })).unwrap();
        let entry = ExamEntry::of(&example);
        let tree = "a".repeat(40).parse().unwrap();
        let run = ExampleRun { example: entry.id.clone(), tree, outcome, output: String::new(), sandboxed: true };
        let mut exam = Exam { criteria: Criterion::numbered([text]), entries: vec![entry], ..Exam::default() };
        exam.record_run(&run);
        exam
    }

    #[test]
    fn proof_follows_from_the_examples_and_the_judge() {
        use CriterionOutcome::{Met, NotMet, Unverified};

        let criterion = Criterion::numbered(["It greets"]).remove(0);
        let passed = exam_of("It greets", ExampleOutcome::Passed);
        let failed = exam_of("It greets", ExampleOutcome::Failed);
        let dropped = exam_of("It greets", ExampleOutcome::Unrepeatable);
        let of_another_criterion = exam_of("It waves", ExampleOutcome::Passed);
        let none = Examined::Not { because: "" };
        for (row, (examined, outcome, expected)) in [
            (Examined::By(&passed), Some(Met), Proof::Shown),
            (Examined::By(&passed), Some(Unverified), Proof::Shown),
            (Examined::By(&passed), Some(NotMet), Proof::Unverified),
            (Examined::By(&passed), None, Proof::Pending),
            (Examined::By(&failed), Some(Met), Proof::Pending),
            (Examined::By(&dropped), Some(Met), Proof::Reviewed),
            (Examined::By(&of_another_criterion), Some(Met), Proof::Reviewed),
            (none, Some(Met), Proof::Reviewed),
            (none, Some(Unverified), Proof::Unverified),
        ]
        .into_iter()
        .enumerate()
        {
            let answer =
                outcome.map(|outcome| CriterionAnswer { criterion: criterion.clone(), outcome, evidence: "e".into() });
            assert_eq!(proof_of(&criterion, examined, answer.as_ref()), expected, "row {row}");
        }
    }
}
