//! Finds out which kind of forge a host runs, and where its web server is.
//!
//! Only the person's git config can override either. A committed file could otherwise send a token to another host.

use std::env;

use super::{
    ForgeKind,
    api::{self, ForgeProgram, Reply},
    remotes::{NamedRemote, RemoteUrl, UrlScheme},
};
use crate::{
    error::{Cause, Error, Result},
    model::base::ids::Digest,
    sys::{files, git::Repo, http},
};

const KIND_SETTING: &str = "autopilot.forge";
const URL_SETTING: &str = "autopilot.forgeUrl";

pub struct Server {
    pub kind: ForgeKind,
    pub host: String,
    /// Such as `https://example.com:8443`.
    pub origin: String,
    /// The folder of a forge that is not at the root of its host, without slashes at its ends.
    folder: String,
}

impl Server {
    pub fn of(repo: &Repo, remote: &RemoteUrl) -> Result<Self> {
        let configured_url = match setting(repo, URL_SETTING, remote)? {
            Some(text) => Some(checked_web_url(&text, remote)?),
            None => None,
        };
        let web = configured_url.as_ref().unwrap_or(remote);
        let giteas_folder = match &configured_url {
            Some(url) => url.path.as_str(),
            None => before_owner_and_name(remote),
        };

        let kind = match setting(repo, KIND_SETTING, remote)? {
            Some(name) => kind_named(&name)?,
            None => find_kind(repo, web, giteas_folder)?,
        };
        let folder = match kind {
            ForgeKind::GitLab if configured_url.is_none() => folder_known_to_glab(remote),
            _ => giteas_folder.to_owned(),
        };
        Ok(Self { kind, host: web.host.clone(), origin: web.origin(), folder })
    }

    /// Returns the address of the forge's front page, with no slash at its end.
    pub fn address(&self) -> String {
        join_folder(&self.origin, &self.folder)
    }

    /// Returns a repository's path as the forge names it.
    pub fn path_of(&self, remote: &NamedRemote) -> Result<String> {
        let mut path = remote.url.path.as_str();
        if remote.url.scheme != UrlScheme::Ssh {
            path = path.strip_prefix(&format!("{}/", self.folder)).unwrap_or(path);
        }
        let parts: Vec<&str> = path.split('/').collect();
        let has_right_length = parts.len() == 2 || (parts.len() > 2 && self.kind == ForgeKind::GitLab);
        if !has_right_length || parts.iter().any(|part| matches!(*part, "" | "." | "..")) {
            return Err(Error::usage(format!("the URL of the remote `{}` does not end in OWNER/NAME", remote.name))
                .hint(format!("give it the URL that the forge shows, with `git remote set-url {} URL`", remote.name)));
        }
        Ok(path.to_owned())
    }
}

/// Reads a setting that may be given for one host, as `autopilot.https://example.com.forge`.
fn setting(repo: &Repo, name: &str, remote: &RemoteUrl) -> Result<Option<String>> {
    let url = format!("{}/{}", remote.origin(), remote.path);
    repo.config(&["--get-urlmatch", name, &url])
}

fn checked_web_url(text: &str, remote: &RemoteUrl) -> Result<RemoteUrl> {
    let hint = format!("set it like `git config {URL_SETTING} https://git.example.com`");
    let Some(url) = RemoteUrl::parse(text).filter(|url| url.scheme != UrlScheme::Ssh) else {
        return Err(Error::usage(format!("{URL_SETTING} is not a web address")).hint(hint));
    };
    let git_is_unencrypted_too = remote.scheme == UrlScheme::Http && remote.host == url.host;
    if url.scheme == UrlScheme::Http && !git_is_unencrypted_too && !http::is_loopback(&url.host) {
        return Err(Error::usage(format!("{URL_SETTING} would send your token to {} unencrypted", url.host)).hint(hint));
    }
    Ok(url)
}

fn kind_named(name: &str) -> Result<ForgeKind> {
    match name.to_lowercase().as_str() {
        "github" => Ok(ForgeKind::GitHub),
        "gitlab" => Ok(ForgeKind::GitLab),
        "gitea" | "forgejo" => Ok(ForgeKind::Gitea),
        _ => Err(Error::usage(format!("{KIND_SETTING} is {name:?}, which is no kind of forge")).hint(name_the_kind())),
    }
}

fn name_the_kind() -> String {
    format!("run `git config {KIND_SETTING} KIND` with github, gitlab, gitea or forgejo")
}

