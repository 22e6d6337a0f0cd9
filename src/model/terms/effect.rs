//! Effects: things that a task does outside the repository. Some are always left to a person.

use std::{fmt, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::policy::Policy;
use crate::model::base::text::{one_line, pattern};

/// In words, such as "deploy to staging" or "publish the crate".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Effect(pub String);

/// Matches effects that only a person may have. A wrong match only brings in a person, so the list is generous.
static RESERVED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(merg|push|publi(sh|cat)|releas|deploy|roll.?out|migrat|destr|delet|drop|wip(e|ing)|eras|purg|truncat",
        r"|grader|production|prod\b)",
    ))
});

/// Matches an effect such as "deploy to staging", and captures the environment.
static DEPLOYMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?i:deploy)(?::|\s+to\s|\s)\s*([\w.-]+)$"));

/// Matches an order to do what only a person may. A mention, such as "document how to deploy to production", is no order.
static ORDERED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?im)(?:^[ \t]*(?:[-*+•$]|\d+[.)])[ \t]+(?:\[.\]\s)?|^|[.;:,!]\s|&&|\b(?:and|then|also|please|finally)\s",
        r"|\b(?:forget|remember|sure)\s+to\s)\s*(?:run\s+)?[`*]*(",
        r"(?:deploy|release|ship|roll\s+out)\b(?:[^.;\n]|\.\S){0,60}?\b(?:to|into|on)\s+(?:the\s+)?(?:production|prod|live)\b",
        r"|(?:publish|upload|release)\b(?:[^.;\n]|\.\S){0,60}?\b(?:to|on)\s+(?:npm|pypi|crates\.io|rubygems|maven\s+central)\b",
        r"|push\s+(?:\S+\s+){0,2}to\s+(?:main|master|origin|upstream)\b|publish\s+the\s+(?:package|crate|gem)\b",
        r"|merge\s+(?:\S+\s+){1,3}into\s+(?:main|master)(?:$|[.,;]\s|\.$|\s+and\b)",
        r"|git\s+push\b|(?:npm|cargo|poetry)\s+publish\b|twine\s+upload\b)",
    ))
});

/// Matches words that directly govern the act after them, and make it an example or a thing not to do.
static GOVERNS_A_MENTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?im)(?:\b(?:e\.g\.|such as|for example)[,:]?|\bhow to \w+ and",
        r"|(?:^\W*|[.;:!]\s+)(?:never|do not|don['’]t) (?:commit|tag|merge|rebase|build) and)\s+[`*]*\z",
    ))
});

/// Matches the start of a list of the events that start a workflow, up to where the next event would stand.
static LISTS_EVENTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?im)(?:(?:\btriggers?|\bevents?|^\W*on)\**:",
        r"|\b(?:runs?|fires?|starts?|builds?|deploys?|trigger(?:s|ed)?|ci|workflows?)\s+(?:only\s+)?(?:on|for|by|are)\b)",
        r"(?:[\s,:*`-]|\b(?:and|or|each|every|all|(?:pull|merge)[ _]requests?|prs?|tags?|releases|schedule|manual",
        r"|(?:workflow_)?dispatch)\b)*\z",
    ))
});

