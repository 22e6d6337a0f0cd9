//! Works out how far a campaign's evidence can be trusted, by checking it. Merely having gates earns nothing.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    config::detect::Project,
    error::Result,
    gate_audit::{self, Soundness},
    model::{
        base::{
            ids::{GateName, short},
            refs::{NOTES, REVIEWS, campaign_log},
            text::{count, display_as_json, join},
        },
        campaign::{event::Event, state::Campaign, task::Task},
        evidence::{
            attestation::{Attestation, Claim, Landing},
            gate_result::Outcome,
        },
    },
    store::{
        against_log::{self, FiledEvidence, Filing},
        campaigns::{self, History},
        disk_cache::DiskCache,
    },
    sys::git::Repo,
    verify::rules::TrustedPolicy,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrustLevel {
    /// Evidence is missing, altered, or not for this content.
    Broken,
    /// Nothing has landed, so nothing is proved.
    None,
    /// It holds, and proves less than it seems to.
    Weak,
    /// It holds, with a reservation.
    Fair,
    Sound,
    /// Sound, and allowed signers signed all of it.
    Signed,
}
display_as_json!(TrustLevel);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Trust {
    pub level: TrustLevel,
    /// Why it is no higher, the worst first.
    pub reasons: Vec<String>,
    /// The attestations that were checked.
    pub attestations: usize,
}

/// Returns the campaign's trust. The result is cached until one of the refs that it rests on moves.
pub fn of(repo: &Repo, campaign: &Campaign) -> Trust {
    let log_ref = campaign_log(campaign.id());
    let branch_ref = format!("refs/heads/{}", campaign.branch());
    let tips = [&log_ref, &branch_ref, NOTES, REVIEWS].map(|name| repo.resolve(name).ok());
    let cache = DiskCache::new(repo, &format!("trust-{}", campaign.id()), tips);
    if let Some(trust) = cache.recall() {
        return trust;
    }

    let trust = match check(repo, campaign) {
        Ok(trust) => trust,
        Err(error) => Trust { level: TrustLevel::Broken, reasons: vec![error.message], attestations: 0 },
    };
    // A driver files evidence just after its step, so what is seen meanwhile may be incomplete.
    if trust.level != TrustLevel::Broken {
        cache.keep(&trust);
    }
    trust
}

fn check(repo: &Repo, campaign: &Campaign) -> Result<Trust> {
    let history = campaigns::history(repo, campaign.id())?;
    let campaign = &history.campaign;
    let trusted_policy = TrustedPolicy::at(repo, &campaign.origin.base).ok().flatten();
    let mut landings = campaign.landings();
    let landing_under_way = landings.pop_if(|(_, landing)| is_under_way(&history, landing));

    let mut check =
        TrustCheck { campaign, landings, trusted_policy, doubts: Vec::new(), attestations: 0, all_signed: true };
    check.check_commits(repo)?;
    check.check_attestations(repo, &history)?;
    check.check_gates(repo)?;
    check.check_circumstances(&history);
    if let Some(tip) = repo.branch_tip(&campaign.branch())?
        && landing_under_way.is_none()
        && campaign.state.is_open()
        && !check.any_landing(|landing| landing.commit == tip)
    {
        check.doubt(TrustLevel::Broken, format!("{} is at {}, which no task landed", campaign.branch(), short(&tip)));
    }
    if check.landings.is_empty() {
        check.doubt(TrustLevel::None, "nothing has landed");
    }
    Ok(check.conclude())
}

/// Reports whether a landing may have no evidence yet, since a driver files that just after the step.
fn is_under_way(history: &History, landing: &Landing) -> bool {
    let Some(last_step) = history.steps.last() else { return false };
    history.campaign.state.is_active()
        && last_step.events.iter().any(|event| matches!(event, Event::Landed { landing: last, .. } if last == landing))
}

/// The state of one check of a campaign's evidence.
struct TrustCheck<'a> {
    campaign: &'a Campaign,
    /// The landings whose evidence must be on file by now.
    landings: Vec<(&'a Task, &'a Landing)>,
    trusted_policy: Option<TrustedPolicy>,
    /// Each reason for doubt, with the highest level that it allows.
    doubts: Vec<(TrustLevel, String)>,
    attestations: usize,
    all_signed: bool,
}

