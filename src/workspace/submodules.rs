//! Fills submodules at their recorded commits, without touching the user's config.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::{Pool, checkout::Checkout};
use crate::{
    error::{Error, Result},
    model::base::ids::{CommitId, Digest, short},
    sys::{
        files,
        git::{Git, TreeEntry, path_from, records},
        lock::Lock,
    },
};

/// Lists the directories that were given a `.git`.
const FILLED: &str = "filled";

struct Module {
    name: String,
    url: String,
    path: String,
    commit: CommitId,
}

/// `bookkeeping` is a directory of ours, beside the workspace.
pub fn fill(pool: &Pool, top: &Checkout, tree: &str, bookkeeping: &Path) -> Result<()> {
    let mut filled = Vec::new();
    fill_below(pool, top, tree, bookkeeping, &mut filled)?;
    if filled.is_empty() {
        return files::remove(bookkeeping);
    }
    files::write(&bookkeeping.join(FILLED), bstr::join("\0", filled.iter().map(|path| path.as_os_str().as_bytes())))
}

/// The folders that were filled. One whose path now leads through a link is no longer ours to read or delete from.
pub fn filled(bookkeeping: &Path) -> Vec<PathBuf> {
    let listing = fs::read(bookkeeping.join(FILLED)).unwrap_or_default();
    let ours = records(&listing).map(path_from).filter(|path| path.canonicalize().is_ok_and(|real| real == *path));
    ours.map(Path::to_owned).collect()
}

/// The paths that `.gitmodules` names.
pub fn declared_paths(top: &Checkout) -> Result<Vec<String>> {
    if !top.work_tree.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let call = ["config", "--no-includes", "--file", ".gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"];
    let listing = top.git(call).output()?.stdout;
    let paths = records(&listing).filter_map(|pair| Some(pair.to_str().ok()?.split_once('\n')?.1));
    Ok(paths.map(str::to_owned).collect())
}

/// Git runs itself inside any submodule that has a `.git`, under config that an agent could have written.
/// So each pointer is read here from plain files and put in the index, and its `.git` is removed.
pub fn unlink(top: &Checkout, bookkeeping: &Path) -> Result<()> {
    let ours = filled(bookkeeping);
    let root = top.work_tree.canonicalize().unwrap_or_default();
    for directory in &ours {
        let is_nested = ours.iter().any(|outer| outer != directory && directory.starts_with(outer));
        if let (false, Some(commit), Ok(path)) =
            (is_nested, head_of(&directory.join(".git")), directory.strip_prefix(&root))
        {
            top.git(["update-index", "--add", "--cacheinfo", "160000", &commit]).args([path]).run()?;
        }
        files::remove(&directory.join(".git"))?;
    }
    Ok(())
}

pub fn head_of(git_dir: &Path) -> Option<CommitId> {
    let read = |name: &str| {
        Some(git_dir.join(name)).filter(|path| path.is_file()).and_then(|path| files::read_text(&path).ok())
    };
    let head = read("HEAD")?;
    let Some(branch) = head.trim().strip_prefix("ref: ") else { return head.trim().parse().ok() };
    let packed = || read("packed-refs")?.lines().find_map(|line| Some(line.strip_suffix(branch)?.to_owned()));
    read(branch).or_else(packed)?.trim().parse().ok()
}

fn fill_below(pool: &Pool, parent: &Checkout, tree: &str, bookkeeping: &Path, filled: &mut Vec<PathBuf>) -> Result<()> {
    for module in modules(parent, tree)? {
        files::refuse_links(&parent.work_tree, Path::new(&module.path))?;
        let (git_dir, work_tree) = (source(pool, parent, &module)?, parent.work_tree.join(&module.path));
        files::create_private_dir(bookkeeping)?;
        let checkout = Checkout {
            index: bookkeeping.join(&*Digest::of(work_tree.as_os_str().as_bytes())),
            excludes: "/dev/null".into(),
            lock: parent.lock.clone(),
            objects_dir: git_dir.join("objects"),
            common_dir: git_dir.clone(),
            git_dir,
            work_tree,
        };
        checkout.claim()?;
        checkout.fill(&module.commit)?;
        checkout.write_git_dir(&module.commit, b"", b"")?;
        filled.extend(checkout.work_tree.canonicalize());
        fill_below(pool, &checkout, &module.commit, bookkeeping, filled)?;
    }
    Ok(())
}