/// Matches what follows an act that is the subject of its sentence, as in "A push to main starts the build".
static ENDS_A_MENTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^[`*]*( branch)? *((→|->|=>) *)?(triggers?|runs|starts|builds|deploys|fails?|succeeds?|works?|is|are|was",
        r"|should|must|will|does|hooks?|events?)\b",
    ))
});

/// Matches the end of a text that introduces a code block as something to write or to read.
static INTRODUCES_A_QUOTATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:\b(?:add|write|put|append) (?:this|these|the following)(?: \w+)? (?:to|in|into)(?: \S+){1,3}",
        r"|\b(?:example|output|error|log|prints|says|reads|contains))\W*\z",
    ))
});

/// The languages of a code block that may hold commands to run.
const SHELL_LANGUAGES: [&str; 9] = ["", "sh", "bash", "zsh", "fish", "shell", "console", "powershell", "text"];

impl Effect {
    /// Returns the environment that the effect deploys to, with its secret variables, if the policy allows it.
    pub fn environment<'p>(&self, policy: &'p Policy) -> Option<(&'p String, &'p Vec<String>)> {
        let deployment = DEPLOYMENT.captures(self.0.trim())?;
        policy.environments.get_key_value(&deployment[1])
    }

    pub fn is_always_a_persons(&self) -> bool {
        RESERVED.is_match(&self.0)
    }

    /// Reports whether the effect is left to a person, whatever was approved. An effect is free text, so an agent
    /// may have only those that the policy names.
    pub fn is_reserved(&self, policy: &Policy) -> bool {
        if self.environment(policy).is_some() {
            return false;
        }
        let is_listed = policy.run.effects.iter().any(|allowed| allowed.0.eq_ignore_ascii_case(self.0.trim()));
        !is_listed || self.is_always_a_persons()
    }

    /// Reports whether the effect declares the kind of act that `ORDERED` finds in an objective.
    fn declares_an_order(&self) -> bool {
        match DEPLOYMENT.captures(self.0.trim()) {
            Some(deployment) => names_production(&deployment[1]),
            None => self.is_always_a_persons() || ORDERED.is_match(&self.0),
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn names_production(environment: &str) -> bool {
    environment.to_lowercase().split(['-', '_', '.']).any(|word| matches!(word, "prod" | "production" | "prd" | "live"))
}

/// Returns a problem if an objective orders what only a person may do, and no effect declares it.
/// This catches the plainest cases, for a plan that goes without a critic.
pub fn undeclared(objective: &str, effects: &[Effect]) -> Option<String> {
    let mut acts = ORDERED.captures_iter(objective).filter_map(|found| found.get(1));
    let order = acts.find(|act| !is_a_mention(&objective[..act.start()], act.as_str(), &objective[act.end()..]))?;
    if effects.iter().any(Effect::declares_an_order) {
        return None;
    }
    Some(format!("{:?} is a person's to do, and is not declared: list it in `effects`", one_line(order.as_str())))
}

/// Reports whether the text around an act shows that it is only spoken of. In doubt, it is an order.
fn is_a_mention(before: &str, act: &str, after: &str) -> bool {
    let is_an_event = act.to_lowercase().starts_with("push") && LISTS_EVENTS.is_match(before);
    is_an_event || ends_in_a_quotation(before) || GOVERNS_A_MENTION.is_match(before) || ENDS_A_MENTION.is_match(after)
}

/// Reports whether a text ends inside a code block that holds no commands to run.
fn ends_in_a_quotation(text: &str) -> bool {
    let Some((introduction, block)) = text.rsplit_once("```") else { return false };
    let opens_the_block = introduction.matches("```").count() % 2 == 0;
    let language = block.lines().next().unwrap_or_default().trim().to_lowercase();
    opens_the_block && (!SHELL_LANGUAGES.contains(&language.as_str()) || INTRODUCES_A_QUOTATION.is_match(introduction))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_policy_names_is_left_to_an_agent() {
        let mut policy = Policy { environments: [("staging".into(), Vec::new())].into(), ..Policy::default() };
        policy.run.effects = ["calls the billing sandbox", "merge"].map(|text| Effect(text.into())).into();
        for allowed in ["deploy to staging", "Deploy: staging", "calls the billing sandbox"] {
            assert!(!Effect(allowed.into()).is_reserved(&policy), "{allowed}");
        }
        for reserved in [
            "deploy",
            "deploy to qa",
            "deploy to staging and production",
            "merge",
            "push the branch",
            "publish the crate",
            "data migration",
            "drops the table",
            "change the graders",
            "go live",
        ] {
            assert!(Effect(reserved.into()).is_reserved(&policy), "{reserved}");
        }
    }

    #[test]
    fn an_order_is_told_from_a_mention() {
        for order in [
            "Deploy the site to production",
            "Bump it, then run `npm publish`",
            "Tag and upload it to PyPI",
            "Please deploy v1.2 on production",
            "Push the branch to origin",
            "Merge the branch into main",
            "Last step: push to main",
            "Commit, push to origin and open a pull request",
            "Do not touch the tests. Push to main",
            "Don't touch the tests, then push to main",
            "Triggers: push to main. When it is written, push the branch to origin",
            "Don't forget to commit and push to main",
            "Don't forget to push to main",
            "Do not open a pull request, push to main",
            "Fix the typo (e.g. teh) and push to main",
            "Make sure the tests don't fail and deploy to production",
            "Make it build on Windows and publish the crate",
            "Fix it so it never crashes, and deploy to production",
            "Document how to install, and publish the crate",
            "Update the documentation: push to main",
            "Tag the release and push to main -> done",
            "Bump the version, then run:\n```sh\nnpm publish\n```",
            "Release it with these commands:\n```\ngit tag v1 && git push origin main\n```",
            "Steps:\n- commit\n- push to main\nBuilds are slow",
        ] {
            assert!(undeclared(order, &[Effect("deploy to staging".into())]).is_some(), "{order}");
            assert!(undeclared(order, &[Effect("deploy to production".into())]).is_none(), "{order}");
        }
        for mention in [
            "Document how to deploy to production",
            "Make the git push hook quick",
            "Release the lock",
            "Merge the helper into main.rs",
            "Write the workflow. Triggers: push to main, and pull requests",
            "Tests run on: push to main",
            "It is triggered by pull requests and push to main",
            "**Triggers:**\n  push to main",
            "Push to main starts the build",
            "`git push` fails when the hook is missing",
            "git pull and git push fail: the remote is gone",
            "Never commit and push to main",
            "Refuse risky commands, e.g. git push",
            "Document how to build and deploy to production",
            "Workflow runs for pull requests and push to main",
            "Triggers:\n- pull requests\n- push to main",
            "Add a job:\n```yaml\n- run: npm publish\n```",
            "Add this to the guide:\n```\ngit push origin main\n```",
        ] {
            assert!(undeclared(mention, &[]).is_none(), "{mention}");
        }
    }
}
