//! Listing, comparing and replaying trees.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::{Git, Repo, gix_id, records, too_shallow};
use crate::{
    error::{Error, Result},
    model::base::{
        diff::{Candidate, Diff, RawChange},
        ids::{CommitId, TreeId},
        text::some_of,
    },
    sys::{files, threads::locked},
};

/// No setting or attribute may hide a change from these listings.
const DIFF: [&str; 6] =
    ["diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];

const RAW: [&str; 3] = ["-z", "--raw", "--no-abbrev"];

pub struct TreeEntry {
    pub mode: String,
    pub id: String,
    pub path: String,
}

impl TreeEntry {
    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    /// Reads the output of `ls-tree -r -z`.
    pub fn parse_all(listing: &[u8]) -> Vec<Self> {
        let entry = |record: &[u8]| {
            let record = record.to_str_lossy();
            let (fields, path) = record.split_once('\t')?;
            let (mode, id) = (fields.split(' ').next()?, fields.rsplit(' ').next()?);
            Some(Self { mode: mode.into(), id: id.into(), path: path.into() })
        };
        records(listing).filter_map(entry).collect()
    }
}

pub struct Replay {
    /// With conflict markers in the files that conflict.
    pub tree: TreeId,
    pub conflicts: Option<Vec<String>>,
}

impl Repo {
    /// Git would read the index for nothing, which in a large checkout takes longer than the comparison.
    fn diff_tree(&self) -> Git {
        self.git(DIFF).env("GIT_INDEX_FILE", self.locks_dir().join("no-index"))
    }

    /// Git fetches what a partial clone lacks.
    pub fn blob(&self, entry: &TreeEntry) -> Result<Vec<u8>> {
        self.objects().record(gix_id(&entry.id)).or_else(|_| self.git(["cat-file", "blob", &entry.id]).bytes())
    }

    /// A changed file's content as text. Absent where there is no file, or one too large to hold.
    pub fn text_of(&self, mode: &str, blob: &str) -> Result<Option<String>> {
        if matches!(mode, "000000" | "160000") {
            return Ok(None);
        }
        let objects = self.objects();
        if !objects.has(blob) {
            self.git(["cat-file", "-s", blob]).run()?;
        }
        Ok(objects.record(gix_id(blob)).ok().map(|bytes| files::decode_lossy(&bytes)))
    }

    /// Where a tree first holds any of these texts: the path and the line.
    pub fn find_text(&self, tree: &TreeId, texts: &[String]) -> Result<Vec<(String, u64)>> {
        let search = self.git([
            "grep",
            "--no-color",
            "--full-name",
            "--no-column",
            "-I",
            "-F",
            "-n",
            "-o",
            "-z",
            "-m1",
            "-f",
            "-",
            tree,
        ]);
        let listing = search.input(texts.join("\n")).answer()?.unwrap_or_default();
        let place = |line: &str| {
            let mut fields = line.strip_prefix(&**tree)?.strip_prefix(':')?.split('\0');
            Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
        };
        Ok(listing.lines().filter_map(place).collect())
    }

    /// `old` and `new` are the ids of commits or trees, and never names.
    pub fn raw_changes(&self, old: &str, new: &str) -> Result<Vec<RawChange>> {
        const REMEMBERED: usize = 4;
        if let Some((_, changes)) = locked(&self.last_compared).iter().find(|(ends, _)| *ends == [old, new]) {
            return Ok(changes.clone());
        }
        let changes = parse_changes(&self.diff_tree().args(RAW).args([old, new]).bytes()?)?.0;
        let mut last = locked(&self.last_compared);
        last.insert(0, ([old, new].map(String::from), changes.clone()));
        last.truncate(REMEMBERED);
        Ok(changes)
    }

    /// The changes between each tree and the next, from one run of git.
    pub fn raw_changes_along(&self, trees: &[&TreeId]) -> Result<Vec<Vec<RawChange>>> {
        let pairs: Vec<String> = trees.windows(2).map(|pair| format!("{} {}\n", pair[0], pair[1])).collect();
        let listing = self.diff_tree().args(RAW).args(["--stdin"]).input(pairs.concat()).bytes()?;
        let mut rest = &listing[..];
        let changes_of = |pair: &String| {
            let changes;
            (changes, rest) = parse_changes(rest.strip_prefix(pair.as_bytes()).ok_or_else(unexpected)?)?;
            Ok(changes)
        };
        pairs.iter().map(changes_of).collect()
    }

    pub fn diff(&self, old: &str, new: &str) -> Result<Diff> {
        self.raw_changes(old, new).map(Diff::new)
    }

    pub fn candidate(&self, base: &CommitId, commit: CommitId) -> Result<Candidate> {
        let diff = self.diff(base, &commit)?;
        Ok(Candidate { base: base.clone(), tree: self.tree_of(&commit)?, commit, diff })
    }

    /// The patch, a section for each file. `--text` overrides a `-diff` attribute, so only bytes that
    /// really are not text are left out.
    pub fn patch(&self, old: &str, new: &str) -> Result<Vec<String>> {
        let patch = self.diff_tree().args(["-p", "--text", old, new]).bytes()?;
        let mut sections: Vec<Vec<u8>> = Vec::new();
        for line in patch.lines_with_terminator() {
            match sections.last_mut().filter(|_| !line.starts_with(b"diff --git ")) {
                Some(section) => section.extend(line),
                None => sections.push(line.to_vec()),
            }
        }
        let text = |section: &Vec<u8>| match section.find("\n@@") {
            Some(header) if section.contains(&0) && !section.is_utf8() => {
                format!("{}\n[binary content]\n", section[..header].to_str_lossy())
            }
            _ => section.to_str_lossy().replace('\0', "␀"),
        };
        Ok(sections.iter().map(text).collect())
    }

    /// A patch that `git apply` turns into exactly the new tree, the same whatever the user's settings.
    pub fn full_patch(&self, old: &str, new: &str) -> Result<Vec<u8>> {
        let pinned =
            ["core.quotePath=true", "diff.suppressBlankEmpty=false", "diff.indentHeuristic=true", "core.compression=6"];
        self.git::<&str>([]).settings(&pinned).args(DIFF).args(["-p", "--binary", "--full-index", old, new]).bytes()
    }

    pub fn entries(&self, tree: &TreeId) -> Result<Vec<TreeEntry>> {
        Ok(TreeEntry::parse_all(&self.git(["ls-tree", "--full-tree", "-r", "-z", tree]).bytes()?))
    }

    /// The files that still hold the conflict markers of a `replay`.
    pub fn unresolved(&self, candidate: &Candidate) -> Result<Vec<String>> {
        let search = ["--name-only", "-z", "-G^<<<<<<< [0-9a-f]{40}", &candidate.base, &candidate.commit];
        Ok(records(&self.diff_tree().args(search).bytes()?).map(|path| path.to_str_lossy().into_owned()).collect())
    }

    /// The index as a tree, or as it would be after `git add --all`. The user's index is only read.
    pub fn index_tree(&self, add_all: bool) -> Result<TreeId> {
        let scratch = files::scratch()?;
        let index = scratch.path().join("index");
        files::copy_index(&self.index, &index)?;
        let git = |arguments: &[&str]| {
            let git = Git::new(&self.git_dir, self.work_tree.as_deref()).settings(&["core.splitIndex=false"]);
            git.env("GIT_INDEX_FILE", &index).args(arguments)
        };
        let unmerged = git(&["ls-files", "--unmerged", "--format=%(path)"]).text()?;
        if !unmerged.is_empty() {
            let paths = Vec::from_iter(BTreeSet::from_iter(unmerged.lines()));
            return Err(Error::usage(format!("these files have conflicts: {}", some_of(&paths, 8)))
                .hint("resolve them and `git add` them, or abort the merge or rebase"));
        }
        if add_all {
            git(&["add", "--all"]).run()?;
        }
        git(&["write-tree"]).parse()
    }

    /// Applies the change from `from` to `to` on `onto`. Git 2.39 cannot be told a merge base, so it is
    /// given three throwaway commits whose history implies one.
    pub fn replay(&self, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Replay> {
        if from == onto {
            return Ok(Replay { tree: to.clone(), conflicts: None });
        }
        let (objects, by) = (self.objects(), &self.bookkeeper());
        let base = objects.write_commit(from, &[], by, "Base")?;
        let ours = objects.write_commit(onto, &[&base], by, "Target")?;
        let theirs = objects.write_commit(to, &[&base], by, "Change")?;
        self.merge(&ours, &theirs)
    }

    /// The tree that merging two commits gives, unless they conflict or share no history here.
    pub fn clean_merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Option<TreeId>> {
        if self.is_shallow() && self.git(["merge-base", ours, theirs]).answer()?.is_none() {
            return Err(too_shallow("the two sides of a merge do not meet in it"));
        }
        Ok(self.merge(ours, theirs).ok().filter(|merge| merge.conflicts.is_none()).map(|merge| merge.tree))
    }

    fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Replay> {
        let mut call = self.git(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs]);
        let output = call.output()?;
        let mut fields = records(&output.stdout).map(|field| field.to_str_lossy().into_owned());
        let tree = fields.next().and_then(|tree| tree.parse().ok()).ok_or_else(|| call.failure(&output))?;
        Ok(Replay { tree, conflicts: (!output.status.success()).then(|| fields.take(50).collect()) })
    }
}

/// What `git commit` would change now. Nothing is written or fetched, and it needs no `Repo`, so a hook stays quick.
pub fn staged_changes(head: &str) -> Result<Vec<RawChange>> {
    let call = Git::as_invoked().env("GIT_ALLOW_PROTOCOL", "");
    let call =
        call.args(["diff-index", "--cached", "--no-renames", "--ita-invisible-in-index", "--ignore-submodules=none"]);
    parse_changes(&call.args(RAW).args([head, "--"]).bytes()?).map(|(changes, _)| changes)
}

fn unexpected() -> Error {
    Error::environment("git printed an unexpected listing of changes")
}

/// The `-z --raw` records at the start of a listing, and what comes after them.
pub fn parse_changes(mut listing: &[u8]) -> Result<(Vec<RawChange>, &[u8])> {
    let mut changes = Vec::new();
    while let Some(record) = listing.strip_prefix(b":") {
        let parse = || {
            let mut fields = record.splitn_str(3, "\0");
            let mut words = fields.next()?.to_str().ok()?.split(' ').map(str::to_owned);
            let (old_mode, new_mode, old_blob, new_blob) = (words.next()?, words.next()?, words.next()?, words.next()?);
            Some((RawChange { path: fields.next()?.to_vec(), old_mode, old_blob, new_mode, new_blob }, fields.next()?))
        };
        let (change, rest) = parse().ok_or_else(unexpected)?;
        changes.push(change);
        listing = rest;
    }
    Ok((changes, listing))
}
