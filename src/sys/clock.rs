//! The time and random ids: the two inputs that the model never reads for itself.

use crate::model::{ids::RecordId, time::Time};

pub fn now() -> Time {
    Time(jiff::Timestamp::now())
}

pub fn random() -> u64 {
    getrandom::u64().expect("the operating system provides random numbers")
}

pub fn new_id() -> RecordId {
    RecordId::from_random(random())
}
