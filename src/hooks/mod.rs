//! The git hooks: installing them, and what they check. They call no model, no network and no configured command.

mod install;
mod managers;
pub mod pre_commit;
pub mod pre_push;
pub mod text;

pub use install::{HookChanges, install, installed, uninstall, users_own};
use schemars::JsonSchema;
use serde::Serialize;

use crate::verify::report::VerifyReport;

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Guarded")]
pub struct HookVerdict {
    pub ok: bool,
    /// Why the commit or the push is refused.
    pub refusals: Vec<String>,
    pub notices: Vec<String>,
    /// One for each guarded branch in a push.
    pub reports: Vec<VerifyReport>,
}

impl HookVerdict {
    fn conclude(self) -> Self {
        Self { ok: self.refusals.is_empty(), ..self }
    }
}
