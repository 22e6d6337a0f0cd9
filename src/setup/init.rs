//! Writes a starter config, the allowed signers, copies of the prompts, and a charter's template.

use std::{fs, io::Write, path::Path};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    config::{
        self, FILE, PROMPTS_DIR, detect::Project, layers, prompts, settings::Settings, starter, trust::SIGNERS_FILE,
    },
    error::{Context, Error, Result},
    sys::{
        files,
        git::Repo,
        places,
        sign::{AllowedSigners, Signer},
    },
};

#[derive(Default, Serialize, JsonSchema)]
pub struct Initialized {
    pub written: Vec<String>,
    /// Files that were there already, and were left as they are.
    pub kept: Vec<String>,
    /// Whether the config was written without a gate, since none was detected.
    pub needs_gate: bool,
    /// The signing key that was made, if the user had none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_key: Option<String>,
}

/// Writes each starter file that is missing, and keeps those that are there.
pub fn init(repo: &Repo, with_prompts: bool) -> Result<Initialized> {
    let checkout = repo.checkout()?;
    let detected = match repo.resolve("HEAD")? {
        Some(head) => {
            let project = Project::at(repo, &repo.tree_of(&head)?)?;
            config::gates_and_workspace(&Settings::default(), &project).ok()
        }
        None => None,
    };
    let mut starter_files = vec![(FILE.to_owned(), starter::config(detected.as_ref()))];
    if with_prompts {
        for (name, text) in prompts::BUILT_IN.iter() {
            starter_files.push((format!("{PROMPTS_DIR}/{name}"), text.to_string()));
        }
    }
    for (path, _) in &starter_files {
        files::refuse_links(checkout, Path::new(path))?;
    }

    let mut result = Initialized::default();
    for (path, text) in starter_files {
        let file = checkout.join(&path);
        if file.exists() || layers::checkout_file(repo, &path)?.is_some() {
            result.kept.push(path);
            continue;
        }
        create_file(&file, &text)?;
        if path == FILE && detected.is_none() {
            result.needs_gate = true;
        }
        result.written.push(path);
    }
    allow_own_key(repo, &mut result)?;
    Ok(result)
}

/// Sets up signing, so that this user's evidence counts in other clones and in CI.
fn allow_own_key(repo: &Repo, result: &mut Initialized) -> Result<()> {
    let generated;
    let signer = match repo.signer()? {
        Some(signer) => signer,
        // The user has turned signing off.
        None if repo.config(&["autopilot.signingKey"])?.is_some() => return Ok(()),
        None => {
            generated = Signer::generate()?;
            result.new_key = generated.key_file().map(|file| places::abbreviate(Path::new(file)));
            &generated
        }
    };

    let mut text = layers::checkout_file(repo, SIGNERS_FILE)?.unwrap_or_default();
    let allowed: AllowedSigners = text.parse().map_err(|problem| Error::usage(format!("{SIGNERS_FILE}: {problem}")))?;
    if allowed.fingerprints().contains(&signer.fingerprint()?) {
        result.kept.push(SIGNERS_FILE.into());
        return Ok(());
    }

    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text += &format!("{}\n", signer.allowed_line(&repo.record_author().email)?);
    files::replace(repo.checkout()?, Path::new(SIGNERS_FILE), &text)?;
    result.written.push(SIGNERS_FILE.into());
    Ok(())
}

/// Writes a charter's template, unless something has that name already.
pub fn write_charter(file: &Path) -> Result<Initialized> {
    let name = file.display().to_string();
    if file.extension().is_none_or(|extension| extension != "toml") {
        return Err(Error::usage(format!("{name}: the template is TOML")).hint("end the name with .toml"));
    }
    if file.symlink_metadata().is_ok() {
        return Ok(Initialized { kept: vec![name], ..Initialized::default() });
    }
    create_file(file, starter::CHARTER)?;
    Ok(Initialized { written: vec![name], ..Initialized::default() })
}

/// Writes a new file, with the directories above it. It fails if the file is there already.
pub fn create_file(file: &Path, text: &str) -> Result<()> {
    let failure = format!("cannot write {}", file.display());
    if let Some(directory) = file.parent() {
        fs::create_dir_all(directory).context(&failure)?;
    }
    let mut created = fs::File::create_new(file).context(&failure)?;
    created.write_all(text.as_bytes()).context(&failure)
}
