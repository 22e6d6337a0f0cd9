//! Listing, comparing and replaying trees.

use bstr::ByteSlice;

use super::{Git, Repo, records};
use crate::{
    error::{Context, Error, Result},
    model::{
        diff::{Candidate, Diff, RawChange},
        ids::{CommitId, TreeId},
    },
    sys::files,
};

/// No setting or attribute may hide a change from these listings.
const DIFF: [&str; 6] =
    ["diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];

pub struct Entry {
    pub mode: String,
    pub id: String,
    pub path: String,
}

impl Entry {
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
    /// Read through git, which fetches what a partial clone lacks.
    pub fn blob(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.git(["cat-file", "blob", &entry.id]).bytes()
    }

    pub fn raw_changes(&self, old: &str, new: &str) -> Result<Vec<RawChange>> {
        let listing = self.git(DIFF).args(["-z", "--raw", "--no-abbrev", old, new]).bytes()?;
        let fields: Vec<&[u8]> = records(&listing).collect();
        let change = |pair: &[&[u8]]| {
            let mut words = pair[0].to_str().ok()?.trim_start_matches(':').split(' ').map(str::to_owned);
            let (old_mode, new_mode, old_blob, new_blob) = (words.next()?, words.next()?, words.next()?, words.next()?);
            Some(RawChange { path: pair.get(1)?.to_vec(), old_mode, old_blob, new_mode, new_blob })
        };
        let changes: Option<_> = fields.chunks(2).map(change).collect();
        changes.ok_or_else(|| Error::environment("git diff-tree printed something unexpected"))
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
        let patch = self.git(DIFF).args(["-p", "--text", old, new]).bytes()?;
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

    /// The files that still hold the conflict markers of a `replay`.
    pub fn unresolved(&self, candidate: &Candidate) -> Result<Vec<String>> {
        let search = ["--name-only", "-z", "-G^<<<<<<< [0-9a-f]{40}", &candidate.base, &candidate.commit];
        Ok(records(&self.git(DIFF).args(search).bytes()?).map(|path| path.to_str_lossy().into_owned()).collect())
    }

    /// The checkout as `git add --all` would stage it. The user's index is only read.
    pub fn checkout_tree(&self) -> Result<TreeId> {
        let scratch = tempfile::tempdir().context("cannot create a temporary directory")?;
        let index = scratch.path().join("index");
        files::copy_index(&self.git_dir.join("index"), &index)?;
        let git = |arguments: &[&str]| {
            let git = Git::new(&self.git_dir, self.work_tree.as_deref()).settings(&["core.splitIndex=false"]);
            git.env("GIT_INDEX_FILE", &index).args(arguments)
        };
        git(&["add", "--all"]).run()?;
        git(&["write-tree"]).parse()
    }

    /// Applies the change from `from` to `to` on `onto`. Git 2.39 cannot be told a merge base, so it is
    /// given three throwaway commits whose history implies one.
    pub fn replay(&self, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Replay> {
        if from == onto {
            return Ok(Replay { tree: to.clone(), conflicts: None });
        }
        let (objects, by) = (self.objects(), self.person()?);
        let base = objects.write_commit(from, &[], by, "Base")?;
        let ours = objects.write_commit(onto, &[&base], by, "Target")?;
        let theirs = objects.write_commit(to, &[&base], by, "Change")?;
        let mut call = self.git(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &ours, &theirs]);
        let output = call.output()?;
        let mut fields = records(&output.stdout).map(|field| field.to_str_lossy().into_owned());
        let tree = fields.next().and_then(|tree| tree.parse().ok()).ok_or_else(|| call.failure(&output))?;
        Ok(Replay { tree, conflicts: (!output.status.success()).then(|| fields.take(50).collect()) })
    }
}
