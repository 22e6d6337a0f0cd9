//! How much could go wrong with a campaign's change, and why.

use schemars::JsonSchema;
use serde::Serialize;

use super::state::Campaign;
use crate::model::{
    base::{
        files,
        scope::Scope,
        text::{clip, count, display_as_json, join, some_of},
    },
    evidence::{approval::IntentKind, flag::FlagKind, waiver::Waived},
    terms::effect::Effect,
};

/// More than one sitting can read with care.
const MANY_FILES: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RiskLevel {
    Low,
    Medium,
    High,
}
display_as_json!(RiskLevel);

#[derive(Serialize, JsonSchema)]
pub struct Risk {
    pub level: RiskLevel,
    /// The worst first.
    pub reasons: Vec<String>,
}

impl Campaign {
    pub fn risk(&self) -> Risk {
        use RiskLevel::{High, Medium};
        let specs = || self.ordered_tasks().map(|task| &task.spec);
        let open = |blocks| self.findings.values().filter(|it| it.is_open() && it.blocks() == blocks).count();
        let unlocked = |kinds: [FlagKind; 2]| {
            let flags = self.tasks.iter().flat_map(|task| &task.landing).flat_map(|landing| &landing.unlocked);
            some(flags.filter(|flag| kinds.contains(&flag.kind)).filter_map(|flag| flag.path.as_ref()))
        };
        let red = self
            .waivers
            .iter()
            .filter_map(|it| if let Waived::Gate { gate, .. } = &it.waived { Some(gate) } else { None });
        let effects: Vec<Effect> =
            self.plan.iter().flat_map(|plan| plan.effects()).chain(specs().flat_map(|it| it.effects.clone())).collect();
        let changed = || self.whole.iter().flat_map(|whole| &whole.diff.changes).map(|change| &change.path);
        let files = self.whole.as_ref().map_or(0, |whole| whole.diff.files);
        let to_come = self.whole.is_none() || self.state.is_unfinished();
        let counted = |n: usize, noun| if n == 0 { String::new() } else { count(n, noun) };
        let when = |holds: bool, text: &str| if holds { text.into() } else { String::new() };
        let risks: [(RiskLevel, &str, String); 12] = [
            (High, "", counted(open(true), "open blocking finding")),
            (High, "a red gate is waived: ", some(red)),
            (High, "it changes what judges it: ", unlocked([FlagKind::JudgeChanged, FlagKind::RunnerChanged])),
            (High, "it acts outside the repository: ", some(&effects)),
            (High, "it touches ", some(specs().flat_map(|spec| &spec.touches))),
            (Medium, "you named: ", clip(&join(self.steered(IntentKind::Risk)), 200)),
            (Medium, "it changes existing tests: ", unlocked([FlagKind::TestBent, FlagKind::TestLost])),
            (
                Medium,
                "it changes dependencies or their setup: ",
                some(changed().filter(|path| files::is_setup_input(path))),
            ),
            (Medium, "it changes ", counted(if files > MANY_FILES { files } else { 0 }, "file")),
            (
                Medium,
                "",
                when(to_come && Scope::new(self.approved_scope(None).scope).covers("**"), "it may change any file"),
            ),
            (Medium, "", when(self.approval().is_some() && !self.plan_was_seen(), "no person read the plan")),
            (Medium, "", counted(open(false), "open minor finding")),
        ];
        let found = Vec::from_iter(risks.into_iter().filter(|risk| !risk.2.is_empty()));
        let level = found.first().map_or(RiskLevel::Low, |worst| worst.0);
        Risk { level, reasons: found.into_iter().map(|(_, opening, what)| format!("{opening}{what}")).collect() }
    }
}

fn some(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.sort();
    items.dedup();
    some_of(&items, 3)
}
