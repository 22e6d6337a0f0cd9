//! The logins in git's own config: a token in a URL or a header, and the helpers that hand one out.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use bstr::ByteSlice;
use regex::Regex;

use crate::{
    error::Result,
    model::base::text::pattern,
    sys::{
        files,
        git::{Git, Repo, path_from},
        places,
        process::Environment,
        sandbox::{Access, SandboxRules},
    },
};

/// A long name with no password is a token too.
static LOGIN_IN_TEXT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)https?://([^/\s@]*:[^/\s@]*|[^/\s@]{20,})@|password=[^$%\s]"));
static KEY_OF_A_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(extraheader|token|password|smtppass)$"));
static KEY_OF_A_HELPER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(credential\.(.*\.)?helper|core\.askpass)$"));

/// Each scope whose files git reads in any repository, with the variable that names another file for it.
const SHARED_SCOPES: [(&str, &str); 2] = [("system", "GIT_CONFIG_SYSTEM"), ("global", "GIT_CONFIG_GLOBAL")];

struct Setting {
    scope: String,
    /// `None` if it comes from a variable.
    file: Option<PathBuf>,
    key: String,
    value: Option<String>,
}

impl Setting {
    fn holds_a_login(&self) -> bool {
        holds_a_login(&self.key, self.value.as_deref().unwrap_or_default())
    }

    fn is_shared(&self) -> bool {
        SHARED_SCOPES.iter().any(|(scope, _)| *scope == self.scope)
    }

    /// Returns the file or the socket that a helper such as `store --file PATH` is told to use.
    fn place_of_a_helper(&self) -> Option<PathBuf> {
        if !KEY_OF_A_HELPER.is_match(&self.key) {
            return None;
        }
        let words = shlex::split(self.value.as_deref()?)?;
        let mut words = words.iter().flat_map(|word| word.splitn(2, '='));
        words.find(|word| matches!(*word, "--file" | "--socket"))?;
        places::expand(words.next()?)
    }

    fn as_lines(&self) -> String {
        let quoted =
            |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
        let (section, name) = self.key.rsplit_once('.').unwrap_or_default();
        let heading = match section.split_once('.') {
            Some((section, subsection)) => format!("[{section} {}]", quoted(subsection)),
            None => format!("[{section}]"),
        };
        match &self.value {
            Some(value) => format!("{heading}\n{name} = {}\n", quoted(value)),
            None => format!("{heading}\n{name}\n"),
        }
    }
}

fn holds_a_login(key: &str, value: &str) -> bool {
    LOGIN_IN_TEXT.is_match(key) || LOGIN_IN_TEXT.is_match(value) || (KEY_OF_A_LOGIN.is_match(key) && !value.is_empty())
}

pub struct GitLogins(Vec<Setting>);

impl GitLogins {
    pub fn read(repo: &Repo) -> Result<Self> {
        let listing = Git::config(&repo.git_dir).args(["--list", "--show-scope", "--show-origin", "-z"]).bytes()?;
        Ok(Self::parse(&listing, &repo.git_dir))
    }

    /// Reads three fields for each setting: its scope, its origin, and its key with its value on a new line.
    fn parse(listing: &[u8], git_dir: &Path) -> Self {
        let fields: Vec<&[u8]> = listing.split(|byte| *byte == 0).collect();
        let mut settings = Vec::new();
        for [scope, origin, entry] in fields.as_chunks().0 {
            let entry = entry.to_str_lossy();
            let (key, value) = match entry.split_once('\n') {
                Some((key, value)) => (key, Some(value.to_owned())),
                None => (&*entry, None),
            };
            let file = origin.strip_prefix(b"file:").map(|path| git_dir.join(path_from(path)));
            settings.push(Setting { scope: scope.to_str_lossy().into_owned(), file, key: key.to_owned(), value });
        }
        Self(settings)
    }

