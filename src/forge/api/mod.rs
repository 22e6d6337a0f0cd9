//! Calls to a forge's API, by whatever way they travel: replies, failures, whole lists and logs.

mod direct;
mod program;
mod reply;
#[cfg(test)]
pub mod scripted;

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::{
    direct::{Direct, LoginSource, get_without_login},
    program::{ForgeProgram, ThroughProgram, run_program},
    reply::{KeptBody, Reply, fit_for_a_message},
};
use super::{ForgeFailure, ForgeFailureKind, ForgeResult, failure::unless};
use crate::{model::base::text::plain, sys::files};

const MAX_PAGES: usize = 200;
const READS_OF_A_CHANGING_LIST: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Patch,
    Put,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Patch => "PATCH",
            Self::Put => "PUT",
        }
    }
}

pub struct ApiCall<'a> {
    pub method: Method,
    /// From the root of the API, with its query.
    pub path: &'a str,
    pub body: Option<&'a Value>,
    /// Set if only the end of the reply is wanted.
    pub is_for_a_log: bool,
}

/// A way to reach a forge with the person's login.
pub trait Transport {
    /// Returns the forge's reply, whatever its status.
    fn send(&self, call: &ApiCall) -> ForgeResult<Reply>;

    /// Says how a person logs in.
    fn login_hint(&self) -> String;
}

/// How a forge splits a list.
#[derive(Clone, Copy)]
pub enum Paging {
    /// A header says whether there is another page.
    ByHeader,
    /// Gitea's headers can leave a page out, so only an empty page ends a list.
    UntilEmpty,
}

pub struct Api {
    host: String,
    paging: Paging,
    transport: Box<dyn Transport>,
}

impl Api {
    pub fn new(host: &str, paging: Paging, transport: impl Transport + 'static) -> Self {
        Self { host: host.to_owned(), paging, transport: Box::new(transport) }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn login_hint(&self) -> String {
        self.transport.login_hint()
    }

    fn call(&self, call: &ApiCall) -> ForgeResult<Reply> {
        let reply = self.transport.send(call)?;
        tracing::debug!(method = call.method.name(), path = call.path, status = reply.status, "forge");
        match reply.failure(&self.host, call, &self.login_hint()) {
            Some(failure) => Err(failure),
            None => Ok(reply),
        }
    }

    fn read(&self, path: &str) -> ForgeResult<Reply> {
        self.call(&ApiCall { method: Method::Get, path, body: None, is_for_a_log: false })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> ForgeResult<T> {
        self.parse(path, &self.read(path)?.body)
    }

    pub fn exists(&self, path: &str) -> ForgeResult<bool> {
        Ok(unless(ForgeFailureKind::NotFound, self.read(path))?.is_some())
    }

    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> ForgeResult<T> {
        let reply = self.call(&ApiCall { method, path, body: Some(body), is_for_a_log: false })?;
        self.parse(path, &reply.body)
    }

    /// Sends something whose reply holds nothing that we need.
    pub fn post(&self, path: &str, body: &Value) -> ForgeResult<()> {
        self.send::<Value>(Method::Post, path, body).map(drop)
    }

    /// Returns the end of a log as plain text, or `None` if the forge has none or keeps it from us.
    pub fn log(&self, path: &str) -> ForgeResult<Option<String>> {
        match self.call(&ApiCall { method: Method::Get, path, body: None, is_for_a_log: true }) {
            Ok(reply) if reply.body.trim().is_empty() => Ok(None),
            Ok(reply) => Ok(Some(plain(files::with_plain_line_ends(&reply.body).as_bytes()))),
            Err(failure) if failure.is_about_the_call() => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// Reads every page of a list.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> ForgeResult<Vec<T>> {
        self.list_under(path, None)
    }

    /// Reads every page of a list that each reply has under this key.
    pub fn list_under<T: DeserializeOwned>(&self, path: &str, key: Option<&str>) -> ForgeResult<Vec<T>> {
        for _ in 0..READS_OF_A_CHANGING_LIST {
            let items = self.read_pages(path, key)?;
            // An item that moved to an earlier page was missed. It pushed another one on, which then came twice.
            if !has_an_id_twice(&items) {
                return self.convert(path, Value::Array(items));
            }
        }
        Err(ForgeFailure::down(format!("a list on {} kept changing while it was read", self.host)))
    }

    fn read_pages(&self, path: &str, key: Option<&str>) -> ForgeResult<Vec<Value>> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let size = match self.paging {
            Paging::ByHeader => "per_page=100",
            Paging::UntilEmpty => "limit=50",
        };
        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            let reply = self.read(&format!("{path}{separator}{size}&page={number}"))?;
            let page = self.items_of_page(path, &reply, key)?;
            let is_last = match self.paging {
                Paging::ByHeader => !reply.has_next_page(),
                Paging::UntilEmpty => page.is_empty(),
            };
            items.extend(page);
            if is_last {
                return Ok(items);
            }
        }
        Err(ForgeFailure::new(
            ForgeFailureKind::Refused,
            format!("a list on {} has more than {MAX_PAGES} pages: {}", self.host, without_query(path)),
            "use the forge's web page for this",
        ))
    }

    fn items_of_page(&self, path: &str, reply: &Reply, key: Option<&str>) -> ForgeResult<Vec<Value>> {
        let mut json: Value = self.parse(path, &reply.body)?;
        if let Some(key) = key {
            match json.get_mut(key) {
                Some(items) => json = items.take(),
                None => return Err(self.nonsense(path, format!("it has no `{key}`"))),
            }
        }
        // Gitea writes an empty list as `null`.
        let items: Option<Vec<Value>> = self.convert(path, json)?;
        Ok(items.unwrap_or_default())
    }

    fn parse<T: DeserializeOwned>(&self, path: &str, body: &str) -> ForgeResult<T> {
        if body.trim().is_empty() {
            return self.convert(path, Value::from(serde_json::Map::new()));
        }
        serde_json::from_str(body).map_err(|error| self.nonsense(path, error))
    }

    pub fn convert<T: DeserializeOwned>(&self, path: &str, json: Value) -> ForgeResult<T> {
        serde_json::from_value(json).map_err(|error| self.nonsense(path, error))
    }

    /// Describes a reply that cannot be what the forge meant to send, such as a proxy's login page.
    pub fn nonsense(&self, path: &str, reason: impl std::fmt::Display) -> ForgeFailure {
        let reason = fit_for_a_message(&reason.to_string());
        ForgeFailure::down(format!("the reply of {} to {} makes no sense: {reason}", self.host, without_query(path)))
    }
}

fn has_an_id_twice(items: &[Value]) -> bool {
    let mut seen = BTreeSet::new();
    items.iter().filter_map(|item| item.get("id")).any(|id| !seen.insert(id.to_string()))
}

fn without_query(path: &str) -> &str {
    path.split('?').next().unwrap_or(path)
}

/// Makes text one part of a path, or one value of a query. It also hides `{owner}` and `:id` from gh and glab, which
/// would replace them.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Encodes each part of a path, and keeps the slashes between them.
pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{scripted::Script, *};

