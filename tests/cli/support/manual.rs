//! Follows a page of the manual as a reader would.

use std::{fs, path::Path};

use super::{Outcome, World};

impl World {
    #[track_caller]
    pub fn follow(&self, page: &str, heading: &str) -> Outcome {
        Outcome::from(self.command("sh", &["-exc", &script(page, heading)]).output().unwrap()).exits(0)
    }

    #[track_caller]
    pub fn follow_at_terminal(&self, page: &str, heading: &str, typed: &str) -> Outcome {
        self.with_env("GIT_PAGER", "cat").program_at_terminal("sh", &["-exc", &script(page, heading)], typed).exits(0)
    }
}

/// Saves each block whose first line is `# NAME` under that name, and runs each other block of `sh` under a heading.
fn script(page: &str, heading: &str) -> String {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap();
    let section = text.split_once(&format!("{heading}\n")).unwrap().1.split("\n## ").next().unwrap();
    let mut script = String::new();
    for (language, body) in section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        let name = body.lines().next().and_then(|line| line.strip_prefix("# ")).filter(|name| !name.contains(' '));
        match name {
            Some(name) => script += &format!("mkdir -p \"$(dirname {name})\"; cat >{name} <<'END'\n{body}END\n"),
            None if language == "sh" => script += body,
            None => {}
        }
    }
    assert!(script.contains("git autopilot"), "{page} has no commands under {heading}");
    script
}
