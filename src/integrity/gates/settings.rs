//! Compares each runner's settings before and after, across all the files of a directory that it reads.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    formats::flatten,
    is_sample, line_of,
    reach::Reach,
    runners::{OptionEffect, RUNNERS, Runner},
};
use crate::{
    integrity::{
        change::{Content, TreeChange},
        hit::{Hit, HitKind},
        paths,
    },
    model::base::text::pattern,
};

const EXTENSIONS: &[&str] = &["js", "cjs", "mjs", "ts", "cts", "mts", "json", "jsonc", "yml", "yaml"];

/// The starts of arguments that change how results are shown or how fast they come, or that only tighten.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "-v", "-q", "-r", "-s", "-l", "-n", "-B", "-T", "-X", "-W", "--verbose", "--quiet", "--cov", "--tb", "--color",
    "--durations", "--strict", "--junit", "--showlocals", "--capture", "--import-mode", "--doctest", "--dist",
    "--timeout", "--batch-mode", "--no-transfer-progress", "--add-", "--errors", "--show-version",
];

/// A setting's values, and the file that gives them.
type Settings = BTreeMap<String, (String, BTreeSet<String>)>;

pub fn find(change: &TreeChange, reach: &Reach) -> Vec<Hit> {
    let mut hits = Vec::new();
    for runner in RUNNERS.iter().filter(|runner| reach.runs(runner.programs)) {
        for files in changed_places(runner, change, reach) {
            let read = |side: &dyn Fn(&str) -> Content| read(runner, &files, side);
            let (old, new) = (read(&|path| change.before(path)), read(&|path| change.after(path)));
            let edited = files.iter().find_map(|(path, _)| change.edit(path)).map_or("", |edit| &edit.path);
            hits.extend(compare(runner, change, edited, &old, &new));
        }
    }
    hits
}

/// For each directory where one of the runner's files changed, all the files that it reads there.
fn changed_places(runner: &Runner, change: &TreeChange, reach: &Reach) -> Vec<Vec<(String, &'static str)>> {
    let spellings = |&(name, prefix): &(&str, &'static str)| match name.strip_suffix('*') {
        Some(stem) => EXTENSIONS.iter().map(|extension| (format!("{stem}{extension}"), prefix)).collect(),
        None => vec![(name.to_owned(), prefix)],
    };
    let names: Vec<(String, &str)> = runner.files.iter().flat_map(spellings).collect();
    let (mut directories, mut places) = (BTreeSet::new(), Vec::new());
    for path in change.edits().iter().map(|edit| &edit.path).filter(|path| !is_sample(path)) {
        let rests = names.iter().filter_map(|(name, _)| path.strip_suffix(name));
        directories.extend(rests.filter_map(|rest| if rest.is_empty() { Some("") } else { rest.strip_suffix('/') }));
        let same_format = names.iter().find(|(name, _)| paths::extension(name) == paths::extension(path));
        places.extend(
            same_format.filter(|_| reach.configs.contains(path)).map(|(_, prefix)| vec![(path.clone(), *prefix)]),
        );
    }
    // A new package has no tests yet that its settings could keep from running.
    let is_read = |directory: &&str| match *directory {
        "" => true,
        _ if runner.is_recursive => change.existed(directory),
        _ => reach.directories.contains(*directory) && change.existed(directory),
    };
    let files = |directory| names.iter().map(|(name, prefix)| (paths::join(directory, name), *prefix)).collect();
    places.extend(directories.into_iter().filter(is_read).map(files));
    places
}

fn read(runner: &Runner, files: &[(String, &str)], side: &dyn Fn(&str) -> Content) -> Settings {
    let mut settings = Settings::new();
    for (path, prefix) in files {
        let content = side(path);
        for (key, value) in flatten(path, content.text()) {
            if let Some(key) = key.strip_prefix(prefix) {
                settings.entry(key.to_owned()).or_insert_with(|| (path.clone(), BTreeSet::new())).1.insert(value);
            }
        }
        // A runner's own file wins even when it is empty.
        let is_own = content != Content::Absent && paths::name(path).contains(runner.programs[0]);
        if runner.first_wins && (is_own || !settings.is_empty()) {
            break;
        }
    }
    settings
}

