//! Reads what the sessions of `noxfile.py` install and run, as far as their arguments are strings and lists.

use std::collections::BTreeMap;

use super::Environment;
use crate::{
    config::detect::{
        steps::{Step, UNKNOWN, arguments},
        tree::Tree,
    },
    model::base::paths::Language,
    toolchain::syntax::{Kind, Token, Tokens, lex},
};

const FILE: &str = "noxfile.py";

// These bound lists that are made of each other.
const MAX_WORDS: usize = 200;
const MAX_DEPTH: usize = 8;

/// Returns the sessions that a `nox` command runs.
pub fn sessions(tree: &Tree, step: &Step) -> Vec<Environment> {
    let tokens = lex(&tree.text(&step.dir, FILE), Language::Python);
    let mut wanted = arguments::operands(&step.words[1..], &["--python", "-p", "--force-python", "-db", "-t", "-k"]);
    wanted.extend(arguments::values(&step.words, &["--session", "--sessions"]));
    wanted.extend(step.env.get("NOXSESSION").cloned());
    if wanted.is_empty() {
        wanted = default_sessions(&tokens);
    }

    let mut values = Values::default();
    values.add_assignments(&tokens);

    let mut sessions = Vec::new();
    let mut decorator: &[Token] = &[];
    for (index, token) in tokens.top() {
        if token.is("session") && (tokens.before(index) == "@" || tokens.receiver(index) == "nox") {
            decorator = &tokens[index..];
        }
        if !token.is("def") || decorator.is_empty() {
            continue;
        }
        let options = std::mem::take(&mut decorator).inside(1);
        let name = keyword_argument(options, "name").unwrap_or(tokens.at(index + 1));
        let is_wanted = if wanted.is_empty() {
            keyword_argument(options, "default") != Some("False")
        } else {
            // A session is also named with its Python or its parameters, as in `tests-3.12`.
            wanted.iter().any(|given| given == name || given.split(['-', '(']).next() == Some(name))
        };
        if is_wanted && let Some(brace) = tokens[index..].find(&["{"]) {
            sessions.push(read_session(tokens.inside(index + brace), &values));
        }
    }
    sessions
}

fn default_sessions(tokens: &[Token]) -> Vec<String> {
    for (index, token) in tokens.top() {
        if token.is("sessions") && tokens.receiver(index) == "options" && tokens.at(index + 1) == "=" {
            let names = tokens.inside(index + 2).iter().filter(|item| item.kind == Kind::Text);
            return names.map(|name| name.text.clone()).collect();
        }
    }
    Vec::new()
}

fn keyword_argument<'t>(arguments: &'t [Token], keyword: &str) -> Option<&'t str> {
    let argument = arguments.items().into_iter().find(|item| item.at(0) == keyword && item.at(1) == "=")?;
    argument.get(2).map(|value| value.text.as_str())
}

fn read_session(body: &[Token], of_the_file: &Values) -> Environment {
    let mut values = of_the_file.clone();
    values.add_assignments(body);

    let mut session = Environment { source: FILE, ..Environment::default() };
    for (index, token) in body.iter().enumerate() {
        if body.receiver(index) != "session" || body.at(index + 1) != "(" {
            continue;
        }
        let words = values.of_items(body.inside(index + 1), 0);
        match token.text.as_str() {
            "install" => session.add_command("pip install", &words),
            "run" | "run_install" | "run_always" => session.add_command("", &words),
            "chdir" | "cd" => session.add_command("cd", &words),
            _ => {}
        }
    }
    session
}

/// The words that each variable stands for, if it is a string or a list of them.
#[derive(Clone, Default)]
struct Values(BTreeMap<String, Vec<String>>);

impl Values {
    fn add_assignments(&mut self, block: &[Token]) {
        for statement in block.statements() {
            if statement.is_kind(0, Kind::Word) && statement.at(1) == "=" {
                let mut words = self.of_items(&statement[2..], 0);
                words.truncate(MAX_WORDS);
                self.0.insert(statement[0].text.clone(), words);
            }
        }
    }

    /// Returns the words of a list or of a call's arguments, without those that are passed by name.
    fn of_items(&self, tokens: &[Token], depth: usize) -> Vec<String> {
        let positional = tokens.items().into_iter().filter(|item| item.at(1) != "=");
        positional.flat_map(|item| self.of_expression(item, depth + 1)).collect()
    }

    fn of_expression(&self, expression: &[Token], depth: usize) -> Vec<String> {
        let unknown = vec![UNKNOWN.to_owned()];
        // A gate passes no arguments on, so what stands in for them counts.
        let default = expression.find(&["or", "else"]).filter(|index| expression[..*index].mentions(&["posargs"]));
        match expression {
            _ if depth > MAX_DEPTH => unknown,
            _ if let Some(index) = default => self.of_expression(&expression[index + 1..], depth + 1),
            [star, rest @ ..] if star.is("*") => self.of_expression(rest, depth + 1),
            [open, ..] if open.is_any(&["(", "["]) && expression.after(0).is_empty() => {
                self.of_items(expression.inside(0), depth)
            }
            [only] if only.kind == Kind::Text && !only.text.contains('{') => vec![only.text.clone()],
            [only] if only.is_word() => self.0.get(&only.text).cloned().unwrap_or(unknown),
            _ if expression.mentions(&["posargs"]) => Vec::new(),
            _ => unknown,
        }
    }
}
