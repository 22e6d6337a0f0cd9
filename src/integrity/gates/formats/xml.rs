//! Reads the settings of a Maven `pom.xml`.

use roxmltree::{Document, Error, Node, ParsingOptions};

use super::{Pairs, key_below};

/// Elements that are nested deeper are not read, which keeps the stack and the keys bounded.
const MAX_DEPTH: usize = 64;

/// Bounds how often one file is parsed.
const MAX_UNDECLARED_NAMES: usize = 32;

/// Maven accepts prefixes that no `xmlns` declares, as in `<Xlint:all/>`, and HTML's entities, such as `&oslash;`.
/// XML does not, so each one that the parser reports is rewritten as plain text.
pub fn add_document(pairs: &mut Pairs, text: &str) -> Result<(), Error> {
    let mut text = text.trim_start().to_owned();
    let mut rewritten_names = 0;
    loop {
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        text = match Document::parse_with_options(&text, options) {
            Ok(document) => {
                add_element(pairs, "", document.root_element(), 0);
                return Ok(());
            }
            Err(error) if rewritten_names == MAX_UNDECLARED_NAMES => return Err(error),
            Err(Error::UnknownNamespace(prefix, _)) => text.replace(&format!("{prefix}:"), &format!("{prefix}-")),
            Err(Error::UnknownEntityReference(name, _)) => text.replace(&format!("&{name};"), &format!("&amp;{name};")),
            Err(error) => return Err(error),
        };
        rewritten_names += 1;
    }
}

fn add_element(pairs: &mut Pairs, parent_key: &str, element: Node, depth: usize) {
    if depth == MAX_DEPTH {
        return;
    }
    let key = key_below(parent_key, &name_in_keys(element));
    let value = text_of(element);
    if !value.is_empty() {
        pairs.push((key.clone(), value));
    }
    for child in element.children().filter(Node::is_element) {
        add_element(pairs, &key, child, depth + 1);
    }
}

/// A plugin goes by its `artifactId`, so that the settings of two plugins stay apart.
fn name_in_keys(element: Node) -> String {
    let name = element.tag_name().name();
    if name == "plugin"
        && let Some(artifact) = element.children().find(|child| child.has_tag_name("artifactId"))
    {
        return text_of(artifact);
    }
    name.to_owned()
}

/// A comment can cut an element's text into several nodes.
fn text_of(element: Node) -> String {
    let text: String = element.children().filter(Node::is_text).filter_map(|node| node.text()).collect();
    text.trim().to_owned()
}
