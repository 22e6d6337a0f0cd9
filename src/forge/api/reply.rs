//! A forge's reply, and what its status means.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use super::{ApiCall, without_query};
use crate::{
    forge::{ForgeFailure, ForgeFailureKind, ForgeResult},
    model::base::{
        text::{clip, one_line},
        time::Period,
    },
    sys::{clock, redact::Redactor},
};

const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_LOG_BYTES: usize = 64 << 10;

/// GitHub asks for this pause when it names none.
const USUAL_PAUSE_SECONDS: i64 = 60;
/// No forge counts over more than an hour, so a longer pause comes from a wrong clock.
const LONGEST_PAUSE_SECONDS: i64 = 3600;

/// Words in a 403 that blame the token, and not the account's rights.
const UNFIT_TOKEN: [&str; 4] = ["required scope", "insufficient_scope", "only signed in user", "saml enforcement"];

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    headers: BTreeMap<String, String>,
    pub body: String,
}

impl Reply {
    pub fn with_status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    #[cfg(test)]
    pub fn of(status: u16, headers: &[(&str, &str)], body: &str) -> Self {
        let mut reply = Self { body: body.to_owned(), ..Self::with_status(status) };
        for (name, value) in headers {
            reply.add_header(name, value);
        }
        reply
    }

    pub fn add_header(&mut self, name: &str, value: &str) {
        self.headers.insert(name.to_lowercase(), value.trim().to_owned());
    }

    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub(super) fn has_next_page(&self) -> bool {
        let has_link = self.header("link").is_some_and(|links| links.contains("rel=\"next\""));
        has_link || self.header("x-next-page").is_some_and(|number| !number.is_empty())
    }

    pub(super) fn failure(&self, host: &str, call: &ApiCall, login_hint: &str) -> Option<ForgeFailure> {
        let words = self.explanation();
        if self.is_rate_limit(&words) {
            let pause = self.pause_asked_for(clock::now().0);
            return Some(ForgeFailure::new(
                ForgeFailureKind::RateLimited(pause),
                format!("the rate limit of {host} is reached"),
                format!("run the command again in {}", Period(pause)),
            ));
        }
        if self.is_success() {
            return None;
        }

        let what = format!("{} {}", call.method.name(), without_query(call.path));
        let said = match words.as_str() {
            "" => format!("HTTP {}", self.status),
            words => format!("HTTP {}: {words}", self.status),
        };
        let blames_the_token = UNFIT_TOKEN.iter().any(|sign| words.to_lowercase().contains(sign));
        Some(match self.status {
            401 | 403 if self.status == 401 || blames_the_token => ForgeFailure::new(
                ForgeFailureKind::NoLogin,
                format!("{host} does not accept your login ({said})"),
                login_hint,
            ),
            404 | 410 => ForgeFailure::new(
                ForgeFailureKind::NotFound,
                format!("{host} has nothing at {} ({said})", without_query(call.path)),
                "check that it exists, and that your login may see it",
            ),
            300..400 => ForgeFailure::new(
                ForgeFailureKind::Refused,
                format!("{host} sends {what} to another address ({said})"),
                "if the repository has moved, give the remote its new URL with `git remote set-url`",
            ),
            400..500 if self.status != 408 => ForgeFailure::new(
                ForgeFailureKind::Refused,
                format!("{host} refused {what} ({said})"),
                "check on the forge's web page that your account may do this, and run the command again",
            ),
            _ => ForgeFailure::down(format!("{host} is down, or failed to answer {what} ({said})")),
        })
    }

    fn is_rate_limit(&self, words: &str) -> bool {
        match self.status {
            429 => true,
            403 => self.header("retry-after").is_some() || words.to_lowercase().contains("rate limit"),
            // GitHub's GraphQL reports its limit in a reply that claims success.
            200 => self.is_out_of_calls() && words.to_lowercase().contains("rate limit"),
            _ => false,
        }
    }

    fn is_out_of_calls(&self) -> bool {
        self.header("x-ratelimit-remaining").or(self.header("ratelimit-remaining")) == Some("0")
    }

    fn pause_asked_for(&self, now: jiff::Timestamp) -> Duration {
        let mut seconds = None;
        if let Some(retry_after) = self.header("retry-after") {
            let date = jiff::fmt::rfc2822::parse(retry_after).ok();
            seconds = retry_after.parse().ok().or(date.map(|date| date.timestamp().as_second() - now.as_second()));
        }
        if seconds.is_none()
            && self.is_out_of_calls()
            && let Some(reset) = self.header("x-ratelimit-reset").or(self.header("ratelimit-reset"))
            && let Ok(reset) = reset.parse::<i64>()
        {
            seconds = Some(reset.saturating_sub(now.as_second()));
        }
        Duration::from_secs(seconds.unwrap_or(USUAL_PAUSE_SECONDS).clamp(1, LONGEST_PAUSE_SECONDS).unsigned_abs())
    }

    /// Returns what the forge says went wrong. A page of HTML says nothing that is worth showing.
    fn explanation(&self) -> String {
        if self.is_success() && !self.is_out_of_calls() {
            return String::new();
        }
        let Ok(json) = serde_json::from_str::<Value>(&self.body) else {
            let is_plain_text = !self.is_success() && !self.body.trim_start().starts_with('<');
            return if is_plain_text { fit_for_a_message(&self.body) } else { String::new() };
        };
        let mut sentences = Vec::new();
        for key in ["message", "errors", "error", "error_description"] {
            collect_sentences(&json[key], &mut sentences);
        }
        fit_for_a_message(&sentences.join("; "))
    }
}

