//! Commits that people will keep: made under the user's identity and signing settings.

use super::Repo;
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{CommitId, TreeId},
            time::Period,
        },
        evidence::approval::Person,
    },
};

impl Repo {
    pub fn person(&self) -> Result<&Person> {
        let read = || {
            let ident = self.git(["var", "GIT_COMMITTER_IDENT"]).text().ok()?;
            let (name, rest) = ident.split_once(" <")?;
            Some(Person { name: name.to_owned(), email: rest.split_once('>')?.0.to_owned() })
        };
        let missing = || {
            Error::usage("git does not know who you are")
                .hint("run `git config --global user.name NAME` and `git config --global user.email ADDRESS`")
        };
        self.person.get_or_init(|| read().ok_or_else(missing)).as_ref().map_err(Error::clone)
    }

    /// The author of commits that only carry records. CI often has no identity, and needs none for those.
    pub fn bookkeeper(&self) -> Person {
        let nobody = |_| Person { name: "git autopilot".into(), email: "autopilot@example.invalid".into() };
        self.person().cloned().unwrap_or_else(nobody)
    }

    pub fn signs_commits(&self) -> Result<bool> {
        let read = || Ok(self.config(&["--type=bool", "commit.gpgSign"])?.is_some_and(|value| value == "true"));
        self.signs_commits.get_or_init(read).clone()
    }

    /// `commit-tree` ignores `commit.gpgSign`, so it is told. The deadline ends a wait for a passphrase.
    pub fn commit(&self, tree: &TreeId, parent: &CommitId, message: &str) -> Result<CommitId> {
        let signs = self.signs_commits()?;
        let call = self.git::<&str>([]).settings(&["i18n.commitEncoding=UTF-8"]);
        let call = call.args(["commit-tree", tree, "-p", parent]).args(signs.then_some("-S"));
        call.input(message.replace('\0', "")).deadline(Period::minutes(1)).parse().map_err(|error| match signs {
            true => {
                error.within("cannot sign a commit").hint("load your key into its agent, so that it needs no prompt")
            }
            false => error,
        })
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(self.objects().commit(commit)?.tree)
    }

    pub fn is_ancestor(&self, ancestor: &CommitId, descendant: &CommitId) -> Result<bool> {
        Ok(self.git(["merge-base", "--is-ancestor", ancestor, descendant]).answer()?.is_some())
    }
}
