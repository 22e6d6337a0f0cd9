//! Compares each runner's settings before and after a change, across all the files that it reads in a directory.

mod narrowing;

use std::collections::{BTreeMap, BTreeSet};

use super::{formats::flatten, is_sample, line_of, reach::Reach};
use crate::{
    integrity::{
        change::{Content, TreeChange},
        hit::{Hit, HitKind},
    },
    model::base::{paths, text::pattern},
    toolchain::runners::{Config, RUNNERS, Runner, SettingEffect},
};

/// The extensions that a `*` in a config's name stands for.
const EXTENSIONS: &[&str] = &["js", "cjs", "mjs", "ts", "cts", "mts", "json", "jsonc", "yml", "yaml"];

/// A file that a runner reads, and the key that its settings are under.
struct ConfigFile {
    path: String,
    key_prefix: &'static str,
}

struct Setting {
    /// The first file that gives it.
    path: String,
    values: BTreeSet<String>,
}

/// A runner's settings in one version of the tree.
#[derive(Default)]
struct Settings {
    by_key: BTreeMap<String, Setting>,
    /// Why a file does not parse, by its path. It has no settings, so whatever it had shows as lost.
    parse_errors: BTreeMap<String, String>,
}

impl Settings {
    fn values(&self, key: &str) -> Option<&BTreeSet<String>> {
        self.by_key.get(key).map(|setting| &setting.values)
    }
}

pub fn find(change: &TreeChange, reach: &Reach) -> Vec<Hit> {
    let mut hits = Vec::new();
    for runner in RUNNERS.iter().filter(|runner| reach.runs(runner.programs)) {
        for config in runner.configs {
            for files in changed_file_sets(config, change, reach) {
                let Some(edit) = files.iter().find_map(|file| change.edit(&file.path)) else { continue };
                let comparison = Comparison {
                    change,
                    edited_path: &edit.path,
                    old: read(runner, config, &files, &|path| change.before(path)),
                    new: read(runner, config, &files, &|path| change.after(path)),
                };
                hits.extend(comparison.unreadable_files());
                hits.extend(comparison.narrowed_settings(config));
            }
        }
    }
    hits
}

/// For each directory where one of the config's files changed, returns all the files that the runner reads there.
/// A changed file that a gate names with `--config` is a set of its own.
fn changed_file_sets(config: &Config, change: &TreeChange, reach: &Reach) -> Vec<Vec<ConfigFile>> {
    let files_at_top = files_in("", config);
    let mut sets = Vec::new();
    let mut directories = BTreeSet::new();
    for path in change.edits().iter().map(|edit| &edit.path).filter(|path| !is_sample(path)) {
        for file in &files_at_top {
            if *path == file.path {
                directories.insert("");
            } else if let Some(directory) = path.strip_suffix(&file.path).and_then(|rest| rest.strip_suffix('/')) {
                directories.insert(directory);
            }
        }
        if reach.configs.contains(path)
            && let Some(like) = files_at_top.iter().find(|file| paths::extension(&file.path) == paths::extension(path))
        {
            sets.push(vec![ConfigFile { path: path.clone(), key_prefix: like.key_prefix }]);
        }
    }

    for directory in directories {
        let is_reached = config.applies_in_any_directory || reach.directories.contains(directory);
        // A new package has no tests yet that its settings could keep from running.
        if directory.is_empty() || (is_reached && change.existed(directory)) {
            sets.push(files_in(directory, config));
        }
    }
    sets
}

fn files_in(directory: &str, config: &Config) -> Vec<ConfigFile> {
    let mut files = Vec::new();
    for &(name, key_prefix) in config.files {
        let spellings = match name.strip_suffix('*') {
            Some(stem) => EXTENSIONS.iter().map(|extension| format!("{stem}{extension}")).collect(),
            None => vec![name.to_owned()],
        };
        for spelling in spellings {
            files.push(ConfigFile { path: paths::join(directory, &spelling), key_prefix });
        }
    }
    files
}

fn read(runner: &Runner, config: &Config, files: &[ConfigFile], read_version: &dyn Fn(&str) -> Content) -> Settings {
    let mut settings = Settings::default();
    for file in files {
        let content = read_version(&file.path);
        let pairs = match flatten(&file.path, content.text()) {
            Ok(pairs) => pairs,
            Err(cause) => {
                settings.parse_errors.insert(file.path.clone(), cause);
                Vec::new()
            }
        };
        for (full_key, value) in pairs {
            let Some(key) = full_key.strip_prefix(file.key_prefix) else { continue };
            let entry = settings.by_key.entry(key.to_owned());
            let setting = entry.or_insert_with(|| Setting { path: file.path.clone(), values: BTreeSet::new() });
            setting.values.insert(value);
        }

        // A file that is named after the runner wins even when it is empty.
        let is_runners_own = content != Content::Absent && paths::name(&file.path).contains(runner.programs[0]);
        if config.first_file_wins && (is_runners_own || !settings.by_key.is_empty()) {
            break;
        }
    }
    settings
}