    /// Returns the places by which git logs in from any repository, as setup may for a private dependency.
    fn shared_places(&self) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        for setting in self.0.iter().filter(|setting| setting.is_shared()) {
            found.extend(setting.place_of_a_helper());
            if setting.holds_a_login() {
                found.extend(setting.file.clone());
            }
        }
        found
    }

    pub fn hide(&self, rules: &mut SandboxRules, common_dir: &Path) {
        for setting in &self.0 {
            if let Some(place) = setting.place_of_a_helper() {
                rules.set(place, Access::Hidden);
            }
            if !setting.holds_a_login() {
                continue;
            }
            if let Some(file) = &setting.file {
                rules.set(file, Access::Hidden);
            }
            // A submodule's own config repeats its URL.
            if let Some(name) = setting.key.strip_prefix("submodule.").and_then(|rest| rest.strip_suffix(".url")) {
                rules.set(common_dir.join("modules").join(name).join("config"), Access::Hidden);
            }
        }
    }

    pub fn reveal_for_dependencies(&self, rules: &mut SandboxRules) {
        for place in self.shared_places() {
            rules.allow(place, Access::Read);
        }
    }

    /// Gives git the user's settings without their logins, in place of the files that are hidden.
    pub fn copies_without_logins(&self, rules: &SandboxRules, folder: &Path) -> Result<Environment> {
        let mut variables = Environment::new();
        for (scope, variable) in SHARED_SCOPES {
            let settings = || self.0.iter().filter(|setting| setting.scope == scope);
            let is_hidden = |file: &PathBuf| rules.access_to(file) == Access::Hidden;
            if !settings().any(|setting| setting.holds_a_login() && setting.file.as_ref().is_some_and(is_hidden)) {
                continue;
            }
            let mut text = String::new();
            // What was included is in the list already.
            for setting in settings().filter(|setting| !setting.holds_a_login() && !setting.key.starts_with("include"))
            {
                text += &setting.as_lines();
            }
            let copy = folder.join(format!("gitconfig-{scope}"));
            files::write(&copy, text)?;
            variables.insert(variable.into(), Some(copy.into()));
        }
        Ok(variables)
    }

    /// Returns the keys that name a helper. An empty value for such a key turns the helper off.
    pub fn keys_of_helpers(&self) -> BTreeSet<&str> {
        self.0.iter().map(|setting| setting.key.as_str()).filter(|key| KEY_OF_A_HELPER.is_match(key)).collect()
    }
}

/// Returns the changes that take the logins out of the settings which git is given in variables.
pub fn without_logins_in_variables() -> Environment {
    let mut changes = Environment::new();
    for number in 0..super::variables::count_of_git_settings() {
        let key_variable = format!("GIT_CONFIG_KEY_{number}");
        let value_variable = format!("GIT_CONFIG_VALUE_{number}");
        let key = env::var(&key_variable).unwrap_or_default();
        let value = env::var(&value_variable).unwrap_or_default();
        // Git fails if one of the numbered variables is missing.
        if holds_a_login(&key, &value) {
            changes.insert(key_variable, Some("autopilot.withheld".into()));
            changes.insert(value_variable, Some("true".into()));
        }
    }
    // This has what was given with `git -c`.
    let parameters = env::var("GIT_CONFIG_PARAMETERS").unwrap_or_default();
    let mut settings = shlex::split(&parameters).unwrap_or_default().into_iter();
    if settings.any(|setting| setting.split_once('=').is_some_and(|(key, value)| holds_a_login(key, value))) {
        changes.insert("GIT_CONFIG_PARAMETERS".into(), None);
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::git::sealed;

    #[test]
    fn a_login_is_told_from_a_name_and_from_a_helper() {
        for (key, value, expected) in [
            ("remote.origin.url", "https://ann:secret@example.com/app", true),
            ("remote.origin.url", "https://0123456789abcdef0123456789@example.com/app", true),
            ("url.https://oauth2:secret@example.com/.insteadof", "https://example.com/", true),
            ("http.https://example.com/.extraheader", "AUTHORIZATION: basic c2VjcmV0", true),
            ("credential.helper", "!f() { echo password=secret; }; f", true),
            ("github.token", "secret", true),
            ("remote.origin.url", "https://ann@example.com:8443/app", false),
            ("remote.origin.url", "ssh://git@example.com:22/app", false),
            ("credential.helper", "!f() { echo password=$TOKEN; }; f", false),
            ("credential.credentialstore", "cache", false),
        ] {
            assert_eq!(holds_a_login(key, value), expected, "{key} {value}");
        }
    }

    #[test]
    fn git_reads_a_copied_setting_as_it_read_the_original() {
        let folder = files::scratch().unwrap();
        let original = "[core]\nbare\n[alias]\nsay = \"!echo \\\"a\\\\b\\\" # c\\nd \"\n[url \"https://a.b/\\\"c\"]\ninsteadOf = d:\n";
        let list = |text: &str| {
            files::write(&folder.path().join("config"), text).unwrap();
            sealed::run(folder.path(), &["config", "--file", "config", "--list", "--show-scope", "--show-origin", "-z"])
        };
        let listing = list(original);
        let settings = GitLogins::parse(listing.as_bytes(), folder.path()).0;
        assert_eq!(settings.len(), 3);
        assert_eq!(list(&settings.iter().map(Setting::as_lines).collect::<String>()), listing);
    }
}
