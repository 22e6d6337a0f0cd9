//! The JSON Schema of a judge's reply, for programs that can enforce one.

use serde_json::{Value, json};

use crate::model::terms::role::Role;

/// Returns the shape of a role's reply, if it has a fixed one.
pub fn schema_for(role: Role) -> Option<Value> {
    let string = json!({ "type": "string" });
    if role == Role::Framer {
        let perspective = json!({ "invariant": string, "name": string, "question": string });
        return Some(object(json!({ "perspectives": list_of(perspective) })));
    }
    // An example's files are keyed by their paths, which providers' strict modes cannot describe.
    if !role.judges() || role == Role::Examiner {
        return None;
    }

    let met = json!({ "anyOf": [{ "type": "boolean" }, one_of(&["unverified"])] });
    let criterion = json!({ "id": string, "evidence": string, "met": met });
    let resolution = json!({ "id": string, "evidence": string, "status": one_of(&["fixed", "open", "invalid"]) });
    let finding = json!({
        "severity": one_of(&["P0", "P1", "P2", "P3"]),
        "category": string,
        "path": { "type": ["string", "null"] },
        "line": { "type": ["integer", "null"] },
        "problem": string,
        "evidence": string,
        "fix": string,
    });
    let mut properties = json!({
        "criteria": list_of(criterion),
        "resolutions": list_of(resolution),
        "findings": list_of(finding),
        "summary": string,
        "verdict": one_of(&["pass", "fail"]),
    });
    if role.sits_on_a_panel() {
        properties["root_cause"] = json!({ "type": ["string", "null"] });
        properties["confidence"] = json!({ "type": "number" });
    }
    Some(object(properties))
}

/// Describes an object with exactly these properties. Providers' strict modes need every key to be required.
fn object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn list_of(properties: Value) -> Value {
    json!({ "type": "array", "items": object(properties) })
}

fn one_of(words: &[&str]) -> Value {
    json!({ "type": "string", "enum": words })
}