/// The settings of one set of files, before and after the change.
struct Comparison<'a> {
    change: &'a TreeChange<'a>,
    /// A changed file of the set. It is blamed for a setting that comes from an unchanged one.
    edited_path: &'a str,
    old: Settings,
    new: Settings,
}

impl Comparison<'_> {
    /// The runner may accept a file that does not parse here, and it could then hold any setting.
    fn unreadable_files(&self) -> Vec<Hit> {
        let mut hits = Vec::new();
        for (path, cause) in &self.new.parse_errors {
            if self.change.edit(path).is_some() {
                let message = format!("This file decides what a gate runs, and it is {cause}");
                hits.push(Hit::new(self.hit_kind(path), path, 1, message));
            }
        }
        hits
    }

    fn narrowed_settings(&self, config: &Config) -> Vec<Hit> {
        let all_keys = self.old.by_key.keys().chain(self.new.by_key.keys());
        let changed_keys: BTreeSet<&String> =
            all_keys.filter(|key| self.old.values(key) != self.new.values(key)).collect();

        let mut hits = Vec::new();
        if changed_keys.is_empty() {
            return hits;
        }
        for &(key_pattern, effect) in config.settings {
            let key_pattern = pattern(&format!("^(?:{key_pattern})$"));
            for key in changed_keys.iter().filter(|key| key_pattern.is_match(key)) {
                hits.extend(self.hit_for(key, effect));
            }
        }
        hits
    }

    fn hit_for(&self, key: &str, effect: SettingEffect) -> Option<Hit> {
        let setting = self.new.by_key.get(key).or(self.old.by_key.get(key))?;
        let path = if self.change.edit(&setting.path).is_some() { &setting.path } else { self.edited_path };
        if self.is_about_new_or_removed_cargo_target(path, key) {
            return None;
        }
        let before = self.old.values(key);
        let after = self.new.values(key);
        let what_happened = narrowing::describe(effect, before, after, &|item| self.is_removed_package(path, item))?;

        let name = key.rsplit('.').next().unwrap_or(key);
        let subject = if matches!(name, "lines" | "code") { "This file".into() } else { format!("`{name}`") };
        let message = format!("{subject} decides what a gate runs, and {what_happened}.");
        let content =
            if self.new.by_key.contains_key(key) { self.change.after(path) } else { self.change.before(path) };
        Some(Hit::new(self.hit_kind(path), path, line_of(content.text(), name), message))
    }

    fn hit_kind(&self, path: &str) -> HitKind {
        if self.change.existed(path) { HitKind::GateChanged } else { HitKind::RunnerOverridden }
    }

    /// Whether the key is about a Cargo target that comes, moves or goes with the change.
    fn is_about_new_or_removed_cargo_target(&self, manifest: &str, key: &str) -> bool {
        let parts: Vec<&str> = key.split('.').collect();
        let [kind @ ("test" | "bin"), name, field] = parts[..] else { return false };
        if paths::name(manifest) != "Cargo.toml" {
            return false;
        }
        let package = paths::directory(manifest);
        let name_key = format!("{kind}.{name}.name");

        let default_file = if kind == "test" { format!("tests/{name}.rs") } else { "src/main.rs".to_owned() };
        let was_declared = self.old.by_key.contains_key(&name_key);
        if !was_declared && !self.change.existed(&paths::join(package, &default_file)) {
            return true;
        }
        if field != "path" {
            return !self.new.by_key.contains_key(&name_key);
        }
        let Some(old_file) = self.old.values(key).and_then(BTreeSet::first) else { return false };
        self.change.after(&paths::join(package, old_file)) == Content::Absent
    }

    /// Whether a package that a manifest lists was deleted or moved. The checks on its tests speak for it.
    fn is_removed_package(&self, manifest: &str, listed: &str) -> bool {
        let package = paths::join(paths::directory(manifest), listed);
        let its_manifest = paths::join(&package, paths::name(manifest));
        self.change.edit(&its_manifest).is_some_and(|edit| edit.new.is_none())
    }
}
