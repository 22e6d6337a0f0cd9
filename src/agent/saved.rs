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

#[derive(Serialize, Deserialize)]
pub struct SavedReply {
    pub run: AgentRun,
    pub at: Time,
    pub text: String,
    sha256: Digest,
    /// Why it could not be used when it was first read.
    pub problem: Option<String>,
}

/// The replies of one profile to one prompt. A prompt holds the diff, so other content has other replies.
pub struct Replies(PathBuf);

impl Replies {
    pub fn to(state_dir: &Path, agent: &Agent, prompt: &str) -> Self {
        Self(state_dir.join("replies").join(&*Digest::of_fields([&agent.profile.digest(), prompt])))
    }

    pub fn add(&self, run: &AgentRun, text: &str, problem: Option<&String>) -> Result<()> {
        let saved = SavedReply {
            run: run.clone(),
            at: clock::now(),
            text: text.into(),
            sha256: Digest::of(text),
            problem: problem.cloned(),
        };
        files::write(&self.0.join(format!("{}.json", run.id)), record::encode(&saved))
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<SavedReply>> {
        let read = |path: PathBuf| {
            let saved = fs::read(&path).ok().and_then(|bytes| record::decode::<SavedReply>(&bytes).ok());
            saved.filter(|saved| Digest::of(&saved.text) == saved.sha256).ok_or_else(|| {
                Error::usage(format!("{} has changed since it was saved", path.display()))
                    .hint("delete it, and ask for a new review")
            })
        };
        let mut all = files::children(&self.0).into_iter().map(read).collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|saved| saved.at);
        Ok(all)
    }
}
