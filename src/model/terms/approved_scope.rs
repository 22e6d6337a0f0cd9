//! The limits that an approval sets on tasks that are added after it.

use serde::Serialize;

use super::effect::Effect;

/// The paths, test changes and effects that an added task may have.
#[derive(Default, Serialize)]
pub struct ApprovedScope {
    pub scope: Vec<String>,
    pub may_change_tests: Vec<String>,
    pub effects: Vec<Effect>,
}
