//! Reading what people wrote on a forge: whose words count, which of them can be seen, and an issue as a goal.

pub mod issue;
pub mod patience;
pub mod visible_text;
pub mod writers;