/// Returns the main host and the kind of a public service, which may have more hosts for SSH.
pub fn hosted_service(host: &str) -> Option<(&'static str, ForgeKind)> {
    match host {
        "github.com" | "www.github.com" | "ssh.github.com" => Some(("github.com", ForgeKind::GitHub)),
        "gitlab.com" | "www.gitlab.com" | "altssh.gitlab.com" => Some(("gitlab.com", ForgeKind::GitLab)),
        "codeberg.org" => Some(("codeberg.org", ForgeKind::Gitea)),
        _ => None,
    }
}

fn find_kind(repo: &Repo, web: &RemoteUrl, giteas_folder: &str) -> Result<ForgeKind> {
    if let Some(kind) = kind_by_host_name(&web.host).or_else(|| kind_by_login(&web.host)) {
        return Ok(kind);
    }
    match kind_asked_now_or_earlier(repo, &web.origin(), giteas_folder)? {
        Some(kind) => Ok(kind),
        None => Err(Error::usage(format!("{} does not answer as GitHub, GitLab, Gitea or Forgejo does", web.origin()))
            .hint(format!("if it is one of them, {}, and set {URL_SETTING} to its address", name_the_kind()))),
    }
}

fn kind_by_host_name(host: &str) -> Option<ForgeKind> {
    if let Some((_, kind)) = hosted_service(host) {
        return Some(kind);
    }
    if host.ends_with(".ghe.com") {
        return Some(ForgeKind::GitHub);
    }
    kind_named(host.split('.').next()?).ok()
}

fn kind_by_login(host: &str) -> Option<ForgeKind> {
    if env::var("GH_HOST").is_ok_and(|name| name == host) || ForgeProgram::Gh.setting(host, "user").is_some() {
        return Some(ForgeKind::GitHub);
    }
    // The variable would make glab give this setting for any host.
    if env::var_os("GITLAB_API_HOST").is_none() && ForgeProgram::Glab.setting(host, "api_host").is_some() {
        return Some(ForgeKind::GitLab);
    }
    None
}

/// Falls back on the host's last answer, so that a watch can start while the forge is down.
fn kind_asked_now_or_earlier(repo: &Repo, origin: &str, giteas_folder: &str) -> Result<Option<ForgeKind>> {
    let file = repo.state_dir()?.join("forges").join(&*Digest::of(origin));
    match kind_by_asking(origin, giteas_folder) {
        Ok(kind) => {
            files::write_private(&file, serde_json::json!(kind).to_string())?;
            Ok(kind)
        }
        Err(error) => {
            let earlier = files::read_text(&file).unwrap_or_default();
            serde_json::from_str(&earlier).map(Some).map_err(|_| error)
        }
    }
}

/// Asks for routes that each kind answers in its own way, even to someone who is not logged in. No token is sent.
fn kind_by_asking(origin: &str, giteas_folder: &str) -> Result<Option<ForgeKind>> {
    let urls = [
        format!("{}/api/v1/version", join_folder(origin, giteas_folder)),
        format!("{origin}/api/v4/version"),
        format!("{origin}/api/v3/meta"),
    ];
    for url in urls {
        let reply = match api::get_without_login(&url) {
            Ok(reply) if reply.status < 500 && reply.status != 429 => reply,
            Ok(reply) => return Err(cannot_ask(format!("{origin} answered with HTTP {}", reply.status))),
            Err(failure) => return Err(cannot_ask(failure.error.message)),
        };
        if let Some(kind) = kind_that_sent(&reply) {
            return Ok(Some(kind));
        }
    }
    Ok(None)
}

fn cannot_ask(reason: String) -> Error {
    Error::new(Cause::Unreachable, reason)
        .hint(format!("run the command again when the forge is up, or set {URL_SETTING} if it has another address"))
}

fn kind_that_sent(reply: &Reply) -> Option<ForgeKind> {
    if reply.header("x-github-request-id").is_some() || reply.header("x-github-enterprise-version").is_some() {
        return Some(ForgeKind::GitHub);
    }
    let json: serde_json::Value = serde_json::from_str(&reply.body).unwrap_or_default();
    if reply.header("x-gitlab-meta").is_some() || json["message"] == "401 Unauthorized" {
        return Some(ForgeKind::GitLab);
    }
    // A Gitea that shows nothing to guests says so in these words.
    let wants_a_login = json["message"].as_str().is_some_and(|message| message.starts_with("Only signed in user"));
    if json["version"].is_string() || wants_a_login {
        return Some(ForgeKind::Gitea);
    }
    None
}

