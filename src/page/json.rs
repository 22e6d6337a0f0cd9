//! JSON as this machine's user sees it, with private text in place of its marks.

use serde::Serialize;
use serde_json::json;

use crate::{
    model::base::text::{harmless_json, pretty},
    sys::private_text,
};

/// Returns the value as an indented document that ends in a line break.
pub fn pretty_json(value: &impl Serialize) -> String {
    pretty(&private_text::revealed(json!(value)))
}

/// Returns the value on one line, with no line break at its end.
pub fn one_line_json(value: &impl Serialize) -> String {
    harmless_json(&private_text::revealed(json!(value)).to_string())
}
