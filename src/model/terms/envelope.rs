//! Standing authority: what a committed policy lets a plan do with no person's approval.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    budget::Budget,
    plan::{Plan, TaskKind, TaskSpec},
};
use crate::model::base::{
    files,
    scope::Scope,
    text::{display_as_json, join},
    time::Period,
};

const SMALL_REFACTOR_FILES: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Envelope {
    /// What its tasks may change.
    pub paths: Vec<String>,
    pub classes: Vec<ChangeClass>,
    /// A campaign's own budget is lowered to each of these ceilings.
    pub cost_usd: f64,
    pub runtime: Option<Period>,
    pub tokens: Option<u64>,
    pub tasks: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeClass {
    #[serde(alias = "docs_only")]
    Docs,
    #[serde(alias = "tests_only")]
    Tests,
    SmallRefactor,
}
display_as_json!(ChangeClass);

impl ChangeClass {
    pub fn of(spec: &TaskSpec) -> Option<Self> {
        match spec.kind? {
            TaskKind::Docs => Some(Self::Docs),
            TaskKind::Test => Some(Self::Tests),
            TaskKind::Refactor => Some(Self::SmallRefactor),
            TaskKind::Feature | TaskKind::Fix | TaskKind::Chore => None,
        }
    }

    pub fn admits(self, path: &str) -> bool {
        match self {
            Self::Docs => files::is_document(path),
            Self::Tests => files::is_test(path),
            Self::SmallRefactor => true,
        }
    }

    pub fn max_files(self) -> usize {
        if self == Self::SmallRefactor { SMALL_REFACTOR_FILES } else { usize::MAX }
    }
}

impl Envelope {
    pub fn problems(&self) -> Vec<String> {
        let mut problems: Vec<String> = self.paths.iter().filter_map(|pattern| Scope::check(pattern).err()).collect();
        problems
            .extend((self.paths.is_empty() || self.classes.is_empty()).then(|| "it needs paths and classes".into()));
        problems
            .extend((!(self.cost_usd.is_finite() && self.cost_usd > 0.0)).then(|| "cost_usd must be over 0".into()));
        problems.into_iter().map(|problem| format!("envelope: {problem}")).collect()
    }

    /// Delegation only narrows.
    pub fn narrow(&self, budget: &Budget) -> Budget {
        Budget {
            cost_usd: budget.cost_usd.min(self.cost_usd),
            runtime: self.runtime.filter(|ceiling| ceiling.0 < budget.runtime.0).unwrap_or(budget.runtime),
            tokens: budget.tokens.into_iter().chain(self.tokens).min(),
            tasks: budget.tasks.min(self.tasks.unwrap_or(u32::MAX)),
            ..budget.clone()
        }
    }

    /// Every way in which a plan goes beyond it.
    pub fn excess(&self, plan: &Plan) -> Vec<String> {
        let too_many = self.tasks.filter(|ceiling| plan.tasks.len() > *ceiling as usize);
        let whole = [
            plan.is_charter().then(|| "it is a charter".to_owned()),
            plan.protocol.as_ref().map(|_| "it makes a research claim".into()),
            (!plan.invariant_gates().is_empty()).then(|| "it brings commands of its own".into()),
            too_many.map(|ceiling| format!("it has {} tasks, and the ceiling is {ceiling}", plan.tasks.len())),
        ];
        let of_task =
            |task: &TaskSpec| Vec::from_iter(self.excess_of(task).iter().map(|it| format!("task `{}`: {it}", task.id)));
        whole.into_iter().flatten().chain(plan.tasks.iter().flat_map(of_task)).collect()
    }

    pub fn excess_of(&self, task: &TaskSpec) -> Vec<String> {
        let paths = Scope::new(&self.paths);
        let outside: Vec<&String> = task.scope.iter().filter(|pattern| !paths.covers(pattern)).collect();
        let has_class = ChangeClass::of(task).is_some_and(|class| self.classes.contains(&class));
        let excess = [
            (!outside.is_empty()).then(|| format!("it reaches {}", join(&outside))),
            (!has_class).then(|| format!("its `kind` is not of the classes {}", join(&self.classes))),
            (!task.touches.is_empty()).then(|| format!("it touches {}", join(&task.touches))),
            (!task.effects.is_empty()).then(|| "it has effects outside the repository".into()),
            (!task.may_change_tests.is_empty()).then(|| "it may weaken tests".into()),
            (!task.gates.is_empty()).then(|| "it brings commands of its own".into()),
        ];
        excess.into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::ChangeClass;

    #[test]
    fn the_tests_class_refuses_production_code_that_is_named_like_a_test() {
        for path in [
            "src/main/java/ABTest.java",
            "app/src/main/kotlin/ABTest.kt",
            "src/main/java/shop/test/Variant.java",
            "src/main/java/shop/testdata/Generator.java",
            "Sources/Shop/ABTest.swift",
            "app/Models/ABTest.php",
            "src/components/ABTest.tsx",
            "src/commands/test.js",
            "src/test_runner.rs",
            "django/test/client.py",
            "api/spec/openapi.yaml",
        ] {
            assert!(!ChangeClass::Tests.admits(path), "{path}");
        }
    }

    #[test]
    fn the_tests_class_admits_tests_in_any_language() {
        for path in [
            "src/test/java/ABTest.java",
            "app/src/androidTest/kotlin/CartTest.kt",
            "Tests/ShopTests/CartTests.swift",
            "Shop.Tests/CartTests.cs",
            "tests/cli.rs",
            "shop/test_cart.py",
            "src/main/window.test.ts",
            "cart_test.go",
            "spec/cart_spec.rb",
            "spec/fixtures/cart.yml",
            "test.sh",
        ] {
            assert!(ChangeClass::Tests.admits(path), "{path}");
        }
    }
}
