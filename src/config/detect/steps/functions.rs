//! Reads the body of a shell function where it is called, with the arguments of that call.

use super::{Reader, Role, ShellState, Step, launchers, recognise};
use crate::toolchain::shell::{self, Command};

/// Notes the functions of a text that it also calls by name. Any other is read where it is defined, as if it ran.
pub fn define(commands: &[Command], text: &str, place: &mut ShellState) {
    let all = shell::with_nested(commands);
    for definition in all.iter().filter(|command| command.defines_a_function) {
        let (Some(name), Some(body)) = (definition.words.first(), definition.nested.first()) else { continue };
        if all.iter().any(|command| command.argv().first() == Some(&name.as_str())) {
            place.functions.insert(name.clone(), text.get(body.range.clone()).unwrap_or_default().to_owned());
        }
    }
}

pub fn is_read_at_its_calls(command: &Command, place: &ShellState) -> bool {
    command.defines_a_function && command.words.first().is_some_and(|name| place.functions.contains_key(name))
}

/// Returns the steps of the function that a command calls, if it calls one.
pub fn read_call(reader: &Reader, command: &Step, caller: &ShellState) -> Option<Vec<Step>> {
    if caller.functions.is_empty() {
        return None;
    }
    let mut call = command.clone();
    launchers::strip(reader.tree, &mut call);
    let mut place = ShellState { env: call.env.clone(), ..caller.clone() };
    // Taking it out keeps a function that calls itself from being read for ever.
    let body = place.functions.remove(call.words.first()?)?;
    place.set_arguments(&call.words[1..]);
    let mut steps = reader.read(&body, &mut place);

    // The name or the arguments may show what the body does not.
    call.role = recognise::refusal(&call).unwrap_or(Role::Unknown);
    if call.role != Role::Unknown || recognise::refuse_by_name(&mut call) {
        steps.insert(0, call);
    }
    Some(steps)
}
