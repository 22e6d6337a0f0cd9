//! The accounts that the person names as writers, for bots and for when the forge will not say who may push.

use super::{Account, ForgeFailure, ForgeFailureKind, ForgeResult};
use crate::{error::Result, model::base::text::one_line, sys::git::Repo};

const SETTING: &str = "autopilot.writer";

/// What a forge says of an account's right to push.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteAccess {
    Yes,
    No,
    /// Our login may not know.
    Withheld,
}

impl WriteAccess {
    pub fn known(may_push: bool) -> Self {
        if may_push { Self::Yes } else { Self::No }
    }
}

#[derive(Default)]
pub struct NamedWriters(Vec<String>);

impl NamedWriters {
    pub fn read(repo: &Repo) -> Result<Self> {
        let logins = repo.config(&["--get-all", SETTING])?.unwrap_or_default();
        Ok(Self(logins.lines().map(str::to_owned).collect()))
    }

    /// Decides whether an account counts as a writer. Where the forge will not say, the names are the whole list.
    pub fn decide(&self, account: &Account, ask_forge: impl FnOnce() -> ForgeResult<WriteAccess>) -> ForgeResult<bool> {
        if account.is_ghost() {
            return Ok(false);
        }
        if self.0.iter().any(|login| login.eq_ignore_ascii_case(&account.login)) {
            return Ok(true);
        }
        match ask_forge()? {
            WriteAccess::Yes => Ok(true),
            WriteAccess::No => Ok(false),
            WriteAccess::Withheld if !self.0.is_empty() => Ok(false),
            WriteAccess::Withheld => Err(ForgeFailure::new(
                ForgeFailureKind::Refused,
                format!("the forge does not tell your login whether {} has write access", one_line(&account.login)),
                format!("name each account whose comments count, with `git config --add {SETTING} LOGIN`"),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_right_is_never_a_yes() {
        let account = |login: &str| Account { login: login.into(), id: 7 };
        let withheld = || Ok(WriteAccess::Withheld);
        let named = NamedWriters(vec!["Helper[bot]".into(), "ghost".into()]);

        assert!(named.decide(&account("helper[bot]"), || Ok(WriteAccess::No)).unwrap());
        assert!(named.decide(&account("writer"), || Ok(WriteAccess::Yes)).unwrap());
        assert!(!named.decide(&account("member"), withheld).unwrap());
        assert!(!named.decide(&Account::ghost(), || Ok(WriteAccess::Yes)).unwrap());

        let failure = NamedWriters(Vec::new()).decide(&account("member"), withheld).unwrap_err();
        assert_eq!(failure.kind, ForgeFailureKind::Refused);
    }
}
