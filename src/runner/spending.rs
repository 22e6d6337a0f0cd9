//! Keeps agent runs inside the budget. Each run gets a share of what is left, and none starts without one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    thread,
    time::Duration,
};

use super::context::StepError;
use crate::{
    model::{
        base::ids::ProfileName,
        evidence::agent_run::AgentRun,
        terms::{
            budget::{Budget, Metering, Resource, Unaffordable},
            role::Role,
            run_limits::Ceilings,
            spend::Spend,
        },
    },
    sys::{cancel::Cancel, threads::locked},
};

/// The part of the budget that is kept for judging, until a judge's run has shown what that costs.
const FIRST_RESERVE: f64 = 0.2;
/// A run that could spend less than this part of the budget would be cut short before it had done anything.
const SMALLEST_SHARE: f64 = 0.05;
/// A judge's run that is cut short is wasted, so it may cost this many times as much as the costliest so far.
const JUDGE_MARGIN: f64 = 2.0;
/// An examiner runs beside an implementer, and gets only this part of the budget until examiners have needed more.
const EXAMINERS_SHARE: f64 = 0.1;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A run that wants a share of the budget.
pub struct SpendRequest<'a> {
    pub profile: &'a ProfileName,
    pub role: Role,
    pub metering: Metering,
    /// How many tracks may want money at once, this one included.
    pub tracks: usize,
}

/// A profile and a stage of the work. Runs of one kind cost about the same.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct RunKind {
    profile: ProfileName,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Planning,
    Implementing,
    Examining,
    Judging,
}

impl RunKind {
    fn of(profile: &ProfileName, role: Role) -> Self {
        let stage = match role {
            Role::Planner => Stage::Planning,
            Role::Implementer | Role::Escalation => Stage::Implementing,
            Role::Examiner => Stage::Examining,
            _ => Stage::Judging,
        };
        Self { profile: profile.clone(), stage }
    }
}

/// The accounts of one command's budget, which all its tracks share.
pub struct Spending(Mutex<Accounts>);

struct Accounts {
    budget: Budget,
    /// A limit on tokens below the budget's.
    token_ceiling: Option<u64>,
    spend: Spend,
    highest_cost: BTreeMap<RunKind, f64>,
    /// How many runs have reported a cost.
    costs_seen: BTreeMap<RunKind, usize>,
    /// The kinds of run that have ended well and reported no cost.
    unpriced: BTreeSet<RunKind>,
    /// The money that each run under way holds, by the number of its share.
    held: BTreeMap<u64, (RunKind, f64)>,
    shares_given: u64,
    /// Whether any judge's run has ended well.
    has_judged: bool,
    unaffordable: Unaffordable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Answer {
    /// It may start, with this cap on its cost.
    Start(f64),
    /// It is not expected to cost anything, so it gets this cap and holds no money.
    StartUnpriced(f64),
    /// Runs under way hold the money, and may give some back.
    Wait,
    Refuse(Resource),
}

/// The most that one run may spend. The money is held until this is dropped.
pub struct Share<'a> {
    spending: &'a Spending,
    number: u64,
    pub cost_usd: f64,
    pub tokens: Option<u64>,
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        locked(&self.spending.0).held.remove(&self.number);
    }
}

impl Spending {
    pub fn new(budget: &Budget) -> Self {
        Self(Mutex::new(Accounts::new(budget)))
    }