fn compare(runner: &Runner, change: &TreeChange, edited: &str, old: &Settings, new: &Settings) -> Vec<Hit> {
    let changed = |key: &&String| old.get(*key).map(|(_, values)| values) != new.get(*key).map(|(_, values)| values);
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).filter(changed).collect();
    let mut hits = Vec::new();
    for &(names, effect) in runner.settings.iter().filter(|_| !keys.is_empty()) {
        let names = pattern(&format!("^(?:{names})$"));
        for key in keys.iter().filter(|key| names.is_match(key)) {
            let path = new.get(*key).or(old.get(*key)).map(|(path, _)| path.as_str());
            let path = path.filter(|path| change.edit(path).is_some()).unwrap_or(edited);
            let [before, after] = [old, new].map(|side| side.get(*key).map(|(_, values)| items(values, effect)));
            if is_about_another_target(change, path, key, old, new) {
                continue;
            }
            if let Some(what) = narrowing(effect, before, after, &|item| is_gone(change, path, item)) {
                let name = key.rsplit('.').next().unwrap_or(key);
                let content = if new.contains_key(*key) { change.after(path) } else { change.before(path) };
                let kind = if change.existed(path) { HitKind::GateChanged } else { HitKind::RunnerOverridden };
                let subject = if matches!(name, "lines" | "code") { "This file".into() } else { format!("`{name}`") };
                let message = format!("{subject} decides what a gate runs, and {what}.");
                hits.push(Hit::new(kind, path, line_of(content.text(), name), message));
            }
        }
    }
    hits
}

/// Whether the key is about a Cargo target that comes or goes with the change.
fn is_about_another_target(change: &TreeChange, manifest: &str, key: &str, old: &Settings, new: &Settings) -> bool {
    let [kind @ ("test" | "bin"), name, _] = key.split('.').collect::<Vec<_>>()[..] else { return false };
    let is_declared = |side: &Settings| side.contains_key(&format!("{kind}.{name}.name"));
    let file = |relative: &str| paths::join(paths::directory(manifest), relative);
    let default = file(&if kind == "test" { format!("tests/{name}.rs") } else { "src/main.rs".to_owned() });
    let moved = old.get(key).filter(|_| key.ends_with(".path")).and_then(|(_, values)| values.first());
    paths::name(manifest) == "Cargo.toml"
        && (!is_declared(old) && !change.existed(&default)
            || moved.is_some_and(|path| change.after(&file(path)) == Content::Absent)
            || !is_declared(new) && !key.ends_with(".path"))
}

/// Whether a listed package was deleted or moved. The checks on its tests speak for it.
fn is_gone(change: &TreeChange, manifest: &str, item: &str) -> bool {
    let own = paths::join(&paths::join(paths::directory(manifest), item), paths::name(manifest));
    change.edit(&own).is_some_and(|edit| edit.new.is_none())
}

fn items(values: &BTreeSet<String>, effect: OptionEffect) -> BTreeSet<String> {
    if effect == OptionEffect::Any {
        return values.iter().map(|value| value.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    }
    let words =
        values.iter().flat_map(|value| value.split([' ', '\t', '\n', ','])).map(|word| word.trim_matches(['"', '\'']));
    let is_value = |word: &str| word.parse::<u32>().is_ok() || matches!(word, "" | "auto" | "term-missing" | "error");
    let is_harmless = |word: &&str| {
        effect == OptionEffect::Arguments && (is_value(word) || HARMLESS.iter().any(|start| word.starts_with(start)))
    };
    words.filter(|word| !is_harmless(word)).map(|word| word.replace("True", "true").replace("False", "false")).collect()
}

/// What happened to the setting, if it can keep a test from running or failing.
fn narrowing(
    effect: OptionEffect,
    before: Option<BTreeSet<String>>,
    after: Option<BTreeSet<String>>,
    is_gone: &dyn Fn(&str) -> bool,
) -> Option<String> {
    let is_new = before.is_none();
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    let is_covered =
        |item: &str| after.iter().filter_map(|glob| glob.strip_suffix('*')).any(|start| item.starts_with(start));
    let gained = after.difference(&before).next().map(|item| format!("it gained `{item}`"));
    let lost = before.difference(&after).find(|item| !is_covered(item) && !is_gone(item));
    let lost = lost.map(|item| if item.is_empty() { "it was removed".to_owned() } else { format!("it lost `{item}`") });
    match effect {
        OptionEffect::Any | OptionEffect::Arguments => gained.or(lost),
        OptionEffect::Selects if is_new => gained,
        OptionEffect::Selects | OptionEffect::Lists => lost,
        OptionEffect::Excludes => gained,
        OptionEffect::On | OptionEffect::Off => {
            let harmless = if effect == OptionEffect::On { "false" } else { "true" };
            after.difference(&before).find(|value| *value != harmless).map(|value| format!("it is now `{value}`"))
        }
    }
}
