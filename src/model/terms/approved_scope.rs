//! What an approval allows to tasks that are added after it.

use serde::Serialize;

use super::effect::Effect;

#[derive(Default, Serialize)]
pub struct ApprovedScope {
    pub scope: Vec<String>,
    pub may_change_tests: Vec<String>,
    pub effects: Vec<Effect>,
}
