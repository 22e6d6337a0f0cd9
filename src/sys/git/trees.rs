//! Listing, comparing and replaying trees.

use std::{collections::BTreeSet, path::Path};

use bstr::ByteSlice;

use super::{Git, Repo, gix_id, records, too_shallow};
use crate::{
    error::{Error, Result},
    model::base::{
        diff::{Candidate, Diff, RawChange},
        file_mode,
        ids::{CommitId, TreeId},
        text::some_of,
    },
    sys::{files, threads::locked},
};

/// No setting or attribute may hide a change from these listings.
const DIFF: [&str; 6] =
    ["diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];

const RAW: [&str; 3] = ["-z", "--raw", "--no-abbrev"];

const MAX_REMEMBERED_COMPARISONS: usize = 4;
pub(super) const MAX_LISTED_CONFLICTS: usize = 50;

/// A file, link or submodule in a tree.
pub struct TreeEntry {
    pub mode: String,
    pub id: String,
    pub path: String,
}

impl TreeEntry {
    pub fn is_submodule(&self) -> bool {
        self.mode == file_mode::SUBMODULE
    }

    pub fn is_file(&self) -> bool {
        file_mode::is_file(&self.mode)
    }

    /// Reads the output of `ls-tree -r -z`.
    pub fn parse_all(listing: &[u8]) -> Vec<Self> {
        records(listing).filter_map(Self::parse).collect()
    }

    /// Reads `MODE TYPE ID`, a tab, and the path.
    fn parse(record: &[u8]) -> Option<Self> {
        let record = record.to_str_lossy();
        let (fields, path) = record.split_once('\t')?;
        let mode = fields.split(' ').next()?;
        let id = fields.rsplit(' ').next()?;
        Some(Self { mode: mode.into(), id: id.into(), path: path.into() })
    }
}

/// The result of applying a change on top of another tree.
pub struct Replay {
    /// The text files whose lines conflict hold conflict markers. Other conflicts leave no trace in it.
    pub tree: TreeId,
    /// The first paths that conflict, or `None` if the change applied cleanly.
    pub conflicts: Option<Vec<String>>,
}

/// The changes between two commits or trees, kept so that git is not asked twice.
pub(super) struct Comparison {
    old: String,
    new: String,
    changes: Vec<RawChange>,
}

impl Repo {
    /// Prepares `diff-tree` with no index. Git would read the index for nothing, and in a large checkout that takes
    /// longer than the comparison.
    fn diff_tree(&self) -> Git {
        self.git(DIFF).env("GIT_INDEX_FILE", self.locks_dir().join("no-index"))
    }

    /// Reads a file of a tree. If gix cannot, git does, which fetches what a partial clone lacks.
    pub fn blob(&self, entry: &TreeEntry) -> Result<Vec<u8>> {
        if let Ok(bytes) = self.objects().record(gix_id(&entry.id)) {
            return Ok(bytes);
        }
        self.git(["cat-file", "blob", &entry.id]).bytes()
    }

    /// Returns a changed file's content as text, or `None` if there is no file or it is too large to hold.
    pub fn text_of(&self, mode: &str, blob: &str) -> Result<Option<String>> {
        if matches!(mode, file_mode::ABSENT | file_mode::SUBMODULE) {
            return Ok(None);
        }
        let objects = self.objects();
        if !objects.has(blob) {
            // This makes a partial clone fetch the blob.
            self.git(["cat-file", "-s", blob]).run()?;
        }
        Ok(objects.record(gix_id(blob)).ok().map(|bytes| files::decode_lossy(&bytes)))
    }

    /// Returns each file of a tree that holds any of these texts, with the first line that does.
    pub fn find_text(&self, tree: &TreeId, texts: &[String]) -> Result<Vec<(String, u64)>> {
        let search = self
            .git(["grep", "--no-color", "--full-name", "--no-column"])
            .args(["-I", "-F", "-n", "-o", "-z", "-m1", "-f", "-", tree])
            .input(texts.join("\n"));
        let listing = search.answer()?.unwrap_or_default();
        Ok(listing.lines().filter_map(|line| parse_grep_match(line, tree)).collect())
    }

    /// Compares two commits or trees. They must be given by id and never by name, since the result is cached.
    pub fn raw_changes(&self, old: &str, new: &str) -> Result<Vec<RawChange>> {
        for comparison in locked(&self.recent_comparisons).iter() {
            if comparison.old == old && comparison.new == new {
                return Ok(comparison.changes.clone());
            }
        }

        let listing = self.diff_tree().args(RAW).args([old, new]).bytes()?;
        let (changes, _) = parse_changes(&listing)?;

        let mut recent = locked(&self.recent_comparisons);
        recent.insert(0, Comparison { old: old.into(), new: new.into(), changes: changes.clone() });
        recent.truncate(MAX_REMEMBERED_COMPARISONS);
        Ok(changes)
    }

    /// Returns the changes between each tree and the next, from one run of git.
    pub fn raw_changes_along(&self, trees: &[&TreeId]) -> Result<Vec<Vec<RawChange>>> {
        let pairs: Vec<(&TreeId, &TreeId)> = trees.windows(2).map(|pair| (pair[0], pair[1])).collect();
        self.raw_changes_of_pairs(&pairs)
    }

    /// Returns the changes from the first tree of each pair to the second, from one run of git.
    pub fn raw_changes_of_pairs(&self, pairs: &[(&TreeId, &TreeId)]) -> Result<Vec<Vec<RawChange>>> {
        let pairs: Vec<String> = pairs.iter().map(|(old, new)| format!("{old} {new}\n")).collect();
        let listing = self.diff_tree().args(RAW).args(["--stdin"]).input(pairs.concat()).bytes()?;

        // Git repeats each pair before its changes.
        let mut changes_by_pair = Vec::new();
        let mut unread = &listing[..];
        for pair in &pairs {
            let after_pair = unread.strip_prefix(pair.as_bytes()).ok_or_else(unexpected_listing)?;
            let (changes, rest) = parse_changes(after_pair)?;
            changes_by_pair.push(changes);
            unread = rest;
        }
        Ok(changes_by_pair)
    }

    pub fn diff(&self, old: &str, new: &str) -> Result<Diff> {
        self.raw_changes(old, new).map(Diff::new)
    }

    pub fn candidate(&self, base: &CommitId, commit: CommitId) -> Result<Candidate> {
        let diff = self.diff(base, &commit)?;
        Ok(Candidate { base: base.clone(), tree: self.tree_of(&commit)?, commit, diff })
    }

    /// Returns the patch as one section for each file.
    pub fn patch(&self, old: &str, new: &str) -> Result<Vec<String>> {
        // `--text` overrides a `-diff` attribute, so only bytes that really are not text are left out.
        let patch = self.diff_tree().args(["-p", "--text", old, new]).bytes()?;
        let mut sections: Vec<Vec<u8>> = Vec::new();
        for line in patch.lines_with_terminator() {
            match sections.last_mut() {
                Some(section) if !line.starts_with(b"diff --git ") => section.extend(line),
                _ => sections.push(line.to_vec()),
            }
        }
        Ok(sections.iter().map(|section| patch_section_as_text(section)).collect())
    }

    /// Returns a patch that `git apply` turns into exactly the new tree. It is the same whatever the user's settings.
    pub fn full_patch(&self, old: &str, new: &str) -> Result<Vec<u8>> {
        let pinned =
            ["core.quotePath=true", "diff.suppressBlankEmpty=false", "diff.indentHeuristic=true", "core.compression=6"];
        self.git_with_settings(&pinned).args(DIFF).args(["-p", "--binary", "--full-index", old, new]).bytes()
    }

    pub fn entries(&self, tree: &TreeId) -> Result<Vec<TreeEntry>> {
        let listing = self.git(["ls-tree", "--full-tree", "-r", "-z", tree]).bytes()?;
        Ok(TreeEntry::parse_all(&listing))
    }

    /// Returns the files that still hold the conflict markers of a `replay`.
    pub fn unresolved(&self, candidate: &Candidate) -> Result<Vec<String>> {
        self.paths_with_new_markers(&candidate.base, &candidate.commit)
    }

    /// Returns every path at which a `replay` conflicts and leaves no markers, such as a binary or a deleted file.
    pub fn conflicts_without_markers(&self, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Vec<String>> {
        let (ours, theirs) = self.commits_to_merge(from, to, onto)?;
        let merged = self.merge_and_list(&ours, &theirs, usize::MAX)?;
        let with_markers = self.paths_with_new_markers(onto, &merged.tree)?;
        let mut paths = merged.conflicts.unwrap_or_default();
        paths.retain(|path| !with_markers.contains(path));
        Ok(paths)
    }

    fn paths_with_new_markers(&self, old: &str, new: &str) -> Result<Vec<String>> {
        let search = ["--name-only", "-z", "-G^<<<<<<< [0-9a-f]{40}", old, new];
        let listing = self.diff_tree().args(search).bytes()?;
        Ok(records(&listing).map(|path| path.to_str_lossy().into_owned()).collect())
    }

    /// Writes the index as a tree, or the index as it would be after `git add --all`. The user's index is only read.
    pub fn index_tree(&self, add_all: bool) -> Result<TreeId> {
        let scratch = files::scratch()?;
        let index = scratch.path().join("index");
        files::copy_index(&self.index, &index)?;

        let unmerged = self.git_on_index(&index, &["ls-files", "--unmerged", "--format=%(path)"]).text()?;
        if !unmerged.is_empty() {
            // Git lists a path once for each side of its conflict.
            let distinct_paths: BTreeSet<&str> = unmerged.lines().collect();
            let paths: Vec<&str> = distinct_paths.into_iter().collect();
            return Err(Error::usage(format!("these files have conflicts: {}", some_of(&paths, 8)))
                .hint("resolve them and `git add` them, or abort the merge or rebase"));
        }
        if add_all {
            self.git_on_index(&index, &["add", "--all"]).run()?;
        }
        self.git_on_index(&index, &["write-tree"]).parse()
    }

    fn git_on_index(&self, index: &Path, arguments: &[&str]) -> Git {
        Git::new(&self.git_dir, self.work_tree.as_deref())
            .settings(&["core.splitIndex=false"])
            .env("GIT_INDEX_FILE", index)
            .args(arguments)
    }

    /// Applies the change from `from` to `to` on `onto`.
    pub fn replay(&self, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Replay> {
        if from == onto {
            return Ok(Replay { tree: to.clone(), conflicts: None });
        }
        let (ours, theirs) = self.commits_to_merge(from, to, onto)?;
        self.settle_ticks(self.merge(&ours, &theirs)?, from, to, onto)
    }

    /// Git 2.39 cannot be told a merge base, so it is given three throwaway commits whose history implies one.
    fn commits_to_merge(&self, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<(CommitId, CommitId)> {
        let objects = self.objects();
        let author = &self.record_author();
        let base = objects.write_commit(from, &[], author, "Base")?;
        let ours = objects.write_commit(onto, &[&base], author, "Target")?;
        let theirs = objects.write_commit(to, &[&base], author, "Change")?;
        Ok((ours, theirs))
    }

    /// Returns the tree that merging two commits gives, or `None` if they conflict or share no history.
    pub fn clean_merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Option<TreeId>> {
        if self.is_shallow() && self.git(["merge-base", ours, theirs]).answer()?.is_none() {
            return Err(too_shallow("the two sides of a merge do not meet in it"));
        }
        match self.merge(ours, theirs) {
            Ok(Replay { tree, conflicts: None }) => Ok(Some(tree)),
            _ => Ok(None),
        }
    }

    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Replay> {
        self.merge_and_list(ours, theirs, MAX_LISTED_CONFLICTS)
    }

    fn merge_and_list(&self, ours: &CommitId, theirs: &CommitId, max_conflicts: usize) -> Result<Replay> {
        let mut call = self.git(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs]);
        let output = call.output()?;
        let mut fields = records(&output.stdout).map(|field| field.to_str_lossy().into_owned());
        let Some(tree) = fields.next().and_then(|tree| tree.parse().ok()) else {
            return Err(call.failure(&output));
        };
        if output.status.success() {
            return Ok(Replay { tree, conflicts: None });
        }
        Ok(Replay { tree, conflicts: Some(fields.take(max_conflicts).collect()) })
    }
}

/// Reads the path and the line number from a line that `git grep -n -z TREE` printed.
fn parse_grep_match(line: &str, tree: &str) -> Option<(String, u64)> {
    let mut fields = line.strip_prefix(tree)?.strip_prefix(':')?.split('\0');
    let path = fields.next()?.to_owned();
    let line_number = fields.next()?.parse().ok()?;
    Some((path, line_number))
}

/// Turns one file's patch into text. Of a binary file, only the header is kept.
fn patch_section_as_text(section: &[u8]) -> String {
    match section.find("\n@@") {
        Some(header_end) if section.contains(&0) && !section.is_utf8() => {
            format!("{}\n[binary content]\n", section[..header_end].to_str_lossy())
        }
        _ => section.to_str_lossy().replace('\0', "␀"),
    }
}

/// Returns the changes that `git commit` would make now.
/// It writes nothing, fetches nothing and needs no `Repo`, so that a hook stays quick.
pub fn staged_changes(head: &str) -> Result<Vec<RawChange>> {
    let listing = Git::as_invoked()
        .env("GIT_ALLOW_PROTOCOL", "")
        .args(["diff-index", "--cached", "--no-renames", "--ita-invisible-in-index", "--ignore-submodules=none"])
        .args(RAW)
        .args([head, "--"])
        .bytes()?;
    let (changes, _) = parse_changes(&listing)?;
    Ok(changes)
}

fn unexpected_listing() -> Error {
    Error::environment("git printed an unexpected listing of changes")
}

/// Reads the `-z --raw` records at the start of a listing, and returns them with the bytes that follow.
pub fn parse_changes(mut listing: &[u8]) -> Result<(Vec<RawChange>, &[u8])> {
    let mut changes = Vec::new();
    while let Some(record) = listing.strip_prefix(b":") {
        let (change, rest) = parse_change(record).ok_or_else(unexpected_listing)?;
        changes.push(change);
        listing = rest;
    }
    Ok((changes, listing))
}

fn parse_change(record: &[u8]) -> Option<(RawChange, &[u8])> {
    let (header, after_header) = record.split_once_str("\0")?;
    let (path, rest) = after_header.split_once_str("\0")?;
    let mut words = header.to_str().ok()?.split(' ');
    let old_mode = words.next()?.to_owned();
    let new_mode = words.next()?.to_owned();
    let old_blob = words.next()?.to_owned();
    let new_blob = words.next()?.to_owned();
    Some((RawChange { path: path.to_vec(), old_mode, old_blob, new_mode, new_blob }, rest))
}
