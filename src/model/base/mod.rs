//! Plain values that everything else is made of: ids, text, time, paths and diffs.

pub mod diff;
pub mod digest;
pub mod file_mode;
pub mod files;
pub mod ids;
pub mod instruction_files;
pub mod paths;
pub mod record;
pub mod refs;
pub mod scope;
pub mod signature;
pub mod source;
pub mod text;
pub mod time;
