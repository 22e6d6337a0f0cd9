//! The way out to a terminal, by git's conventions for colour and paging. A reader that has gone away is no error.

use std::{
    env,
    io::{self, IsTerminal, Write},
    process::{Command, Stdio},
    sync::LazyLock,
};

use anstyle::{AnsiColor, Style};
use regex::{Captures, Regex};

use crate::model::base::text::{harmless, pattern};

/// Other people's text is always indented further, or comes later on its line.
static NOTABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(?<decision>Decide:)|^(?<label>  (?:risk|trust|approval) +)(?<level>[a-z]+)"));

pub fn write(text: &str) {
    _ = io::stdout().lock().write_all(text.as_bytes());
}

/// Text for people. What is long goes through git's pager if it `may_page`.
pub fn show(text: &str, may_page: bool) {
    let (text, is_terminal) = (harmless(text), io::stdout().is_terminal());
    let text = if is_terminal && NOTABLE.is_match(&text) && wants_colour() { painted(&text) } else { text };
    if !(is_terminal && may_page && page(&text).is_some()) {
        write(&text);
    }
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).stderr(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn wants_colour() -> bool {
    env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && git(&["config", "--get-colorbool", "color.autopilot", "true"]).is_some_and(|answer| answer == "true")
}

fn painted(text: &str) -> String {
    let paint = |found: &Captures| {
        let Some(level) = found.name("level") else {
            let bold = Style::new().bold();
            return format!("{bold}{}{bold:#}", &found[0]);
        };
        let colour = match level.as_str() {
            "low" | "sound" | "signed" | "fresh" => AnsiColor::Green,
            "high" | "weak" | "broken" | "stale" => AnsiColor::Red,
            _ => AnsiColor::Yellow,
        };
        format!("{}{1}{2}{1:#}", &found["label"], colour.on_default(), level.as_str())
    };
    NOTABLE.replace_all(text, paint).into_owned()
}

/// Gives nothing if there is no pager to be had.
fn page(text: &str) -> Option<()> {
    let is_off = git(&["config", "--type=bool", "pager.autopilot"]).is_some_and(|setting| setting == "false");
    let pager = git(&["var", "GIT_PAGER"]).filter(|pager| !is_off && !matches!(pager.as_str(), "" | "cat"))?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &pager]).stdin(Stdio::piped());
    command.envs([("LESS", "FRX"), ("LV", "-c")].into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    let mut child = command.spawn().ok()?;
    _ = child.stdin.take()?.write_all(text.as_bytes());
    child.wait().ok().filter(|status| status.code() != Some(127)).map(drop)
}
