//! Tells whether a change to one setting can keep a test from running or from failing.

use std::collections::BTreeSet;

use crate::toolchain::runners::{HARMLESS_ARGUMENTS, SettingEffect};

type Values = BTreeSet<String>;

/// Says what happened to the setting, if it matters. The loss of an item for which `may_go` holds does not.
pub fn describe(
    effect: SettingEffect,
    old_values: Option<&Values>,
    new_values: Option<&Values>,
    may_go: &dyn Fn(&str) -> bool,
) -> Option<String> {
    let before = items(old_values, effect);
    let after = items(new_values, effect);
    match effect {
        SettingEffect::Any | SettingEffect::Arguments => {
            gain(&before, &after).or_else(|| loss(&before, &after, may_go))
        }
        SettingEffect::Selects if old_values.is_none() => gain(&before, &after),
        SettingEffect::Selects | SettingEffect::Lists => loss(&before, &after, may_go),
        SettingEffect::Excludes => gain(&before, &after),
        SettingEffect::On => new_value_other_than("false", &before, &after),
        SettingEffect::Off => new_value_other_than("true", &before, &after),
    }
}

/// Splits a setting's values into the items that are compared, so that their layout does not matter.
fn items(values: Option<&Values>, effect: SettingEffect) -> Values {
    let mut items = Values::new();
    for value in values.into_iter().flatten() {
        if effect == SettingEffect::Any {
            items.insert(value.split_whitespace().collect::<Vec<_>>().join(" "));
            continue;
        }
        for word in value.split([' ', '\t', '\n', ',']) {
            let word = word.trim_matches(['"', '\'']);
            if effect != SettingEffect::Arguments || !is_harmless_argument(word) {
                items.insert(word.replace("True", "true").replace("False", "false"));
            }
        }
    }
    items
}

fn is_harmless_argument(word: &str) -> bool {
    let is_value_of_an_option = word.parse::<u32>().is_ok() || matches!(word, "" | "auto" | "term-missing" | "error");
    is_value_of_an_option || HARMLESS_ARGUMENTS.iter().any(|start| word.starts_with(start))
}

fn gain(before: &Values, after: &Values) -> Option<String> {
    let item = after.difference(before).next()?;
    Some(format!("it gained `{item}`"))
}

fn loss(before: &Values, after: &Values, may_go: &dyn Fn(&str) -> bool) -> Option<String> {
    let item = before.difference(after).find(|item| !is_covered_by_a_glob(item, after) && !may_go(item))?;
    if item.is_empty() { Some("it was removed".to_owned()) } else { Some(format!("it lost `{item}`")) }
}

fn is_covered_by_a_glob(item: &str, items: &Values) -> bool {
    items.iter().filter_map(|glob| glob.strip_suffix('*')).any(|start| item.starts_with(start))
}

fn new_value_other_than(harmless: &str, before: &Values, after: &Values) -> Option<String> {
    let value = after.difference(before).find(|value| *value != harmless)?;
    Some(format!("it is now `{value}`"))
}
