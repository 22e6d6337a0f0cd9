//! Finds the JSON in a reply, and reads an implementer's or a planner's.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    model::{
        base::{
            scope,
            text::{clip, one_line},
        },
        campaign::{
            extension::{Draft, ItemAnswer},
            task::{Blocked, ImplementerReport},
        },
        evidence::{
            meta_problem::{Category, ProblemReport, ProblemSeverity, Reporter},
            scan::{Dimension, MAX_DIMENSIONS},
        },
        terms::{
            plan::{Decision, Plan, TaskKind, TaskSpec},
            role::Role,
        },
    },
    sys::redact::Redactor,
};

pub const MAX_BYTES: usize = 8 << 20;
pub const TOO_LONG: &str = "the reply is over the limit of 8 MiB";

/// The most that is stored of any one piece of an agent's text.
const MAX_TEXT_CHARS: usize = 2000;

const MAX_COMPLAINTS: usize = 5;

/// The last JSON object in a text. If that one is broken, an earlier one does not stand in for it,
/// and nothing is done to mend it: a repaired verdict could be one that nobody gave.
pub fn last_json(text: &str) -> Result<Value, String> {
    let mut last = Err(match text.trim() {
        "" => "the reply is empty".to_owned(),
        _ if text.len() > MAX_BYTES => TOO_LONG.to_owned(),
        _ => "the reply holds no JSON object".to_owned(),
    });
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let mut used = 1;
        if rest[1..].trim_start().chars().next().is_none_or(|next| next == '"') {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            match values.next() {
                Some(Ok(_)) if values.byte_offset() > MAX_BYTES => {
                    return Err(TOO_LONG.into());
                }
                Some(Ok(value)) => (last, used) = (Ok(value), values.byte_offset()),
                Some(Err(error)) if !error.is_eof() => {
                    let lines_before: usize = rest.split_inclusive('\n').take(error.line() - 1).map(str::len).sum();
                    used = rest.ceil_char_boundary((lines_before + error.column()).saturating_sub(1).max(1));
                    last = Err(format!("the JSON is not valid or is cut off ({error})"));
                }
                _ if text.len() > MAX_BYTES => return Err(TOO_LONG.into()),
                _ => return Err("the JSON is cut off".into()),
            }
        }
        rest = &rest[used..];
    }
    last
}

/// The JSON of a role's reply. What describes is redacted. A plan, a scope or a command stays as it was written.
pub fn json_of(role: Role, text: &str, redactor: &Redactor) -> Result<Value, String> {
    let written = last_json(text)?;
    if role == Role::Planner {
        if !redactor.secrets_in(&written).is_empty() {
            return Err("the reply holds a key or a password: name the variable or the file that has it instead".into());
        }
        return Ok(written);
    }
    let mut value = written.clone();
    redactor.json(&mut value);
    for key in ["needs_scope", "resume_when"] {
        if let Some(original) = written.get("blocked").and_then(|blocked| blocked.get(key)) {
            let is_safe = redactor.secrets_in(original).is_empty();
            value["blocked"][key] = if is_safe { original.clone() } else { Value::Null };
        }
    }
    Ok(value)
}

/// A word with its case and separators dropped.
pub fn plain(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The first of the named fields that is present, whatever its letter case.
pub fn field<'v>(object: &'v Value, names: &[&str]) -> Option<&'v Value> {
    let fields = object.as_object()?;
    let named = |name: &&str| fields.iter().find(|(key, value)| plain(key) == plain(name) && !value.is_null());
    names.iter().find_map(named).map(|(_, value)| value)
}

fn as_text(value: &Value) -> String {
    clip(value.as_str().map_or_else(|| value.to_string(), str::to_owned).trim(), MAX_TEXT_CHARS)
}

pub fn text(object: &Value, names: &[&str]) -> Option<String> {
    field(object, names).map(as_text).filter(|text| !text.is_empty())
}

fn texts(object: &Value, name: &str) -> Vec<String> {
    match field(object, &[name]) {
        Some(Value::Array(items)) => items.iter().take(20).map(as_text).collect(),
        Some(Value::Bool(_)) => Vec::new(),
        single => single.map(as_text).into_iter().collect(),
    }
}

/// An implementer need not reply, so nothing here can fail.
pub fn report(reply: &Value) -> ImplementerReport {
    let blocked = field(reply, &["blocked"]).and_then(|blocked| {
        let needs_scope = texts(blocked, "needs_scope");
        let reason = match blocked {
            Value::String(_) => text(reply, &["blocked"]),
            _ => text(blocked, &["reason"]),
        };
        let unexplained = *blocked == Value::Bool(true) || !needs_scope.is_empty();
        let reason = reason.or_else(|| unexplained.then(|| "it gave no reason".into()))?;
        Some(Blocked { reason, needs_scope, resume_when: text(blocked, &["resume_when"]) })
    });
    ImplementerReport { summary: text(reply, &["summary"]), assumptions: texts(reply, "assumptions"), blocked }
}

