//! Walks a function's body and collects its checks, with the variables and conditions in force at each.

use std::collections::BTreeMap;

use super::{
    Check, Checks, Relation,
    claims::{self, Claim, Dialect},
    value::Value,
};
use crate::integrity::{
    paths::Language,
    suite::{Function, SourceFile, binding},
    syntax::{DOUBTFUL_OPENERS, Kind, Token, Tokens},
};

/// How deep to follow helpers that call helpers, and constants that name constants.
const MAX_DEPTH: usize = 3;

/// How many helper calls to follow for one function.
const MAX_CALLS: usize = 400;

const CONDITION: &str = "a condition";
const NEVER: &str = "a branch or loop that never runs";
const EARLY_EXIT: &str = "an early exit";
const CAUGHT: &str = "a handler that swallows its failure";
const UNCALLED: &str = "a function that is never called";
const UNAWAITED: &str = "a promise or timer that nothing waits for";
const NARROWED: &str = "a filter on its table";
const DOUBTFUL_TEXT: &str = "a possible comment or template on a line that does not parse";
const SKIPPED_ROW: &str = "a skip mark";

/// The helpers on one side of a change, by name.
pub type Library<'t> = BTreeMap<&'t str, Vec<(&'t SourceFile<'t>, &'t Function<'t>)>>;

struct Walk<'a, 't> {
    source: &'t SourceFile<'t>,
    library: &'a Library<'t>,
    body: &'t [Token],
    depth: usize,
    calls: usize,
    variables: BTreeMap<&'t str, Value<'t>>,
    constants: BTreeMap<String, Value<'t>>,
    guards: Vec<&'static str>,
    checks: Vec<Check<'t>>,
}

pub fn read<'t>(source: &'t SourceFile<'t>, function: &'t Function<'t>, library: &Library<'t>) -> Checks<'t> {
    let mut walk = Walk::new(source, function, library);
    for table in &function.scope.tables {
        walk.table(table);
    }
    for expectation in &function.expectations {
        walk.record(Claim::new(Relation::Throws, true, &[expectation]), expectation);
    }
    walk.block(function.body);
    Checks { list: walk.checks, variables: walk.variables.into_keys().collect() }
}

impl<'a, 't> Walk<'a, 't> {
    fn new(source: &'t SourceFile<'t>, function: &'t Function<'t>, library: &'a Library<'t>) -> Self {
        let (variables, constants, guards, checks) = Default::default();
        Self { source, library, body: function.body, depth: 0, calls: 0, variables, constants, guards, checks }
    }

