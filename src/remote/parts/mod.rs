//! Large files as exact byte ranges, with a SHA-256 for each and for the whole.

mod copier;
mod join;
mod listing;
mod split;
pub mod text;
mod verify;

use std::str::FromStr;

pub use copier::{HashingCopier, digest_of};
pub use join::{Joined, assemble, join};
pub use listing::{Contents, Form, contents};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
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

/// This record is written last, so that it marks a finished split.
const MANIFEST: &str = "parts.json";
/// This record lists the parts that a split has written so far.
const UNFINISHED: &str = "parts.unfinished.json";

/// Keeps a manifest under the limit for a record.
pub const MAX_PARTS: u64 = 5000;

/// A part size that is chosen by the name of its purpose.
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

/// Names a part. The names sort in order, so `cat part-*` joins them too.
fn part_name(index: usize) -> String {
    format!("part-{index:05}")
}

fn is_part_name(name: &str) -> bool {
    let Some(digits) = name.strip_prefix("part-") else { return false };
    digits.parse().is_ok_and(|index| part_name(index) == name)
}

/// Reports whether a split writes a file of this name.
fn belongs_to_a_split(name: &str) -> bool {
    name == MANIFEST || name == UNFINISHED || is_part_name(name)
}

impl Part {
    fn range(&self) -> std::ops::Range<u64> {
        self.offset..self.offset + self.size
    }

    /// Returns the damage that shows in the part's listed size, without reading the part.
    fn damage_in_listing(&self, listed_size: Option<&u64>) -> Option<Damage> {
        match listed_size {
            None => Some(Damage::Missing),
            Some(size) if *size != self.size => Some(Damage::WrongSize),
            Some(_) => None,
        }
    }
}

/// Reports whether these are the first parts of a file of `size` bytes that is cut every `part_size` bytes.
fn are_in_order(parts: &[Part], size: u64, part_size: u64) -> bool {
    if part_size == 0 {
        return false;
    }
    parts.iter().enumerate().all(|(index, part)| {
        let expected_offset = (index as u64).checked_mul(part_size);
        expected_offset == Some(part.offset) && part.offset < size && part.size == part_size.min(size - part.offset)
    })
}

impl Manifest {
    /// Reports whether the parts cover the whole file, in order.
    fn is_consistent(&self) -> bool {
        are_in_order(&self.parts, self.size, self.part_size)
            && self.parts.len() as u64 == self.size.div_ceil(self.part_size)
    }
}

/// A split's folder, as one listing shows it.
pub struct SplitFolder {
    location: Location,
    sizes: Sizes,
}

impl SplitFolder {
    pub fn open(location: Location) -> Result<Self> {
        Ok(Self { sizes: location.list()?, location })
    }

    /// Reports whether the folder holds anything of a split, finished or not.
    pub fn holds_a_split(&self) -> bool {
        self.sizes.keys().any(|name| belongs_to_a_split(name))
    }

    /// Reads one of the split's two records, or returns `None` if it is not there.
    fn read_record<T: DeserializeOwned>(&self, name: &str, is_consistent: impl Fn(&T) -> bool) -> Result<Option<T>> {
        if !self.sizes.contains_key(name) {
            return Ok(None);
        }
        let object = self.location.at(name);
        let problem = match record::decode(&object.read_record()?) {
            Ok(record) if is_consistent(&record) => return Ok(Some(record)),
            Ok(_) => "its parts do not add up".to_owned(),
            Err(Unreadable::Malformed(cause)) => cause,
            Err(from_newer_version) => return Err(from_newer_version.into()),
        };
        Err(Error::new(Cause::FailedCheck, format!("{object} is damaged: {problem}"))
            .hint("split the source again, with --restart"))
    }

    fn manifest_if_finished(&self) -> Result<Option<Manifest>> {
        self.read_record(MANIFEST, Manifest::is_consistent)
    }

    /// Returns the manifest, and fails unless the split was finished.
    pub fn manifest(&self) -> Result<Manifest> {
        if let Some(manifest) = self.manifest_if_finished()? {
            return Ok(manifest);
        }
        self.location.refuse_duplicate_names()?;
        if self.holds_a_split() {
            return Err(Error::new(Cause::FailedCheck, format!("the split into {} is not finished", self.location))
                .hint("run the same `git autopilot data split` again, and it goes on where it stopped"));
        }
        Err(Error::usage(format!("nothing was split into {}", self.location))
            .hint("`git autopilot data ls` lists what the store holds"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn profiles_have_their_exact_sizes() {
        for (name, bytes) in [("chat-upload", 95_000_000), ("unstable-network", 268_435_456), ("colab", 1_073_741_824)]
        {
            assert_eq!(name.parse::<Profile>().unwrap().0, Size(bytes));
        }
    }

    #[test]
    fn a_manifest_of_the_most_parts_fits_a_record() {
        let part = Part { offset: u64::MAX, size: u64::MAX, sha256: Digest::of("") };
        let parts = vec![part; MAX_PARTS as usize];
        let manifest = Manifest { name: "x".repeat(255), size: 0, sha256: Digest::of(""), part_size: 0, parts };
        assert!(record::encode(&manifest).len() < record::MAX_BYTES);
    }
}
