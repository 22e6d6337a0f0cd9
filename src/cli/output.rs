//! Prints a command's result or its error, as text or as JSON. A reader that has gone away is no error.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::terminal;
use crate::{
    error::{Error, Exit, Failure},
    model::base::text::{harmless, harmless_json, pretty},
    page::json::pretty_json,
    status::show::RawText,
    sys::private_text,
};

/// Prints the result as JSON, or else as `to_text` words it.
pub fn print<T: Serialize>(json: bool, result: &T, to_text: impl FnOnce(&T) -> String) -> Exit {
    if json {
        terminal::write(&pretty_json(result));
    } else {
        terminal::show(&to_text(result));
    }
    Exit::Success
}

/// Prints a result that is only text, such as a script or a man page.
pub fn print_text(json: bool, text: String) -> Exit {
    print(json, &RawText { text }, |raw| raw.text.clone())
}

/// Prints the error on standard error, and returns its exit code. With `--json`, the error is the result too.
pub fn print_error(error: &Error, json: bool) -> Exit {
    if json {
        let mut error = error.clone();
        error.message = private_text::reveal(&error.message);
        _ = write!(io::stdout(), "{}", pretty(&Failure { error: &error }));
    }
    print_error_as_progress(error, json)
}

/// Prints the error on standard error only, for a command that has printed its result already.
pub fn print_error_as_progress(error: &Error, json: bool) -> Exit {
    for source in error.sources() {
        tracing::debug!("caused by: {}", harmless(&source.to_string()));
    }
    let mut error = error.clone();
    error.message = private_text::reveal(&error.message);

    if json {
        let line = json!({ "type": "error", "message": error.message, "hint": error.hint });
        _ = writeln!(io::stderr(), "{}", harmless_json(&line.to_string()));
    } else {
        let mut text = format!("error: {}\n", error.message);
        if let Some(hint) = &error.hint {
            text += &format!("hint: {}\n", hint.trim_end());
        }
        _ = write!(io::stderr(), "{}", harmless(&text));
    }
    error.cause.exit()
}