    fn lookup(&mut self, name: &str, depth: usize) -> Option<Value<'t>> {
        if let Some(value) = self.variables.get(name).or_else(|| self.constants.get(name)) {
            return Some(value.clone());
        }
        let code = self.source.suite.values.get(name).filter(|_| depth < MAX_DEPTH)?.last()?;
        let value = Value::of(code, &mut |name| self.lookup(name, depth + 1)).held_by(name);
        self.constants.insert(name.to_owned(), value.clone());
        Some(value)
    }

    fn value(&mut self, code: &'t [Token]) -> Value<'t> {
        Value::of(code, &mut |name| self.lookup(name, 0))
    }

    /// The expression that a lone variable holds.
    fn definition(&mut self, code: &'t [Token]) -> &'t [Token] {
        let name = if let [only] = code { only.text.as_str() } else { return code };
        self.lookup(name, 0).map_or(code, |value| value.code)
    }

    fn record(&mut self, claims: Vec<Claim<'t>>, code: &'t [Token]) {
        for Claim { relation, holds, mut operands } in claims {
            // Go compares through `diff := cmp.Diff(want, got)`.
            let first = operands.first().map_or(&[][..], |first| self.definition(first));
            if let Some(call) = first.find(&["Diff"]).filter(|_| relation == Relation::Equal) {
                operands = first.inside(call + 1).items();
            }
            let operands = operands.into_iter().map(|operand| self.value(operand)).collect();
            self.checks.push(Check { relation, holds, operands, guards: self.guards.clone(), inner: Vec::new(), code });
        }
    }

    /// Gives whether the block may leave the function or loop around it without failing.
    fn block(&mut self, code: &'t [Token]) -> bool {
        let (statements, outer) = (code.statements(), self.guards.len());
        let mut exits = false;
        for (index, statement) in statements.iter().enumerate() {
            if self.source.language == Language::JavaScript && statement.mentions(DOUBTFUL_OPENERS) {
                self.guards.push(DOUBTFUL_TEXT);
            }
            let is_handler = |next: &&&[Token]| matches!(next.at(0), "catch" | "except");
            let mut handlers = statements[index + 1..].iter().take_while(is_handler);
            let is_caught = statement.at(0) == "try" && handlers.any(|handler| swallows(handler));
            let leaves = self.guarded(is_caught.then_some(CAUGHT), |walk| walk.statement(statement));
            let recovers = statement.at(0) == "defer" && statement.mentions(&["recover"]) && swallows(statement);
            self.guards.extend((leaves && !exits).then_some(EARLY_EXIT).into_iter().chain(recovers.then_some(CAUGHT)));
            exits |= leaves;
        }
        self.guards.truncate(outer);
        exits && !statements.iter().any(|statement| fails(statement))
    }

    fn guarded(&mut self, guard: Option<&'static str>, walk: impl FnOnce(&mut Self) -> bool) -> bool {
        let outer = self.guards.len();
        self.guards.extend(guard);
        let exits = walk(self);
        self.guards.truncate(outer);
        exits
    }

    fn statement(&mut self, code: &'t [Token]) -> bool {
        let code = if code.at(0) == "else" && code.at(1) == "if" || code.at(0) == "async" { &code[1..] } else { code };
        let is_parenthesised = matches!(self.source.language, Language::Java | Language::JavaScript);
        let (header, body) = match code.block() {
            Some(open) if open > 0 => (&code[1..open], code.inside(open)),
            _ if is_parenthesised && code.at(1) == "(" => (&code[1..code.len() - code.after(1).len()], code.after(1)),
            _ => (&[][..], code.get(1..).unwrap_or_default()),
        };
        // Without braces, branches can nest with no limit on their depth.
        match if self.guards.len() < 64 { code.at(0) } else { "" } {
            "if" | "elif" => self.branch(code, header, body),
            "else" => self.guarded(Some(CONDITION), |walk| walk.block(body)),
            "for" | "while" if code.block().is_some() => self.repetition(header, body),
            "try" | "catch" | "except" | "finally" | "with" | "match" | "switch" if code.block().is_some() => {
                self.expression(header);
                self.guarded(header.mentions(&["suppress"]).then_some(CAUGHT), |walk| walk.block(body))
            }
            "{" => self.block(code.inside(0)),
            _ => self.simple(code),
        }
    }

    fn branch(&mut self, code: &'t [Token], header: &'t [Token], body: &'t [Token]) -> bool {
        let mut clauses = header.split_at_any(&[";"]);
        let condition = clauses.pop().unwrap_or_default();
        for clause in clauses {
            self.simple(clause);
        }
        if body.statements().iter().any(|statement| fails(statement)) {
            self.record(claims::condition(condition, false), &code[..=header.len()]);
            return false;
        }
        self.guarded(Some(if is_constant(condition) { NEVER } else { CONDITION }), |walk| walk.block(body))
    }

    fn repetition(&mut self, header: &'t [Token], body: &'t [Token]) -> bool {
        let header = if header.at(0) == "(" && header.after(0).is_empty() { header.inside(0) } else { header };
        let guard = match header.find(&["in", "of", "range", ":"]) {
            Some(index) if header.after(index).spelled() == "[ ]" => Some(NEVER),
            Some(index) => {
                let rows = self.checks.len();
                self.table(header.after(index));
                let checks = self.checks.len();
                self.block(body);
                // A loop that checks nothing is setup.
                if self.checks.len() == checks {
                    self.checks.truncate(rows);
                }
                return body.mentions(&["return"]) && !body.mentions(&["func", "function", "=>", "->", "def"]);
            }
            None => (header.mentions(&["false", "False"]) && is_constant(header)).then_some(NEVER),
        };
        self.guarded(guard, |walk| walk.block(body));
        false
    }

    /// Records the rows of a literal table, which may be behind a name.
    fn table(&mut self, code: &'t [Token]) {
        let code = if code.at(0) == "&" { &code[1..] } else { code };
        let is_named = code.first().is_some_and(Token::is_word) && code.at(1) != "(";
        let definition = if is_named { self.definition(&code[..1]) } else { &[] };
        let table = if definition.len() > 1 { definition } else { code };
        let is_slice = |(index, token): (usize, &Token)| {
            index > 0 && token.is("[") && code.inside(index).find(&[":", ".."]).is_some()
        };
        let is_narrowed = code.find(&["take", "skip", "filter", "slice"]).is_some() || code.top().any(is_slice);
        for row in rows(table) {
            let mut guards = self.guards.clone();
            guards.extend(is_narrowed.then_some(NARROWED));
            guards.extend(row.mentions(&["skip", "skipif", "xfail", "Skip"]).then_some(SKIPPED_ROW));
            let operands = vec![Value::of_row(row, &mut |name| self.lookup(name, 0))];
            self.checks.push(Check {
                relation: Relation::Row,
                holds: true,
                operands,
                guards,
                inner: Vec::new(),
                code: row,
            });
        }
    }

    fn simple(&mut self, code: &'t [Token]) -> bool {
        let bound = binding(code).filter(|_| code.at(0) != "assert");
        let function = match &bound {
            _ if matches!(code.at(0), "def" | "fn" | "function") => Some(code.at(1)),
            Some((names, value)) if is_function(value) => names.first().copied(),
            _ => None,
        };
        let is_uncalled = |name: &str| name == "_" || self.body.iter().filter(|token| token.is(name)).nth(1).is_none();
        let is_floating = code.at(0) == "expect" && code.find(&["rejects", "resolves"]).is_some();
        let guard = if function.is_some_and(is_uncalled) {
            Some(UNCALLED)
        } else if is_floating || matches!(code.at(0), "setTimeout" | "go") {
            Some(UNAWAITED)
        } else {
            code.find(&["catch_unwind"]).map(|_| CAUGHT)
        };
        if let Some(call) = code.find(&["forEach"]).filter(|call| *call > 1 && code.mentions(&["expect", "assert"])) {
            self.table(&code[..call - 1]);
        }
        self.guarded(guard, |walk| walk.expression(code));
        match bound {
            Some((names, value)) => {
                let value = self.value(value);
                let is_whole = names.len() == 1;
                for name in names {
                    let held = Value { is_data: value.is_data && is_whole, ..value.clone() };
                    self.variables.insert(name, held.held_by(name));
                }
            }
            // A method call feeds its arguments to the variable.
            None if code.at(1) == "." && self.variables.contains_key(code.at(0)) => {
                let arguments = self.value(&code[2..]);
                self.variables.entry(code.at(0)).and_modify(|variable| variable.absorb(&arguments));
            }
            None => {}
        }
        let otherwise = code.block().filter(|open| code.before(*open) == "else").map(|open| code.inside(open));
        leaves(code) || otherwise.is_some_and(leaves)
    }

    /// Always false: a function inside an expression returns only from itself.
    fn expression(&mut self, code: &'t [Token]) -> bool {
        let dialect = Dialect { language: self.source.language, message_first: self.source.has_old_junit };
        for (index, token) in code.top() {
            match token.kind {
                Kind::Open if token.is("{") => drop(self.block(code.inside(index))),
                Kind::Open => code.inside(index).items().into_iter().for_each(|item| _ = self.expression(item)),
                Kind::Word if matches!(code.before(index), "def" | "fn" | "function") => {}
                Kind::Word if self.helper_call(code, index) => {}
                Kind::Word => match claims::assertion(code, index, dialect) {
                    Some(claims) => self.record(claims, code),
                    None if code.at(index + 1) == "("
                        && sounds_like_a_check(&token.text)
                        && binding(code).is_none() =>
                    {
                        // A helper in the change that got this far was read, and checks nothing that we know.
                        let is_read = self.library.contains_key(token.text.as_str());
                        let relation = if is_read { Relation::Other } else { Relation::Call }(token.text.clone());
                        self.record(Claim::new(relation, true, &code.inside(index + 1).items()), code);
                    }
                    None => {}
                },
                _ => {}
            }
        }
        false
    }

    /// Whether a helper in the change is called here. If it checks anything, the call is recorded.
    fn helper_call(&mut self, code: &'t [Token], index: usize) -> bool {
        let open = index + 1 + usize::from(code.at(index + 1) == "!");
        let is_method = code.before(index) == "." && !matches!(code.before(index - 1), "self" | "this");
        let is_reachable = code.at(open) == "(" && (!is_method || code.at(index).starts_with("assert"));
        let Some(helpers) = self.library.get(code.at(index)).filter(|_| is_reachable) else { return false };
        let arguments = code.inside(open).items();
        let rank = |(source, helper): &&(&SourceFile, &Function)| {
            (source.path != self.source.path, parameter_names(helper, source.language).len() != arguments.len())
        };
        let Some(&(source, helper)) = helpers.iter().min_by_key(rank) else { return false };
        if self.depth >= MAX_DEPTH || self.calls >= MAX_CALLS {
            return false;
        }
        let mut walk = Walk { depth: self.depth + 1, calls: self.calls + 1, ..Walk::new(source, helper, self.library) };
        walk.guards.clone_from(&self.guards);
        for (name, argument) in parameter_names(helper, source.language).into_iter().zip(&arguments) {
            walk.variables.insert(name, self.value(argument));
        }
        walk.block(helper.body);
        self.calls = walk.calls;
        if walk.checks.is_empty() {
            return false;
        }
        self.record(Claim::new(Relation::Call(helper.name.clone()), true, &arguments), code);
        if let Some(call) = self.checks.last_mut() {
            call.inner = walk.checks;
        }
        true
    }
}

fn parameter_names<'t>(function: &Function<'t>, language: Language) -> Vec<&'t str> {
    let name = |parameter: &'t [Token]| match language {
        Language::Java => parameter.before(parameter.len()),
        _ => parameter.at(usize::from(parameter.at(0) == "mut")),
    };
    function.parameters.items().into_iter().filter(|parameter| !parameter.mentions(&["self"])).map(name).collect()
}

