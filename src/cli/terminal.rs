//! Writes to standard output, by git's conventions for colour and paging. A reader that has gone away is no error.

use std::{
    env,
    io::{self, IsTerminal, Write},
    process::{Command, Stdio},
    sync::LazyLock,
};

use anstyle::{AnsiColor, Style};
use regex::{Captures, Regex};

use crate::model::base::text::{harmless, pattern};

/// The status with which a shell says that it did not find the program.
const COMMAND_NOT_FOUND: i32 = 127;

/// Matches the words that get colour. It cannot match other people's text, which is always indented further or comes
/// later on its line.
static HIGHLIGHTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(?<decision>Decide:)|^(?<label>  (?:risk|trust|approval) +)(?<level>[a-z]+)"));

/// Writes text that has been made harmless already.
pub fn write(text: &str) {
    _ = io::stdout().lock().write_all(text.as_bytes());
}

/// Writes text for a person to read.
pub fn show(text: &str) {
    write(&prepare_for_display(text));
}

/// Writes text for a person to read, through git's pager if this is a terminal.
pub fn show_in_pager(text: &str) {
    let text = prepare_for_display(text);
    if io::stdout().is_terminal()
        && let Some(pager) = configured_pager()
        && run_pager(&pager, &text)
    {
        return;
    }
    write(&text);
}

fn prepare_for_display(text: &str) -> String {
    let text = harmless(text);
    if io::stdout().is_terminal() && HIGHLIGHTS.is_match(&text) && wants_colour() {
        return HIGHLIGHTS.replace_all(&text, highlight).into_owned();
    }
    text
}

fn ask_git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).stderr(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn wants_colour() -> bool {
    if env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        return false;
    }
    ask_git(&["config", "--get-colorbool", "color.autopilot", "true"]).as_deref() == Some("true")
}

fn highlight(found: &Captures) -> String {
    let Some(level) = found.name("level") else {
        let bold = Style::new().bold();
        return format!("{bold}{}{bold:#}", &found[0]);
    };
    let colour = match level.as_str() {
        "low" | "sound" | "signed" | "fresh" => AnsiColor::Green,
        "high" | "weak" | "broken" | "stale" => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    let style = colour.on_default();
    format!("{}{style}{}{style:#}", &found["label"], level.as_str())
}

/// Returns the pager's shell line, unless paging is turned off.
fn configured_pager() -> Option<String> {
    let is_turned_off = ask_git(&["config", "--type=bool", "pager.autopilot"]).as_deref() == Some("false");
    let pager = ask_git(&["var", "GIT_PAGER"])?;
    if is_turned_off || pager.is_empty() || pager == "cat" {
        return None;
    }
    Some(pager)
}

/// Gives the text to the pager, and reports whether the pager could be run.
fn run_pager(pager: &str, text: &str) -> bool {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", pager]).stdin(Stdio::piped());
    // Git gives its pager the same defaults.
    for (name, default) in [("LESS", "FRX"), ("LV", "-c")] {
        if env::var_os(name).is_none() {
            command.env(name, default);
        }
    }

    let Ok(mut child) = command.spawn() else { return false };
    if let Some(mut input) = child.stdin.take() {
        _ = input.write_all(text.as_bytes());
    }
    child.wait().is_ok_and(|status| status.code() != Some(COMMAND_NOT_FOUND))
}
