//! Pitfalls and rules as text.

use super::{
    listing::{PitfallLine, Pitfalls, RuleLine, RuleList},
    matcher::Decision,
    remind::Explanation,
    store::Operations,
};
use crate::{
    model::{
        base::{
            ids::{Digest, LessonId},
            text::{clip, count, join, one_line, some_of},
        },
        evidence::knowledge::{
            operation::{KnowledgeChange, Operation},
            pitfall::Source,
            rule::{Origin, RuleState},
        },
    },
    page::Page,
};

const MAX_SHOWN: usize = 30;

fn footer(page: &mut Page, waiting: usize, unreadable: usize) -> String {
    if waiting > 0 {
        let what = count(waiting, "fetched change");
        page.heading(format!("{what} will reach no prompt until accepted: git autopilot pitfall accept"));
    }
    if unreadable > 0 {
        page.heading(format!("{} could not be read: git autopilot fsck", count(unreadable, "record")));
    }
    page.finish()
}

fn pitfall_state(line: &PitfallLine) -> &'static str {
    match (line.accepted, line.pitfall.is_open()) {
        (false, _) => "unaccepted",
        (true, true) => "open",
        (true, false) => "resolved",
    }
}

pub fn pitfalls(listing: &Pitfalls) -> String {
    let mut page = Page::default();
    let row = |line: &PitfallLine| {
        let (pitfall, account) = (&line.pitfall, &line.pitfall.account);
        let (times, why) = (format!("{}x", pitfall.sources.len()), clip(&one_line(&account.hypothesis), 60));
        vec![pitfall.id.to_string(), pitfall_state(line).into(), account.kind.to_string(), times, why]
    };
    if listing.pitfalls.is_empty() {
        page.line("None to list. Failed attempts add pitfalls, and so does `git autopilot pitfall add`.");
    }
    footer(page.table("", listing.pitfalls.iter().map(row)), listing.waiting, listing.unreadable)
}

pub fn pitfall(line: &PitfallLine) -> String {
    let (pitfall, account) = (&line.pitfall, &line.pitfall.account);
    let source = |source: &Source| match source {
        Source::Task { campaign, task, attempt } => format!("attempt {attempt} at task {task} of {campaign}"),
        Source::Person => "added by hand".into(),
        Source::Import { id, task } => format!("imported as {id}, from task {task}"),
    };
    let sources: Vec<String> = pitfall.sources.iter().rev().map(source).collect();
    Page::default()
        .line(format!("Pitfall {}: {}, {}", pitfall.id, pitfall_state(line), account.kind))
        .field(1, "attempted", &account.attempted)
        .field(1, "hypothesis", &account.hypothesis)
        .field(1, "missing", &account.missing_context)
        .field(1, "paths", join(&account.paths))
        .field(1, "seen", format!("{}, last at {}", count(sources.len(), "time"), pitfall.last_seen))
        .field(1, "from", some_of(&sources, 5))
        .field(1, "resolution", pitfall.resolution.as_deref().unwrap_or_default())
        .field(1, "rules", join(line.rules.iter().map(|id| format!("{id}: git autopilot rule show {id}"))))
        .finish()
}

fn rule_state(line: &RuleLine) -> String {
    if line.accepted { line.state.to_string() } else { "unaccepted".into() }
}

pub fn rules(listing: &RuleList) -> String {
    let mut page = Page::default();
    let row = |line: &RuleLine| {
        let weight = if line.rule.wording.origin == Origin::Curated {
            "curated".into()
        } else {
            format!("{:.2}", line.confidence)
        };
        vec![line.rule.id.to_string(), rule_state(line), weight, clip(&one_line(&line.rule.wording.statement), 60)]
    };
    if listing.rules.is_empty() {
        page.line("None to list. Resolving a pitfall yields a rule, and so does `git autopilot rule add`.");
    }
    page.table("", listing.rules.iter().map(row)).gap();
    for RuleLine { rule, support, conflicts_with, .. } in &listing.rules {
        if !support.is_empty() {
            page.line(format!("The logs hold evidence for {0}: git autopilot rule promote {0}", rule.id));
        }
        for other in conflicts_with.iter().filter(|other| rule.id < **other) {
            page.line(format!("{} and {other} are in conflict, so work that both bear on gets neither", rule.id));
        }
    }
    format!("{}\n", footer(&mut page, listing.waiting, listing.unreadable).trim_end())
}

