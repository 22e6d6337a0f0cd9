//! Reads shell text into its commands. Nothing is run, and variables are not expanded.
//!
//! The commands of a script form a flat list, each with the operator before it. The grammar's own nesting is not
//! kept, because it binds a redirection too loosely: it takes `a || b > log | c` for `(a || b) | c`.

use std::ops::Range;

use tree_sitter::{Node, Parser};

use crate::model::base::{files, paths};

/// A longer text is not read. No script that people write is as long.
const MAX_BYTES: usize = 1 << 20;

/// Commands that are nested deeper are not read, which keeps the stack bounded.
const MAX_DEPTH: usize = 32;

/// The kinds of node that make one word of a command.
const WORD_KINDS: &[&str] = &[
    "command_name",
    "word",
    "number",
    "string",
    "raw_string",
    "ansi_c_string",
    "translated_string",
    "concatenation",
    "expansion",
    "simple_expansion",
    "arithmetic_expansion",
    "brace_expression",
    "command_substitution",
    "process_substitution",
];

/// A shell line or a whole script.
pub struct Script {
    pub commands: Vec<Command>,
    /// When false, the text is not valid shell, or is too long. `commands` then holds what could be made out.
    pub is_valid: bool,
}

/// How a command is joined to the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operator {
    /// It starts a statement: it is the first, or it follows `;`, `&` or a line end.
    #[default]
    Sequence,
    And,
    Or,
    Pipe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandKind {
    /// A program or a builtin with its arguments.
    Simple,
    /// Commands in `( )` or `{ }`.
    Group,
    /// Anything else, such as an `if`, a loop, a negation or an assignment.
    Other,
}

/// One command, which may hold further ones.
#[derive(Debug)]
pub struct Command {
    pub operator: Operator,
    pub kind: CommandKind,
    /// Where it stands in the text, with its redirections.
    pub range: Range<usize>,
    /// Its own words, without their quotes.
    pub words: Vec<String>,
    /// The files that it redirects to or from, and the text of its here-documents.
    pub redirections: Vec<String>,
    /// The commands of its body, and those of each `$( )` in its words.
    pub nested: Vec<Command>,
    /// Whether it defines a function. Its one word is then the name.
    pub defines_a_function: bool,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        let unread = Self { commands: Vec::new(), is_valid: false };
        if text.len() > MAX_BYTES || text.contains('\0') {
            return unread;
        }

        // The grammar's scanner hands characters to C functions that are defined for ASCII alone.
        // No other character is syntax, so a letter takes the place of each such byte.
        let ascii: Vec<u8> = text.bytes().map(|byte| if byte.is_ascii() { byte } else { b'x' }).collect();
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
        let Some(tree) = parser.parse(&ascii, None) else { return unread };

        let root = tree.root_node();
        Self { commands: read_commands(vec![root], text, 0), is_valid: !root.has_error() }
    }
}

/// Returns the commands and all that are nested in them, in the order of the text.
pub fn with_nested(commands: &[Command]) -> Vec<&Command> {
    let mut all = Vec::new();
    for command in commands {
        all.push(command);
        all.extend(with_nested(&command.nested));
    }
    all
}

/// Returns every word of a line, cut further at spaces and slashes. So `sh -c 'bin/jest -i'` mentions `jest`.
pub fn mentioned_words(line: &str) -> Vec<String> {
    let mut mentioned = Vec::new();
    for command in with_nested(&Script::parse(line).commands) {
        for word in &command.words {
            mentioned.extend(word.split([' ', '/']).map(str::to_owned));
        }
    }
    mentioned
}

/// Returns the words of a command, and its here-documents, that some program is to run as shell lines.
///
/// A shell may be started by any program, as in `timeout 60 sh -c LINE`. Other programs take a line too, as in
/// `nix-shell --run LINE`, so a word also counts if it joins commands.
pub fn lines_handed_on<'a>(words: &'a [String], redirections: &'a [String]) -> Vec<&'a str> {
    let is_eval = files::without_launchers(words).first().is_some_and(|program| program == "eval");
    let mut lines = Vec::new();
    let mut starts_a_shell = false;
    for index in 1..words.len() {
        let previous = &words[index - 1];
        let word = &words[index];
        starts_a_shell |= is_shell(previous);
        let follows_the_command_option = starts_a_shell && has_short_option(previous, 'c');
        let joins_commands = ["&&", "||", "; ", "\n"].iter().any(|operator| word.contains(operator));
        if is_eval || follows_the_command_option || joins_commands {
            lines.push(word.as_str());
        }
    }
    if words.iter().any(|word| is_shell(word)) {
        // The name of a file that it redirects to is no line.
        lines.extend(redirections.iter().map(String::as_str).filter(|text| text.contains('\n')));
    }
    lines
}

