//! A live, read-only page on loopback, and the JSON routes behind it.

mod diff;
mod graph;
mod page;
mod timeline;

use std::{
    collections::BTreeMap,
    io::Write,
    net::{Ipv4Addr, SocketAddr},
    thread,
    time::Duration,
};

use serde::Serialize;
use serde_json::json;
use tiny_http::{Header, Method, Request, Response, Server};

use crate::{
    campaign::requests,
    error::{Cause, Context, Error, Failure, Result},
    knowledge::listing,
    model::{
        base::{ids::Digest, text::pretty},
        evidence::finding::ranked,
    },
    status::{Status, approval_screen::ApprovalScreen, list::Listing, log::Timeline, report, show::Findings, unlocks},
    store::{
        self,
        campaigns::{self, Purpose},
        log::has_driver,
    },
    sys::{clock, git::Repo, private_text},
    usage,
};

const INTERVAL: Duration = Duration::from_millis(300);
/// A comment is sent after this many quiet intervals, so that a closed page is noticed.
const QUIET_INTERVALS: u32 = 30;

type Query = BTreeMap<String, String>;

pub struct Dashboard {
    server: Server,
    token: String,
    address: SocketAddr,
}

impl Dashboard {
    /// Port 0 takes any that is free.
    pub fn listen(port: u16) -> Result<Self> {
        let server = Server::http((Ipv4Addr::LOCALHOST, port))
            .map_err(anyhow::Error::from_boxed)
            .context(format!("cannot listen on port {port}"));
        let server = server.map_err(|error| error.hint("choose another with --port, or leave that out"))?;
        let address = server.server_addr().to_ip().expect("it listens on an IP address");
        Ok(Self { server, token: format!("{}{}", clock::new_id(), clock::new_id()), address })
    }

    pub fn url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    /// `campaign` is the one to show first.
    pub fn serve(&self, repo: &Repo, campaign: Option<&str>) {
        thread::scope(|scope| {
            for request in self.server.incoming_requests() {
                scope.spawn(move || self.answer(repo, campaign, request));
            }
        });
    }

    fn answer(&self, repo: &Repo, campaign: Option<&str>, request: Request) {
        let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
        let query: Query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let (path, wanted) = (path.to_owned(), query.get("campaign").map(String::as_str).or(campaign));
        let outcome = self.admit(&request, &query).and_then(|()| match path.as_str() {
            "/api/events" => Ok(None),
            "/" => {
                page::render(repo, wanted, &query, &self.token).map(|page| Some(("text/html", page))).map_err(with_code)
            }
            _ => route(repo, &path, &query).map(|json| Some(("application/json", json))).map_err(with_code),
        });
        let (code, kind, body) = match outcome {
            Ok(None) => return push_changes(repo, request.into_writer()),
            Ok(Some((kind, body))) => (200, kind, body),
            Err((code, error)) => (code, "application/json", json!(Failure { error: &error }).to_string()),
        };
        let headers = [
            ("Content-Type", format!("{kind}; charset=utf-8")),
            ("Content-Security-Policy", page::content_policy()),
            ("Cache-Control", "no-store".into()),
            ("Referrer-Policy", "no-referrer".into()),
            ("X-Content-Type-Options", "nosniff".into()),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| Header::from_bytes(name, value).ok());
        _ = request.respond(headers.fold(Response::from_string(body).with_status_code(code), Response::with_header));
    }

    /// A web page can point a name of its own at loopback, so the name counts. Any port will do, for a tunnel.
    fn admit(&self, request: &Request, query: &Query) -> Result<(), (u16, Error)> {
        let header =
            |name| request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.as_str());
        let host = header("Host")
            .map(|host| host.rsplit_once(':').filter(|it| it.1.parse::<u16>().is_ok()).map_or(host, |it| it.0));
        let token = query.get("token").map(String::as_str).or_else(|| header("Authorization")?.strip_prefix("Bearer "));
        let refusal = |code, message: &str| {
            Err((code, Error::usage(message).hint("use the URL that `git autopilot dashboard` printed")))
        };
        if !matches!(host, Some("127.0.0.1" | "localhost" | "[::1]")) {
            refusal(403, "the Host header does not name this machine")
        } else if token.map(Digest::of) != Some(Digest::of(&self.token)) {
            // Comparing digests takes the same time however much of the token is right.
            refusal(401, "the token is missing or wrong")
        } else if !matches!(request.method(), Method::Get | Method::Head) {
            refusal(405, "the dashboard is read-only")
        } else {
            Ok(())
        }
    }
}

fn with_code(error: Error) -> (u16, Error) {
    (if error.cause == Cause::BadInput { 404 } else { 500 }, error)
}

fn route(repo: &Repo, path: &str, query: &Query) -> Result<String> {
    fn body(value: impl Serialize) -> Result<String> {
        Ok(pretty(&private_text::revealed(json!(value))))
    }
    let unknown = || Error::usage(format!("there is no route {path}"));
    let (id, part) = match path.split('/').collect::<Vec<_>>()[..] {
        ["", "api", "campaigns"] => return body(Listing::of(repo)?),
        ["", "api", "pitfalls"] => return body(listing::pitfalls(repo)?.only_open()),
        ["", "api", "campaigns", id] => (id, "status"),
        ["", "api", "campaigns", id, part] => (id, part),
        _ => return Err(unknown()),
    };
    let campaign = &requests::foreseen(repo, Some(id), Purpose::Look)?.ok_or_else(unknown)?;
    let history = || campaigns::history(repo, campaign.id());
    match part {
        "status" => body(Status::of(repo, campaign)),
        "plan" => body(ApprovalScreen::of(campaign, has_driver(repo, campaign.id()), unlocks::of(repo, campaign)?)),
        "findings" => body(Findings { findings: ranked(campaign.findings.values()) }),
        "report" => body(report::of(repo, campaign)),
        "log" => body(Timeline { campaign: campaign.id().clone(), steps: history()?.steps }),
        "usage" => body(usage::account(&history()?, None)),
        "diff" => body(diff::raw(repo, campaign, query)?),
        _ => Err(unknown()),
    }
}

/// Server-sent events: one at once, and one each time that anything changes.
fn push_changes(repo: &Repo, mut stream: impl Write) {
    let mut send = |text: &str| stream.write_all(text.as_bytes()).and_then(|()| stream.flush()).is_ok();
    let mut is_open = send(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n",
    );
    let (mut known, mut quiet) = (None, 0);
    while is_open {
        match store::pulse(repo).ok().filter(|pulse| Some(pulse) != known.as_ref()) {
            Some(pulse) => is_open = send(&format!("event: change\ndata: {}\n\n", known.insert(pulse))),
            None if quiet % QUIET_INTERVALS == 0 => is_open = send(":\n\n"),
            None => {}
        }
        quiet += 1;
        thread::sleep(INTERVAL);
    }
}
