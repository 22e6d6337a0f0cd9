//! Examples: an examiner who never sees a change writes them from its criteria, and the tool runs them.

pub mod examiner;
pub mod report;
pub mod run;
pub mod secrets;
