//! Types the tutorial's commands, and checks that the program prints what the page shows.

use std::io::Write;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use crate::support::{Outcome, World};

const PAGE: &str = include_str!("../../docs/tutorial.md");

/// On a line of its own, this stands for any number of lines. Within a line, it stands for any text there.
const ELISION: &str = "…";

struct Step {
    command: String,
    shown_output: String,
}

/// The text of each block that is marked `console`.
fn console_blocks(page: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut events = Parser::new(page);
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event
            && &*language == "console"
        {
            let mut block = String::new();
            while let Some(Event::Text(text)) = events.next() {
                block.push_str(&text);
            }
            blocks.push(block);
        }
    }
    blocks
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for line in console_blocks(page).concat().lines() {
        if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step { command: command.to_owned(), shown_output: String::new() });
        } else {
            let step = steps.last_mut().expect("the page shows output before any command");
            step.shown_output += &format!("{line}\n");
        }
    }
    steps
}

/// Hashes and durations differ from one run to the next.
fn without_hashes_and_times(text: &str) -> String {
    let varying = Regex::new(r"\b[0-9a-f]{8,}\b|\b(\d+m )?\d+s\b").unwrap();
    varying.replace_all(text, "*").into_owned()
}

fn shows_faithfully(shown: &str, printed: &str) -> bool {
    let mut pattern = String::new();
    for line in without_hashes_and_times(shown).lines() {
        if line == ELISION {
            pattern += r"(?:.*\n)*";
        } else {
            pattern += &regex::escape(line).replace(ELISION, ".*");
            pattern += r"\n";
        }
    }
    Regex::new(&format!(r"\A{pattern}\z")).unwrap().is_match(&without_hashes_and_times(printed))
}

#[test]
fn the_tutorial_shows_what_the_program_prints() {
    let mut world = World::without_repository();
    // A reader has the sandbox on, and the screens say so when it is off.
    world.write("../home/.config/git-autopilot/config.toml", "");
    for Step { command, shown_output } in steps(PAGE) {
        if let Some(directory) = command.strip_prefix("cd ") {
            world = world.at(directory);
            continue;
        }
        // A reader sees both streams, in the order in which they were written.
        let outcome = Outcome::from(world.command("sh", &["-c", &format!("{command} 2>&1")]).output().unwrap());
        let printed = outcome.stdout;
        if printed.contains("there is no sandbox") {
            // The test harness hides what `eprintln!` prints.
            _ = writeln!(std::io::stderr(), "\nNOT RUN: the tutorial needs a sandbox other than bubblewrap");
            return;
        }
        assert!(
            shows_faithfully(&shown_output, &printed),
            "$ {command}\n--- the page shows\n{shown_output}--- the program printed\n{printed}"
        );
    }
    assert_eq!(world.status()["campaign"]["state"], "accepted");
}

#[test]
fn only_marked_elisions_hashes_and_times_may_differ() {
    assert!(shows_faithfully("a\n…\nd … f\n", "a\nb\nc\nd e f\n"));
    assert!(shows_faithfully("at 0123abcd in 1s\n", "at 4567cdef in 1m 2s\n"));
    assert!(!shows_faithfully("a\nc\n", "a\nb\nc\n"));
    assert!(!shows_faithfully("a …\n", "a b\nc\n"));
    assert!(!shows_faithfully("2 attempts\n", "3 attempts\n"));
    assert!(!shows_faithfully("", "error\n"));
}
