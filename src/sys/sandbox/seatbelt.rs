//! The rules as a profile for Seatbelt, the sandbox of macOS.

use std::{ffi::OsString, process::Command};

use super::{Access, Sandbox};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

const PROFILE_START: &str = "(version 1)
(allow default)
(deny file-write*)
(deny signal)
(allow signal (target same-sandbox))
";

const LOOPBACK_ONLY: &str = r#"(deny network-outbound (remote ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

/// Builds the call of `sandbox-exec`, up to the program that it is to run.
pub fn command(sandbox: &Sandbox) -> Command {
    let mut command = Command::new(PROGRAM);
    let mut profile = PROFILE_START.to_owned();
    // The last line that matches counts, and the rules come outermost first.
    for (number, (path, access)) in sandbox.rules.effective().enumerate() {
        // A path goes in as a parameter, so that nothing in its name is read as part of the profile.
        let mut parameter = OsString::from(format!("PATH_{number}="));
        parameter.push(path);
        command.arg("-D").arg(parameter);
        profile += &lines_for(access, &format!("(subpath (param \"PATH_{number}\"))"));
    }
    if !sandbox.network {
        profile += LOOPBACK_ONLY;
    }
    command.args(["-p", &profile, "--"]);
    command
}

fn lines_for(access: Access, filter: &str) -> String {
    let connecting = format!("network-outbound (remote unix-socket {filter})");
    match access {
        Access::Write => format!("(allow file-read-data file-write* {filter})\n(allow {connecting})\n"),
        Access::Read => format!("(allow file-read-data {filter})\n(deny file-write* {filter})\n(allow {connecting})\n"),
        Access::Hidden => format!("(deny file-read-data file-write* {filter})\n(deny {connecting})\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Backend, *};

    #[test]
    fn inner_paths_come_last_and_no_path_is_in_the_profile() {
        let mut sandbox = Sandbox::of(Backend::Seatbelt);
        sandbox.rules = Default::default();
        sandbox.rules.set("/no/tmp/\") (allow default", Access::Hidden);
        sandbox.rules.set("/no/tmp", Access::Write);

        let command = command(&sandbox);

        let arguments: Vec<&str> = command.get_args().map(|argument| argument.to_str().unwrap()).collect();
        assert_eq!(arguments[..5], ["-D", "PATH_0=/no/tmp", "-D", "PATH_1=/no/tmp/\") (allow default", "-p"]);
        let profile = arguments[5];
        let opened = profile.find(r#"(allow file-read-data file-write* (subpath (param "PATH_0")))"#).unwrap();
        let hidden = profile.find(r#"(deny file-read-data file-write* (subpath (param "PATH_1")))"#).unwrap();
        assert!(opened < hidden && !profile.contains("/no/tmp"), "{profile}");
    }
}
