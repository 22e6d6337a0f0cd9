//! A sealed world for each test: an empty environment, a private HOME, real git, and a scripted agent.

mod manual;
mod outcome;
pub mod schemas;
mod terminal;

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    os::unix::{
        fs::{PermissionsExt, lchown, symlink},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

pub use outcome::Outcome;
use rustix::fs::{StatVfs, StatVfsMountFlags, statvfs};
use serde_json::Value;
use tempfile::TempDir;

/// Only these are on PATH, so no test can reach a real agent program.
const PROGRAMS: &str = "git ssh-keygen sh basename cat chmod cp cut dirname env expr grep head ln ls mkdir mv paste rm \
                        sed sleep sort tail touch tr uname wc yes";

/// Let through, so that the whole suite can run on SHA-256 or reftable repositories.
const REPOSITORY_FORMATS: [&str; 2] = ["GIT_DEFAULT_HASH", "GIT_DEFAULT_REF_FORMAT"];

const MEMORY: &str = "/dev/shm";

/// Fails when any text file says `broken`.
pub const GATE: &str = "[[gates]]\nname = \"test\"\nshell = \"! grep -s broken *.txt\"\n";

/// A checkout, and the sealed machine that it is on.
#[derive(Clone)]
pub struct World {
    root: Arc<TempDir>,
    pub repo: PathBuf,
    env: BTreeMap<String, String>,
    /// The user that commands run as, if it is not the one that runs the tests.
    user: Option<u32>,
}

impl World {
    /// A repository with one commit, the usual gate and the scripted agent.
    pub fn new() -> Self {
        Self::with_init(&[])
    }

    /// A world whose user has not turned the sandbox off. There is none where this machine has no sandbox.
    pub fn sandboxed() -> Option<Self> {
        let world = Self::new();
        world.write("../home/.config/git-autopilot/config.toml", "");
        if world.run(&["doctor"]).stdout.contains("there is no sandbox") {
            // The test harness hides what `eprintln!` prints.
            _ = writeln!(
                std::io::stderr(),
                "\nNOT RUN: this machine has no sandbox without bubblewrap, so a test of it was left out"
            );
            return None;
        }
        Some(world)
    }

    /// For work that is meant to fail, which further attempts would only repeat.
    pub fn with_one_attempt() -> Self {
        let world = Self::new();
        world.configure(&format!("{GATE}[budget]\nattempts = 1"));
        world
    }

    /// For tests of the files in `.git`, where a reftable would hold our refs and the user's in one.
    pub fn with_a_file_for_each_ref() -> Self {
        Self::without_repository().with_env("GIT_DEFAULT_REF_FORMAT", "files").init(&[])
    }

    pub fn with_init(flags: &[&str]) -> Self {
        Self::without_repository().init(flags)
    }

    fn init(self, flags: &[&str]) -> Self {
        self.git(&[&["init", "--quiet"], flags].concat());
        self.write("README.md", "A project\n").write(".gitignore", "*.local\n").configure(GATE);
        self
    }

    pub fn without_repository() -> Self {
        let root = Arc::new(tempfile::Builder::new().prefix("autopilot test ").tempdir_in(scratch()).unwrap());
        let at = |name: &str| root.path().canonicalize().unwrap().join(name);
        for name in ["bin", "home", "prompts", "repo", "tmp"] {
            fs::create_dir(at(name)).unwrap();
        }
        for program in PROGRAMS.split_whitespace() {
            let found = which::which(program).unwrap_or_else(|_| panic!("these tests need `{program}` on PATH"));
            symlink(found, at("bin").join(program)).unwrap();
        }
        symlink(env!("CARGO_BIN_EXE_git-autopilot"), at("bin/git-autopilot")).unwrap();
        let variables = [("HOME", "home"), ("PATH", "bin"), ("TMPDIR", "tmp"), ("WORLD", "")];
        let mut env = BTreeMap::from(variables.map(|(name, path)| (name.into(), at(path).display().to_string())));
        env.insert("GIT_CONFIG_NOSYSTEM".into(), "1".into());
        // No test cuts the power, so git need not wait for the disk. The benchmark must.
        if cfg!(debug_assertions) {
            env.insert("GIT_TEST_FSYNC".into(), "0".into());
        }
        env.extend(std::env::vars().filter(|(name, _)| REPOSITORY_FORMATS.contains(&name.as_str())));
        let world = Self { repo: at("repo"), root, env, user: None };
        let config = "[user]\nname = Test User\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n\
                      [maintenance]\nauto = false\n";
        world.write("../home/.gitconfig", config).write("../agent.sh", include_str!("agent.sh"));
        world.own_config("");
        world.write("../calls", "").roles("");
        world
    }

    /// Writes the user's own config. It turns the sandbox off, since the scripted agent writes beside the repository
    /// and a container may have no sandbox. `sandbox.rs` has the worlds that keep it on.
    pub fn own_config(&self, rest: &str) -> &Self {
        let path = self.outside("home/.config/git-autopilot/config.toml");
        self.write(path.to_str().unwrap(), format!("workspace.sandbox = \"off\"\n{rest}"))
    }

    /// The same machine, seen from another directory.
    pub fn at(&self, directory: &str) -> Self {
        Self { repo: self.repo.join(directory), ..self.clone() }
    }

    pub fn with_env(&self, name: &str, value: &str) -> Self {
        let mut world = self.clone();
        world.env.insert(name.into(), value.into());
        world
    }

    /// The same world with one git setting, which no file holds and no other test sees.
    pub fn with_git_config(&self, key: &str, value: &str) -> Self {
        self.with_env("GIT_CONFIG_COUNT", "1").with_env("GIT_CONFIG_KEY_0", key).with_env("GIT_CONFIG_VALUE_0", value)
    }

    /// Prepares a world for a `static`, so that several tests can look at one costly result. They run side by side,
    /// so none may change what another reads.
    pub fn kept_until_exit(self) -> Self {
        // A static is never dropped. This shell removes the files once its input closes, as the test program ends.
        let mut cleaner = Command::new("sh");
        cleaner.args(["-c", r#"read -r _; rm -rf "$0""#]).arg(self.root.path());
        cleaner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        std::mem::forget(cleaner.spawn().unwrap());
        self
    }

    /// Root ignores permissions, so under root the world is handed to nobody. What is written afterwards stays root's.
    pub fn as_an_ordinary_user(&self) -> Self {
        const NOBODY: u32 = 65534;
        if !rustix::process::geteuid().is_root() {
            return self.clone();
        }
        // The build may be in a folder that only root can enter.
        let program = self.outside("bin/git-autopilot");
        fs::remove_file(&program).unwrap();
        // Another test's child could inherit a file that this process is writing, and make it busy.
        let copy = Command::new("cp").arg(env!("CARGO_BIN_EXE_git-autopilot")).arg(&program).status();
        assert!(copy.unwrap().success());
        let mut unvisited = vec![self.outside("")];
        while let Some(path) = unvisited.pop() {
            lchown(&path, Some(NOBODY), Some(NOBODY)).unwrap();
            if !path.is_symlink() {
                unvisited.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
            }
        }
        Self { user: Some(NOBODY), ..self.clone() }
    }

    /// A path beside the repository.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn script(&self, path: &str, body: &str) -> &Self {
        self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.repo.join(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Writes a config of the scripted agent's profile and `rest`.
    pub fn write_config(&self, rest: &str) -> &Self {
        let profile =
            format!("[profiles.script]\nkind = \"command\"\ncommand = [\"sh\", {:?}]\n", self.outside("agent.sh"));
        self.write(".autopilot/config.toml", format!("{profile}\n{rest}"))
    }

    /// Writes the config, and commits everything.
    pub fn configure(&self, rest: &str) -> &Self {
        self.write_config(rest).commit("Set up");
        self
    }

    /// Shell functions that replace the scripted agent's own.
    pub fn roles(&self, functions: &str) -> &Self {
        fs::write(self.outside("roles.sh"), functions).unwrap();
        self
    }

    /// "ROLE" or "ROLE TASK" for each agent run so far, in order. Examiners run beside the others, so have no place.
    /// The check against the goal and replanning are left out too, since they follow every passed audit and most parks.
    pub fn calls(&self) -> Vec<String> {
        let calls = self.read(self.outside("calls"));
        let is_left_out = |call: &str| call.starts_with("examiner") || ["goal_check", "replanner"].contains(&call);
        calls.lines().filter(|call| !is_left_out(call)).map(str::to_owned).collect()
    }

    pub fn runs_of(&self, role: &str) -> usize {
        self.read(self.outside("calls")).lines().filter(|call| call.starts_with(role)).count()
    }

    pub fn prompt(&self, name: &str) -> String {
        self.read(self.outside("prompts").join(name))
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.outside("bin").join(program));
        command.args(arguments).current_dir(&self.repo).env_clear().envs(&self.env);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn try_git(&self, arguments: &[&str]) -> Outcome {
        self.command("git", arguments).output().unwrap().into()
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.try_git(arguments).exits(0).stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        let outcome = self.try_git(&[&["autopilot"], arguments].concat());
        schemas::check(arguments, &outcome);
        outcome
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command("git-autopilot", arguments).spawn().unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat()).exits(0).json()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.json(&["status"])
    }

    pub fn id(&self) -> String {
        self.status()["campaign"]["id"].as_str().unwrap().to_owned()
    }

    pub fn branch(&self) -> String {
        format!("autopilot/{}", self.id())
    }

    /// A file as it is on the campaign's branch.
    #[track_caller]
    pub fn landed(&self, path: &str) -> String {
        self.git(&["show", &format!("{}:{path}", self.branch())])
    }

    pub fn landed_paths(&self) -> String {
        let campaign = &self.status()["campaign"];
        let base = campaign["base"].as_str().unwrap();
        let branch = format!("autopilot/{}", campaign["id"].as_str().unwrap());
        self.git(&["diff", "--name-only", base, &branch]).replace('\n', " ")
    }

    /// Verifies what the campaign's branch adds to main.
    #[track_caller]
    pub fn verify_campaign(&self) -> Outcome {
        self.run(&["verify", &format!("main..{}", self.branch())])
    }

    /// Writes a plan beside the repository, and gives its path.
    pub fn plan(&self, tasks: &[String]) -> String {
        fs::write(self.outside("plan.toml"), format!("goal = \"Write files\"\n{}", tasks.concat())).unwrap();
        self.outside("plan.toml").display().to_string()
    }

    pub fn carry_out(&self, tasks: &[String]) -> Outcome {
        self.run(&["do", "--yes", "--plan", &self.plan(tasks)])
    }

    /// Carries out the one task `a`.
    pub fn do_a(&self) -> Outcome {
        self.carry_out(&[task("a", "")])
    }

    pub fn wait_for(&self, marker: &str) {
        eventually(marker, || self.outside(marker).exists());
    }

    pub fn release(&self, marker: &str) {
        fs::write(self.outside(marker), "").unwrap();
    }

    /// The processes that have this world's environment. Only Linux tells.
    pub fn processes(&self) -> Vec<PathBuf> {
        let mark = format!("WORLD={}", self.env["WORLD"]).into_bytes();
        let is_ours = |process: &PathBuf| {
            fs::read(process.join("environ")).is_ok_and(|all| all.split(|byte| *byte == 0).any(|one| one == mark))
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_ours).collect()
    }

    /// The one process of this world whose first argument is `command`.
    #[cfg(target_os = "linux")]
    pub fn process_of(&self, command: &str) -> rustix::process::Pid {
        let runs_it = |process: &PathBuf| {
            fs::read(process.join("cmdline"))
                .is_ok_and(|all| all.split(|byte| *byte == 0).nth(1) == Some(command.as_bytes()))
        };
        let process = self.processes().into_iter().find(runs_it).unwrap();
        rustix::process::Pid::from_raw(process.file_name().unwrap().to_str().unwrap().parse().unwrap()).unwrap()
    }

    /// A second profile of the scripted agent, which finds its name in `$AUTOPILOT_MODEL`.
    pub fn profile(&self, name: &str) -> String {
        format!(
            "[profiles.{name}]\nkind = 'command'\nmodel = '{name}'\ncommand = ['sh', {:?}]\n",
            self.outside("agent.sh")
        )
    }

    /// Has the scripted agent play every role over the Agent Client Protocol. `rest` begins within `[roles]`.
    pub fn configure_acp(&self, rest: &str) -> &Self {
        self.write("../acp_agent.sh", include_str!("acp_agent.sh"));
        let command = format!("['sh', {:?}]", self.outside("acp_agent.sh"));
        let profiles = ["own", "strong"].map(|name| format!("[profiles.{name}]\nkind = 'acp'\ncommand = {command}\n"));
        self.configure(&format!("{GATE}{}[roles]\ndefault = 'own'\n{rest}", profiles.concat()))
    }

    /// Starts a campaign on these tasks, and returns its driver.
    pub fn start(&self, tasks: &[String]) -> Child {
        self.spawn(&["do", "--yes", "--plan", &self.plan(tasks)])
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        self.run(&["fsck"]).exits(0);
        self.git(&["fsck", "--strict", "--no-dangling"]);
    }
}

/// Worlds are a quarter quicker in memory. The benchmark must wait for a disk, and a container may offer too little.
fn scratch() -> PathBuf {
    let is_fit =
        |room: StatVfs| room.f_bavail * room.f_frsize > 2 << 30 && !room.f_flag.contains(StatVfsMountFlags::NOEXEC);
    if cfg!(debug_assertions) && statvfs(MEMORY).is_ok_and(is_fit) { MEMORY.into() } else { std::env::temp_dir() }
}

/// A task whose scope is `ID.txt`, unless `rest` gives one.
pub fn task(id: &str, rest: &str) -> String {
    let scope = if rest.contains("scope =") { String::new() } else { format!("scope = [\"{id}.txt\"]\n") };
    format!("[[tasks]]\nid = \"{id}\"\nobjective = \"Write {id}\"\nacceptance = [\"It exists\"]\n{scope}{rest}\n")
}

pub fn as_windows_saves(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

/// The size of a stress test. `FULL_SIZE=1` asks for the larger, as CI does.
pub fn sized<T>(usual: T, full: T) -> T {
    if std::env::var_os("FULL_SIZE").is_some() { full } else { usual }
}

/// The deadline only turns a hang into a failure.
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn finish(child: Child) -> Outcome {
    child.wait_with_output().unwrap().into()
}

/// Every file below a directory, with its bytes.
pub fn files(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    let mut unvisited = vec![root.to_owned()];
    while let Some(path) = unvisited.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => unvisited.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => {
                let name = path.strip_prefix(root).unwrap().display().to_string();
                found.insert(name, fs::read(&path).unwrap());
            }
        }
    }
    found
}
