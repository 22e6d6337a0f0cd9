//! Reading other tools' files. Nothing here writes: all of it is read before any of it is stored.

pub mod apply;
mod dev_autopilot;
mod eloop;
mod source;
pub mod text;
mod va;

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use self::source::ImportFile;
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{Digest, ProfileName},
            time::Time,
        },
        evidence::{knowledge::operation::KnowledgeChange, meta_problem::MetaProblem},
        terms::{
            document::{Link, Place},
            gate::Gate,
            plan::Plan,
            profile::Profile,
        },
    },
};

const USUAL_FILES: [&str; 8] =
    ["project.yaml", "project.yml", "project.json", "job.yaml", "job.yml", "job.json", "eloop.yaml", "eloop.yml"];

/// All that was found, in this tool's terms.
#[derive(Default)]
pub struct ImportedItems {
    pub tools: Vec<&'static str>,
    pub gates: Vec<Gate>,
    pub profiles: Vec<(ProfileName, Profile)>,
    /// Each with its section and key.
    pub settings: Vec<(&'static str, String, toml::Value)>,
    /// The profile for any role that the config leaves open.
    pub default_role: Option<ProfileName>,
    pub knowledge: Vec<(Digest, Time, KnowledgeChange)>,
    pub meta_problems: Vec<MetaProblem>,
    /// Drafts and charters, by the name of their file.
    pub plans: Vec<(String, Plan)>,
    /// Finished tasks as their tool recorded them, by the name of their file.
    pub history: Vec<(String, Vec<serde_json::Value>)>,
    pub documents: Vec<ImportedDocument>,
    pub left: Vec<Skipped>,
}

pub struct ImportedDocument {
    pub place: Place,
    pub title: String,
    pub body: String,
    pub revision: u32,
    pub links: Vec<Link>,
}

/// Something that was not carried over.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Left")]
pub struct Skipped {
    pub file: String,
    pub what: String,
    pub why: String,
}

impl ImportedItems {
    pub fn leave(&mut self, file: &str, what: impl ToString, why: &str) {
        self.left.push(Skipped { file: file.into(), what: what.to_string(), why: why.into() });
    }

    fn set(&mut self, section: &'static str, key: &str, value: impl Into<toml::Value>) {
        self.settings.push((section, key.into(), value.into()));
    }

    fn found(&mut self, tool: &'static str) {
        self.tools.extend((!self.tools.contains(&tool)).then_some(tool));
    }

    /// Takes a file by its keys, and says whether it is of a known kind.
    fn file(&mut self, source: &ImportFile) -> Result<bool> {
        let has = |keys: &[&str]| keys.iter().any(|key| source.value.get(key).is_some());
        match () {
            () if has(&["job_id"]) => return Ok(false),
            () if has(&["project_id", "milestones"]) => dev_autopilot::charter(source, self)?,
            () if has(&["allowed_paths", "test_commands"]) => dev_autopilot::job(source, self)?,
            () if has(&["pipeline", "profiles"]) => eloop::read(source, self)?,
            () => return Ok(false),
        }
        Ok(true)
    }
}

/// `path` is a file, or a project's directory. `agent_template` is va-auto-pilot's, which is in none of its files.
pub fn read(top: &Path, path: &Path, agent_template: Option<&str>, now: Time) -> Result<ImportedItems> {
    let mut haul = ImportedItems::default();
    if path.is_dir() {
        va::read(
            top,
            if path.ends_with(va::DIRECTORY) { path.parent().unwrap_or(path) } else { path },
            now,
            &mut haul,
        )?;
        for file in USUAL_FILES.map(|name| path.join(name)).iter().filter(|file| file.is_file()) {
            let source = ImportFile::read(top, file)?;
            if !haul.file(&source)? {
                haul.leave(
                    &source.name,
                    "the whole file",
                    "it has none of the keys of a charter, a job or eloop's config",
                );
            }
        }
    } else {
        haul.file(&ImportFile::read(top, path)?)?;
    }
    if haul.tools.is_empty() {
        return Err(Error::usage(format!("found nothing to import in {}", path.display())).hint(
            "give a directory that holds .va-auto-pilot/, a charter or job of dev-autopilot's, or an eloop.yaml",
        ));
    }
    agent_template.into_iter().for_each(|line| va::wrapper(line, &mut haul));
    Ok(haul)
}

/// A name of another tool's as one of ours. One that had to change gets digits of its digest, so that none collide.
fn safe_name<T: std::str::FromStr>(name: &str) -> T {
    let changed = || {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let start: String = words.flat_map(|word| word.chars().chain(['-'])).take(40).collect();
        format!("{start}{}", &Digest::of(name)[..8]).parse().ok()
    };
    name.parse().ok().or_else(changed).expect("letters, digits and hyphens make a name")
}