fn sounds_like_a_check(name: &str) -> bool {
    let rest = ["check", "verify", "expect"].iter().find_map(|prefix| name.strip_prefix(prefix));
    rest.is_some_and(|rest| rest.starts_with(|c: char| c == '_' || c.is_uppercase()) || name == "check")
}

/// The items of the longest literal list in an expression.
fn rows(code: &[Token]) -> Vec<&[Token]> {
    let is_list = |(index, token): &(usize, &Token)| match code.before(*index) {
        _ if token.kind != Kind::Open => false,
        "struct" => false,
        "of" | "asList" | "case" | "test_case" => true,
        before => *index == 0 || token.is("{") || matches!(before, "!" | "&" | "return" | "="),
    };
    let Some((open, _)) = code.top().filter(is_list).max_by_key(|(_, token)| token.span) else { return Vec::new() };
    if code.at(0).ends_with("case") { vec![code] } else { code.inside(open).items() }
}

fn is_function(value: &[Token]) -> bool {
    matches!(value.at(0), "|" | "||" | "func" | "function" | "lambda") || value.find(&["=>", "->"]).is_some()
}

fn is_constant(condition: &[Token]) -> bool {
    let condition =
        if condition.at(0) == "(" && condition.after(0).is_empty() { condition.inside(0) } else { condition };
    let is_fixed = |token: &Token| !token.is_word() || token.is_any(&["true", "false", "True", "False", "not", "None"]);
    condition.split_at_any(&["&&", "||", "and", "or"]).iter().any(|part| part.iter().all(is_fixed))
}

fn fails(statement: &[Token]) -> bool {
    statement.top().any(|(index, _)| claims::is_failure(statement, index))
}

fn swallows(handler: &[Token]) -> bool {
    let reacts = |index: usize| {
        let word = handler.at(index);
        claims::is_failure(handler, index) || matches!(word, "raise" | "throw" | "expect") || word.starts_with("assert")
    };
    !(0..handler.len()).any(reacts)
}

fn leaves(statement: &[Token]) -> bool {
    let is_exit = |(index, token): (usize, &Token)| match statement.before(index) {
        "." | "::" => {
            token.is_any(&["exit", "_exit", "Exit"])
                && matches!(statement.at(0), "os" | "sys" | "std" | "process" | "System")
        }
        _ => token.is_any(&["return", "continue", "break"]),
    };
    statement.top().any(is_exit)
}
