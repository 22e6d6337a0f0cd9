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
    model::base::{
        file_mode,
        ids::{CommitId, Digest, short},
    },
    sys::{
        files,
        git::{Git, TreeEntry, path_from, records},
        lock::Lock,
    },
};

/// This file lists the directories that were given a `.git`.
const FILLED: &str = "filled";

/// A submodule that `.gitmodules` declares and that a tree points to.
struct Module {
    name: String,
    url: String,
    path: String,
    commit: CommitId,
}

/// Fills every submodule of `tree`, nested ones too. `bookkeeping` is a directory of ours, beside the workspace.
pub fn fill(pool: &Pool, top: &Checkout, tree: &str, bookkeeping: &Path) -> Result<()> {
    let folders = fill_below(pool, top, tree, bookkeeping)?;
    if folders.is_empty() {
        return files::remove(bookkeeping);
    }
    let listing = bstr::join("\0", folders.iter().map(|folder| folder.as_os_str().as_bytes()));
    files::write(&bookkeeping.join(FILLED), listing)
}

/// Returns the folders that were filled. A folder whose path has come to lead through a link is left out, since it
/// is not ours to read or delete from.
pub fn filled(bookkeeping: &Path) -> Vec<PathBuf> {
    let listing = fs::read(bookkeeping.join(FILLED)).unwrap_or_default();
    let mut folders: Vec<PathBuf> = records(&listing).map(|path| path_from(path).to_owned()).collect();
    folders.retain(|folder| exists_without_links(folder));
    folders
}

/// Reports whether an absolute path exists and leads through no link.
pub fn exists_without_links(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

/// Returns the paths that `.gitmodules` names.
pub fn declared_paths(top: &Checkout) -> Result<Vec<String>> {
    if !top.has_gitmodules() {
        return Ok(Vec::new());
    }
    let call = ["config", "--no-includes", "--file", ".gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"];
    let listing = top.git(call).output()?.stdout;
    Ok(keys_and_values(&listing).into_iter().map(|(_, path)| path.to_owned()).collect())
}

/// Reads the output of `git config -z`. An entry that has no value, or is not UTF-8, is left out.
fn keys_and_values(listing: &[u8]) -> Vec<(&str, &str)> {
    let entries = records(listing).filter_map(|entry| entry.to_str().ok());
    entries.filter_map(|entry| entry.split_once('\n')).collect()
}

/// Puts each filled submodule's commit in the index, and removes its `.git`.
///
/// Git runs itself inside any submodule that has a `.git`, under config that an agent could have written. So the
/// commit is read here from plain files.
pub fn unlink(top: &Checkout, bookkeeping: &Path) -> Result<()> {
    let folders = filled(bookkeeping);
    let root = top.work_tree.canonicalize().unwrap_or_default();
    for folder in &folders {
        let git_dir = folder.join(".git");
        let is_nested = folders.iter().any(|outer| outer != folder && folder.starts_with(outer));
        if !is_nested
            && let Some(commit) = head_of(&git_dir)
            && let Ok(path) = folder.strip_prefix(&root)
        {
            top.git(["update-index", "--add", "--cacheinfo", file_mode::SUBMODULE, &commit]).args([path]).run()?;
        }
        files::remove(&git_dir)?;
    }
    Ok(())
}

/// Returns the commit that HEAD names in a git directory, without running git there.
pub fn head_of(git_dir: &Path) -> Option<CommitId> {
    let head = read_plain_file(&git_dir.join("HEAD"))?;
    let Some(branch) = head.trim().strip_prefix("ref: ") else { return head.trim().parse().ok() };
    if let Some(commit) = read_plain_file(&git_dir.join(branch)) {
        return commit.trim().parse().ok();
    }
    let packed_refs = read_plain_file(&git_dir.join("packed-refs"))?;
    let commit = packed_refs.lines().find_map(|line| line.strip_suffix(branch))?;
    commit.trim().parse().ok()
}

fn read_plain_file(path: &Path) -> Option<String> {
    if path.is_file() { files::read_text(path).ok() } else { None }
}

/// Fills the submodules of `parent`, and theirs in turn. It returns their folders.
fn fill_below(pool: &Pool, parent: &Checkout, tree: &str, bookkeeping: &Path) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for module in modules(parent, tree)? {
        files::refuse_links(&parent.work_tree, Path::new(&module.path))?;
        let git_dir = match users_git_dir(pool, parent, &module) {
            Some(git_dir) => git_dir,
            None => own_clone(pool, parent, &module)?,
        };
        let work_tree = parent.work_tree.join(&module.path);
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

        checkout.make_usable()?;
        checkout.fill(&module.commit)?;
        checkout.write_git_dir(&module.commit, b"", b"")?;
        if let Ok(folder) = checkout.work_tree.canonicalize() {
            folders.push(folder);
        }
        folders.extend(fill_below(pool, &checkout, &module.commit, bookkeeping)?);
    }
    Ok(folders)
}

