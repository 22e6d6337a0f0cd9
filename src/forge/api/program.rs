//! Calls through `gh api` and `glab api`. Those programs hold the person's login, so we never see the token.

use std::{
    cell::Cell,
    thread,
    time::{Duration, Instant},
};

use super::{ApiCall, KeptBody, Method, Reply, Transport, fit_for_a_message};
use crate::{
    error::Result,
    forge::{ForgeFailure, ForgeFailureKind, ForgeResult},
    model::base::time::Period,
    sys::{
        cancel::Cancel,
        files,
        process::{self, Confinement, Ending, Environment, Finished, Input, Launch, LineKind, Stream},
    },
};

const TIMEOUT: Period = Period::minutes(1);

/// GitHub asks for this pause between two writes.
const PAUSE_BETWEEN_WRITES: Duration = Duration::from_secs(1);

/// A recent gh prints no log with colours unless it is given this flag, which an older gh does not have.
const ALLOW_ESCAPES: &str = "--allow-escape-sequences";

/// These would colour a reply, page it, or print a token beside it.
const UNWANTED_VARIABLES: [&str; 7] =
    ["CLICOLOR_FORCE", "GH_FORCE_TTY", "DEBUG", "GH_DEBUG", "GLAB_DEBUG", "GLAB_DEBUG_HTTP", "PAGER"];

