//! Large files as exact byte ranges, with a SHA-256 for each and for the whole.

mod join;
mod listing;
mod pump;
mod split;
pub mod text;
mod verify;

use std::str::FromStr;

pub use join::{Joined, assemble, join};
pub use listing::{Contents, Form, contents};
pub use pump::{Pump, digest_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use split::{Split, Splitting, split};
pub use verify::{Verified, verify};

use super::location::{Location, Sizes};
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::{
            ids::Digest,
            record::{self, Unreadable},
        },
        terms::remote::Size,
    },
};

/// Written last, so that it marks a finished split.
const MANIFEST: &str = "parts.json";
/// What a split has done so far.
const UNFINISHED: &str = "parts.unfinished.json";

/// Keeps a manifest under the limit for a record.
pub const MAX_PARTS: u64 = 5000;

/// A part size, by what it is for.
#[derive(Clone, Copy)]
pub struct Profile(pub Size);

impl Profile {
    pub const DEFAULT: Self = Self(Size(256 << 20));
}

impl FromStr for Profile {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "chat-upload" => Ok(Self(Size(95_000_000))),
            "unstable-network" => Ok(Self::DEFAULT),
            "colab" => Ok(Self(Size(1 << 30))),
            _ => Err("the profiles are chat-upload (95 MB), unstable-network (256 MiB) and colab (1 GiB)".into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// The source's file name.
    pub name: String,
    pub size: u64,
    pub sha256: Digest,
    pub part_size: u64,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    pub offset: u64,
    pub size: u64,
    pub sha256: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Damage {
    Missing,
    WrongSize,
    WrongDigest,
}

impl std::fmt::Display for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Missing => "is missing",
            Self::WrongSize => "has the wrong size",
            Self::WrongDigest => "does not match its SHA-256",
        })
    }
}

/// The names sort in order, so `cat part-*` joins them too.
fn part_name(index: usize) -> String {
    format!("part-{index:05}")
}

fn is_part_name(name: &str) -> bool {
    name.strip_prefix("part-").and_then(|number| number.parse().ok()).is_some_and(|index| part_name(index) == name)
}

impl Part {
    fn range(&self) -> std::ops::Range<u64> {
        self.offset..self.offset + self.size
    }

    /// The damage that a listing shows.
    fn plain_damage(&self, listed: Option<&u64>) -> Option<Damage> {
        listed.map_or(Some(Damage::Missing), |size| (*size != self.size).then_some(Damage::WrongSize))
    }
}

/// Whether these are the first parts of a file that is cut every `part_size` bytes.
fn are_in_order(parts: &[Part], size: u64, part_size: u64) -> bool {
    let fits = |(part, index): (&Part, u64)| {
        index.checked_mul(part_size) == Some(part.offset)
            && part.offset < size
            && part.size == part_size.min(size - part.offset)
    };
    part_size > 0 && parts.iter().zip(0..).all(fits)
}

/// A split's folder, as one listing shows it.
pub struct Folder {
    location: Location,
    sizes: Sizes,
}

impl Folder {
    pub fn open(location: Location) -> Result<Self> {
        Ok(Self { sizes: location.list()?, location })
    }

    pub fn holds_a_split(&self) -> bool {
        self.sizes.keys().any(|name| name == MANIFEST || name == UNFINISHED || is_part_name(name))
    }

    fn record<T: serde::de::DeserializeOwned>(&self, name: &str, is_sound: impl Fn(&T) -> bool) -> Result<Option<T>> {
        let damaged = |cause: &str| {
            Error::new(Cause::FailedCheck, format!("{} is damaged: {cause}", self.location.at(name)))
                .hint("split the source again, with --restart")
        };
        if !self.sizes.contains_key(name) {
            return Ok(None);
        }
        match record::decode(&self.location.at(name).read_record()?) {
            Ok(record) if is_sound(&record) => Ok(Some(record)),
            Ok(_) => Err(damaged("its parts do not add up")),
            Err(Unreadable::Malformed(cause)) => Err(damaged(&cause)),
            Err(newer) => Err(newer.into()),
        }
    }

    fn finished(&self) -> Result<Option<Manifest>> {
        self.record(MANIFEST, |Manifest { parts, size, part_size, .. }| {
            are_in_order(parts, *size, *part_size) && parts.len() as u64 == size.div_ceil(*part_size)
        })
    }

    /// Fails unless the split was finished.
    pub fn manifest(&self) -> Result<Manifest> {
        if let Some(manifest) = self.finished()? {
            return Ok(manifest);
        }
        self.location.refuse_twins()?;
        Err(match self.holds_a_split() {
            true => Error::new(Cause::FailedCheck, format!("the split into {} is not finished", self.location))
                .hint("run the same `git autopilot data split` again, and it goes on where it stopped"),
            false => Error::usage(format!("nothing was split into {}", self.location))
                .hint("`git autopilot data ls` lists what the store holds"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn profiles_have_their_exact_sizes() {
        let size = |name: &str| name.parse::<Profile>().map(|profile| profile.0.0);
        assert_eq!(
            [size("chat-upload"), size("unstable-network"), size("colab")],
            [95_000_000, 268_435_456, 1_073_741_824].map(Ok)
        );
    }

    #[test]
    fn a_manifest_of_the_most_parts_fits_a_record() {
        let part = Part { offset: u64::MAX, size: u64::MAX, sha256: Digest::of("") };
        let parts = vec![part; MAX_PARTS as usize];
        let manifest = Manifest { name: "x".repeat(255), size: 0, sha256: Digest::of(""), part_size: 0, parts };
        assert!(record::encode(&manifest).len() < record::MAX_BYTES);
    }
}
