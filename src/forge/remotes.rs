//! Which remotes lead to the forge, and what their URLs say.

use gix_url::Scheme;

use crate::{
    error::{Error, Result},
    sys::{
        git::Repo,
        process::{Environment, Stream},
    },
};

use super::{api::run_program, detect};

/// The address of a repository on another host. It has no `Debug`, since it may hold a token.
#[derive(Clone)]
pub struct RemoteUrl {
    pub scheme: UrlScheme,
    pub host: String,
    /// The port of the web server. That of an SSH server is left out.
    pub port: Option<u16>,
    /// Without slashes at its ends, and without `.git`.
    pub path: String,
    pub user: Option<String>,
    pub password: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UrlScheme {
    Http,
    Https,
    /// Or git's own protocol. Neither says where the web server is.
    Ssh,
}

impl RemoteUrl {
    /// Returns `None` for a local path, and for anything else that names no host.
    pub fn parse(text: &str) -> Option<Self> {
        let url = gix_url::parse(text).ok()?;
        let scheme = match url.scheme {
            Scheme::Http => UrlScheme::Http,
            Scheme::Https => UrlScheme::Https,
            Scheme::Ssh | Scheme::Git => UrlScheme::Ssh,
            _ => return None,
        };
        let path = url.path.to_string();
        let path = path.trim_matches('/');
        let host = url.host().filter(|host| !host.starts_with('-'))?.to_lowercase();
        let is_web = scheme != UrlScheme::Ssh;
        Some(Self {
            scheme,
            host,
            port: if is_web { url.port } else { None },
            path: path.strip_suffix(".git").unwrap_or(path).to_owned(),
            user: if is_web { url.user } else { None },
            password: url.password,
        })
    }

    /// Returns the scheme, host and port of the web server, such as `https://example.com:8443`.
    pub fn origin(&self) -> String {
        let scheme = if self.scheme == UrlScheme::Http { "http" } else { "https" };
        match self.port {
            Some(port) => format!("{scheme}://{}:{port}", self.host),
            None => format!("{scheme}://{}", self.host),
        }
    }

    /// Replaces a name that only SSH knows, such as an alias for a second account, with the forge's own.
    fn with_the_forges_host(mut self) -> Self {
        if self.scheme == UrlScheme::Ssh
            && let Some(real_host) = host_in_ssh_config(&self.host)
            && is_an_alias_of(&self.host, &real_host)
        {
            self.host = real_host;
        }
        if let Some((host, _)) = detect::hosted_service(&self.host) {
            self.host = host.to_owned();
        }
        self
    }
}

fn host_in_ssh_config(host: &str) -> Option<String> {
    let mut real_host = None;
    let argv = ["ssh", "-G", host].map(String::from);
    let on_line = |stream: Stream, line: &str| {
        if stream == Stream::Out
            && let Some(name) = line.strip_prefix("hostname ")
        {
            real_host = Some(name.trim().to_lowercase());
        }
    };
    run_program(&argv, &Environment::new(), "", on_line).ok()?;
    real_host
}

/// A full name that SSH sends elsewhere, such as to a private address, is still the name of the web server.
fn is_an_alias_of(host: &str, real_host: &str) -> bool {
    !host.contains('.') || host.starts_with(real_host) || detect::hosted_service(real_host).is_some()
}

#[derive(Clone)]
pub struct NamedRemote {
    pub name: String,
    pub url: RemoteUrl,
}

pub struct Remotes {
    /// The repository that has the issues and takes the pull requests.
    pub target: NamedRemote,
    /// The repository that our branches go to.
    pub push: NamedRemote,
}

impl Remotes {
    pub fn choose(repo: &Repo, named: Option<&str>) -> Result<Self> {
        let names = repo.remote_names()?;
        let has = |name: &str| names.iter().any(|other| other == name);
        let push_default = repo.config(&["remote.pushDefault"])?.filter(|name| has(name));

        let mut target = match named {
            Some(name) if has(name) => read(repo, name)?,
            Some(_) => {
                return Err(Error::usage("this repository has no remote of that name")
                    .hint("give a name that `git remote` lists"));
            }
            None => read(repo, usual_remote(&names, push_default.as_deref())?)?,
        };

        // An `upstream` on another host is the source of a mirror, which takes no pull requests from it.
        if named.is_none()
            && has("upstream")
            && let Ok(upstream) = read(repo, "upstream")
            && upstream.url.host == target.url.host
        {
            target = upstream;
        }

        let mut push_name = push_default;
        if push_name.is_none() && target.name == "upstream" && has("origin") {
            push_name = Some("origin".into());
        }
        let push = match push_name.map(|name| read(repo, &name)) {
            Some(Ok(fork)) if fork.url.host == target.url.host => fork,
            _ => target.clone(),
        };
        Ok(Self { push: as_pushed_to(repo, push)?, target })
    }
}

/// Returns `origin`, or else the only remote beside the one that is pushed to.
fn usual_remote<'a>(names: &'a [String], push_default: Option<&str>) -> Result<&'a str> {
    for usual in ["origin", "upstream"] {
        if names.iter().any(|name| name == usual) {
            return Ok(usual);
        }
    }
    let others: Vec<&String> = names.iter().filter(|name| Some(name.as_str()) != push_default).collect();
    match (names, &others[..]) {
        ([], _) => Err(Error::usage("this repository has no remote, so it has no forge")
            .hint("add one with `git remote add origin URL`")),
        ([only], _) => Ok(only),
        (_, [only]) => Ok(only),
        _ => Err(Error::usage("several remotes could be the forge's, and none is called `origin` or `upstream`")
            .hint("rename the one that takes pull requests, with `git remote rename NAME upstream`")),
    }
}

