//! Instants and lengths of time as they are written in config and records.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A UTC instant in RFC 3339 form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Time(#[schemars(with = "String")] pub jiff::Timestamp);

impl Time {
    pub fn after(self, length: Duration) -> Self {
        Self(self.0.checked_add(length).unwrap_or(jiff::Timestamp::MAX))
    }
}

impl std::str::FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(timestamp) => Ok(Self(timestamp)),
            Err(_) => Err(format!("{text:?} is not a time with its zone: write it like 2030-01-31T07:00:00Z")),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.0)
    }
}

/// A positive length of time, such as "90s", "20m" or "1h 30m".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub Duration);

impl Period {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_mins(minutes))
    }

    /// Returns a measured time, rounded down to the second.
    pub fn elapsed(milliseconds: u64) -> Self {
        Self(Duration::from_secs(milliseconds / 1000))
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().parse::<jiff::SignedDuration>() {
            Ok(length) if length.is_positive() => Ok(Self(length.unsigned_abs())),
            _ => Err(format!("{text:?} is not a length of time: write it like \"90s\", \"20m\" or \"8h\"")),
        }
    }
}

impl std::str::FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", jiff::SignedDuration::try_from(self.0).map_err(|_| fmt::Error)?)
    }
}
