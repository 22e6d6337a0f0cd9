//! A live, read-only page on loopback, and the JSON routes behind it.

mod api;
mod diff;
mod events;
mod graph;
mod page;
mod timeline;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    thread,
};

use serde_json::json;
use tiny_http::{Header, Method, Request, Response, Server};

use crate::{
    error::{Cause, Context, Error, Failure, Result},
    model::base::ids::Digest,
    sys::{clock, git::Repo},
};

const HTML: &str = "text/html";
const JSON: &str = "application/json";

/// The parameters in a request's URL.
type Query = BTreeMap<String, String>;

/// The dashboard's server. It answers only requests that carry its token.
pub struct Dashboard {
    server: Server,
    token: String,
    address: SocketAddr,
}

impl Dashboard {
    /// Listens on loopback. Port 0 takes any that is free.
    pub fn listen(port: u16) -> Result<Self> {
        let server = Server::http((Ipv4Addr::LOCALHOST, port))
            .map_err(anyhow::Error::from_boxed)
            .context(format!("cannot listen on port {port}"))
            .map_err(|error| error.hint("choose another with --port, or leave that out"))?;
        let address = server.server_addr().to_ip().expect("it listens on an IP address");
        let token = format!("{}{}", clock::new_id(), clock::new_id());
        Ok(Self { server, token, address })
    }

    pub fn url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    /// Answers requests until the process ends. The page shows `default_campaign` unless its URL names another.
    pub fn serve(&self, repo: &Repo, default_campaign: Option<&str>) {
        thread::scope(|scope| {
            for request in self.server.incoming_requests() {
                scope.spawn(move || self.answer(repo, default_campaign, request));
            }
        });
    }

    fn answer(&self, repo: &Repo, default_campaign: Option<&str>, request: Request) {
        let url = request.url().to_owned();
        let (path, query) = url.split_once('?').unwrap_or((&url, ""));
        let query: Query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        if let Some((status, reason)) = self.refusal(&request, &query) {
            let error = Error::usage(reason).hint("use the URL that `git autopilot dashboard` printed");
            return respond_with_error(request, status, &error);
        }

        let (content_type, body) = match path {
            "/api/events" => return events::stream_changes(repo, request.into_writer()),
            "/" => {
                let campaign = query.get("campaign").map(String::as_str).or(default_campaign);
                (HTML, page::render(repo, campaign, &query, &self.token))
            }
            _ => (JSON, api::answer(repo, path, &query)),
        };
        match body {
            Ok(body) => respond(request, 200, content_type, body),
            Err(error) if error.cause == Cause::BadInput => respond_with_error(request, 404, &error),
            Err(error) => respond_with_error(request, 500, &error),
        }
    }

    /// Returns the HTTP status and the reason, if the request must be refused.
    fn refusal(&self, request: &Request, query: &Query) -> Option<(u16, &'static str)> {
        // A web page can point a name of its own at loopback, so the name counts. Any port will do, for a tunnel.
        let host = header(request, "Host").map(without_port);
        if !matches!(host, Some("127.0.0.1" | "localhost" | "[::1]")) {
            return Some((403, "the Host header does not name this machine"));
        }
        // Comparing digests takes the same time however much of the token is right.
        if given_token(request, query).map(Digest::of) != Some(Digest::of(&self.token)) {
            return Some((401, "the token is missing or wrong"));
        }
        if !matches!(request.method(), Method::Get | Method::Head) {
            return Some((405, "the dashboard is read-only"));
        }
        None
    }
}

fn header<'a>(request: &'a Request, name: &'static str) -> Option<&'a str> {
    let header = request.headers().iter().find(|header| header.field.equiv(name))?;
    Some(header.value.as_str())
}

fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    }
}

fn given_token<'a>(request: &'a Request, query: &'a Query) -> Option<&'a str> {
    match query.get("token") {
        Some(token) => Some(token),
        None => header(request, "Authorization")?.strip_prefix("Bearer "),
    }
}

fn respond_with_error(request: Request, status: u16, error: &Error) {
    respond(request, status, JSON, json!(Failure { error }).to_string());
}

fn respond(request: Request, status: u16, content_type: &str, body: String) {
    let headers = [
        ("Content-Type", format!("{content_type}; charset=utf-8")),
        ("Content-Security-Policy", page::content_policy()),
        ("Cache-Control", "no-store".into()),
        ("Referrer-Policy", "no-referrer".into()),
        ("X-Content-Type-Options", "nosniff".into()),
    ];
    let mut response = Response::from_string(body).with_status_code(status);
    for (name, value) in headers {
        if let Ok(header) = Header::from_bytes(name, value) {
            response.add_header(header);
        }
    }
    // A client that has gone away is no error.
    _ = request.respond(response);
}