pub fn rule(line: &RuleLine) -> String {
    let (rule, wording, mut page) = (&line.rule, &line.rule.wording, Page::default());
    let origin = match (&wording.origin, wording.pitfall()) {
        (Origin::Curated, _) => "curated, so it does not decay".into(),
        (_, Some(pitfall)) => {
            format!("learned from {}, confidence {:.2}", LessonId::of_pitfall(pitfall), line.confidence)
        }
        (_, None) => format!("learned, confidence {:.2}", line.confidence),
    };
    let gate = rule.proposed_gate.as_ref().map(|gate| format!("{}: {}", gate.name, gate.line()));
    page.line(format!("Rule {}: {}", rule.id, rule_state(line)))
        .field(1, "statement", &wording.statement)
        .field(1, "origin", origin)
        .field(1, "paths", join(&wording.paths))
        .field(1, "topics", join(&wording.topics))
        .field(1, "evidence", rule.evidence.join("\n"))
        .field(1, "in the logs", line.support.join("\n"))
        .field(1, "conflicts", join(&line.conflicts_with))
        .field(1, "its gate", gate.unwrap_or_default());
    if line.state == RuleState::Probation {
        let evidence = if line.support.is_empty() { " --evidence TEXT" } else { "" };
        page.heading(format!("It is in no prompt until promoted: git autopilot rule promote {}{evidence}", rule.id));
    }
    if rule.proposed_gate.is_some() && line.state != RuleState::Retired {
        page.heading(format!("To add its gate to the config: git autopilot rule add-gate {}", rule.id));
    }
    page.finish()
}

pub fn explanation(explanation: &Explanation) -> String {
    let Explanation { considered, max_bytes, matches, unaccepted } = explanation;
    let mut page = Page::default();
    let included = matches.iter().filter(|found| found.decision == Decision::Included).count();
    page.line(format!(
        "Open pitfalls and rules: {considered}. Relevant: {}. In the prompt: {included}, within {max_bytes} bytes.",
        matches.len()
    ));
    for found in matches.iter().take(MAX_SHOWN) {
        let decision = match found.decision {
            Decision::Included => "in the prompt",
            Decision::OverTheCap => "left out: better matches fill the prompt",
            Decision::Quarantined => "left out: quarantined, since it conflicts with another relevant rule",
            Decision::Probation => "left out: on probation",
            Decision::Faded => "left out: its confidence has faded",
            Decision::Retired => "left out: retired",
            Decision::Own => "left out: it is this task's own failure",
        };
        let is_general = found.paths.is_empty() && found.words.is_empty();
        page.heading(format!("{}  score {:.2}  {decision}", found.id, found.score))
            .field(1, "by paths", join(&found.paths))
            .field(1, "by words", join(&found.words))
            .field(1, "applies to", if is_general { "all work" } else { "" })
            .field(1, "says", &found.text);
    }
    if matches.len() > MAX_SHOWN {
        page.heading(format!("--json lists the other {}.", matches.len() - MAX_SHOWN));
    }
    if !unaccepted.is_empty() {
        page.heading(format!(
            "Relevant, and not accepted yet: {}. Run `git autopilot pitfall accept`.",
            some_of(unaccepted, 5)
        ));
    }
    page.finish()
}

/// All the text of each operation, since that is what a person vouches for.
pub fn waiting(operations: &Operations) -> String {
    let mut ordered: Vec<&Operation> = operations.values().collect();
    ordered.sort_by_key(|operation| (&operation.fingerprint, operation.at));
    let mut page = Page::default();
    for Operation { fingerprint, at, by, change } in ordered {
        let (pitfall, rule) = (LessonId::of_pitfall(fingerprint), LessonId::of_rule(fingerprint));
        let pair = |with: &Digest| format!("{rule} and {}", LessonId::of_rule(with));
        let (what, text) = match change {
            KnowledgeChange::Record { account, .. } => {
                (format!("Records {pitfall}"), format!("{}\n{}", account.text(), join(&account.paths)))
            }
            KnowledgeChange::Resolve { resolution } => (format!("Resolves {pitfall}"), resolution.clone()),
            KnowledgeChange::State { wording } => {
                let standing = if wording.origin == Origin::Curated { "active at once" } else { "on probation" };
                let reach = join(wording.paths.iter().chain(&wording.topics));
                (format!("States {rule}, {standing}"), format!("{}\n{reach}", wording.statement))
            }
            KnowledgeChange::Promote { evidence } => (format!("Promotes {rule}"), evidence.clone()),
            KnowledgeChange::Feedback { effect, evidence } => (format!("Calls {rule} {effect}"), evidence.clone()),
            KnowledgeChange::Conflict { with, reason } => (format!("Puts {} in conflict", pair(with)), reason.clone()),
            KnowledgeChange::Clear { with, reason } => (format!("Ends the conflict of {}", pair(with)), reason.clone()),
            KnowledgeChange::ProposeGate { gate } => (format!("Proposes gate {} for {rule}", gate.name), gate.line()),
            KnowledgeChange::Accept { .. } => continue,
        };
        page.gap().hang("", one_line(&format!("{what}, said to be by {by} at {at}"))).hang("    ", text);
    }
    page.finish()
}
