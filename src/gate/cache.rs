//! Passes that this machine has seen. They are kept on local disk, since a note may come from any clone.

use std::{fs, path::PathBuf};

use super::Census;
use crate::{
    error::Result,
    model::{
        base::{
            ids::{Digest, TreeId},
            record,
        },
        evidence::gate_result::GateResult,
        terms::gate::Gate,
    },
    sys::files,
    workspace::Pool,
};

pub struct Entry(PathBuf);

impl Entry {
    pub fn new(pool: &Pool, gate: &Gate, tree: &TreeId) -> Self {
        let copied = pool.policy.copy.iter().filter_map(|path| fs::read(pool.repo.checkout().ok()?.join(path)).ok());
        let key = Digest::of_fields([&**tree, &gate.definition(pool.policy), &Digest::of_fields(copied)]);
        Self(pool.state_dir.join("passes").join(format!("{key}.json")))
    }

    pub fn read(&self) -> Option<GateResult> {
        let pass: GateResult = record::decode(&fs::read(&self.0).ok()?).ok()?;
        // An earlier version took any worker's word.
        let is_nobodys_word = pass.remote.as_ref().is_some_and(|remote| remote.signature.is_none());
        if is_nobodys_word { None } else { Some(pass) }
    }

    /// What the last run counted, whether or not it passed. The outer `None` means that there was no run.
    pub fn census(&self) -> Option<Option<Census>> {
        serde_json::from_slice(&fs::read(self.0.with_extension("tests")).ok()?).ok()
    }

    pub fn write_census(&self, census: &Option<Census>) -> Result<()> {
        files::write(&self.0.with_extension("tests"), serde_json::json!(census).to_string())
    }

    /// A pass that rewrote a lockfile is not kept: whoever asks next needs the rewritten file.
    pub fn write(&self, result: &GateResult) -> Result<()> {
        if result.outcome.is_pass() && result.rewrote.is_empty() {
            files::write(&self.0, record::encode(result))
        } else {
            files::remove(&self.0)
        }
    }
}
