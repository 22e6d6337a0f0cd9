//! Settles the conflicts of a replay that come only from ticks in a task file.

use super::{Repo, TreeEntry, trees::Replay};
use crate::{
    error::Result,
    model::base::{ids::TreeId, ticks},
};

impl Repo {
    /// Returns the regular file at a path.
    pub fn file_at(&self, tree: &TreeId, path: &str) -> Result<Option<TreeEntry>> {
        let listing = self.git(["--literal-pathspecs", "ls-tree", "--full-tree", "-z", tree, "--", path]).bytes()?;
        Ok(TreeEntry::parse_all(&listing).into_iter().find(TreeEntry::is_file))
    }

    /// Returns the replay as a clean one if ticks were the only cause of its conflicts, and otherwise with the others.
    pub(super) fn settle_ticks(&self, replay: Replay, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Replay> {
        let Replay { mut tree, conflicts: Some(paths) } = replay else { return Ok(replay) };
        let mut unsettled = Vec::new();
        for path in &paths {
            match self.merged_ticks(path, [from, to, onto])? {
                Some((file, bytes)) => tree = self.objects().rewrite_files(&tree, &[(&file, bytes)])?,
                None => unsettled.push(path.clone()),
            }
        }
        // A list that is empty or cut short does not name every conflict.
        let names_every_conflict = (1..super::trees::MAX_LISTED_CONFLICTS).contains(&paths.len());
        let conflicts = if unsettled.is_empty() && names_every_conflict { None } else { Some(unsettled) };
        Ok(Replay { tree, conflicts })
    }

    fn merged_ticks(&self, path: &str, [from, to, onto]: [&TreeId; 3]) -> Result<Option<(TreeEntry, Vec<u8>)>> {
        let Some(base) = self.file_at(from, path)? else { return Ok(None) };
        let Some(ticked) = self.file_at(to, path)? else { return Ok(None) };
        let Some(other) = self.file_at(onto, path)? else { return Ok(None) };
        if base.mode != ticked.mode {
            return Ok(None);
        }
        let merged = ticks::merge(&self.blob(&base)?, &self.blob(&ticked)?, &self.blob(&other)?);
        Ok(merged.map(|bytes| (other, bytes)))
    }
}
