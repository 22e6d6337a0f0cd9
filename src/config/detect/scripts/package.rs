//! Follows the scripts of `package.json`, and Deno's tasks.

use super::{finish_script, read_lines, workspaces};
use crate::{
    config::detect::{
        stacks::{StackId, deno, node},
        steps::{
            Reader, Role, ShellState, Step,
            arguments::{self, after, matches_pattern, words},
        },
        tree::{members, scalar, strings},
    },
    model::base::paths,
};

const FOLDER_OPTIONS: &[&str] = &["--prefix", "--cwd", "--dir", "-C"];
const MEMBER_OPTIONS: &[&str] = &["--filter", "-F", "--workspace"];
const ALL_MEMBERS_FLAGS: &[&str] = &["-r", "--recursive", "--workspaces", "-ws"];

/// A manager's own commands, which go before a script of the same name.
#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "install", "i", "ci", "add", "remove", "publish", "pack", "config", "set", "cache", "audit", "link", "version",
    "dedupe", "update", "upgrade", "info", "why", "list", "ls", "store", "rebuild", "prune", "deploy", "npm",
];

/// What the words after a package manager's name ask for.
struct Call {
    manager: String,
    dir: String,
    /// Patterns for the members of the workspace that it is for. With none, it is for the package in `dir`.
    members: Vec<String>,
    script: String,
    arguments: Vec<String>,
    says_run: bool,
}

impl Call {
    fn parse(step: &Step) -> Option<Self> {
        let manager = step.words[0].clone();
        let dashes = step.words.iter().position(|word| word == "--").unwrap_or(step.words.len());
        let mut own = step.words[1..dashes].to_vec();

        let mut members = Vec::new();
        if let Some([member, command @ ..]) = after(&own, "workspace") {
            members.push(member.clone());
            own = command.to_vec();
        } else if let Some(command) = after(&own, "workspaces foreach").or(after(&own, "workspaces")) {
            members.push("*".to_owned());
            own = command.to_vec();
            arguments::take_values(&mut own, &["--include", "--exclude", "--from", "-j"]);
        }

        // npm reads its options anywhere. The others hand whatever follows the script's name to the script.
        let mut passed_on = Vec::new();
        if manager != "npm" {
            passed_on = own.split_off(end_of_script_name(&own));
        }
        passed_on.extend(step.words.iter().skip(dashes + 1).cloned());

        let folder = arguments::take_values(&mut own, FOLDER_OPTIONS).pop().unwrap_or_default();
        members.extend(arguments::take_values(&mut own, MEMBER_OPTIONS));
        if manager == "npm" {
            members.extend(arguments::take_values(&mut own, &["-w"]));
        }
        if members.is_empty() && arguments::has(&own, ALL_MEMBERS_FLAGS) {
            members.push("*".to_owned());
        }

        let mut operands = arguments::operands(&own, &[]).into_iter();
        let first = operands.next()?;
        let says_run = matches!(first.as_str(), "run" | "run-script");
        let script = if says_run { operands.next()? } else { first };
        let script = if script == "t" { "test".to_owned() } else { script };
        passed_on.splice(..0, operands);
        Some(Self { manager, dir: paths::join(&step.dir, &folder), members, script, arguments: passed_on, says_run })
    }

    fn is_built_in(&self) -> bool {
        match self.manager.as_str() {
            _ if self.says_run => false,
            "npm" => self.script != "test",
            "bun" if matches!(self.script.as_str(), "test" | "build") => true,
            _ => BUILT_IN.contains(&self.script.as_str()),
        }
    }
}

fn end_of_script_name(words: &[String]) -> usize {
    let options_with_values = [FOLDER_OPTIONS, MEMBER_OPTIONS].concat();
    let mut end = arguments::count_leading_options(words, &options_with_values);
    if words.get(end).is_some_and(|word| word == "run") {
        end += 1 + arguments::count_leading_options(&words[end + 1..], &options_with_values);
    }
    words.len().min(end + 1)
}