fn is_shell(program: &str) -> bool {
    matches!(paths::name(program), "sh" | "bash" | "dash" | "ash" | "ksh" | "zsh")
}

impl Command {
    fn new(kind: CommandKind, node: Node) -> Self {
        Self {
            operator: Operator::Sequence,
            kind,
            range: node.byte_range(),
            words: Vec::new(),
            redirections: Vec::new(),
            nested: Vec::new(),
            defines_a_function: node.kind() == "function_definition",
        }
    }

    /// Returns the program and its arguments. It is empty unless this is a simple command.
    pub fn argv(&self) -> Vec<&str> {
        if self.kind != CommandKind::Simple {
            return Vec::new();
        }
        files::without_launchers(&self.words).iter().map(String::as_str).collect()
    }

    /// For a command such as `sh -e -c 'a; b'`, returns the shell's options and the line that it is to run.
    pub fn inline_script(&self) -> Option<(Vec<&str>, &str)> {
        let argv = self.argv();
        let (program, arguments) = argv.split_first()?;
        let (line, options) = arguments.split_last()?;
        if !is_shell(program) || !has_short_option(options.last()?, 'c') {
            return None;
        }
        Some((options.to_vec(), line))
    }

    fn add_word(&mut self, node: Node, text: &str, depth: usize) {
        self.words.push(unquoted(node, text));
        for substitution in substitutions_in(node) {
            self.nested.extend(read_commands(children(substitution), text, depth + 1));
        }
    }

    /// The grammar takes every word after the operator for the file. All but the first are arguments.
    fn add_redirection(&mut self, node: Node, text: &str, depth: usize) {
        self.range.end = self.range.end.max(node.end_byte());
        let words = children(node).into_iter().filter(|child| WORD_KINDS.contains(&child.kind()));
        for (index, word) in words.enumerate() {
            self.add_word(word, text, depth);
            if index == 0 {
                self.redirections.extend(self.words.pop());
            }
        }
    }
}

