//! Finding a job's outputs and its log in its work directory.

use std::{fs, path::Path};

use crate::{
    error::{Context, Result},
    model::{
        base::{ids::Key, scope::Scope},
        terms::remote::CHECKPOINT_HOME,
    },
    remote::jobs::spec::Work,
    sys::{files, redact::Redactor},
};

/// Keeps a result under the limit for a record.
const MAX_OUTPUTS: usize = 1000;

pub struct Found {
    pub paths: Vec<Key>,
    /// Why the job cannot count as a success.
    pub problem: Option<String>,
}

/// No link is followed, so nothing outside the work directory can be published.
pub fn find(work: &Work, root: &Path) -> Result<Found> {
    let (wanted, mut paths, mut problem) = (Scope::new(&work.outputs), Vec::new(), None);
    let mut unvisited = Vec::from_iter((!work.outputs.is_empty()).then(|| root.to_owned()));
    while let Some(directory) = unvisited.pop() {
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            let (path, kind) = (entry.path(), entry.file_type().context(entry.path().display())?);
            let relative = path.strip_prefix(root).unwrap_or(&path);
            if entry.file_name() == ".git" || relative == CHECKPOINT_HOME {
                continue;
            } else if kind.is_dir() {
                unvisited.push(path);
            } else if wanted.contains(&relative.to_string_lossy()) {
                match relative.to_str().and_then(|name| name.parse().ok()) {
                    Some(key) if kind.is_file() => paths.push(key),
                    Some(key) => problem = Some(format!("the output {key} is a link or a device, and was not kept")),
                    None => problem = Some(format!("the output {relative:?} has a name that no store can keep")),
                }
            }
        }
    }
    paths.sort();
    let is_unmatched = |pattern: &&String| {
        let scope = Scope::new([pattern]);
        !work.outputs_optional && !paths.iter().any(|path: &Key| scope.contains(path))
    };
    let missing = work.outputs.iter().find(is_unmatched).map(|pattern| format!("no file matches the output {pattern}"));
    let too_many = (paths.len() > MAX_OUTPUTS).then(|| {
        format!("its {} outputs are over the limit of {MAX_OUTPUTS}, so only the first were kept", paths.len())
    });
    paths.truncate(MAX_OUTPUTS);
    Ok(Found { paths, problem: problem.or(missing).or(too_many) })
}

/// The output of every command of an attempt, in order, without the secrets that this worker knows.
pub fn log(kept: &Path, live: Option<&Path>, redactor: &Redactor) -> String {
    let mut paths = files::children(kept);
    paths.sort_by_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    let logs = paths.iter().map(|path| &**path).chain(live).filter_map(|path| fs::read(path).ok());
    logs.map(|bytes| redactor.text(&String::from_utf8_lossy(&bytes))).collect()
}
