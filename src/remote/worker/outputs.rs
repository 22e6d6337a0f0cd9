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

/// The files that match a job's output patterns.
#[derive(Default)]
pub struct Outputs {
    pub paths: Vec<Key>,
    /// Why the job cannot count as a success.
    pub problem: Option<String>,
}

/// Finds the outputs. No link is followed, so nothing outside the work directory can be published.
pub fn find(work: &Work, root: &Path) -> Result<Outputs> {
    if work.outputs.is_empty() {
        return Ok(Outputs::default());
    }
    let Outputs { mut paths, mut problem } = matching_files(&Scope::new(&work.outputs), root)?;
    paths.sort();

    if problem.is_none()
        && !work.outputs_optional
        && let Some(pattern) = work.outputs.iter().find(|pattern| !matches_any(pattern, &paths))
    {
        problem = Some(format!("no file matches the output {pattern}"));
    }
    if problem.is_none() && paths.len() > MAX_OUTPUTS {
        let found = paths.len();
        problem = Some(format!("its {found} outputs are over the limit of {MAX_OUTPUTS}, so only the first were kept"));
    }
    paths.truncate(MAX_OUTPUTS);
    Ok(Outputs { paths, problem })
}

fn matching_files(wanted: &Scope, root: &Path) -> Result<Outputs> {
    let mut found = Outputs::default();
    let mut unvisited = vec![root.to_owned()];
    while let Some(directory) = unvisited.pop() {
        let Ok(entries) = fs::read_dir(&directory) else { continue };
        for entry in entries.flatten() {
            let path = entry.path();
            let file_type = entry.file_type().context(path.display())?;
            let relative = path.strip_prefix(root).unwrap_or(&path);
            if entry.file_name() == ".git" || relative == CHECKPOINT_HOME {
                continue;
            }
            if file_type.is_dir() {
                unvisited.push(path);
            } else if wanted.contains(&relative.to_string_lossy()) {
                match key_of_output(relative, file_type) {
                    Ok(key) => found.paths.push(key),
                    Err(problem) => found.problem = Some(problem),
                }
            }
        }
    }
    Ok(found)
}

/// Returns an output's key in the store, or the reason why it cannot be kept.
fn key_of_output(relative: &Path, file_type: fs::FileType) -> Result<Key, String> {
    let Some(key) = relative.to_str().and_then(|name| name.parse::<Key>().ok()) else {
        return Err(format!("the output {relative:?} has a name that no store can keep"));
    };
    if !file_type.is_file() {
        return Err(format!("the output {key} is a link or a device, and was not kept"));
    }
    Ok(key)
}

fn matches_any(pattern: &String, paths: &[Key]) -> bool {
    let scope = Scope::new([pattern]);
    paths.iter().any(|path| scope.contains(path))
}

/// Joins the output of every command of an attempt, in order, without the secrets that this worker knows.
pub fn log(finished_logs: &Path, live_log: Option<&Path>, redactor: &Redactor) -> String {
    let mut paths = files::children(finished_logs);
    paths.sort_by_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    if let Some(live_log) = live_log {
        paths.push(live_log.to_owned());
    }

    let mut text = String::new();
    for path in paths {
        if let Ok(bytes) = fs::read(path) {
            text += &redactor.text(&String::from_utf8_lossy(&bytes));
        }
    }
    text
}