/// Reads a remote's URL. `insteadOf` may expand a short form, or send git to a mirror that is not the forge.
fn read(repo: &Repo, name: &str) -> Result<NamedRemote> {
    let written = repo.config(&["--get-all", &format!("remote.{name}.url")])?.unwrap_or_default();
    let written = written.lines().next().unwrap_or_default();
    let expanded = repo.git(["remote", "get-url", "--", name]).text()?;

    let url = match (RemoteUrl::parse(written), RemoteUrl::parse(&expanded)) {
        (Some(written), Some(expanded)) if !written.host.contains('.') => expanded,
        (Some(url), _) | (None, Some(url)) => url,
        (None, None) => {
            return Err(Error::usage(format!("the remote `{name}` is not on a forge, since its URL names no host"))
                .hint("use a remote on GitHub, GitLab, Gitea or Forgejo"));
        }
    };
    Ok(NamedRemote { name: name.to_owned(), url: url.with_the_forges_host() })
}

/// Follows a remote's `pushurl`, by which some people send their branches to a fork.
fn as_pushed_to(repo: &Repo, mut remote: NamedRemote) -> Result<NamedRemote> {
    let push_urls = repo.config(&["--get-all", &format!("remote.{}.pushurl", remote.name)])?.unwrap_or_default();
    let mut urls = push_urls.lines().filter_map(RemoteUrl::parse).map(RemoteUrl::with_the_forges_host);
    if let Some(url) = urls.find(|url| url.host == remote.url.host) {
        remote.url = url;
    }
    Ok(remote)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_url_gives_the_web_server_and_the_path() {
        for (text, origin, path) in [
            ("https://github.com/team/app.git", "https://github.com", "team/app"),
            ("https://GitHub.com/team/app.git/", "https://github.com", "team/app"),
            ("git@github.com:team/app.git", "https://github.com", "team/app"),
            ("example.com:team/app", "https://example.com", "team/app"),
            ("ssh://git@example.com:2222/group/sub/app.git", "https://example.com", "group/sub/app"),
            ("http://ann:secret@127.0.0.1:3000/git/team/app", "http://127.0.0.1:3000", "git/team/app"),
            ("https://[::1]:8443/team/app.js.git", "https://[::1]:8443", "team/app.js"),
        ] {
            let url = RemoteUrl::parse(text).unwrap();
            assert_eq!((url.origin().as_str(), url.path.as_str()), (origin, path), "{text}");
        }
    }

    #[test]
    fn a_url_without_a_usable_host_is_no_forge() {
        for text in ["/srv/app.git", "../app", "file:///srv/app.git", "ext::sh -c x", "ssh://-oProxyCommand=x/a/b", ""]
        {
            assert!(RemoteUrl::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn an_alias_is_told_from_a_host_that_ssh_reaches_by_another_address() {
        assert!(is_an_alias_of("work", "git.example.com"));
        assert!(is_an_alias_of("git.example.com-work", "git.example.com"));
        assert!(is_an_alias_of("work.github", "ssh.github.com"));
        assert!(!is_an_alias_of("git.example.com", "10.0.0.5"));
    }

    #[test]
    fn the_usual_remote_is_not_guessed_among_several() {
        let names = ["company", "mine"].map(String::from);
        assert_eq!(usual_remote(&names, Some("mine")).unwrap(), "company");
        assert_eq!(usual_remote(&names[1..], Some("mine")).unwrap(), "mine");
        assert!(usual_remote(&names, None).is_err());
        assert!(usual_remote(&[], None).is_err());
    }
}
