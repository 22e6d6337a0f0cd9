//! Replies kept on local disk by the question that they answer, so that they can be read again with no model call.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    model::{
        base::{ids::Digest, record, time::Time},
        evidence::agent_run::AgentRun,
        terms::profile::Agent,
    },
    sys::{clock, files},
};

/// One reply as it is kept on disk.
#[derive(Serialize, Deserialize)]
pub struct SavedReply {
    pub run: AgentRun,
    pub at: Time,
    pub text: String,
    sha256: Digest,
    /// The reason why it could not be used when it was first read.
    pub problem: Option<String>,
}

/// The replies of one profile to one prompt. A prompt holds the diff, so other content has other replies.
pub struct Replies {
    directory: PathBuf,
}

impl Replies {
    pub fn to(state_dir: &Path, agent: &Agent, prompt: &str) -> Self {
        let key = Digest::of_fields([&agent.profile.digest(), prompt]);
        Self { directory: state_dir.join("replies").join(&*key) }
    }

    pub fn add(&self, run: &AgentRun, text: &str, problem: Option<&String>) -> Result<()> {
        let saved = SavedReply {
            run: run.clone(),
            at: clock::now(),
            text: text.into(),
            sha256: Digest::of(text),
            problem: problem.cloned(),
        };
        files::write(&self.directory.join(format!("{}.json", run.id)), record::encode(&saved))
    }

    /// Returns the replies, oldest first.
    pub fn all(&self) -> Result<Vec<SavedReply>> {
        let mut replies = Vec::new();
        for path in files::children(&self.directory) {
            let Some(reply) = read_if_intact(&path) else {
                return Err(Error::usage(format!("{} has changed since it was saved", path.display()))
                    .hint("delete it, and ask for a new review"));
            };
            replies.push(reply);
        }
        replies.sort_by_key(|reply| reply.at);
        Ok(replies)
    }
}

fn read_if_intact(path: &Path) -> Option<SavedReply> {
    let bytes = fs::read(path).ok()?;
    let reply: SavedReply = record::decode(&bytes).ok()?;
    if Digest::of(&reply.text) == reply.sha256 { Some(reply) } else { None }
}
