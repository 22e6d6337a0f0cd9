//! What a task does outside the repository, and which of that is always a person's to do.

use std::{fmt, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::policy::Policy;
use crate::model::base::text::{one_line, pattern};

/// In words, such as "deploy to staging" or "publish the crate".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Effect(pub String);

/// A word that is matched by mistake only brings in a person, so the list is generous.
static RESERVED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(merg|push|publi(sh|cat)|releas|deploy|roll.?out|migrat|destr|delet|drop|wip(e|ing)|eras|purg|truncat",
        r"|grader|production|prod\b)",
    ))
});

static DEPLOYMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?i:deploy)(?::|\s+to\s|\s)\s*([\w.-]+)$"));

/// Only orders count: "document how to deploy to production" is none.
static ORDERED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?im)(?:^|[.;:,]\s|\b(?:and|then|also|please)\s)\s*(?:run\s+)?`?(",
        r"(?:deploy|release|ship|roll\s+out)\b(?:[^.;\n]|\.\S){0,60}?\b(?:to|into|on)\s+(?:the\s+)?(?:production|prod|live)\b",
        r"|(?:publish|upload|release)\b(?:[^.;\n]|\.\S){0,60}?\b(?:to|on)\s+(?:npm|pypi|crates\.io|rubygems|maven\s+central)\b",
        r"|push\s+(?:\S+\s+){0,2}to\s+(?:main|master|origin|upstream)\b|publish\s+the\s+(?:package|crate|gem)\b",
        r"|merge\s+(?:\S+\s+){1,3}into\s+(?:main|master)(?:$|[.,;]\s|\.$|\s+and\b)",
        r"|git\s+push\b|(?:npm|cargo|poetry)\s+publish\b|twine\s+upload\b)",
    ))
});

impl Effect {
    /// The environment that it deploys to, if it names one that the policy allows.
    pub fn environment<'p>(&self, policy: &'p Policy) -> Option<(&'p String, &'p Vec<String>)> {
        policy.environments.get_key_value(&DEPLOYMENT.captures(self.0.trim())?[1])
    }

    pub fn is_always_a_persons(&self) -> bool {
        RESERVED.is_match(&self.0)
    }

    /// Whether no approval lets an agent do it. Words can say anything, so only what the policy names is let through.
    pub fn is_reserved(&self, policy: &Policy) -> bool {
        let is_listed = policy.run.effects.iter().any(|allowed| allowed.0.eq_ignore_ascii_case(self.0.trim()));
        self.environment(policy).is_none() && (!is_listed || self.is_always_a_persons())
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

/// Catches the plainest cases, for a plan that goes without a critic.
pub fn undeclared(objective: &str, effects: &[Effect]) -> Option<String> {
    let is_declared = |effect: &Effect| {
        let named = DEPLOYMENT.captures(effect.0.trim());
        named.map_or(effect.is_always_a_persons() || ORDERED.is_match(&effect.0), |named| names_production(&named[1]))
    };
    let order = ORDERED.captures(objective).filter(|_| !effects.iter().any(is_declared))?;
    Some(format!("{:?} is a person's to do, and is not declared: list it in `effects`", one_line(&order[1])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_policy_names_is_left_to_an_agent() {
        let mut policy = Policy { environments: [("staging".into(), Vec::new())].into(), ..Policy::default() };
        policy.run.effects = ["calls the billing sandbox", "merge"].map(|text| Effect(text.into())).into();
        let reserved = |text: &str| Effect(text.into()).is_reserved(&policy);
        let left = ["deploy to staging", "Deploy: staging", "calls the billing sandbox"];
        let kept = ["deploy", "deploy to qa", "deploy to staging and production", "merge", "push the branch"];
        let also = ["publish the crate", "data migration", "drops the table", "change the graders", "go live"];
        assert!(!left.into_iter().any(reserved) && kept.into_iter().chain(also).all(reserved));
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
        ] {
            assert!(undeclared(order, &[Effect("deploy to staging".into())]).is_some(), "{order}");
            assert!(undeclared(order, &[Effect("deploy to production".into())]).is_none(), "{order}");
        }
        for mention in [
            "Document how to deploy to production",
            "Make the git push hook quick",
            "Release the lock",
            "Merge the helper into main.rs",
        ] {
            assert!(undeclared(mention, &[]).is_none(), "{mention}");
        }
    }
}
