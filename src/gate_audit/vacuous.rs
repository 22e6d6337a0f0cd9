//! Tells from a gate's text that it cannot fail, following it into the script or recipe that it runs.

use crate::{
    config::detect::Project,
    error::Result,
    model::{base::files::script_of, terms::gate::Gate},
};

/// Programs that succeed whatever the code is like.
const HARMLESS: [&str; 8] = ["true", ":", "echo", "printf", "sleep", "pwd", "date", "tee"];

const MAX_DEPTH: usize = 4;

/// Why the gate passes whatever the code does, if it does.
pub fn why_it_cannot_fail(gate: &Gate, project: &Project) -> Result<Option<String>> {
    // A scored gate fails by what it prints.
    if gate.min_should.is_some() { Ok(None) } else { script(&gate.line(), project, 0) }
}

/// A shell script ends as its last line does, unless an earlier one can end it.
fn script(text: &str, project: &Project, depth: usize) -> Result<Option<String>> {
    let joined = text.replace("\\\n", " ");
    let lines = joined.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(|line| split(line, ";"));
    let lines: Vec<&str> = lines.map(str::trim).filter(|line| !line.is_empty()).collect();
    let stops_on_error = |line: &&str| line.starts_with("set -") && (line.contains('e') || line.contains("errexit"));
    let is_strict = lines.iter().any(stops_on_error)
        || text.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains(" -e"));
    let lines: Vec<&str> = lines.into_iter().filter(|line| !line.starts_with("set ")).collect();
    let lines = &lines[..lines.iter().position(|line| *line == "exit 0").map_or(lines.len(), |at| at + 1)];
    let mut why =
        Some(if text.contains("TODO") { "it is a TODO that does nothing" } else { "it does nothing" }.to_owned());
    for (at, line) in lines.iter().enumerate() {
        let decides = is_strict || at + 1 == lines.len() || line.contains("exit") || line.starts_with("exec ");
        match command_list(line, text.contains("pipefail"), project, depth)? {
            None if decides => return Ok(None),
            None => {}
            found => why = found,
        }
    }
    Ok(why)
}

fn command_list(line: &str, pipefail: bool, project: &Project, depth: usize) -> Result<Option<String>> {
    if let [_, .., last] = split(line, "||")[..] {
        return Ok(
            command_list(last, pipefail, project, depth)?.map(|_| format!("`|| {}` hides every failure", last.trim()))
        );
    }
    let mut why = None;
    for pipeline in split(line, "&&") {
        let stages = split(pipeline, "|");
        for stage in &stages[if pipefail { 0 } else { stages.len() - 1 }..] {
            why = command(&shlex::split(stage).unwrap_or_default(), project, depth)?;
            if why.is_none() {
                return Ok(None);
            }
        }
        if let [_, .., last] = stages[..] {
            why = Some(format!("a pipeline ends as its last command does, which is `{}`", last.trim()));
        }
    }
    Ok(why)
}

fn command(argv: &[String], project: &Project, depth: usize) -> Result<Option<String>> {
    let words: Vec<&str> = argv.iter().map(String::as_str).collect();
    let within = |place: String, text: Option<String>| match text.filter(|_| depth < MAX_DEPTH) {
        Some(text) => Ok(script(&text, project, depth + 1)?.map(|why| format!("in {place}, {why}"))),
        None => Ok(None),
    };
    let program = words.first().map(|program| program.trim_start_matches("/usr").trim_start_matches("/bin/"));
    match (program.unwrap_or_default(), words.get(1..).unwrap_or_default()) {
        (program, _) if HARMLESS.contains(&program) => Ok(Some(format!("`{}` always succeeds", words.join(" ")))),
        ("exit", ["0"]) => Ok(Some("`exit 0` always succeeds".into())),
        ("sh" | "bash", ["-c", line]) => script(line, project, depth + 1),
        ("npm" | "pnpm" | "yarn", [name] | ["run", name]) => {
            let manifest: serde_json::Value =
                serde_json::from_str(&project.read("package.json")?.unwrap_or_default()).unwrap_or_default();
            within(
                format!("the `{name}` script of package.json"),
                manifest["scripts"][name].as_str().map(str::to_owned),
            )
        }
        ("make", [target]) => within(
            format!("the recipe of `{target}`"),
            project.read("Makefile")?.and_then(|text| recipe(&text, target)),
        ),
        _ => {
            let path = script_of(argv).unwrap_or_default();
            let is_shell = |text: &String| {
                path.ends_with(".sh")
                    || text.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains("sh"))
            };
            within(path.to_owned(), project.read(path)?.filter(is_shell))
        }
    }
}

/// A rule with no prerequisites, as the script that make would run.
fn recipe(makefile: &str, target: &str) -> Option<String> {
    let mut lines = makefile.lines().skip_while(|line| line.trim_end() != format!("{target}:"));
    lines.next()?;
    let command = |line: &str| match line.trim().trim_start_matches('@').strip_prefix('-') {
        Some(ignored) => format!("{ignored} || true\n"),
        None => format!("{}\n", line.trim().trim_start_matches('@')),
    };
    Some(
        lines.take_while(|line| line.starts_with('\t')).fold("set -e\n".to_owned(), |text, line| text + &command(line)),
    )
}

/// Splits at a shell operator that is outside quotes.
fn split<'t>(text: &'t str, operator: &str) -> Vec<&'t str> {
    let (mut parts, mut start, mut quote) = (Vec::new(), 0, None);
    for (at, c) in text.char_indices() {
        match quote {
            Some(open) => quote = quote.filter(|_| c != open),
            None if matches!(c, '"' | '\'') => quote = Some(c),
            None if at >= start && text[at..].starts_with(operator) => {
                parts.push(&text[start..at]);
                start = at + operator.len();
            }
            None => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// The line without a tail that hides its failures, such as `|| true`.
pub fn unmuffled(line: &str) -> Option<&str> {
    let line = line.trim().trim_end_matches(';');
    let tail = |operator| {
        split(line, operator)
            .pop()
            .filter(|tail| matches!(tail.trim(), "true" | ":" | "exit 0") && tail.len() < line.len())
    };
    ["||", ";"]
        .into_iter()
        .find_map(|operator| Some(line[..line.len() - tail(operator)?.len() - operator.len()].trim_end()))
}