/// Returns the submodules of `tree` that are to be filled.
fn modules(parent: &Checkout, tree: &str) -> Result<Vec<Module>> {
    if !parent.has_gitmodules() {
        return Ok(Vec::new());
    }
    let listing = parent.git(["config", "--no-includes", "--file", ".gitmodules", "--list", "-z"]).bytes()?;
    let settings = keys_and_values(&listing);
    let entries = TreeEntry::parse_all(&parent.git(["ls-tree", "-r", "-z", "--full-tree", tree]).bytes()?);
    let pointers = entries.into_iter().filter(TreeEntry::is_submodule);
    Ok(pointers.filter_map(|pointer| declared_module(pointer, &settings)).collect())
}

/// Returns the module that `.gitmodules` declares for a pointer, unless it has no URL or is never to be updated.
fn declared_module(pointer: TreeEntry, settings: &[(&str, &str)]) -> Option<Module> {
    let mut keys_with_its_path = settings.iter().filter(|(_, value)| *value == pointer.path);
    let name = keys_with_its_path.find_map(|(key, _)| key.strip_prefix("submodule.")?.strip_suffix(".path"))?;
    if module_setting(settings, name, "update") == Some("none") {
        return None;
    }
    let url = module_setting(settings, name, "url")?;
    Some(Module { name: name.into(), url: url.into(), path: pointer.path, commit: pointer.id.parse().ok()? })
}

fn module_setting<'s>(settings: &[(&str, &'s str)], name: &str, field: &str) -> Option<&'s str> {
    let wanted = format!("submodule.{name}.{field}");
    let (_, value) = settings.iter().find(|(key, _)| *key == wanted)?;
    Some(value)
}

/// Returns a git directory of the user's own that has the module's commit.
fn users_git_dir(pool: &Pool, parent: &Checkout, module: &Module) -> Option<PathBuf> {
    let mut candidates = Vec::new();
    // The name comes from the tree, so it must not lead to a git directory that an agent made.
    let is_plain_name = !module.name.starts_with('/') && !module.name.split('/').any(|part| part == "..");
    if is_plain_name {
        candidates.push(parent.git_dir.join("modules").join(&module.name));
        candidates.push(parent.common_dir.join("modules").join(&module.name));
    }
    if let Ok(checkout) = pool.repo.checkout() {
        candidates.push(checkout.join(&module.path).join(".git"));
    }
    candidates.into_iter().find(|git_dir| has_commit(git_dir, &module.commit))
}

/// Returns a clone in the state directory that has the module's commit. It clones again if the last one lacks it.
fn own_clone(pool: &Pool, parent: &Checkout, module: &Module) -> Result<PathBuf> {
    let url = url_to_clone(pool, parent, module)?;
    let clone = pool.state_dir.join("submodules").join(short(&Digest::of(&url)));
    let _lock = Lock::wait(&clone.with_extension("flock"))?;
    if has_commit(&clone, &module.commit) {
        return Ok(clone);
    }

    files::remove(&clone)?;
    // As in `git submodule`, the URL is not the user's own word, so only safe protocols are allowed.
    let git = Git::outside(&pool.state_dir).env("GIT_PROTOCOL_FROM_USER", "0");
    let outcome = git.args(["clone", "--quiet", "--mirror", "--", &url]).args([&clone]).run();
    if has_commit(&clone, &module.commit) {
        return Ok(clone);
    }

    let cause = match outcome {
        Ok(()) => format!("{url} lacks commit {}", module.commit),
        Err(error) => error.message,
    };
    Err(Error::environment(format!("cannot fill the submodule {}: {cause}", module.path))
        .hint("run `git submodule update --init --recursive` in your checkout"))
}

fn has_commit(git_dir: &Path, commit: &CommitId) -> bool {
    git_dir.is_dir() && Git::new(git_dir, Some(git_dir)).args(["cat-file", "-e", commit]).run().is_ok()
}

/// Returns the URL that the user has configured for a module, or else the one in `.gitmodules`.
fn url_to_clone(pool: &Pool, parent: &Checkout, module: &Module) -> Result<String> {
    if let Some(url) = parent.git(["config", "--get", &format!("submodule.{}.url", module.name)]).answer()? {
        return Ok(url);
    }
    let origin = parent.git(["config", "--get", "remote.origin.url"]).answer()?;
    let checkout = pool.repo.checkout()?.display().to_string();
    Ok(absolute_url(&origin.unwrap_or(checkout), &module.url))
}

/// Resolves a URL that starts with `./` or `../` against that of the parent repository.
fn absolute_url(parent: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let mut base = format!("{}/", parent.trim_end_matches('/'));
    let mut rest = url.trim_start_matches("./");
    while let Some(below) = rest.strip_prefix("../") {
        match base.trim_end_matches('/').rfind(['/', ':']) {
            Some(separator) => base.truncate(separator + 1),
            None => base.clear(),
        }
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
