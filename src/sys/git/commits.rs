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
    /// Returns the user, as git would name the committer.
    pub fn person(&self) -> Result<&Person> {
        let person = self.person.get_or_init(|| {
            self.read_committer().ok_or_else(|| {
                Error::usage("git does not know who you are")
                    .hint("run `git config --global user.name NAME` and `git config --global user.email ADDRESS`")
            })
        });
        person.as_ref().map_err(Error::clone)
    }

    fn read_committer(&self) -> Option<Person> {
        let ident = self.git(["var", "GIT_COMMITTER_IDENT"]).text().ok()?;
        let (name, rest) = ident.split_once(" <")?;
        let (email, _time) = rest.split_once('>')?;
        Some(Person { name: name.to_owned(), email: email.to_owned() })
    }

    /// Returns the author for commits that only carry records. CI often has no identity, and needs none for those.
    pub fn record_author(&self) -> Person {
        match self.person() {
            Ok(person) => person.clone(),
            Err(_) => Person { name: "git autopilot".into(), email: "autopilot@example.invalid".into() },
        }
    }

    pub fn signs_commits(&self) -> Result<bool> {
        let signs = self.signs_commits.get_or_init(|| {
            let setting = self.config(&["--type=bool", "commit.gpgSign"])?;
            Ok(setting.is_some_and(|value| value == "true"))
        });
        signs.clone()
    }

    /// Commits a tree as the user, and signs the commit if the user's config asks for that.
    pub fn commit(&self, tree: &TreeId, parent: &CommitId, message: &str) -> Result<CommitId> {
        self.commit_with_parents(tree, &[parent], message)
    }

    pub fn commit_with_parents(&self, tree: &TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        let signs = self.signs_commits()?;
        let mut call = self.git_with_settings(&["i18n.commitEncoding=UTF-8"]).args(["commit-tree", tree]);
        for parent in parents {
            call = call.args(["-p", parent]);
        }
        if signs {
            // `commit-tree` ignores `commit.gpgSign`.
            call = call.args(["-S"]);
        }

        // The deadline ends a wait for a passphrase.
        match call.input(message.replace('\0', "")).deadline(Period::minutes(1)).parse() {
            Err(error) if signs => Err(error
                .within("cannot sign a commit")
                .hint("load your key into its agent, so that it needs no prompt")),
            result => result,
        }
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(self.objects().commit(commit)?.tree)
    }

    pub fn is_ancestor(&self, ancestor: &CommitId, descendant: &CommitId) -> Result<bool> {
        Ok(self.git(["merge-base", "--is-ancestor", ancestor, descendant]).answer()?.is_some())
    }
}