fn modules(parent: &Checkout, tree: &str) -> Result<Vec<Module>> {
    if !parent.work_tree.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let listing = parent.git(["config", "--no-includes", "--file", ".gitmodules", "--list", "-z"]).bytes()?;
    let pairs = records(&listing).filter_map(|pair| pair.to_str().ok()?.strip_prefix("submodule.")?.split_once('\n'));
    let pairs: Vec<(&str, &str)> = pairs.collect();
    let module = |entry: TreeEntry| {
        let name = pairs.iter().find_map(|(key, path)| key.strip_suffix(".path").filter(|_| *path == entry.path))?;
        let get = |field| pairs.iter().find(|(key, _)| *key == format!("{name}.{field}")).map(|(_, value)| *value);
        let url = get("url").filter(|_| get("update") != Some("none"))?;
        Some(Module { name: name.into(), url: url.into(), path: entry.path, commit: entry.id.parse().ok()? })
    };
    let entries = TreeEntry::parse_all(&parent.git(["ls-tree", "-r", "-z", "--full-tree", tree]).bytes()?);
    Ok(entries.into_iter().filter(TreeEntry::is_submodule).filter_map(module).collect())
}

/// A git directory that has the module's commit: the user's own if possible, or else a clone of ours.
fn source(pool: &Pool, parent: &Checkout, module: &Module) -> Result<PathBuf> {
    let has_commit = |git_dir: &Path| {
        git_dir.is_dir() && Git::new(git_dir, Some(git_dir)).args(["cat-file", "-e", &module.commit]).run().is_ok()
    };
    // The name comes from the tree, so it must not lead to a git directory that an agent made.
    let plain_name = !module.name.starts_with('/') && !module.name.split('/').any(|part| part == "..");
    let absorbed = [&parent.git_dir, &parent.common_dir].map(|git_dir| git_dir.join("modules").join(&module.name));
    let in_place = pool.repo.checkout().map(|checkout| checkout.join(&module.path).join(".git"));
    if let Some(found) = absorbed.into_iter().filter(|_| plain_name).chain(in_place).find(|dir| has_commit(dir)) {
        return Ok(found);
    }

    let setting = |key: &str| parent.git(["config", "--get", key]).answer();
    let url = match setting(&format!("submodule.{}.url", module.name))? {
        Some(url) => url,
        None => absolute_url(
            &setting("remote.origin.url")?.unwrap_or(pool.repo.checkout()?.display().to_string()),
            &module.url,
        ),
    };
    let clone = pool.state_dir.join("submodules").join(short(&Digest::of(&url)));
    let _lock = Lock::wait(&clone.with_extension("flock"))?;
    if !has_commit(&clone) {
        files::remove(&clone)?;
        // As in `git submodule`, the URL is not the user's own word, so only safe protocols are allowed.
        let call = Git::outside(&pool.state_dir).env("GIT_PROTOCOL_FROM_USER", "0");
        let cloned = call.args(["clone", "--quiet", "--mirror", "--", &url]).args([&clone]).run();
        if !has_commit(&clone) {
            let cause = cloned.err().map_or(format!("{url} lacks commit {}", module.commit), |error| error.message);
            return Err(Error::environment(format!("cannot fill the submodule {}: {cause}", module.path))
                .hint("run `git submodule update --init --recursive` in your checkout"));
        }
    }
    Ok(clone)
}

fn absolute_url(parent: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let (mut base, mut rest) = (format!("{}/", parent.trim_end_matches('/')), url.trim_start_matches("./"));
    while let Some(below) = rest.strip_prefix("../") {
        base.truncate(base.trim_end_matches('/').rfind(['/', ':']).map_or(0, |separator| separator + 1));
        rest = below;
    }
    base + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn relative_urls_start_from_the_parent_repository() {
        for (parent, url, expected) in [
            ("https://example.com/team/app.git", "../lib.git", "https://example.com/team/lib.git"),
            ("git@example.com:team/app", "../../other/lib", "git@example.com:other/lib"),
            ("/srv/app/", "./lib", "/srv/app/lib"),
            ("/srv/app", "https://example.com/lib", "https://example.com/lib"),
        ] {
            assert_eq!(super::absolute_url(parent, url), expected);
        }
    }
}
