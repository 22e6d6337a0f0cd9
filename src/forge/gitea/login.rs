//! Finds the person's token for a Gitea: in a variable, in the remote's URL, or with git's credential helper.

use std::{env, path::PathBuf};

use bstr::ByteSlice;

use crate::{
    forge::{
        ForgeFailure, ForgeFailureKind, ForgeResult,
        api::{self, LoginSource, encode_path},
        detect::Server,
        remotes::{RemoteUrl, Remotes},
    },
    model::base::time::Period,
    sys::git::{Git, Repo},
};

pub struct GiteaLogin {
    git_dir: PathBuf,
    /// The forge's front page.
    address: String,
    repository: String,
    /// The remotes' URLs, in so far as they lead to this web server. The one that is pushed to comes first.
    urls: Vec<RemoteUrl>,
}

impl GiteaLogin {
    pub fn new(repo: &Repo, server: &Server, remotes: &Remotes, repository: &str) -> Self {
        let mut urls = vec![remotes.push.url.clone(), remotes.target.url.clone()];
        urls.retain(|url| url.origin() == server.origin);
        Self { git_dir: repo.git_dir.clone(), address: server.address(), repository: repository.to_owned(), urls }
    }

    fn in_a_variable(&self) -> ForgeResult<Option<String>> {
        let read = |name| env::var(name).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        match (read("GITEA_TOKEN"), read("FORGEJO_TOKEN")) {
            // Someone who has both uses two servers, and neither may get the other's token.
            (Some(gitea), Some(forgejo)) => Ok(Some(if self.is_forgejo()? { forgejo } else { gitea })),
            (gitea, forgejo) => Ok(gitea.or(forgejo)),
        }
    }

    fn is_forgejo(&self) -> ForgeResult<bool> {
        match api::get_without_login(&format!("{}/api/forgejo/v1/version", self.address))?.status {
            200 | 401 | 403 => Ok(true),
            404 => Ok(false),
            status => Err(ForgeFailure::down(format!("{} answered with HTTP {status}", self.address))),
        }
    }

    fn with_the_credential_helper(&self, user: Option<&str>) -> ForgeResult<Option<(String, String)>> {
        let mut question = format!("url={}/{}.git\n", self.address, encode_path(&self.repository));
        if let Some(user) = user.filter(|user| !user.contains(char::is_control)) {
            question += &format!("username={user}\n");
        }
        // Nobody may be there to answer, so git and its helpers must not ask.
        let output = Git::new(&self.git_dir, None)
            .settings(&["credential.interactive=never"])
            .args(["credential", "fill"])
            .env("GIT_ASKPASS", "")
            .input(question)
            .deadline(Period::minutes(1))
            .output()?;

        let answer = output.stdout.to_str_lossy();
        let field = |prefix| answer.lines().find_map(|line| line.strip_prefix(prefix)).map(str::to_owned);
        Ok(field("username=").zip(field("password=")))
    }
}

impl LoginSource for GiteaLogin {
    fn find(&self) -> ForgeResult<(String, String)> {
        if let Some(token) = self.in_a_variable()? {
            return Ok((String::new(), token));
        }
        for url in &self.urls {
            if let Some(password) = url.password.clone().filter(|password| !password.is_empty()) {
                return Ok((url.user.clone().unwrap_or_default(), password));
            }
        }
        let user = self.urls.iter().find_map(|url| url.user.as_deref());
        if let Some(token) = user.filter(|user| is_a_token(user)) {
            return Ok((String::new(), token.to_owned()));
        }
        match self.with_the_credential_helper(user)? {
            Some(login) => Ok(login),
            None => {
                let message = format!("there is no token for {}", self.address);
                Err(ForgeFailure::new(ForgeFailureKind::NoLogin, message, self.hint()))
            }
        }
    }

    fn hint(&self) -> String {
        format!(
            "make a token at {}/user/settings/applications that may write to repositories and issues, and put it in \
             GITEA_TOKEN or in git's credential helper",
            self.address
        )
    }
}

/// A URL may hold a token in the place of the user's name.
fn is_a_token(user: &str) -> bool {
    user.len() == 40 && user.bytes().all(|byte| byte.is_ascii_hexdigit())
}
