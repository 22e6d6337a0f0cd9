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
    /// Returns a random number below the limit, or 0 if the limit is 0.
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit.max(1)
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    /// Truncates the bytes, or replaces a short run with a random byte, a piece of the donor or odd text.
    fn mutate_bytes(&mut self, bytes: &mut Vec<u8>, donor: &[u8]) {
        let start = self.below(bytes.len());
        let donor_start = self.below(donor.len());
        let end = (start + self.below(4) * self.below(8)).min(bytes.len());
        match self.below(8) {
            0 => bytes.truncate(start),
            1 => _ = bytes.splice(start..end, [self.below(256) as u8]),
            2 | 3 => _ = bytes.splice(start..end, donor[donor_start..].iter().copied().take(self.below(200))),
            _ => _ = bytes.splice(start..end, self.pick(&ODD_TEXT).bytes()),
        }
    }

    /// Changes one value in a document. It mostly keeps its type, so that the code behind the parser is reached.
    fn mutate_json(&mut self, document: &mut Value) {
        let pointers = pointers_in(document);
        let pointer = self.pick(&pointers);
        let key = pointer.rsplit('/').next();
        let with_same_key: Vec<&String> = pointers.iter().filter(|other| other.rsplit('/').next() == key).collect();
        let similar_pointer = *self.pick(&with_same_key);
        let similar_value = document.pointer(similar_pointer).cloned().unwrap_or_default();

        let Some(value) = document.pointer_mut(pointer) else { return };
        let odd_text = *self.pick(&ODD_TEXT);
        let odd_values = [json!(null), json!([]), json!({}), json!(true), json!(odd_text)];
        let odd_numbers = [json!(0), json!(-1), json!(u32::MAX), json!(u64::MAX), json!(1e300)];
        match (self.below(6), &mut *value) {
            (0, _) => *value = self.pick(&odd_values).clone(),
            (1, _) => *value = similar_value,
            (_, Value::Number(_)) => *value = self.pick(&odd_numbers).clone(),
            (2, Value::String(text)) => text.push('a'),
            (_, Value::String(text)) => {
                let position = text.floor_char_boundary(self.below(text.len() + 1));
                text.insert_str(position, odd_text);
            }
            (2 | 3, Value::Array(items)) if !items.is_empty() => _ = items.remove(self.below(items.len())),
            (_, Value::Array(items)) if !items.is_empty() => items.push(self.pick(items).clone()),
            (_, Value::Object(fields)) => fields.retain(|_, _| self.below(8) > 0),
            (_, Value::Bool(flag)) => *flag = !*flag,
            _ => *value = similar_value,
        }
    }

    /// Mutates JSON as JSON four times in five, and anything else as bytes.
    fn mutate(&mut self, bytes: &mut Vec<u8>, donor: &[u8]) {
        let parsed: Result<Vec<Value>, _> = serde_json::Deserializer::from_slice(bytes).into_iter().collect();
        let mut documents = parsed.unwrap_or_default();
        if documents.is_empty() || self.below(5) == 0 {
            self.mutate_bytes(bytes, donor);
            return;
        }
        let chosen = self.below(documents.len());
        self.mutate_json(&mut documents[chosen]);
        let lines: String = documents.iter().map(|document| format!("{document}\n")).collect();
        *bytes = lines.into();
    }
}

/// Returns a JSON pointer to each value in a document.
fn pointers_in(document: &Value) -> Vec<String> {
    let mut pointers = vec![String::new()];
    let mut unvisited = vec![(String::new(), document)];
    while let Some((pointer, value)) = unvisited.pop() {
        let children: Vec<(String, &Value)> = match value {
            Value::Object(fields) => fields.iter().map(|(key, field)| (format!("{pointer}/{key}"), field)).collect(),
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| (format!("{pointer}/{index}"), item)).collect()
            }
            _ => Vec::new(),
        };
        pointers.extend(children.iter().map(|(pointer, _)| pointer.clone()));
        unvisited.extend(children);
    }
    pointers
}

/// Feeds mutations of the samples to `parse`, which reports whether it took the input.
/// It must never panic, and must both take some mutations and refuse some.
pub fn fuzz(samples: &[impl AsRef<[u8]>], parse: impl Fn(&[u8]) -> bool) {
    let rounds = match env::var("FUZZ_ROUNDS") {
        Ok(rounds) => rounds.parse().unwrap(),
        Err(_) => USUAL_ROUNDS,
    };
    let mut mutator = Mutator(TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let mut taken = 0;
    for _ in 0..rounds {
        let mut input = mutator.pick(samples).as_ref().to_vec();
        let donor = mutator.pick(samples).as_ref();
        for _ in 0..=mutator.below(3) {
            mutator.mutate(&mut input, donor);
        }

        let Ok(was_taken) = panic::catch_unwind(panic::AssertUnwindSafe(|| parse(&input))) else {
            panic!("it crashed on {}", input.escape_ascii());
        };
        if was_taken {
            taken += 1;
        }
    }
    assert!(0 < taken && taken < rounds, "{taken} of {rounds} were taken");
}
