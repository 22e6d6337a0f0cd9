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
            spend::Spend,
        },
    },
    sys::{cancel::Cancel, threads::locked},
};

/// The part of the budget that is kept for judging, until a judge's run has shown what that costs.
const FIRST_RESERVE: f64 = 0.2;
/// A run that could spend less than this part of the budget would be cut short before it had done anything.
const SMALLEST_SHARE: f64 = 0.05;
/// A judge's run that is cut short is wasted, so it may cost this many times as much as the dearest so far.
const JUDGE_MARGIN: f64 = 2.0;

const POLL: Duration = Duration::from_millis(20);

pub struct SpendRequest<'a> {
    pub profile: &'a ProfileName,
    pub role: Role,
    pub metering: Metering,
    /// How many tracks may want money at once, this one included.
    pub tracks: usize,
}

/// Runs of one profile in like roles cost about the same.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    profile: ProfileName,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Planning,
    Implementing,
    Judging,
}

impl Class {
    fn of(profile: &ProfileName, role: Role) -> Self {
        let stage = match role {
            Role::Planner => Stage::Planning,
            Role::Implementer | Role::Escalation => Stage::Implementing,
            _ => Stage::Judging,
        };
        Self { profile: profile.clone(), stage }
    }
}

pub struct Spending(Mutex<Accounts>);

struct Accounts {
    budget: Budget,
    spend: Spend,
    dearest: BTreeMap<Class, f64>,
    /// How many runs have reported a cost.
    costs_seen: BTreeMap<Class, usize>,
    /// Profiles that have ended a run well and reported no cost.
    unpriced: BTreeSet<ProfileName>,
    /// The money that each run under way holds, by the number of its share.
    held: BTreeMap<u64, (Class, f64)>,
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

/// What one run may spend. The money is held until this is dropped.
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
        runs.for_each(|run| accounts.learn_from(run));
    }

    /// Waits until the run can have a share.
    pub fn share(&self, demand: &SpendRequest, cancel: &Cancel, on_wait: impl Fn()) -> Result<Share<'_>, StepError> {
        let mut has_waited = false;
        loop {
            cancel.check()?;
            let mut accounts = locked(&self.0);
            match accounts.answer(demand) {
                answer @ (Answer::Start(cost_usd) | Answer::StartUnpriced(cost_usd)) => {
                    let number = accounts.note(demand, &answer);
                    let tokens =
                        accounts.budget.tokens.map(|limit| limit.saturating_sub(accounts.spend.usage.tokens()));
                    return Ok(Share { spending: self, number, cost_usd, tokens });
                }
                Answer::Refuse(resource) => {
                    accounts.unaffordable.add(demand.role, resource);
                    return Err(StepError::OverBudget(resource));
                }
                Answer::Wait => drop(accounts),
            }
            if !std::mem::replace(&mut has_waited, true) {
                on_wait();
            }
            thread::sleep(POLL);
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

    /// What has been refused, so that the scheduler does not ask for it again.
    pub fn unaffordable(&self) -> Unaffordable {
        locked(&self.0).unaffordable
    }
}

impl Accounts {
    fn new(budget: &Budget) -> Self {
        Self {
            budget: budget.clone(),
            spend: Spend::default(),
            dearest: BTreeMap::new(),
            costs_seen: BTreeMap::new(),
            unpriced: BTreeSet::new(),
            held: BTreeMap::new(),
            shares_given: 0,
            has_judged: false,
            unaffordable: Unaffordable::default(),
        }
    }

    fn learn_from(&mut self, run: &AgentRun) {
        self.has_judged |= run.role.judges() && run.fault.is_none();
        match run.usage.cost_usd {
            Some(cost) => {
                let dearest = self.dearest.entry(Class::of(&run.profile, run.role)).or_default();
                *dearest = dearest.max(cost);
                *self.costs_seen.entry(Class::of(&run.profile, run.role)).or_default() += 1;
                self.unpriced.remove(&run.profile);
            }
            None if run.fault.is_none() && !self.has_cost(&run.profile) => {
                self.unpriced.insert(run.profile.clone());
            }
            None => {}
        }
    }

    fn has_cost(&self, profile: &ProfileName) -> bool {
        self.dearest.keys().any(|class| class.profile == *profile)
    }