/// Whether a word such as `-eu` holds this one-letter option.
pub fn has_short_option(word: &str, letter: char) -> bool {
    let Some(letters) = word.strip_prefix('-') else { return false };
    letters.contains(letter) && letters.chars().all(|c| c.is_ascii_alphabetic())
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn read_commands(nodes: Vec<Node>, text: &str, depth: usize) -> Vec<Command> {
    let mut commands: Vec<Command> = Vec::new();
    if depth > MAX_DEPTH {
        return commands;
    }

    let mut operator = Operator::Sequence;
    let mut unread: Vec<Node> = nodes.into_iter().rev().collect();
    while let Some(node) = unread.pop() {
        let first_new = commands.len();
        match (node.kind(), commands.last_mut()) {
            ("program" | "list" | "pipeline" | "redirected_statement" | "heredoc_redirect", _) => {
                unread.extend(children(node).into_iter().rev());
            }
            ("&&", _) => operator = Operator::And,
            ("||", _) => operator = Operator::Or,
            ("|" | "|&", _) => operator = Operator::Pipe,
            ("comment" | "heredoc_start" | "heredoc_end", _) => {}
            ("file_redirect" | "herestring_redirect", Some(last)) => last.add_redirection(node, text, depth),
            ("heredoc_body", Some(last)) => last.redirections.push(source_of(node, text).to_owned()),
            _ if !node.is_named() => {}
            ("command", _) => commands.extend(read_simple_commands(node, text, depth)),
            _ => commands.push(read_compound_command(node, text, depth)),
        }
        if let Some(command) = commands.get_mut(first_new) {
            command.operator = std::mem::take(&mut operator);
        }
    }
    commands
}

/// This is one command as a rule. After a pipeline of three, the grammar can take the next line for arguments.
fn read_simple_commands(node: Node, text: &str, depth: usize) -> Vec<Command> {
    let mut commands = Vec::new();
    let parts = children(node);
    for line in parts.chunk_by(|left, right| !has_line_end_between(*left, *right, text)) {
        let mut command = Command::new(CommandKind::Simple, line[0]);
        for part in line {
            command.range.end = part.end_byte();
            match part.kind() {
                "comment" => {}
                "file_redirect" | "herestring_redirect" => command.add_redirection(*part, text, depth),
                "subshell" => command.nested.extend(read_commands(vec![*part], text, depth + 1)),
                _ => command.add_word(*part, text, depth),
            }
        }
        commands.push(command);
    }
    commands
}

fn has_line_end_between(left: Node, right: Node, text: &str) -> bool {
    let gap = text.get(left.end_byte()..right.start_byte()).unwrap_or_default();
    gap.contains('\n') && !gap.contains('\\')
}

fn read_compound_command(node: Node, text: &str, depth: usize) -> Command {
    let parts = children(node);
    let is_group = matches!(node.kind(), "subshell" | "compound_statement")
        && parts.first().is_some_and(|bracket| matches!(bracket.kind(), "(" | "{"));
    let mut command = Command::new(if is_group { CommandKind::Group } else { CommandKind::Other }, node);

    let mut body = Vec::new();
    for part in parts {
        if WORD_KINDS.contains(&part.kind()) {
            command.add_word(part, text, depth);
        } else {
            body.push(part);
        }
    }
    command.nested.extend(read_commands(body, text, depth + 1));
    command
}

/// Returns the outermost `$( )` and `<( )` in a word.
fn substitutions_in(word: Node) -> Vec<Node> {
    let mut substitutions = Vec::new();
    let mut unread = vec![word];
    while let Some(node) = unread.pop() {
        if matches!(node.kind(), "command_substitution" | "process_substitution") {
            substitutions.push(node);
        } else {
            unread.extend(children(node).into_iter().rev());
        }
    }
    substitutions
}

fn source_of<'t>(node: Node, text: &'t str) -> &'t str {
    text.get(node.byte_range()).unwrap_or_default()
}

/// A word that only the shell could resolve, such as `$(a b)`, stays as it is written.
fn unquoted(word: Node, text: &str) -> String {
    let source = source_of(word, text);
    match shlex::split(source).as_deref() {
        Some([only]) => only.clone(),
        _ => source.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::{Operator::*, *};

    fn outline(text: &str) -> Vec<(Operator, String)> {
        let script = Script::parse(text);
        with_nested(&script.commands).iter().map(|command| (command.operator, command.words.join(","))).collect()
    }

    #[test]
    fn an_operator_in_quotes_or_in_a_comment_is_text() {
        assert_eq!(outline("grep 'a || b' \"c;d\" # && e"), [(Sequence, "grep,a || b,c;d".into())]);
    }

    #[test]
    fn a_redirection_does_not_regroup_the_commands() {
        assert_eq!(outline("a || b > log -q | c"), [(Sequence, "a".into()), (Or, "b,-q".into()), (Pipe, "c".into())]);
    }

    #[test]
    fn a_line_after_a_long_pipeline_is_a_command_of_its_own() {
        let commands = outline("a | b | c\nd e > log\n");
        assert_eq!(commands[2..], [(Pipe, "c".into()), (Sequence, "d,e".into())]);
    }

    #[test]
    fn commands_are_found_in_conditions_loops_and_substitutions() {
        let words = mentioned_words("if a; then for x in $(b); do X=$(c) bin/d; done; fi");
        for program in ["a", "b", "c", "d"] {
            assert!(words.contains(&program.to_owned()), "{program} in {words:?}");
        }
    }

    #[test]
    fn words_outside_ascii_stay_as_they_are() {
        assert_eq!(outline("echo {\u{10ffff} é"), [(Sequence, "echo,{\u{10ffff},é".into())]);
    }

    #[test]
    fn deep_nesting_and_long_lists_are_read_without_a_crash() {
        for piece in ["(", "$(", "{ ", "if a; then ", "a && ", "a | "] {
            Script::parse(&format!("{}a", piece.repeat(3_000)));
        }
    }
}