pub fn follow(reader: &Reader, step: &mut Step) -> bool {
    let Some(call) = Call::parse(step) else { return false };
    if call.is_built_in() || !reader.tree.tracks(&call.dir, "") {
        return false;
    }
    if !call.members.is_empty() {
        let scripts = [call.script];
        workspaces::run_in_members(reader, step, &call.dir, &call.members, &scripts);
        return true;
    }

    let dir = reader.tree.nearest_with(&call.dir, &["package.json"]).unwrap_or(&call.dir);
    let place = ShellState { dir: dir.to_owned(), ..step.place() };
    if let Some(script) = script_step(reader, &call.manager, &call.script, &call.arguments, &place) {
        *step = script;
    } else if step.has_word(&["--if-present"]) {
        step.role = Role::Plumbing;
    } else if call.manager == "npm" {
        return false;
    } else {
        // The other managers also start the programs that the packages install.
        let mut command = if call.script.contains('.') { vec![call.manager] } else { Vec::new() };
        command.push(call.script);
        command.extend(call.arguments);
        if command == step.words {
            return false;
        }
        step.role = Role::Environment;
        step.body = reader.read_words(command, &place);
    }
    true
}

/// Returns the step that runs a script of the package in a folder, if it has that script.
pub fn script_step(
    reader: &Reader,
    manager: &str,
    name: &str,
    arguments: &[String],
    place: &ShellState,
) -> Option<Step> {
    let package = reader.tree.document(&place.dir, "package.json");
    let main_line = node::script(&package, name)?;

    // A gate runs all the tests, and makes no report.
    let mut arguments = arguments.to_vec();
    arguments.retain(|word| !["--coverage", "--shard", "--reporters="].iter().any(|start| word.starts_with(start)));

    let mut body = Vec::new();
    if let Some(line) = node::script(&package, &format!("pre{name}")) {
        body.extend(reader.read(line, &mut place.clone()));
    }
    body.extend(read_lines(reader, &[main_line.to_owned()], &arguments, place));
    if let Some(line) = node::script(&package, &format!("post{name}")) {
        body.extend(reader.read(line, &mut place.clone()));
    }

    let mut command = vec![manager.to_owned(), "run".to_owned(), name.to_owned()];
    if manager == "npm" && !arguments.is_empty() {
        command.push("--".to_owned());
    }
    command.extend(arguments);
    let mut step = Step { stack: Some(StackId::Node), ..Step::new(place, command, Role::Script) };
    finish_script(&mut step, name, paths::join(&place.dir, "package.json"), body);
    Some(step)
}

/// Follows `npm-run-all a b:*` and `concurrently "npm:a" "LINE"`.
pub fn follow_several(reader: &Reader, step: &mut Step) -> bool {
    let package = reader.tree.document(&step.dir, "package.json");
    let manager = node::manager(reader.tree, &step.dir);
    let takes_lines = step.words[0] == "concurrently";
    let options_with_values: &[&str] =
        if takes_lines { &["-n", "--names", "-c", "--prefix-colors", "-s"] } else { &[] };

    for operand in arguments::operands(&step.words[1..], options_with_values) {
        let shorthand = ["npm:", "pnpm:", "yarn:", "bun:"].iter().find_map(|prefix| operand.strip_prefix(prefix));
        if takes_lines && shorthand.is_none() {
            step.body.extend(reader.read(&operand, &mut step.place()));
            continue;
        }
        let pattern = shorthand.unwrap_or(&operand).split([' ', '(']).next().unwrap_or_default();
        for (name, _) in members(&package["scripts"]).filter(|(name, _)| matches_pattern(pattern, name)) {
            step.body.extend(script_step(reader, manager, name, &[], &step.place()));
        }
    }
    node::add_launcher(reader.tree, step);
    step.role = Role::Script;
    step.stack = Some(StackId::Node);
    true
}

pub fn follow_deno_task(reader: &Reader, step: &mut Step) -> bool {
    let Some([name, arguments @ ..]) = after(&step.words, "deno task") else { return false };
    let Some(config) = reader.tree.first_of(&step.dir, deno::CONFIGS) else { return false };
    let task = &reader.tree.document(&step.dir, config)["tasks"][name];
    if task.is_null() {
        return false;
    }

    let mut body = Vec::new();
    for dependency in strings(&task["dependencies"]) {
        body.extend(reader.read_words([words("deno task"), vec![dependency]].concat(), &step.place()));
    }
    let line = scalar(task).or(scalar(&task["command"]));
    body.extend(read_lines(reader, line.as_slice(), arguments, &step.place()));
    let name = name.clone();
    step.stack = Some(StackId::Deno);
    finish_script(step, &name, paths::join(&step.dir, config), body);
    true
}
