//! The names in a slot. A slot is a folder that holds one workspace's files and, beside them, our records of it.

use std::path::{Path, PathBuf};

use crate::sys::files;

/// The workspace's files. An agent can write only these and `TEMPORARY`.
pub const TREE: &str = "tree";

/// The temporary directory of an examiner or a judge, since every process can read the system's.
pub const TEMPORARY: &str = "tmp";

/// This is locked for as long as anyone uses the slot.
pub const LOCK: &str = "lock";

/// Our own git index of the workspace's files.
pub const INDEX: &str = "index";

/// The ignore patterns that apply besides those in the tree.
pub const EXCLUDES: &str = "excludes";

/// The output of the command that is running.
pub const LOG: &str = "log";

/// A folder with the input and the temporary files of the example that is running.
pub const EXAMPLE: &str = "example";

/// The branch of the campaign that last took the slot.
pub const LAST_USER: &str = "user";

/// This exists while the workspace holds work that no ref does.
pub const UNSAVED: &str = "unsaved.json";

/// Ignore patterns for what setup created, which is no part of anyone's change.
pub const SETUP_OUTPUTS: &str = "setup-outputs";

/// The digest of the inputs of the last setup, if it succeeded.
pub const SETUP_STAMP: &str = "setup-stamp";

/// A folder with an index for each filled submodule, and the list of them.
pub const SUBMODULES: &str = "submodules";

/// A scratch index for finding the edits in one submodule.
pub const SUBMODULE_INDEX: &str = "submodule-index";

/// Returns the slots of every pool.
pub fn all(state_dir: &Path) -> Vec<PathBuf> {
    files::children(state_dir.join("workspaces")).iter().flat_map(files::children).collect()
}
