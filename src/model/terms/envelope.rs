//! The envelope: what a committed policy lets a plan do with no person's approval.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    budget::Budget,
    plan::{Plan, TaskKind, TaskSpec},
};
use crate::model::base::{
    files,
    paths::Language,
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

    /// A pattern or a directory in a scope is never refused here. The files in it are judged when they change.
    fn refuses_the_source_file(self, scope_entry: &str) -> bool {
        let is_pattern = scope_entry.contains(['*', '?', '[', '{']);
        !is_pattern && Language::of(scope_entry).is_some() && !self.admits(scope_entry)
    }

    pub fn max_files(self) -> usize {
        if self == Self::SmallRefactor { SMALL_REFACTOR_FILES } else { usize::MAX }
    }
}

impl Envelope {
    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        for pattern in &self.paths {
            if let Err(problem) = Scope::check(pattern) {
                problems.push(format!("envelope: {problem}"));
            }
        }
        if self.paths.is_empty() || self.classes.is_empty() {
            problems.push("envelope: it needs paths and classes".into());
        }
        if !self.cost_usd.is_finite() || self.cost_usd <= 0.0 {
            problems.push("envelope: cost_usd must be over 0".into());
        }
        problems
    }

    /// Lowers a budget to the envelope's ceilings. It never raises one.
    pub fn narrow(&self, budget: &Budget) -> Budget {
        let mut narrowed = budget.clone();
        narrowed.cost_usd = budget.cost_usd.min(self.cost_usd);
        if let Some(ceiling) = self.runtime
            && ceiling.0 < budget.runtime.0
        {
            narrowed.runtime = ceiling;
        }
        if let Some(ceiling) = self.tokens {
            narrowed.tokens = Some(budget.tokens.unwrap_or(ceiling).min(ceiling));
        }
        if let Some(ceiling) = self.tasks {
            narrowed.tasks = budget.tasks.min(ceiling);
        }
        narrowed
    }

    /// Lists every way in which a plan goes beyond the envelope.
    pub fn excess(&self, plan: &Plan) -> Vec<String> {
        let mut excess = Vec::new();
        if plan.is_charter() {
            excess.push("it is a charter".into());
        }
        if plan.protocol.is_some() {
            excess.push("it makes a research claim".into());
        }
        if !plan.invariant_gates().is_empty() {
            excess.push("it brings commands of its own".into());
        }
        if let Some(ceiling) = self.tasks
            && plan.tasks.len() > ceiling as usize
        {
            excess.push(format!("it has {} tasks, and the ceiling is {ceiling}", plan.tasks.len()));
        }
        for task in &plan.tasks {
            for reason in self.excess_of(task) {
                excess.push(format!("task `{}`: {reason}", task.id));
            }
        }
        excess
    }

    /// Lists every way in which one task goes beyond the envelope.
    pub fn excess_of(&self, task: &TaskSpec) -> Vec<String> {
        let mut excess = Vec::new();
        let paths = Scope::new(&self.paths);
        let outside: Vec<&String> = task.scope.iter().filter(|pattern| !paths.covers(pattern)).collect();
        if !outside.is_empty() {
            excess.push(format!("it reaches {}", join(&outside)));
        }
        if !ChangeClass::of(task).is_some_and(|class| self.classes.contains(&class)) {
            excess.push(format!("its `kind` is not of the classes {}", join(&self.classes)));
        }
        if let Some(class) = ChangeClass::of(task)
            && !task.scope.is_empty()
            && task.scope.iter().all(|entry| class.refuses_the_source_file(entry))
        {
            excess.push(format!("the class {class} does not admit {}", join(&task.scope)));
        }
        if !task.touches.is_empty() {
            excess.push(format!("it touches {}", join(&task.touches)));
        }
        if !task.effects.is_empty() {
            excess.push("it has effects outside the repository".into());
        }
        if !task.may_change_tests.is_empty() {
            excess.push("it may weaken tests".into());
        }
        if !task.gates.is_empty() {
            excess.push("it brings commands of its own".into());
        }
        excess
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
            "app/models/ab_test.rb",
            "lib/ab_test.dart",
            "src/main/resources/rates.snapshot",
            "run_test.sh",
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
            "tests/projects/shop/src/main/java/Cart.java",
        ] {
            assert!(ChangeClass::Tests.admits(path), "{path}");
        }
    }
}