fn collect_sentences(json: &Value, sentences: &mut Vec<String>) {
    match json {
        Value::Null => {}
        Value::String(text) => sentences.push(text.clone()),
        Value::Array(items) => {
            for item in items {
                collect_sentences(item, sentences);
            }
        }
        Value::Object(fields) if fields.contains_key("message") => collect_sentences(&fields["message"], sentences),
        other => sentences.push(other.to_string()),
    }
}

/// Returns another program's words as one short line with no secret in it.
pub fn fit_for_a_message(words: &str) -> String {
    clip(&one_line(&Redactor::new([]).text(words)), 300)
}

/// Collects a reply's body in bounded memory.
pub struct KeptBody {
    bytes: Vec<u8>,
    limit: usize,
    is_a_log: bool,
    is_cut: bool,
}

impl KeptBody {
    pub fn new(is_a_log: bool) -> Self {
        let limit = if is_a_log { MAX_LOG_BYTES } else { MAX_REPLY_BYTES };
        Self { bytes: Vec::new(), limit, is_a_log, is_cut: false }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.bytes.len() > 2 * self.limit {
            self.cut_to_the_limit();
        }
    }

    fn cut_to_the_limit(&mut self) {
        let excess = self.bytes.len().saturating_sub(self.limit);
        self.bytes.drain(..excess);
        self.is_cut |= excess > 0;
    }

    /// Returns the whole of a reply, or the last whole lines of a log.
    pub fn finish(mut self, host: &str) -> ForgeResult<String> {
        self.cut_to_the_limit();
        let text = String::from_utf8_lossy(&self.bytes);
        if !self.is_cut {
            return Ok(text.into_owned());
        }
        if !self.is_a_log {
            return Err(ForgeFailure::down(format!("{host} sent a reply of more than {} MiB", self.limit >> 20)));
        }
        // The first line may be the end of a secret, which would no longer be recognised.
        let (_, whole_lines) = text.split_once('\n').unwrap_or_default();
        Ok(format!("[the start of the log is left out]\n{whole_lines}"))
    }
}

impl std::io::Write for KeptBody {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{ForgeFailureKind::*, *};
    use crate::forge::api::Method;

    fn failure_of(reply: &Reply) -> Option<ForgeFailure> {
        let call = ApiCall { method: Method::Post, path: "pulls?page=1", body: None, is_for_a_log: false };
        reply.failure("example.com", &call, "log in")
    }

    #[test]
    fn each_status_has_its_kind_and_a_next_step() {
        let seconds = |count| RateLimited(Duration::from_secs(count));
        let spent = [("X-RateLimit-Remaining", "0")];
        for (reply, kind) in [
            (Reply::of(429, &[("Retry-After", "7")], "Retry later"), seconds(7)),
            (Reply::of(403, &[], r#"{"message":"You have exceeded a secondary rate limit."}"#), seconds(60)),
            (Reply::of(200, &spent, r#"{"errors":[{"message":"API rate limit exceeded"}]}"#), seconds(60)),
            (Reply::of(401, &[], r#"{"message":"Bad credentials"}"#), NoLogin),
            (Reply::of(403, &[], r#"{"error":"insufficient_scope"}"#), NoLogin),
            (Reply::of(403, &[], r#"{"message":"Must have push access"}"#), Refused),
            (Reply::of(307, &[], ""), Refused),
            (Reply::of(404, &[], ""), NotFound),
            (Reply::of(408, &[], ""), Down),
            (Reply::of(502, &[], "<html>Bad gateway</html>"), Down),
        ] {
            let failure = failure_of(&reply).unwrap();
            assert_eq!(failure.kind, kind, "{reply:?}");
            assert!(failure.error.hint.is_some());
        }
        assert!(failure_of(&Reply::of(200, &spent, r#"{"title":"Add a rate limit"}"#)).is_none());
    }

    #[test]
    fn a_refusal_is_given_in_the_forges_words() {
        let body = r#"{"message":"Validation Failed","errors":[{"code":"custom","message":"No commits\nbetween"}]}"#;
        assert_eq!(
            failure_of(&Reply::of(422, &[], body)).unwrap().error.message,
            "example.com refused POST pulls (HTTP 422: Validation Failed; No commits between)"
        );
    }

    #[test]
    fn the_pause_is_the_one_that_the_forge_names() {
        let now = jiff::Timestamp::from_second(1_000_000_000).unwrap();
        let reset_at = |time| [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", time)];
        for (headers, seconds) in [
            (&[("retry-after", "Sun, 09 Sep 2001 01:47:10 GMT")][..], 30),
            (&reset_at("1000000900"), 900),
            (&reset_at("5"), 1),
            (&reset_at("2000000000"), 3600),
            (&[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1000000900")], 60),
        ] {
            assert_eq!(Reply::of(429, headers, "").pause_asked_for(now).as_secs(), seconds, "{headers:?}");
        }
    }

    #[test]
    fn a_long_log_keeps_its_last_whole_lines() {
        let mut body = KeptBody::new(true);
        for number in 0..100_000 {
            body.add(format!("line {number}\n").as_bytes());
        }
        let log = body.finish("example.com").unwrap();
        assert!(log.starts_with("[the start of the log is left out]\nline 9"), "{}", &log[..60]);
        assert!(log.ends_with("line 99999\n") && log.len() < MAX_LOG_BYTES + 100);
    }
}