/// What any role says of this tool. A complaint with a gap is still worth having, so nothing here can fail.
pub fn complaints(reply: &Value) -> Vec<ProblemReport> {
    fn word<T: serde::de::DeserializeOwned>(item: &Value, name: &str) -> Option<T> {
        serde_json::from_value(plain(&text(item, &[name])?).into()).ok()
    }
    let complaint = |item: &Value| {
        let title = item.as_str().map(|_| as_text(item)).or_else(|| text(item, &["title", "symptom", "actual"]));
        Some(ProblemReport {
            category: word(item, "category").unwrap_or(Category::Protocol),
            severity: word(item, "severity").unwrap_or(ProblemSeverity::Minor),
            title: clip(&title.filter(|title| !title.is_empty())?, 200),
            expected: text(item, &["expected"]).unwrap_or_default(),
            actual: text(item, &["actual"]).unwrap_or_default(),
            command: text(item, &["command"]),
            exit_code: text(item, &["exit_code"]).and_then(|code| code.parse().ok()),
            excerpt: text(item, &["excerpt", "output_excerpt"]),
            notes: text(item, &["notes", "suggestion", "hypothesis"]),
            reporter: Reporter::Agent,
        })
    };
    let items = field(reply, &["meta_problems"]).and_then(Value::as_array).into_iter().flatten();
    items.filter_map(complaint).take(MAX_COMPLAINTS).collect()
}

/// A planner gives tasks, and never a charter, a protocol or invariants: those are a person's to write.
pub fn plan(reply: &Value) -> Result<Plan, String> {
    let reply = field(reply, &["plan"]).filter(|plan| plan.is_object()).unwrap_or(reply);
    field(reply, &["tasks"]).ok_or("it is not a plan: missing field `tasks`")?;
    let Draft { tasks, decisions, .. } = draft(reply)?;
    let constraints = field(reply, &["constraints"]).map(|given| typed(given.clone())).transpose()?.unwrap_or_default();
    Ok(Plan { constraints, decisions, tasks, ..Plan::default() })
}

pub fn draft(reply: &Value) -> Result<Draft, String> {
    let mut draft = known_fields::<Draft>(reply);
    let mut each = |list: &str, tidy: fn(&Value) -> Value| {
        draft.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().for_each(|item| *item = tidy(item));
    };
    each("decisions", known_fields::<Decision>);
    each("answers", known_fields::<ItemAnswer>);
    each("tasks", |task| {
        let mut task = known_fields::<TaskSpec>(task);
        task["imported"] = Value::Null;
        if let Some(kind) = task.get_mut("kind") {
            *kind = Some(Value::from(plain(&as_text(kind))))
                .filter(|kind| serde_json::from_value::<TaskKind>(kind.clone()).is_ok())
                .unwrap_or_default();
        }
        task
    });
    let draft: Draft = typed(draft)?;
    let mut patterns = draft.tasks.iter().flat_map(|task| &task.scope);
    match patterns.find(|pattern| scope::looks_like_a_list(pattern)) {
        Some(pattern) => {
            Err(format!("the scope `{}` has a comma: give each path as an item, or write [,]", clip(pattern, 200)))
        }
        None => Ok(draft),
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| format!("it is not a plan: {}", clip(&error.to_string(), 500)))
}

pub fn dimensions(reply: &Value) -> Result<Vec<Dimension>, String> {
    let items = field(reply, &["dimensions"]).and_then(Value::as_array).ok_or("`dimensions` is missing")?;
    let dimension = |item: &Value| {
        let get = |name| text(item, &[name]).ok_or_else(|| format!("in a dimension, `{name}` is missing"));
        Ok(Dimension { name: clip(&one_line(&get("name")?), 80), question: get("question")? })
    };
    match items.len() {
        1..=MAX_DIMENSIONS => items.iter().map(dimension).collect(),
        other => Err(format!("it gives {other} dimensions, and 1 to {MAX_DIMENSIONS} are needed")),
    }
}

/// People's plans may have no unknown keys, since those are typing errors. A planner's are passed over.
fn known_fields<T: schemars::JsonSchema>(object: &Value) -> Value {
    let schema = schemars::schema_for!(T);
    let names = schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    names.filter_map(|name| Some((name.clone(), field(object, &[name])?.clone()))).collect()
}
