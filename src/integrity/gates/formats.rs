//! Flattens a settings file of any format into pairs of a dotted key and one value. A list gives a pair for each item.

use serde_json::Value;

use crate::integrity::{
    paths::{self, Language},
    syntax::{Kind, Token, Tokens, lex, lex_gradle},
};

/// The many ways in which Gradle names a task.
const TASK_LOOKUPS: &[&str] = &["tasks", "named", "withType", "getByName", "configureEach", "configure"];

pub type Settings = Vec<(String, String)>;

/// A file that does not parse has no settings, so whatever it had shows as lost.
pub fn flatten(path: &str, text: &str) -> Settings {
    let mut settings = Settings::new();
    let (name, extension) = (paths::name(path), paths::extension(path));
    match extension {
        _ if extension == "toml" || path.ends_with(".cargo/config") => {
            tree(&mut settings, "", &toml::from_str(text).unwrap_or_default());
        }
        "yml" | "yaml" => tree(&mut settings, "", &serde_saphyr::from_str(text).unwrap_or_default()),
        "xml" => elements(&mut settings, text),
        "gradle" | "kts" => blocks(&mut settings, "", &lex_gradle(text)),
        // The script reader also takes JSON with comments.
        "json" | "jsonc" | "eslintrc" => objects(&mut settings, "", &lex(text, Language::JavaScript)),
        _ if Language::of(path) == Some(Language::JavaScript) => {
            objects(&mut settings, "", &lex(text, Language::JavaScript))
        }
        "py" => settings.push(("code".to_owned(), lex(text, Language::Python).spelled())),
        _ if name.ends_with("ignore") || matches!(extension, "config" | "opts" | "work") => {
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '/']));
            settings.extend(lines.map(|line| ("lines".to_owned(), line.to_owned())));
        }
        _ => sections(&mut settings, text),
    }
    settings
}

fn below(key: &str, name: &str) -> String {
    if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") }
}

fn tree(settings: &mut Settings, key: &str, value: &Value) {
    match value {
        Value::Object(members) => members.iter().for_each(|(name, member)| tree(settings, &below(key, name), member)),
        Value::Array(items) => items.iter().for_each(|item| match item["name"].as_str() {
            Some(name) => tree(settings, &below(key, name), item),
            None => tree(settings, key, item),
        }),
        Value::String(text) => settings.push((key.to_owned(), text.clone())),
        other => settings.push((key.to_owned(), other.to_string())),
    }
}

/// INI files, Java properties and `.npmrc`. Each section also gives a pair with no value.
fn sections(settings: &mut Settings, text: &str) {
    let (mut section, mut key) = ("", String::new());
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';'])) {
        if let Some(name) = line.trim_end().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name;
            key.clear();
            settings.push((below(section, ""), String::new()));
        } else if line.starts_with([' ', '\t']) && !key.is_empty() && !section.is_empty() {
            settings.push((key.clone(), line.trim().to_owned()));
        } else if let Some((name, value)) = line.split_once(['=', ':']).or_else(|| line.split_once(' ')) {
            key = below(section, name.trim());
            settings.extend(Some((key.clone(), value.trim().to_owned())).filter(|(_, value)| !value.is_empty()));
        }
    }
}

/// Every `name: value` and `config.name = value` in a script, however the object is exported.
fn objects(settings: &mut Settings, key: &str, code: &[Token]) {
    for item in code.split_at_any(&[",", ";"]) {
        let assigned =
            item.find(&["="]).filter(|equals| *equals > 2 && item.before(equals - 1) == "." && item.at(0) != "module");
        let (key, value) = match assigned.or((item.at(1) == ":").then_some(1)) {
            Some(separator) => (below(key, &item[separator - 1].text), item.after(separator)),
            None => (key.to_owned(), item),
        };
        let is_container = value.at(0) == "[" || value.mentions(&["{"]);
        if is_container {
            let groups = value.top().filter(|(_, token)| token.kind == Kind::Open);
            groups.for_each(|(open, _)| objects(settings, &key, value.inside(open)));
        } else if !key.is_empty() {
            settings.push((key, if let [only] = value { only.text.clone() } else { value.spelled() }));
        }
    }
}

/// Gradle: the key is the path of blocks and the statement's first names, and the value is the rest.
fn blocks(settings: &mut Settings, key: &str, code: &[Token]) {
    for statement in code.statements() {
        let head = &statement[..statement.block().unwrap_or(statement.len())];
        let is_block = head.len() < statement.len();
        let in_name = |(index, token): &(usize, &Token)| {
            is_block || token.is(".") || matches!(head.before(*index), "." if *index > 0) || *index == 0
        };
        let length = head.iter().enumerate().take_while(in_name).count();
        let names = head[..length].iter().filter(|token| matches!(token.kind, Kind::Word | Kind::Text));
        let names = names.filter(|token| !token.is_any(TASK_LOOKUPS)).take(16);
        let key =
            names.fold(key.to_owned(), |key, token| below(&key, if token.is("Test") { "test" } else { &token.text }));
        if is_block {
            let body = statement.inside(head.len());
            settings.push((key.clone(), if key.ends_with("onlyIf") { body.spelled() } else { String::new() }));
            blocks(settings, &key, body);
        } else {
            let mut values = head[length..].iter().filter(|t| matches!(t.kind, Kind::Word | Kind::Text)).peekable();
            settings.extend(values.peek().is_none().then(|| (key.clone(), String::new())));
            settings.extend(values.map(|token| (key.clone(), token.text.clone())));
        }
    }
}

/// XML. A Maven plugin's `artifactId` becomes part of the keys below it.
fn elements(settings: &mut Settings, text: &str) {
    let uncommented = text.split("<!--").enumerate().map(|(n, part)| match n {
        0 => part,
        _ => part.split_once("-->").map_or("", |(_, rest)| rest),
    });
    let text: String = uncommented.collect();
    // The name of each open element, and where the settings below it start.
    let mut open: Vec<(&str, usize)> = Vec::new();
    for (tag, content) in text.split('<').filter_map(|piece| piece.split_once('>')) {
        if tag.starts_with('/') {
            let Some((name, start)) = open.pop() else { continue };
            let artifact = settings[start..].iter().find(|(key, _)| name == "plugin" && key == "artifactId");
            let name = artifact.map_or(name, |(_, artifact)| artifact).to_owned();
            for (key, _) in &mut settings[start..] {
                *key = if key.is_empty() { name.clone() } else { below(&name, key) };
            }
        } else if !tag.starts_with(['?', '!']) && !tag.ends_with('/') && open.len() < 64 {
            open.push((tag.split_whitespace().next().unwrap_or_default(), settings.len()));
            settings.extend(Some((String::new(), content.trim().to_owned())).filter(|(_, value)| !value.is_empty()));
        }
    }
}