    /// Takes up a campaign's accounts where its log left them.
    pub fn resume<'r>(&self, spend: &Spend, runs: impl Iterator<Item = &'r AgentRun>) {
        let mut accounts = locked(&self.0);
        accounts.spend = spend.clone();
        for run in runs {
            accounts.learn_from(run);
        }
    }

    /// Lowers the limits to what a budget that is shared with other campaigns has room for.
    pub fn keep_under(&self, ceilings: Ceilings) {
        let mut accounts = locked(&self.0);
        if let Some(cost_usd) = ceilings.cost_usd {
            accounts.budget.cost_usd = cost_usd;
        }
        accounts.token_ceiling = ceilings.tokens;
        if accounts.budget.tokens.is_some() && ceilings.tokens.is_some() {
            accounts.budget.tokens = ceilings.tokens;
        }
    }

    /// Waits until the run can have a share.
    pub fn share(&self, request: &SpendRequest, cancel: &Cancel, on_wait: impl Fn()) -> Result<Share<'_>, StepError> {
        let mut has_waited = false;
        loop {
            cancel.check()?;
            let mut accounts = locked(&self.0);
            match accounts.answer(request) {
                answer @ (Answer::Start(cost_usd) | Answer::StartUnpriced(cost_usd)) => {
                    let number = accounts.give_share(request, &answer);
                    return Ok(Share { spending: self, number, cost_usd, tokens: accounts.tokens_left() });
                }
                Answer::Refuse(resource) => {
                    accounts.unaffordable.add(request.role, resource);
                    return Err(StepError::OverBudget(resource));
                }
                Answer::Wait => drop(accounts),
            }
            if !has_waited {
                has_waited = true;
                on_wait();
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Counts a run that has ended. `cap` is its cap, if it was cut short there.
    pub fn count(&self, run: &AgentRun, cap: Option<f64>) {
        let mut accounts = locked(&self.0);
        let mut run = run.clone();
        if let Some(cap) = cap {
            // A run that reached its cap has spent that much, whatever it had time to report.
            run.usage.cost_usd = Some(run.usage.cost_usd.unwrap_or(0.0).max(cap));
        }
        accounts.spend.add(&run);
        accounts.learn_from(&run);
    }

    /// Lets no further run start, since a limit that only the driver can see is reached.
    pub fn close(&self, resource: Resource) {
        let mut accounts = locked(&self.0);
        accounts.unaffordable = Unaffordable { work: Some(resource), judging: Some(resource) };
    }

    /// Returns what has been refused, so that the scheduler does not ask for it again.
    pub fn unaffordable(&self) -> Unaffordable {
        locked(&self.0).unaffordable
    }
}

impl Accounts {
    fn new(budget: &Budget) -> Self {
        Self {
            budget: budget.clone(),
            token_ceiling: None,
            spend: Spend::default(),
            highest_cost: BTreeMap::new(),
            costs_seen: BTreeMap::new(),
            unpriced: BTreeSet::new(),
            held: BTreeMap::new(),
            shares_given: 0,
            has_judged: false,
            unaffordable: Unaffordable::default(),
        }
    }

    fn learn_from(&mut self, run: &AgentRun) {
        let ended_well = run.fault.is_none();
        if ended_well && RunKind::of(&run.profile, run.role).stage == Stage::Judging {
            self.has_judged = true;
        }
        if let Some(cost) = run.usage.cost_usd {
            let kind = RunKind::of(&run.profile, run.role);
            let highest = self.highest_cost.entry(kind.clone()).or_default();
            *highest = highest.max(cost);
            *self.costs_seen.entry(kind).or_default() += 1;
        } else if ended_well {
            self.unpriced.insert(RunKind::of(&run.profile, run.role));
        }
    }

    /// A program that does not know the examiner's role does nothing in it, so that run says nothing of its others.
    fn has_run_without_a_cost(&self, kind: &RunKind) -> bool {
        let mut of_the_profile = self.unpriced.iter().filter(|seen| seen.profile == kind.profile);
        of_the_profile.any(|seen| seen.stage == kind.stage || seen.stage != Stage::Examining)
    }

    fn has_reported_a_cost(&self, profile: &ProfileName) -> bool {
        self.highest_cost.keys().any(|kind| kind.profile == *profile)
    }

    fn money_left(&self) -> f64 {
        self.budget.cost_usd - self.spend.usage.cost_usd.unwrap_or(0.0)
    }

    fn tokens_left(&self) -> Option<u64> {
        let limit = self.budget.tokens?;
        Some(limit.saturating_sub(self.spend.usage.weighted_tokens()))
    }

    fn answer(&self, request: &SpendRequest) -> Answer {
        if let Some(resource) = self.exhausted_resource(request.role) {
            return Answer::Refuse(resource);
        }
        let can_be_cut = request.metering == Metering::AsItGoes;
        let kind = RunKind::of(request.profile, request.role);
        let seems_unpriced = request.metering == Metering::Never || self.has_run_without_a_cost(&kind);
        if seems_unpriced && !can_be_cut && !self.has_reported_a_cost(request.profile) {
            return Answer::StartUnpriced(self.money_left() / request.tracks as f64);
        }

        if !can_be_cut && self.has_enough_under_way(&kind) {
            return Answer::Wait;
        }
        self.answer_by_cost(&kind, can_be_cut, request.tracks)
    }

    fn exhausted_resource(&self, role: Role) -> Option<Resource> {
        if let Some(resource) = self.unaffordable.for_role(role) {
            return Some(resource);
        }
        let (tokens, token_limit) = self.budget.tokens_against_limit(&self.spend);
        if tokens >= self.token_ceiling.unwrap_or(token_limit) {
            return Some(Resource::Tokens);
        }
        if self.money_left() <= 0.0 {
            return Some(Resource::CostUsd);
        }
        None
    }

    /// Limits the runs that nothing can stop. One cheap run says little about the next, so no more of them go at once
    /// than have shown their cost.
    fn has_enough_under_way(&self, kind: &RunKind) -> bool {
        let under_way = self.held.values().filter(|(other, _)| other == kind).count();
        let allowed = self.costs_seen.get(kind).copied().unwrap_or(1);
        under_way >= allowed
    }

    /// Holds the money that is free against what a run of this kind is expected to cost.
    fn answer_by_cost(&self, kind: &RunKind, can_be_cut: bool, tracks: usize) -> Answer {
        // No work lands without its examples, so the examiner is paid for as a judge is.
        let is_judge = matches!(kind.stage, Stage::Judging | Stage::Examining);
        let smallest_share = self.budget.cost_usd * SMALLEST_SHARE;
        let needed = match self.highest_cost.get(kind).copied() {
            Some(cost) if is_judge || !can_be_cut => cost,
            Some(cost) => cost.min(smallest_share),
            None if is_judge => 0.0,
            None => smallest_share,
        };
        // A judge that began with a scrap, while others hold the rest, would be cut short for nothing.
        let wanted = if is_judge { (needed * JUDGE_MARGIN).max(smallest_share) } else { needed };

        let held: f64 = self.held.values().map(|(_, amount)| amount).sum();
        let reserved = if is_judge { 0.0 } else { self.reserve_for_judging(tracks) };
        let free = self.money_left() - held - reserved;
        if free < wanted && held > 0.0 {
            return Answer::Wait;
        }
        if free <= 0.0 || free < needed {
            return Answer::Refuse(Resource::CostUsd);
        }

        if kind.stage == Stage::Examining {
            return Answer::Start((self.budget.cost_usd * EXAMINERS_SHARE).max(wanted).min(free));
        }

        let tracks_with_a_share = self.held.values().filter(|(other, _)| other.stage != Stage::Examining).count();
        let even_share = free / tracks.saturating_sub(tracks_with_a_share).max(1) as f64;
        Answer::Start(even_share.max(wanted).min(free))
    }

    /// Returns what it takes to judge the work of every track, to audit the whole, and to check it against the goal.
    fn reserve_for_judging(&self, tracks: usize) -> f64 {
        let judges = self.highest_cost.iter().filter(|(kind, _)| kind.stage == Stage::Judging);
        match judges.map(|(_, cost)| *cost).reduce(f64::max) {
            Some(highest) => highest * (tracks as f64 + 1.0 + JUDGE_MARGIN),
            None if self.has_judged => 0.0,
            None => self.budget.cost_usd * FIRST_RESERVE,
        }
    }

    /// Holds the money that an answer grants, and returns the number of the share.
    fn give_share(&mut self, request: &SpendRequest, answer: &Answer) -> u64 {
        self.shares_given += 1;
        if let Answer::Start(cap) = *answer {
            self.held.insert(self.shares_given, (RunKind::of(request.profile, request.role), cap));
        }
        self.shares_given
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::terms::spend::Usage;

    fn name() -> ProfileName {
        "agent".parse().unwrap()
    }

    fn ask(accounts: &mut Accounts, role: Role, metering: Metering) -> Answer {
        let request = SpendRequest { profile: &name(), role, metering, tracks: 4 };
        let answer = accounts.answer(&request);
        accounts.give_share(&request, &answer);
        answer
    }

    /// The default budget is $25.
    fn after_spending(costs: &[(Role, f64)]) -> Accounts {
        let mut accounts = Accounts::new(&Budget::default());
        accounts.spend.usage.cost_usd = Some(costs.iter().map(|(_, cost)| cost).sum());
        for (role, cost) in costs {
            accounts.highest_cost.insert(RunKind::of(&name(), *role), *cost);
        }
        accounts
    }

    #[test]
    fn an_examiner_leaves_most_of_the_money_to_the_implementers() {
        let mut accounts = after_spending(&[]);
        assert_eq!(ask(&mut accounts, Role::Examiner, Metering::AsItGoes), Answer::Start(2.5));
        for _ in 0..4 {
            assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AsItGoes), Answer::Start(4.375));
        }
    }

    #[test]
    fn tracks_share_what_is_left_and_a_judge_can_still_start() {
        let mut accounts = after_spending(&[]);
        for _ in 0..4 {
            assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AsItGoes), Answer::Start(5.0));
        }
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AsItGoes), Answer::Wait);
        assert_eq!(ask(&mut accounts, Role::Reviewer, Metering::AsItGoes), Answer::Start(5.0));
    }

    #[test]
    fn the_first_run_that_cannot_be_cut_goes_alone() {
        let mut accounts = after_spending(&[]);
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Start(5.0));
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Wait);
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::Never), Answer::StartUnpriced(6.25));
    }

    #[test]
    fn a_run_that_cannot_be_cut_must_fit_into_what_is_left() {
        let mut accounts = after_spending(&[(Role::Implementer, 11.0)]);
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Refuse(Resource::CostUsd));
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AsItGoes), Answer::Start(2.25));
    }

    #[test]
    fn one_cheap_run_does_not_let_many_start_that_cannot_be_cut() {
        let mut accounts = after_spending(&[(Role::Implementer, 0.3)]);
        assert!(matches!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Start(_)));
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Wait);
        accounts.costs_seen.insert(RunKind::of(&name(), Role::Implementer), 2);
        assert!(matches!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Start(_)));
    }

    /// A typical run of Codex: 1.56 million tokens of input, of which 97% are cached.
    const MOSTLY_CACHED: Usage = Usage {
        requests: 30,
        input_tokens: 46_800,
        cached_tokens: 1_513_200,
        cache_creation_tokens: 0,
        output_tokens: 10_000,
        cost_usd: None,
    };

    #[test]
    fn the_default_token_limit_lasts_a_night_of_mostly_cached_runs() {
        let mut accounts = after_spending(&[]);
        // The cached tokens of a run with a price must not be taken off those without one.
        accounts.spend.add_usage(Usage { cached_tokens: 900_000_000, cost_usd: Some(1.0), ..MOSTLY_CACHED });
        for _ in 0..97 {
            assert_eq!(accounts.exhausted_resource(Role::Implementer), None);
            accounts.spend.add_usage(MOSTLY_CACHED);
        }
        assert_eq!(accounts.exhausted_resource(Role::Implementer), Some(Resource::Tokens));
    }

    #[test]
    fn a_share_of_a_configured_token_limit_weighs_cached_tokens_too() {
        let mut accounts = Accounts::new(&Budget { tokens: Some(1_000_000), ..Budget::default() });
        accounts.spend.add_usage(MOSTLY_CACHED);
        assert_eq!(accounts.exhausted_resource(Role::Implementer), None);
        assert_eq!(accounts.tokens_left(), Some(1_000_000 - 46_800 - 151_320 - 10_000));
    }

    #[test]
    fn the_last_money_is_for_judges() {
        let mut accounts = after_spending(&[(Role::Implementer, 19.0), (Role::Reviewer, 2.0)]);
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AsItGoes), Answer::Refuse(Resource::CostUsd));
        assert_eq!(ask(&mut accounts, Role::Auditor, Metering::AsItGoes), Answer::Start(4.0));
    }

    #[test]
    fn a_judge_is_refused_less_than_it_has_cost_before() {
        let mut accounts = after_spending(&[(Role::Implementer, 19.0), (Role::Reviewer, 5.0)]);
        assert_eq!(ask(&mut accounts, Role::Reviewer, Metering::AtTheEnd), Answer::Refuse(Resource::CostUsd));
    }
}