    fn answer(&self, demand: &SpendRequest) -> Answer {
        let limit = self.budget.cost_usd;
        let left = limit - self.spend.usage.cost_usd.unwrap_or(0.0);
        let (tokens, most_tokens) = self.budget.tokens_against_limit(&self.spend);
        if let Some(resource) = self.unaffordable.for_role(demand.role) {
            return Answer::Refuse(resource);
        }
        if tokens >= most_tokens {
            return Answer::Refuse(Resource::Tokens);
        }
        if left <= 0.0 {
            return Answer::Refuse(Resource::CostUsd);
        }
        let can_be_cut = demand.metering == Metering::AsItGoes;
        let seems_unpriced = demand.metering == Metering::Never || self.unpriced.contains(demand.profile);
        if seems_unpriced && !can_be_cut && !self.has_cost(demand.profile) {
            return Answer::StartUnpriced(left / demand.tracks as f64);
        }

        let class = Class::of(demand.profile, demand.role);
        let is_judge = class.stage == Stage::Judging;
        let expected = self.dearest.get(&class).copied();
        // Nothing can stop such a run, and one cheap run says little about the next. So no more go at once than
        // have shown their cost.
        let under_way = self.held.values().filter(|(other, _)| *other == class).count();
        if !can_be_cut && under_way >= self.costs_seen.get(&class).copied().unwrap_or(1) {
            return Answer::Wait;
        }
        let smallest = limit * SMALLEST_SHARE;
        let needed = match expected {
            Some(cost) if is_judge || !can_be_cut => cost,
            Some(cost) => cost.min(smallest),
            None if is_judge => 0.0,
            None => smallest,
        };
        let held: f64 = self.held.values().map(|(_, amount)| amount).sum();
        let free = left - held - if is_judge { 0.0 } else { self.reserve(demand.tracks) };
        // A judge that began with a scrap, while others hold the rest, would be cut short for nothing.
        let wanted = if is_judge { (needed * JUDGE_MARGIN).max(smallest) } else { needed };
        if free < wanted && held > 0.0 {
            return Answer::Wait;
        }
        if free <= 0.0 || free < needed {
            return Answer::Refuse(Resource::CostUsd);
        }
        let sharers = demand.tracks.saturating_sub(self.held.len()).max(1);
        Answer::Start((free / sharers as f64).max(wanted).min(free))
    }

    /// What it takes to judge the work of every track, and then the whole.
    fn reserve(&self, tracks: usize) -> f64 {
        let judges = self.dearest.iter().filter(|(class, _)| class.stage == Stage::Judging);
        match judges.map(|(_, cost)| *cost).reduce(f64::max) {
            Some(dearest) => dearest * (tracks as f64 + JUDGE_MARGIN),
            None if self.has_judged => 0.0,
            None => self.budget.cost_usd * FIRST_RESERVE,
        }
    }

    /// Gives the number of the share.
    fn note(&mut self, demand: &SpendRequest, answer: &Answer) -> u64 {
        self.shares_given += 1;
        if let Answer::Start(cap) = *answer {
            self.held.insert(self.shares_given, (Class::of(demand.profile, demand.role), cap));
        }
        self.shares_given
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name() -> ProfileName {
        "agent".parse().unwrap()
    }

    fn ask(accounts: &mut Accounts, role: Role, metering: Metering) -> Answer {
        let demand = SpendRequest { profile: &name(), role, metering, tracks: 4 };
        let answer = accounts.answer(&demand);
        accounts.note(&demand, &answer);
        answer
    }

    /// The default budget is $25.
    fn after(costs: &[(Role, f64)]) -> Accounts {
        let mut accounts = Accounts::new(&Budget::default());
        accounts.spend.usage.cost_usd = Some(costs.iter().map(|(_, cost)| cost).sum());
        for (role, cost) in costs {
            accounts.dearest.insert(Class::of(&name(), *role), *cost);
        }
        accounts
    }

    #[test]
    fn tracks_share_what_is_left_and_a_judge_can_still_start() {
        let mut accounts = after(&[]);
        for _ in 0..4 {
            assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AsItGoes), Answer::Start(5.0));
        }
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AsItGoes), Answer::Wait);
        assert_eq!(ask(&mut accounts, Role::Reviewer, Metering::AsItGoes), Answer::Start(5.0));
    }

    #[test]
    fn the_first_run_that_cannot_be_cut_goes_alone_and_the_next_must_fit() {
        let mut accounts = after(&[]);
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Start(5.0));
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Wait);
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::Never), Answer::StartUnpriced(6.25));

        let mut accounts = after(&[(Role::Implementer, 11.0)]);
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Refuse(Resource::CostUsd));
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AsItGoes), Answer::Start(2.25));
    }

    #[test]
    fn one_cheap_run_does_not_let_many_start_that_cannot_be_cut() {
        let mut accounts = after(&[(Role::Implementer, 0.3)]);
        assert!(matches!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Start(_)));
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Wait);
        accounts.costs_seen.insert(Class::of(&name(), Role::Implementer), 2);
        assert!(matches!(ask(&mut accounts, Role::Implementer, Metering::AtTheEnd), Answer::Start(_)));
    }

    #[test]
    fn the_last_money_is_for_judges() {
        let mut accounts = after(&[(Role::Implementer, 19.0), (Role::Reviewer, 2.0)]);
        assert_eq!(ask(&mut accounts, Role::Implementer, Metering::AsItGoes), Answer::Refuse(Resource::CostUsd));
        assert_eq!(ask(&mut accounts, Role::Auditor, Metering::AsItGoes), Answer::Start(4.0));

        let mut accounts = after(&[(Role::Implementer, 19.0), (Role::Reviewer, 5.0)]);
        assert_eq!(ask(&mut accounts, Role::Reviewer, Metering::AtTheEnd), Answer::Refuse(Resource::CostUsd));
    }
}