    fn ids(api: &Api) -> ForgeResult<Vec<u64>> {
        Ok(api.list::<Value>("items")?.iter().map(|item| item["id"].as_u64().unwrap()).collect())
    }

    #[test]
    fn a_short_page_does_not_end_a_list() {
        let script = Script::default();
        script.json("GET items?limit=50&page=1", json!([{ "id": 1 }]));
        script.json("GET items?limit=50&page=2", json!([{ "id": 2 }]));
        script.json("GET items?limit=50&page=3", json!(null));
        assert_eq!(ids(&script.api(Paging::UntilEmpty)).unwrap(), [1, 2]);
    }

    #[test]
    fn a_page_that_cannot_be_read_fails_the_list() {
        for second_page in [Reply::of(502, &[], ""), Reply::of(200, &[], "<html>"), Reply::of(200, &[], "")] {
            let script = Script::default();
            script.reply("GET items?per_page=100&page=1", Reply::of(200, &[("X-Next-Page", "2")], r#"[{"id":1}]"#));
            script.reply("GET items?per_page=100&page=2", second_page);
            assert_eq!(ids(&script.api(Paging::ByHeader)).unwrap_err().kind, ForgeFailureKind::Down);
        }
    }

    #[test]
    fn a_list_that_shifted_between_its_pages_is_read_again() {
        let script = Script::default();
        script.json("GET items?limit=50&page=1", json!([{ "id": 2 }]));
        script.json("GET items?limit=50&page=1", json!([{ "id": 3 }]));
        script.json("GET items?limit=50&page=2", json!([{ "id": 2 }]));
        script.json("GET items?limit=50&page=3", json!([]));
        assert_eq!(ids(&script.api(Paging::UntilEmpty)).unwrap(), [3, 2]);
    }

    #[test]
    fn text_in_a_path_stays_text() {
        assert_eq!(encode("a/b c&d={owner}:id#é"), "a%2Fb%20c%26d%3D%7Bowner%7D%3Aid%23%C3%A9");
        assert_eq!(encode_path("autopilot/a?b"), "autopilot/a%3Fb");
    }
}
