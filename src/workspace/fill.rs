//! Making a workspace's files those of a tree.

use std::{fs, path::Path, sync::MutexGuard};

use super::{Workspace, WorkspaceUse, environment, setup, submodules};
use crate::{
    error::{Context, Result},
    model::base::ids::{CommitId, TreeId},
    sys::{files, threads::locked},
};

impl Workspace<'_> {
    /// Makes the files those of `tree`, with `head` as the workspace's own HEAD. Ignored files stay.
    pub fn fill(&self, head: &CommitId, tree: &TreeId) -> Result<()> {
        self.fill_files(head, tree)?;
        self.fill_submodules(tree)
    }

    pub(super) fn fill_submodules(&self, tree: &TreeId) -> Result<()> {
        submodules::fill(self.pool, &self.checkout, tree, &self.slot.join("submodules"))
    }

    pub(super) fn fill_files(&self, head: &CommitId, tree: &TreeId) -> Result<()> {
        let excludes = self.excludes();
        files::write(&self.checkout.excludes, &excludes)?;
        match self.shortcut_to(tree)? {
            None => self.checkout.fill(tree)?,
            // A gate's workspace was last looked at for changes to tracked files only.
            Some(paths) if self.purpose == WorkspaceUse::Gate => self.checkout.restore_and_clean(tree, &paths)?,
            Some(paths) => self.checkout.restore(tree, &paths)?,
        }
        *self.filled() = Some(tree.clone());
        self.checkout.write_git_dir(head, &self.pool.tags, &excludes)?;
        if self.purpose != WorkspaceUse::Read {
            for path in &self.pool.policy.copy {
                files::refuse_links(self.directory(), Path::new(path).parent().unwrap_or(Path::new("")))?;
                copy(&self.pool.repo.checkout()?.join(path), &self.directory().join(path))?;
            }
        }
        Ok(())
    }

    pub(super) fn filled(&self) -> MutexGuard<'_, Option<TreeId>> {
        locked(&self.filled)
    }

    pub(super) fn excludes(&self) -> Vec<u8> {
        let policy = self.pool.policy;
        let copied = policy.copy.iter().map(|path| literal_pattern(path.as_bytes()));
        let patterns = policy.ignore.iter().map(|pattern| pattern.clone().into_bytes());
        let installed = fs::read(self.slot.join(setup::OUTPUTS)).unwrap_or_default();
        let python_env = policy.python_env.then(|| literal_pattern(environment::PYTHON_ENV.as_bytes()));
        let all =
            [self.pool.user_excludes.clone(), installed].into_iter().chain(patterns).chain(copied).chain(python_env);
        bstr::join("\n", all)
    }
}

/// An ignore pattern that matches exactly this path from the root.
pub(super) fn literal_pattern(path: &[u8]) -> Vec<u8> {
    let escape = |byte: &u8| match byte {
        b'\n' => vec![b'?'],
        b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', *byte],
        _ => vec![*byte],
    };
    [b'/'].into_iter().chain(path.iter().flat_map(escape)).collect()
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let what = format!("cannot copy {}, which workspace.copy names", from.display());
    files::remove(to)?;
    to.parent().map_or(Ok(()), fs::create_dir_all).context(&what)?;
    if !from.is_dir() {
        return fs::copy(from, to).map(drop).context(what);
    }
    let entries = fs::read_dir(from).and_then(Iterator::collect::<std::io::Result<Vec<_>>>).context(what)?;
    entries.iter().try_for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())))
}
