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
        r"(?im)(?:^|[.;:,]\s|\b(?:and|then|also|please)\s)\s*(?:run\s+)?`?(",
        r"(?:deploy|release|ship|roll\s+out)\b(?:[^.;\n]|\.\S){0,60}?\b(?:to|into|on)\s+(?:the\s+)?(?:production|prod|live)\b",
        r"|(?:publish|upload|release)\b(?:[^.;\n]|\.\S){0,60}?\b(?:to|on)\s+(?:npm|pypi|crates\.io|rubygems|maven\s+central)\b",
        r"|push\s+(?:\S+\s+){0,2}to\s+(?:main|master|origin|upstream)\b|publish\s+the\s+(?:package|crate|gem)\b",
        r"|merge\s+(?:\S+\s+){1,3}into\s+(?:main|master)(?:$|[.,;]\s|\.$|\s+and\b)",
        r"|git\s+push\b|(?:npm|cargo|poetry)\s+publish\b|twine\s+upload\b)",
    ))
});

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
    let order = ORDERED.captures(objective)?;
    if effects.iter().any(Effect::declares_an_order) {
        return None;
    }
    Some(format!("{:?} is a person's to do, and is not declared: list it in `effects`", one_line(&order[1])))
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
