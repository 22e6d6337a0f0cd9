//! Calls that we send ourselves, for a forge that has no program to hold the person's login.

use std::{cell::RefCell, io};

use base64::{Engine, prelude::BASE64_STANDARD};
use ureq::{
    Agent,
    http::{Request, Uri},
};

use super::{ApiCall, KeptBody, Method, Reply, Transport, fit_for_a_message};
use crate::{
    forge::{ForgeFailure, ForgeResult},
    sys::{http, redact::Redactor},
};

/// Where a token comes from.
pub trait LoginSource {
    /// Returns a user's name, which may be empty, and their token or password.
    fn find(&self) -> ForgeResult<(String, String)>;

    fn hint(&self) -> String;
}

pub struct Direct {
    client: Agent,
    /// The root of the API, with a slash at its end. The token goes to no address outside it.
    root: String,
    source: Box<dyn LoginSource>,
    login: RefCell<Option<(String, String)>>,
}

impl Direct {
    pub fn new(root: String, source: impl LoginSource + 'static) -> Self {
        Self { client: http::client(), root, source: Box::new(source), login: RefCell::default() }
    }

    fn send_as(&self, (user, secret): &(String, String), call: &ApiCall) -> ForgeResult<Reply> {
        // This form takes a token as well as a password, and git's helpers do not say which they hold.
        let encoded = BASE64_STANDARD.encode(format!("{user}:{secret}"));
        let authorization = format!("Basic {encoded}");

        let mut reply = exchange(&self.client, &format!("{}{}", self.root, call.path), call, Some(&authorization))?;
        if call.method == Method::Get
            && let Some(url) = new_address_within(&self.root, &reply)
        {
            reply = exchange(&self.client, &url, call, Some(&authorization))?;
        }
        // Gitea repeats a token that it does not know.
        if !reply.is_success() || call.is_for_a_log {
            reply.body = Redactor::knowing([secret.as_str(), &encoded].into_iter()).text(&reply.body);
        }
        Ok(reply)
    }
}

impl Transport for Direct {
    fn send(&self, call: &ApiCall) -> ForgeResult<Reply> {
        let earlier_login = self.login.borrow().clone();
        if let Some(login) = &earlier_login {
            let reply = self.send_as(login, call)?;
            // A helper's token may last only an hour, and the helper then has a new one.
            if reply.status != 401 {
                return Ok(reply);
            }
        }
        let login = self.source.find()?;
        self.login.replace(Some(login.clone()));
        self.send_as(&login, call)
    }

    fn login_hint(&self) -> String {
        self.source.hint()
    }
}

/// Returns the address to which a renamed repository's route has moved, if it is in the same API.
fn new_address_within(root: &str, reply: &Reply) -> Option<String> {
    if !(300..400).contains(&reply.status) {
        return None;
    }
    let location = reply.header("location")?;
    let root_path = root.parse::<Uri>().ok()?.path().to_owned();
    let route = location.strip_prefix(root).or(location.strip_prefix(&root_path))?;
    Some(format!("{root}{route}"))
}

pub fn get_without_login(url: &str) -> ForgeResult<Reply> {
    exchange(&http::client(), url, &ApiCall { method: Method::Get, path: "", body: None, is_for_a_log: false }, None)
}

fn exchange(client: &Agent, url: &str, call: &ApiCall, authorization: Option<&str>) -> ForgeResult<Reply> {
    let mut request = Request::builder().method(call.method.name()).uri(url).header("Content-Type", "application/json");
    if let Some(authorization) = authorization {
        request = request.header("Authorization", authorization);
    }
    let host = request.uri_ref().and_then(Uri::host).unwrap_or("the forge").to_owned();
    let no_answer = |error: &dyn std::fmt::Display| {
        ForgeFailure::down(format!("{host} did not answer: {}", fit_for_a_message(&error.to_string())))
    };

    let body = call.body.map(ToString::to_string).unwrap_or_default();
    let request = request.body(body).map_err(|error| no_answer(&error))?;
    let mut settings = client.configure_request(request).max_redirects(0);
    // A proxy would carry the token off this machine, and unencrypted.
    if http::is_loopback(&host) {
        settings = settings.proxy(None);
    }
    let mut response = client.run(settings.build()).map_err(|error| no_answer(&error))?;

    let mut reply = Reply::with_status(response.status().as_u16());
    for (name, value) in response.headers() {
        reply.add_header(name.as_str(), value.to_str().unwrap_or_default());
    }
    let mut body = KeptBody::new(call.is_for_a_log);
    io::copy(&mut response.body_mut().as_reader(), &mut body).map_err(|error| no_answer(&error))?;
    reply.body = body.finish(&host)?;
    Ok(reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_follows_no_redirect_out_of_the_api() {
        let root = "https://example.com/git/api/v1/";
        let follow = |location| new_address_within(root, &Reply::of(307, &[("Location", location)], ""));
        let moved = Some(format!("{root}repos/team/new"));
        assert_eq!(follow("/git/api/v1/repos/team/new"), moved);
        assert_eq!(follow("https://example.com/git/api/v1/repos/team/new"), moved);
        assert_eq!(follow("http://example.com/git/api/v1/repos/team/new"), None);
        assert_eq!(follow("https://example.com.example.org/git/api/v1/repos"), None);
        assert_eq!(follow("//example.org/git/api/v1/repos"), None);
    }
}