fn join_folder(origin: &str, folder: &str) -> String {
    if folder.is_empty() { origin.to_owned() } else { format!("{origin}/{folder}") }
}

/// Returns what comes before `OWNER/NAME` in the URL of a web server.
fn before_owner_and_name(remote: &RemoteUrl) -> &str {
    if remote.scheme == UrlScheme::Ssh {
        return "";
    }
    remote.path.rsplitn(3, '/').nth(2).unwrap_or_default()
}

/// A URL does not show where GitLab's folder ends and its groups begin, but glab has been told.
fn folder_known_to_glab(remote: &RemoteUrl) -> String {
    if before_owner_and_name(remote).is_empty() {
        return String::new();
    }
    if let Some(folder) = ForgeProgram::Glab.setting(&remote.host, "subfolder") {
        return folder.trim_matches('/').to_owned();
    }
    let api_host = ForgeProgram::Glab.setting(&remote.host, "api_host").unwrap_or_default();
    let (_host, folder) = api_host.split_once('/').unwrap_or_default();
    folder.trim_matches('/').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> RemoteUrl {
        RemoteUrl::parse(text).unwrap()
    }

    #[test]
    fn a_hosts_name_may_tell_its_kind() {
        for (host, kind) in [
            ("github.com", Some(ForgeKind::GitHub)),
            ("acme.ghe.com", Some(ForgeKind::GitHub)),
            ("gitlab.example.com", Some(ForgeKind::GitLab)),
            ("codeberg.org", Some(ForgeKind::Gitea)),
            ("forgejo.example.com", Some(ForgeKind::Gitea)),
            ("git.example.com", None),
            ("notgithub.com", None),
        ] {
            assert_eq!(kind_by_host_name(host), kind, "{host}");
        }
    }

    #[test]
    fn a_reply_to_a_guest_tells_the_kind() {
        for (reply, kind) in [
            (Reply::of(200, &[], r#"{"version":"1.25.5"}"#), Some(ForgeKind::Gitea)),
            (
                Reply::of(403, &[], r#"{"message":"Only signed in user is allowed to call APIs."}"#),
                Some(ForgeKind::Gitea),
            ),
            (Reply::of(401, &[], r#"{"message":"401 Unauthorized"}"#), Some(ForgeKind::GitLab)),
            (Reply::of(404, &[("X-GitHub-Request-Id", "1")], ""), Some(ForgeKind::GitHub)),
            (Reply::of(200, &[], "<html>Sign in</html>"), None),
        ] {
            assert_eq!(kind_that_sent(&reply), kind, "{}", reply.body);
        }
    }

    #[test]
    fn plain_http_is_only_for_loopback_or_a_remote_that_uses_it() {
        let over_ssh = url("git@example.com:team/app");
        let over_http = url("http://example.com/team/app");
        assert!(checked_web_url("https://web.example.com/git", &over_ssh).is_ok());
        assert!(checked_web_url("http://127.0.0.1:3000", &over_ssh).is_ok());
        assert!(checked_web_url("http://example.com:3000", &over_http).is_ok());
        assert!(checked_web_url("http://example.com", &over_ssh).is_err());
        assert!(checked_web_url("http://other.example.com", &over_http).is_err());
        assert!(checked_web_url("example.com", &over_ssh).is_err());
    }

    #[test]
    fn the_forges_folder_is_no_part_of_a_repositorys_path() {
        let path_of = |kind, folder: &str, text| {
            let server = Server { kind, host: String::new(), origin: String::new(), folder: folder.into() };
            server.path_of(&NamedRemote { name: "origin".into(), url: url(text) }).ok()
        };
        assert_eq!(before_owner_and_name(&url("https://example.com/a/b/team/app.git")), "a/b");
        assert_eq!(path_of(ForgeKind::Gitea, "a/b", "https://example.com/a/b/team/app").unwrap(), "team/app");
        assert_eq!(path_of(ForgeKind::Gitea, "git", "git@example.com:git/app").unwrap(), "git/app");
        assert_eq!(path_of(ForgeKind::GitLab, "lab", "https://example.com/lab/a/b/app").unwrap(), "a/b/app");
        assert_eq!(path_of(ForgeKind::GitHub, "", "https://example.com/app"), None);
        assert_eq!(path_of(ForgeKind::GitLab, "", "git@example.com:a/../app"), None);
    }
}