impl TrustCheck<'_> {
    fn doubt(&mut self, level: TrustLevel, reason: impl Into<String>) {
        let doubt = (level, reason.into());
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    fn any_landing(&self, predicate: impl Fn(&Landing) -> bool) -> bool {
        self.landings.iter().any(|(_, landing)| predicate(landing))
    }

    fn conclude(mut self) -> Trust {
        self.doubts.sort_by_key(|(level, _)| *level);
        let level = match self.doubts.first() {
            Some((worst, _)) => *worst,
            None if self.all_signed => TrustLevel::Signed,
            None => TrustLevel::Sound,
        };
        let reasons = self.doubts.into_iter().map(|(_, reason)| reason).collect();
        Trust { level, reasons, attestations: self.attestations }
    }

    /// Checks that each landed commit is the one that its evidence is for.
    fn check_commits(&mut self, repo: &Repo) -> Result<()> {
        let landings: Vec<&Landing> = self.landings.iter().map(|(_, landing)| *landing).collect();
        let mismatched = against_log::mismatched_landings(repo, &landings)?;
        for (task, landing) in self.landings.clone() {
            if mismatched.contains(&landing) {
                self.doubt(TrustLevel::Broken, format!("the commit of {} is not what was judged", task.spec.id));
            }
        }
        Ok(())
    }

    /// Checks that each claim of the log that the campaign relies on is on file, and that `verify` will count it.
    fn check_attestations(&mut self, repo: &Repo, history: &History) -> Result<()> {
        let objects = repo.objects();
        let mut filed = FiledEvidence::open(repo, &objects)?;
        for claim in history.events().flat_map(Event::claims) {
            if !self.relies_on(&claim) {
                continue;
            }
            self.attestations += 1;
            let kind = claim.kind();
            match filed.find(&claim)? {
                Filing::Missing => self.doubt(
                    TrustLevel::Broken,
                    format!("a {kind} attestation is missing or altered (`sync` or `run` may restore it)"),
                ),
                Filing::BrokenSignature => {
                    self.doubt(TrustLevel::Broken, format!("the signature of a {kind} does not fit it"));
                }
                Filing::Intact(copies) => self.check_signers(kind, &copies),
            }
        }
        Ok(())
    }

    fn relies_on(&self, claim: &Claim) -> bool {
        let campaign = self.campaign;
        match claim {
            Claim::Gate(result) => result.outcome.is_pass() && self.any_landing(|landing| landing.tree == result.tree),
            Claim::Review(review) => {
                let is_last_audit = campaign.audits.last().is_some_and(|audit| audit.review == review.id);
                (is_last_audit && !campaign.state.is_active())
                    || self.any_landing(|landing| landing.review == review.id)
            }
            Claim::Approval(approval) => campaign.approval() == Some(approval),
            Claim::Landing(claimed) => self.any_landing(|landing| landing == claimed),
            _ => true,
        }
    }

    /// Checks who vouches for the copies of one claim. One good copy is enough.
    fn check_signers(&mut self, kind: &str, copies: &[Attestation]) {
        let Some(policy) = &self.trusted_policy else {
            self.all_signed = false;
            return;
        };
        if !copies.iter().any(|copy| policy.is_signed(copy)) {
            self.all_signed = false;
        }
        // `None` sorts first, so there is an objection only if every copy has one.
        let objection = copies.iter().map(|copy| policy.distrust(copy)).min().flatten();
        if let Some(objection) = objection {
            self.doubt(TrustLevel::Weak, format!("`verify` will not count the {kind}: {objection}"));
        }
    }

    fn check_gates(&mut self, repo: &Repo) -> Result<()> {
        let project = Project::at(repo, self.campaign.tip_tree())?;
        for audited in gate_audit::of_policy(&self.campaign.policy, &project)? {
            match audited.status {
                Soundness::CannotFail if audited.gate.required => {
                    self.doubt(TrustLevel::Weak, format!("gate {} cannot fail", audited.gate.name));
                }
                Soundness::Missing => self.doubt(TrustLevel::Fair, format!("no gate runs `{}`", audited.gate.line())),
                _ => {}
            }
        }
        Ok(())
    }

    /// Checks for the circumstances under which sound evidence proves less.
    fn check_circumstances(&mut self, history: &History) {
        let campaign = self.campaign;
        let flaky = flaky_gates(history);
        if !flaky.is_empty() {
            self.doubt(TrustLevel::Weak, format!("flaky: {}", join(flaky)));
        }
        for result in &campaign.tip_gates {
            if result.tests == Some(0) && campaign.whole.is_some() {
                self.doubt(TrustLevel::Weak, format!("gate {} ran no test", result.gate));
            }
        }
        if !campaign.waivers.is_empty() {
            self.doubt(TrustLevel::Weak, count(campaign.waivers.len(), "waiver"));
        }

        let landed_tasks = campaign.tasks.iter().filter(|task| task.is_landed());
        let mut judgements: Vec<_> = landed_tasks.filter_map(|task| task.judgements.last()).collect();
        judgements.extend(campaign.audits.last());
        if judgements.iter().any(|judgement| judgement.degraded) {
            self.doubt(TrustLevel::Weak, "a review was degraded");
        }
        if judgements.iter().any(|judgement| judgement.self_review) {
            self.doubt(TrustLevel::Fair, "reviewed by the implementer's own profile");
        }
        if history.events().any(landed_without_sandbox) {
            self.doubt(TrustLevel::Fair, "no sandbox");
        }
    }
}

/// Returns the gates that were flaky on a landed commit or on the campaign's tip.
fn flaky_gates(history: &History) -> BTreeSet<&GateName> {
    let mut flaky = BTreeSet::new();
    for event in history.events() {
        if let Event::Landed { gates: results, .. } | Event::GatesRan { task: None, results } = event {
            let flaky_results = results.iter().filter(|result| result.outcome == Outcome::Flaky);
            flaky.extend(flaky_results.map(|result| &result.gate));
        }
    }
    flaky
}

fn landed_without_sandbox(event: &Event) -> bool {
    let Event::Landed { landing, gates, .. } = event else { return false };
    !landing.sandboxed || gates.iter().any(|result| !result.sandboxed)
}
