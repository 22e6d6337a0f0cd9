//! GitHub's GraphQL, for the two things that its other API lacks: ending a draft, and whether a thread is resolved.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::forge::{
    ForgeFailure, ForgeFailureKind, ForgeResult,
    api::{Api, Method, fit_for_a_message},
};

#[derive(Deserialize)]
struct GraphqlReply {
    data: Option<Value>,
    #[serde(default)]
    errors: Vec<ErrorReply>,
}

#[derive(Deserialize)]
struct ErrorReply {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
}

/// Returns the reply's data. GraphQL reports a failure in a reply whose status claims success.
pub fn call(api: &Api, query: &str, variables: Value) -> ForgeResult<Value> {
    let reply: GraphqlReply = api.send(Method::Post, "graphql", &json!({ "query": query, "variables": variables }))?;
    let Some(error) = reply.errors.first() else {
        return reply.data.ok_or_else(|| api.nonsense("graphql", "it has no data"));
    };
    let words = fit_for_a_message(&error.message);
    if words.starts_with("Something went wrong") || error.kind.as_deref() == Some("SERVICE_UNAVAILABLE") {
        return Err(ForgeFailure::down(format!("{} failed to answer a query: {words}", api.host())));
    }
    Err(ForgeFailure::new(
        ForgeFailureKind::Refused,
        format!("{} refused a query: {words}", api.host()),
        format!("check that your login may do this, or {}", api.login_hint()),
    ))
}