/// With these, the programs ask nothing and talk to no host but the forge.
const QUIET_VARIABLES: [(&str, &str); 6] = [
    ("NO_COLOR", "1"),
    ("GH_PROMPT_DISABLED", "1"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GLAB_NO_PROMPT", "true"),
    ("GLAB_CHECK_UPDATE", "false"),
    ("GLAB_SEND_TELEMETRY", "false"),
];

/// What gh and glab say when they have no token, or cannot renew one.
const SIGNS_OF_NO_LOGIN: [&str; 4] = ["auth login", "gh_token", "unauthenticated", "invalid_grant"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ForgeProgram {
    Gh,
    Glab,
}

impl ForgeProgram {
    fn name(self) -> &'static str {
        match self {
            Self::Gh => "gh",
            Self::Glab => "glab",
        }
    }

    /// Returns a setting that the program has for a host, if it is installed and has that.
    pub fn setting(self, host: &str, key: &str) -> Option<String> {
        which::which(self.name()).ok()?;
        let argv = [self.name(), "config", "get", key, "--host", host].map(String::from);
        let mut value = String::new();
        let on_line = |stream, line: &str| {
            if stream == Stream::Out {
                value += line.trim();
            }
        };
        let finished = run_program(&argv, &quiet_environment(), "", on_line).ok()?;
        if finished.ending.is_success() && !value.is_empty() { Some(value) } else { None }
    }
}

fn quiet_environment() -> Environment {
    let mut environment = Environment::new();
    for name in UNWANTED_VARIABLES {
        environment.insert(name.into(), None);
    }
    for (name, value) in QUIET_VARIABLES {
        environment.insert(name.into(), Some(value.into()));
    }
    environment
}

/// Runs a program outside any repository, so that nothing in a checkout can configure it. It ends if we do.
pub fn run_program(
    argv: &[String],
    env: &Environment,
    input: &str,
    mut on_line: impl FnMut(Stream, &str),
) -> Result<Finished> {
    let scratch = files::scratch()?;
    let input_file = scratch.path().join("input");
    files::write(&input_file, input)?;
    let launch = Launch {
        argv,
        directory: scratch.path(),
        env,
        input: Input::File(&input_file),
        log: &scratch.path().join("log"),
        timeout: TIMEOUT,
        idle_timeout: None,
        cancel: &Cancel::default(),
        confinement: &Confinement::default(),
        before: &|_| Ok(()),
    };
    process::run(&launch, |stream, line| {
        on_line(stream, line);
        LineKind::Progress
    })
}

pub struct ThroughProgram {
    program: ForgeProgram,
    host: String,
    last_write: Cell<Option<Instant>>,
}

impl ThroughProgram {
    pub fn new(program: ForgeProgram, host: &str) -> Self {
        Self { program, host: host.to_owned(), last_write: Cell::default() }
    }

    fn run(&self, call: &ApiCall, more_flags: &[&str]) -> ForgeResult<(Ending, Printed)> {
        let mut argv = vec![self.program.name(), "api", "--include", "--hostname", &self.host];
        argv.extend(["--method", call.method.name()]);
        if call.body.is_some() {
            argv.extend(["--input", "-", "--header", "Content-Type: application/json"]);
        }
        argv.extend(more_flags);
        argv.push(call.path);
        let argv: Vec<String> = argv.into_iter().map(String::from).collect();

        let input = call.body.map(ToString::to_string).unwrap_or_default();
        let mut printed = Printed::new(call.is_for_a_log);
        let finished = run_program(&argv, &quiet_environment(), &input, |stream, line| printed.add(stream, line))?;
        Ok((finished.ending, printed))
    }

    fn pause_after_the_last_write(&self) {
        if let Some(last_write) = self.last_write.get() {
            thread::sleep(PAUSE_BETWEEN_WRITES.saturating_sub(last_write.elapsed()));
        }
        self.last_write.set(Some(Instant::now()));
    }

    fn read(&self, ending: &Ending, printed: Printed) -> ForgeResult<Reply> {
        let name = self.program.name();
        let host = &self.host;
        if let Ending::NotStarted(_) = ending {
            return Err(ForgeFailure::new(
                ForgeFailureKind::NoLogin,
                format!("{host} is reached through `{name}`, which is not installed"),
                format!("install {name}, and {}", self.login_hint()),
            ));
        }
        // Both exit with 1 after an error's status. After any other status, a failure means that the body is cut.
        if let Some(mut reply) = printed.head
            && (ending.is_success() || (ending.code() == Some(1) && (!reply.is_success() || printed.body_is_json)))
        {
            reply.body = printed.body.finish(host)?;
            return Ok(reply);
        }

        let complaint = fit_for_a_message(&printed.complaint);
        if SIGNS_OF_NO_LOGIN.iter().any(|sign| complaint.to_lowercase().contains(sign)) {
            let message = format!("`{name}` is not logged in to {host}");
            return Err(ForgeFailure::new(ForgeFailureKind::NoLogin, message, self.login_hint()));
        }
        let reason = if complaint.is_empty() { ending.to_string() } else { complaint };
        Err(ForgeFailure::down(format!("{host} did not answer `{name} api`: {reason}")))
    }
}

impl Transport for ThroughProgram {
    fn send(&self, call: &ApiCall) -> ForgeResult<Reply> {
        if self.program == ForgeProgram::Gh && call.method != Method::Get && call.path != "graphql" {
            self.pause_after_the_last_write();
        }
        let (mut ending, mut printed) = self.run(call, &[])?;
        if call.method == Method::Get && printed.complaint.contains(ALLOW_ESCAPES) {
            (ending, printed) = self.run(call, &[ALLOW_ESCAPES])?;
        }
        self.read(&ending, printed)
    }

    fn login_hint(&self) -> String {
        format!("run `{} auth login --hostname {}`", self.program.name(), self.host)
    }
}

/// The output of `api --include`: a status line, headers, an empty line and the body.
struct Printed {
    head: Option<Reply>,
    is_past_the_headers: bool,
    body: KeptBody,
    /// JSON shows by itself whether it is whole. gh fails on a whole reply of GraphQL that holds errors.
    body_is_json: bool,
    complaint: String,
}

impl Printed {
    const MAX_COMPLAINT_BYTES: usize = 16 << 10;

    fn new(is_a_log: bool) -> Self {
        let body = KeptBody::new(is_a_log);
        Self { head: None, is_past_the_headers: false, body, body_is_json: false, complaint: String::new() }
    }

    fn add(&mut self, stream: Stream, line: &str) {
        let line = line.trim_end_matches(['\r', '\n']);
        if stream == Stream::Err {
            if self.complaint.len() < Self::MAX_COMPLAINT_BYTES {
                self.complaint += &format!("{line}\n");
            }
            return;
        }
        if self.is_past_the_headers {
            self.body.add(line.as_bytes());
            self.body.add(b"\n");
            return;
        }
        let Some(head) = &mut self.head else {
            self.head = status_in(line).map(Reply::with_status);
            return;
        };
        match line.split_once(':') {
            Some((name, value)) => head.add_header(name, value),
            None => {
                self.is_past_the_headers = true;
                self.body_is_json = head.header("content-type").is_some_and(|kind| kind.contains("json"));
            }
        }
    }
}

/// Reads a line such as `HTTP/2.0 200 OK`.
fn status_in(line: &str) -> Option<u16> {
    line.strip_prefix("HTTP/")?.split(' ').nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

    use super::*;

    fn read(ending: Ending, stdout: &str, stderr: &str) -> ForgeResult<Reply> {
        let mut printed = Printed::new(false);
        for line in stdout.split_inclusive('\n') {
            printed.add(Stream::Out, line);
        }
        printed.add(Stream::Err, stderr);
        ThroughProgram::new(ForgeProgram::Gh, "example.com").read(&ending, printed)
    }

    fn exit(code: i32) -> Ending {
        Ending::Exited(ExitStatus::from_raw(code << 8))
    }

    #[test]
    fn a_reply_is_read_whatever_its_status() {
        let reply = read(exit(1), "HTTP/2.0 429 Too Many\nRetry-After: 3\r\n\r\nRetry: later\n\nend", "gh: HTTP 429");
        let reply = reply.unwrap();
        assert_eq!((reply.status, reply.header("retry-after")), (429, Some("3")));
        assert_eq!(reply.body, "Retry: later\n\nend\n");
    }

    #[test]
    fn a_run_without_a_whole_reply_is_a_failure() {
        let cut_log = "HTTP/2.0 200 OK\nContent-Type: text/plain\r\n\r\nthe start";
        for (ending, stdout, stderr, kind) in [
            (Ending::NotStarted(String::new()), "", "", ForgeFailureKind::NoLogin),
            (exit(4), "", "To get started with GitHub CLI, please run:  gh auth login", ForgeFailureKind::NoLogin),
            (exit(1), "", "   ERROR  \n  Unauthenticated.", ForgeFailureKind::NoLogin),
            (exit(1), "", "error connecting to example.com", ForgeFailureKind::Down),
            (exit(1), cut_log, "unexpected EOF", ForgeFailureKind::Down),
            (Ending::TimedOut(TIMEOUT), cut_log, "", ForgeFailureKind::Down),
            (exit(0), "", "", ForgeFailureKind::Down),
        ] {
            assert_eq!(read(ending, stdout, stderr).unwrap_err().kind, kind, "{stderr}");
        }
    }
}
