//! What differs from one agent program to the next, and the steps that drive any of them.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::Path,
};

use super::{PROMPT_FILE, aider, claude, codex, command, gemini, jcode, kimi, opencode, transcript::Transcript};
use crate::{
    error::Result,
    model::terms::{
        budget::Metering,
        profile::{AgentKind, Profile},
        role::Role,
        spend::Usage,
    },
    sys::{
        files,
        process::{Ending, LineKind, MAX_LINE_BYTES, Stream},
        sandbox::Backend,
    },
};

/// Variables to set. `None` removes one.
pub type Variables = &'static [(&'static str, Option<&'static str>)];

/// What a program's arguments depend on.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub profile: &'a Profile,
    pub role: Role,
    /// The run's directory.
    pub directory: &'a Path,
    /// The sandbox that is around the program.
    pub sandbox: Option<&'a Backend>,
    /// The most that this run may cost, in dollars.
    pub cost_cap: f64,
}

pub struct Adapter {
    pub arguments: fn(Invocation) -> Vec<String>,
    pub variables: Variables,
    /// More variables, for the roles that only read.
    pub reading_variables: Variables,
    /// The name and text of a file that those roles' arguments point to.
    pub reading_file: Option<(&'static str, &'static str)>,
    /// The variables that hold its login and its settings. A name may end in `*`.
    pub needs: &'static [&'static str],
    /// Whether it can use many providers, and so needs their keys too.
    pub any_provider: bool,
    /// Directories that it insists on making in the workspace.
    pub leftovers: &'static [&'static str],
    /// Takes in one line of standard output.
    pub observe: fn(&mut Transcript, &str) -> LineKind,
    /// How the line begins with which it gives up, on standard error.
    pub last_words: Option<&'static str>,
    /// Takes in how the run ended, if that is known, and what it left in the run's directory.
    pub conclude: fn(&mut Transcript, Option<&Ending>, &Path),
    /// Whether every complete run ends with an event that says so.
    pub announces_end: bool,
    /// Whether it reports its cost when it gets INT. On TERM it would leave without a word.
    pub reports_when_interrupted: bool,
    /// When its cost is known, for a profile with no prices, and for one with.
    pub metering: Metering,
    pub metering_with_prices: Metering,
}

pub fn adapter(kind: AgentKind) -> Adapter {
    match kind {
        AgentKind::Claude => claude::ADAPTER,
        AgentKind::Codex => codex::ADAPTER,
        AgentKind::Gemini => gemini::ADAPTER,
        AgentKind::Opencode => opencode::ADAPTER,
        AgentKind::Aider => aider::ADAPTER,
        AgentKind::Kimi => kimi::ADAPTER,
        AgentKind::Jcode => jcode::ADAPTER,
        AgentKind::Command => command::ADAPTER,
    }
}

impl Adapter {
    /// What each adapter starts from.
    pub const PLAIN: Self = Self {
        arguments: |invocation| invocation.profile.args.clone(),
        variables: &[],
        reading_variables: &[],
        reading_file: None,
        needs: &[],
        any_provider: false,
        leftovers: &[],
        observe: |_, _| LineKind::Progress,
        last_words: None,
        conclude: |_, _, _| {},
        announces_end: true,
        reports_when_interrupted: false,
        metering: Metering::AsItGoes,
        metering_with_prices: Metering::AsItGoes,
    };

    /// The arguments for a role, once the files that they name are in the run's directory.
    pub fn prepare(&self, invocation: Invocation) -> Result<Vec<String>> {
        let Invocation { role, directory, .. } = invocation;
        if let Some((name, text)) = self.reading_file.filter(|_| role != Role::Implementer) {
            files::write(&directory.join(name), text)?;
        }
        Ok((self.arguments)(invocation))
    }

    pub fn variables_for(&self, role: Role) -> impl Iterator<Item = &(&'static str, Option<&'static str>)> {
        self.variables.iter().chain(if role == Role::Implementer { &[] } else { self.reading_variables })
    }

    pub fn read_line(&self, transcript: &mut Transcript, stream: Stream, line: &str) -> LineKind {
        if stream == Stream::Out {
            let sign = (self.observe)(transcript, line);
            transcript.ended |= sign == LineKind::Done;
            return sign;
        }
        if let Some(words) = self.last_words.and_then(|start| line.strip_prefix(start)) {
            transcript.last_words = Some(words.trim().to_owned());
        }
        if self.announces_end { LineKind::Noise } else { LineKind::Progress }
    }

    /// Whether the program went away with no result.
    pub fn died(&self, transcript: &Transcript, ending: &Ending) -> bool {
        match ending {
            Ending::Exited(_) if self.announces_end => !transcript.ended,
            _ => matches!(ending.code(), Some(126 | 127)),
        }
    }

    /// Whether the model came to the end of its turn. What it said on the way there is no reply.
    pub fn completed(&self, transcript: &Transcript, ending: &Ending) -> bool {
        if self.announces_end { transcript.completed } else { ending.code().is_some() && !transcript.broke_off }
    }

    /// Takes in the end of a run, and clears the program's own files out of the workspace.
    pub fn finish(&self, transcript: &mut Transcript, ending: &Ending, directory: &Path, workspace: &Path) {
        (self.conclude)(transcript, Some(ending), directory);
        self.leftovers.iter().for_each(|name| _ = fs::remove_dir_all(workspace.join(name)));
    }
}

/// What a run's saved output shows that it spent, and the model that it names. A missing log shows nothing.
pub fn usage_in_log(kind: AgentKind, log: &Path) -> (Usage, Option<String>) {
    let (adapter, mut transcript) = (adapter(kind), Transcript::default());
    each_line(log, |line| _ = (adapter.observe)(&mut transcript, line));
    (adapter.conclude)(&mut transcript, None, log.parent().unwrap_or(log));
    (transcript.usage, transcript.model)
}

/// Reads a regular file in bounded memory. An agent could have put a pipe there, which would never end.
pub fn each_line(path: &Path, mut take: impl FnMut(&str)) {
    let Some(Ok(file)) = path.is_file().then(|| File::open(path)) else { return };
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0) {
        take(&String::from_utf8_lossy(&line));
        line.clear();
    }
}

/// Fixed arguments, then those that depend on the run, the model, and the profile's own.
pub fn arguments(fixed: &[&str], varying: impl IntoIterator<Item = String>, profile: &Profile) -> Vec<String> {
    let fixed = fixed.iter().flat_map(|words| words.split_whitespace()).map(String::from);
    let model = profile.model.iter().map(|model| format!("--model={model}"));
    fixed.chain(varying).chain(model).chain(profile.args.clone()).collect()
}

/// An option whose value is a file in the run's directory.
pub fn file_option(option: &str, directory: &Path, name: &str) -> String {
    format!("--{option}={}", directory.join(name).display())
}

/// For a program that takes its prompt only as an argument. Those hold 128 KiB at most, and other users can see them.
pub fn pointer_to_prompt(directory: &Path) -> String {
    let file = directory.join(PROMPT_FILE);
    format!("Read all of this file, in parts if it is long, and do what it says: {}", file.display())
}
