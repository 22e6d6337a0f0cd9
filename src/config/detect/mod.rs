//! Finds a project's gates and setup in a commit's tree, which is what the gates will run on.

mod node;
mod python;

use std::collections::BTreeMap;

use bstr::ByteSlice;

use crate::{
    error::Result,
    model::{
        base::{ids::TreeId, scope::is_within},
        terms::gate::Gate,
    },
    sys::{
        files,
        files::decode_text,
        git::{Repo, TreeEntry},
    },
};

pub const STACKS: &str = "Cargo, npm, pnpm, yarn, Python, Go, Maven, Gradle and Make";

type Detector = fn(&Project) -> Result<Option<Stack>>;

const DETECTORS: [Detector; 6] = [cargo, node::detect, python::detect, go, maven, gradle];

/// Byproducts of running tests, whichever stack is at the top.
const ALWAYS_IGNORED: [&str; 3] = ["__pycache__/", ".pytest_cache/", "node_modules/"];

pub struct Project<'r> {
    repo: &'r Repo,
    entries: BTreeMap<String, TreeEntry>,
}

impl<'r> Project<'r> {
    pub fn at(repo: &'r Repo, tree: &TreeId) -> Result<Self> {
        Self::listed(repo, &["-r", tree])
    }

    /// Only the top directory, which is quick in a repository of any size.
    pub fn top_of(repo: &'r Repo, tree: &TreeId) -> Result<Self> {
        Self::listed(repo, &[tree])
    }

    fn listed(repo: &'r Repo, arguments: &[&str]) -> Result<Self> {
        let entries = TreeEntry::parse_all(&repo.git(["ls-tree", "-z", "--full-tree"]).args(arguments).bytes()?);
        Ok(Self { repo, entries: entries.into_iter().map(|entry| (entry.path.clone(), entry)).collect() })
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// The paths that are neither links nor submodules.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.entries.values().filter(|entry| entry.is_file()).map(|entry| entry.path.as_str())
    }

    pub fn has(&self, path: &str) -> bool {
        self.entries.contains_key(path)
    }

    /// Whether the path is a tracked file, or a directory that holds one.
    pub fn tracks(&self, path: &str) -> bool {
        self.paths().any(|tracked| is_within(tracked, path.trim_end_matches('/')))
    }

    /// Whether git ignores this file of the checkout. It never ignores one that it tracks.
    pub fn ignores(&self, path: &str) -> Result<bool> {
        if self.repo.checkout().is_err() {
            return Ok(false);
        }
        Ok(self.repo.git(["check-ignore", "--", path]).answer()?.is_some())
    }

    pub fn read(&self, path: &str) -> Result<Option<String>> {
        let bytes = self.entries.get(path).filter(|entry| entry.is_file()).map(|entry| self.repo.blob(entry));
        Ok(bytes.transpose()?.map(|bytes| files::decode_lossy(&bytes)))
    }

    /// A file that people write for this tool, read as it would be from the checkout.
    pub fn read_written(&self, path: &str) -> Result<Option<String>> {
        let read = |entry| decode_text(&self.repo.blob(entry)?).map_err(|error| error.within(path));
        self.entries.get(path).filter(|entry| entry.is_file()).map(read).transpose()
    }

    /// How to start a build tool: through the project's wrapper if it has one.
    fn launcher(&self, wrapper: &str, tool: &str) -> String {
        match self.entries.get(wrapper) {
            Some(entry) if entry.mode == "100755" => format!("./{wrapper}"),
            Some(_) => format!("sh {wrapper}"),
            None => tool.to_owned(),
        }
    }
}

#[derive(Default)]
struct Stack {
    name: &'static str,
    gates: Vec<(&'static str, Vec<String>)>,
    setup: Vec<Vec<String>>,
    ignore: &'static [&'static str],
    /// Told from stray files, with no manifest. Its setup serves only its own gates.
    guessed: bool,
}

#[derive(Default)]
pub struct Detected {
    pub gates: Vec<Gate>,
    pub setup: Vec<Vec<String>>,
    pub ignore: Vec<String>,
    pub python: bool,
}

pub fn detect(project: &Project, wants_gates: bool) -> Result<Detected> {
    let mut stacks = DETECTORS.iter().filter_map(|detect| detect(project).transpose()).collect::<Result<Vec<_>>>()?;
    let has_gates = |stacks: &[Stack]| stacks.iter().any(|stack| !stack.guessed && !stack.gates.is_empty());
    if !has_gates(&stacks) {
        stacks.extend(make(project)?);
    }
    if !wants_gates || has_gates(&stacks) {
        stacks.retain(|stack| !stack.guessed);
    }
    let several = stacks.iter().filter(|stack| !stack.gates.is_empty()).count() > 1;
    let mut detected = Detected { ignore: ALWAYS_IGNORED.map(String::from).into(), ..Detected::default() };
    for stack in stacks {
        for (name, command) in stack.gates {
            let name = if several { format!("{}-{name}", stack.name) } else { name.to_owned() };
            detected.gates.push(Gate::new(name.parse().expect("detected names are valid"), command));
        }
        detected.setup.extend(stack.setup);
        detected.ignore.extend(stack.ignore.iter().map(ToString::to_string));
        detected.python |= stack.name == python::NAME;
    }
    Ok(detected)
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

fn stack(name: &'static str, test: &str, setup: Option<&str>, ignore: &'static [&'static str]) -> Stack {
    Stack {
        name,
        gates: vec![("test", words(test))],
        setup: setup.into_iter().map(words).collect(),
        ignore,
        guessed: false,
    }
}

fn cargo(project: &Project) -> Result<Option<Stack>> {
    // Without --no-fail-fast, one red test binary would hide the failures of the others.
    let found = || stack("cargo", "cargo test --workspace --no-fail-fast", Some("cargo fetch"), &["/target/"]);
    Ok(project.has("Cargo.toml").then(found))
}

fn go(project: &Project) -> Result<Option<Stack>> {
    Ok(project.has("go.mod").then(|| stack("go", "go test ./...", Some("go mod download"), &[])))
}

fn maven(project: &Project) -> Result<Option<Stack>> {
    // Maven leaves a deleted resource in `target/`, where the tests of a later tree would still find it.
    let test = format!("{} --batch-mode clean test", project.launcher("mvnw", "mvn"));
    Ok(project.has("pom.xml").then(|| stack("maven", &test, None, &["/target/", "/*/target/"])))
}

fn gradle(project: &Project) -> Result<Option<Stack>> {
    let test = format!("{} --no-daemon test", project.launcher("gradlew", "gradle"));
    let found =
        ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"].iter().any(|f| project.has(f));
    Ok(found.then(|| stack("gradle", &test, None, &[".gradle/", "/build/", "/*/build/"])))
}

fn make(project: &Project) -> Result<Option<Stack>> {
    let Some(name) = ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| project.has(name)) else {
        return Ok(None);
    };
    let makefile = project.read(name)?.unwrap_or_default();
    let rules = makefile.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
    let targets: Vec<&[u8]> =
        rules.filter(|(_, rest)| !rest.starts_with('=')).flat_map(|r| r.0.as_bytes().fields()).collect();
    let target = ["test", "check", "tests"].into_iter().find(|target| targets.contains(&target.as_bytes()));
    Ok(target.map(|target| stack("make", &format!("make {target}"), None, &[])))
}
