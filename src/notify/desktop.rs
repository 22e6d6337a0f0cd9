//! Shows a notice on the desktop, through the program that the system has for that.

use std::io::{self, IsTerminal};

use super::Notification;
use crate::{
    error::{Error, Result},
    model::base::{
        ids::CampaignId,
        text::{clip, harmless, one_line},
    },
    sys::{
        private_text,
        process::{self, Environment},
    },
};

const MAX_MESSAGE_CHARS: usize = 300;

/// The texts are arguments of this script, and so are never read as AppleScript.
const APPLESCRIPT: &str = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";

/// With no setting, it is shown only where no terminal shows the result, and a machine with no desktop is no fault.
pub fn show(setting: Option<bool>, notification: &Notification, campaign: Option<&CampaignId>) -> Result<()> {
    let message = harmless(&clip(&one_line(&private_text::reveal(&notification.message)), MAX_MESSAGE_CHARS));
    let argv = command_for(notification.title(campaign), &message);
    match setting {
        Some(false) => Ok(()),
        Some(true) => run(&argv),
        None => {
            if !io::stderr().is_terminal() {
                _ = run(&argv);
            }
            Ok(())
        }
    }
}

fn command_for(title: String, message: &str) -> Vec<String> {
    if cfg!(target_os = "macos") {
        return vec!["osascript".into(), "-e".into(), APPLESCRIPT.into(), title, message.into()];
    }
    // `notify-send` reads escapes in the body, and the desktop reads markup there.
    let body = super::without_markup(message).replace('\\', r"\\");
    vec!["notify-send".into(), "--".into(), title, body]
}

fn run(argv: &[String]) -> Result<()> {
    if which::which(&argv[0]).is_err() {
        return Err(Error::environment(format!("`{}` is not installed", argv[0])));
    }
    let finished = process::run_short_command(argv, &Environment::new(), None, "")?;
    if finished.ending.is_success() { Ok(()) } else { Err(Error::environment(finished.ending.to_string())) }
}
