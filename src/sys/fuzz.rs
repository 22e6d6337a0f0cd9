//! Feeds a parser seeded mutations of good input. `FUZZ_ROUNDS=1000000 cargo test fuzz` makes a long run.

use std::{env, panic};

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};

const USUAL_ROUNDS: usize = 500;

const ODD_TEXT: [&str; 18] = [
    "",
    "\0",
    "\n",
    "\r",
    "\"",
    "\\",
    "{",
    "}",
    "[",
    ":",
    "é",
    "字",
    "İ",
    "\u{1b}[",
    "-1",
    "1e999",
    "18446744073709551615",
    "٣",
];

struct Mutator(TestRng);

impl Mutator {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit.max(1)
    }

    fn bytes(&mut self, bytes: &mut Vec<u8>, donor: &[u8]) {
        let (start, from) = (self.below(bytes.len()), self.below(donor.len()));
        let end = (start + self.below(4) * self.below(8)).min(bytes.len());
        match self.below(8) {
            0 => bytes.truncate(start),
            1 => _ = bytes.splice(start..end, [self.below(256) as u8]),
            2 | 3 => _ = bytes.splice(start..end, donor[from..].iter().copied().take(self.below(200))),
            _ => _ = bytes.splice(start..end, ODD_TEXT[self.below(ODD_TEXT.len())].bytes()),
        }
    }

    /// Keeps it JSON, and mostly of the right type, so that the code behind the parser is reached.
    fn json(&mut self, whole: &mut Value) {
        let mut places = vec![String::new()];
        let mut unvisited = vec![(String::new(), &*whole)];
        while let Some((place, value)) = unvisited.pop() {
            let fields = value.as_object().into_iter().flatten().map(|(key, inner)| (format!("{place}/{key}"), inner));
            let items =
                value.as_array().into_iter().flatten().zip(0..).map(|(inner, n)| (format!("{place}/{n}"), inner));
            unvisited.extend(fields.chain(items).inspect(|(place, _)| places.push(place.clone())));
        }
        let place = &places[self.below(places.len())];
        let namesakes: Vec<_> =
            places.iter().filter(|other| other.rsplit('/').next() == place.rsplit('/').next()).collect();
        let namesake = whole.pointer(namesakes[self.below(namesakes.len())]).cloned().unwrap_or_default();
        let Some(value) = whole.pointer_mut(place) else { return };
        let odd = ODD_TEXT[self.below(ODD_TEXT.len())];
        match (self.below(6), &mut *value) {
            (0, _) => *value = [json!(null), json!([]), json!({}), json!(true), json!(odd)][self.below(5)].clone(),
            (1, _) => *value = namesake,
            (_, Value::Number(_)) => {
                *value = [json!(0), json!(-1), json!(u32::MAX), json!(u64::MAX), json!(1e300)][self.below(5)].clone()
            }
            (2, Value::String(text)) => text.push('a'),
            (_, Value::String(text)) => text.insert_str(text.floor_char_boundary(self.below(text.len() + 1)), odd),
            (2 | 3, Value::Array(items)) if !items.is_empty() => _ = items.remove(self.below(items.len())),
            (_, Value::Array(items)) if !items.is_empty() => items.push(items[self.below(items.len())].clone()),
            (_, Value::Object(fields)) => fields.retain(|_, _| self.below(8) > 0),
            (_, Value::Bool(flag)) => *flag = !*flag,
            _ => *value = namesake,
        }
    }

    fn mutate(&mut self, bytes: &mut Vec<u8>, donor: &[u8]) {
        let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_slice(bytes).into_iter().collect();
        match values.ok().filter(|values| !values.is_empty() && self.below(5) > 0) {
            None => self.bytes(bytes, donor),
            Some(mut values) => {
                let chosen = self.below(values.len());
                self.json(&mut values[chosen]);
                *bytes = values.iter().map(|value| format!("{value}\n")).collect::<String>().into();
            }
        }
    }
}

/// `parse` says whether it took the input. It must never panic, and must both take some mutations and refuse some.
pub fn fuzz(samples: &[impl AsRef<[u8]>], parse: impl Fn(&[u8]) -> bool) {
    let rounds = env::var("FUZZ_ROUNDS").map_or(USUAL_ROUNDS, |rounds| rounds.parse().unwrap());
    let (mut mutator, mut taken) = (Mutator(TestRng::deterministic_rng(RngAlgorithm::ChaCha)), 0);
    for _ in 0..rounds {
        let [sample, donor] = [(); 2].map(|()| samples[mutator.below(samples.len())].as_ref());
        let mut input = sample.to_vec();
        (0..=mutator.below(3)).for_each(|_| mutator.mutate(&mut input, donor));
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| parse(&input)));
        taken += usize::from(outcome.unwrap_or_else(|_| panic!("it crashed on {}", input.escape_ascii())));
    }
    assert!(0 < taken && taken < rounds, "{taken} of {rounds} were taken");
}
