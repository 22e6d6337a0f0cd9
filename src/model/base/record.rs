//! The form of every stored record: a JSON object whose first key is the format version.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::error::Error;

pub const FORMAT: u32 = 1;

/// The most that a goal, config, plan or stored record may hold.
pub const MAX_BYTES: usize = 1 << 20;

/// The reason that a stored record cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Newer(u32),
    Malformed(String),
}

impl From<Unreadable> for Error {
    fn from(problem: Unreadable) -> Self {
        match problem {
            Unreadable::Newer(version) => {
                Error::environment(format!("the record is in format {version}, and this version reads format {FORMAT}"))
                    .hint("upgrade git-autopilot")
            }
            Unreadable::Malformed(cause) => {
                Error::environment(format!("the record is damaged: {cause}")).hint("run `git autopilot fsck`")
            }
        }
    }
}

impl From<serde_json::Error> for Unreadable {
    fn from(cause: serde_json::Error) -> Self {
        Self::Malformed(cause.to_string())
    }
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    v: u32,
    #[serde(flatten)]
    record: &'a T,
}

pub fn encode<T: Serialize>(record: &T) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(&Versioned { v: FORMAT, record }).expect("records are JSON objects");
    bytes.push(b'\n');
    bytes
}

pub fn encode_line<T: Serialize>(record: &T) -> String {
    serde_json::to_string(&Versioned { v: FORMAT, record }).expect("records are JSON objects")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    #[derive(Deserialize)]
    struct Version {
        v: u32,
    }
    match serde_json::from_slice::<Version>(bytes)?.v {
        FORMAT => Ok(serde_json::from_slice(bytes)?),
        0 => Err(Unreadable::Malformed("there is no format 0".into())),
        newer => Err(Unreadable::Newer(newer)),
    }
}
