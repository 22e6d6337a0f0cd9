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
            ids::{FindingId, GateName, short},
            refs::{NOTES, REVIEWS, campaign_log},
            text::{count, display_as_json, join},
        },
        campaign::{event::Event, proofs::Proofs, state::Campaign, task::Task},
        evidence::{
            attestation::{Attestation, Claim, Landing},
            exam::Examination,
            example_fate::Fate,
            gate_result::Outcome,
            proof::Proof,
        },
        terms::plan::TaskKind,
    },
    store::{
        against_log::{self, FiledEvidence, Filing},
        campaigns::{self, History},
        disk_cache::DiskCache,
        publish,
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

/// What a reading of the whole log gives: each criterion's proof, and the trust that follows.
#[derive(Serialize, Deserialize)]
pub struct CheckedEvidence {
    pub trust: Trust,
    pub proofs: Proofs,
}

/// Checks the campaign's evidence. The result is cached until one of the refs that it rests on moves.
pub fn of(repo: &Repo, campaign: &Campaign) -> CheckedEvidence {
    let log_ref = campaign_log(campaign.id());
    let branch_ref = format!("refs/heads/{}", campaign.branch());
    let tips = [&log_ref, &branch_ref, NOTES, REVIEWS].map(|name| repo.resolve(name).ok());
    let cache = DiskCache::new(repo, &format!("trust-{}", campaign.id()), tips);
    if let Some(checked) = cache.recall() {
        return checked;
    }

    let checked = match check(repo, campaign) {
        Ok(checked) => checked,
        Err(error) => CheckedEvidence {
            trust: Trust { level: TrustLevel::Broken, reasons: vec![error.message], attestations: 0 },
            proofs: Proofs::of(campaign, &[]),
        },
    };
    // A driver files evidence just after its step, so what is seen meanwhile may be incomplete.
    if checked.trust.level != TrustLevel::Broken {
        cache.keep(&checked);
    }
    checked
}

fn check(repo: &Repo, campaign: &Campaign) -> Result<CheckedEvidence> {
    let history = campaigns::history(repo, campaign.id())?;
    let campaign = &history.campaign;
    let proofs = Proofs::of(campaign, &history.steps);
    let trusted_policy = TrustedPolicy::at(repo, campaign.trusted_base()).ok().flatten();
    let mut landings = campaign.landings();
    let landing_under_way = landings.pop_if(|(_, landing)| is_under_way(&history, landing));

    let mut check =
        TrustCheck { campaign, landings, trusted_policy, doubts: Vec::new(), attestations: 0, all_signed: true };
    check.check_commits(repo)?;
    check.check_attestations(repo, &history)?;
    check.check_gates(repo)?;
    check.check_proofs(&proofs);
    check.check_examples();
    check.check_circumstances(&history);
    if let Some(tip) = repo.branch_tip(&campaign.branch())?
        && landing_under_way.is_none()
        && campaign.state.is_open()
        && tip != *campaign.tip()
        && !check.any_landing(|landing| landing.commit == tip)
        && !publish::was_taken_back(repo, campaign, &tip)?
    {
        check.doubt(TrustLevel::Broken, format!("{} is at {}, which no task landed", campaign.branch(), short(&tip)));
    }
    if check.landings.is_empty() && !campaign.has_changed_nothing() {
        check.doubt(TrustLevel::None, "nothing has landed");
    }
    Ok(CheckedEvidence { trust: check.conclude(), proofs })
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
                let mut final_reviews = campaign.last_audit().into_iter().chain(campaign.current_goal_check());
                let is_final = final_reviews.any(|judgement| judgement.review == review.id);
                (is_final && !campaign.state.is_active()) || self.any_landing(|landing| landing.review == review.id)
            }
            Claim::Approval(approval) => campaign.approval() == Some(approval),
            Claim::Landing(claimed) => self.any_landing(|landing| landing == claimed),
            Claim::Examination(examination) => self.must_be_on_file(examination),
            _ => true,
        }
    }

    /// The examinations on the final tree are filed just after their step, as a landing's evidence is.
    fn must_be_on_file(&self, examination: &Examination) -> bool {
        !self.campaign.state.is_active()
            || self
                .any_landing(|landing| landing.diff_hash == examination.diff_hash && landing.tree == examination.tree)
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
                Soundness::Missing => {
                    self.doubt(TrustLevel::Fair, format!("no gate runs `{}`", audited.gate.line_from_the_top()))
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Documentation has nothing to run, so a review is all the proof that it can have.
    fn check_proofs(&mut self, proofs: &Proofs) {
        let mut unverified = proofs.whole_change.count(Proof::Unverified);
        let mut only_reviewed = 0;
        for task in self.campaign.tasks.iter() {
            let proved = proofs.of_task(&task.spec.id);
            unverified += proved.count(Proof::Unverified);
            if task.spec.kind != Some(TaskKind::Docs) || task.exam.is_some() {
                only_reviewed += proved.count(Proof::Reviewed);
            }
        }
        if unverified > 0 {
            self.doubt(TrustLevel::Fair, format!("{} unverified", count_criteria(unverified)));
        }
        if only_reviewed > 0 {
            self.doubt(TrustLevel::Fair, format!("{} only reviewed", count_criteria(only_reviewed)));
        }
    }

    /// Checks for the circumstances under which passing examples prove less.
    fn check_examples(&mut self) {
        let campaign = self.campaign;
        for (task, _) in campaign.landed_tasks() {
            let Some(exam) = campaign.exam_of(task) else { continue };
            let id = &task.spec.id;
            for criterion in &exam.criteria {
                let fates = exam.fates_of(&criterion.id);
                if fates.contains_key(&Fate::UnrepeatableOnTheWork) {
                    self.doubt(TrustLevel::Weak, format!("an example of {id} both failed and passed"));
                }
                let has_an_unseen_pass = fates.contains_key(&Fate::Passed) || fates.contains_key(&Fate::PassedAsBefore);
                if fates.contains_key(&Fate::PassedOnceSeen) && !has_an_unseen_pass {
                    self.doubt(TrustLevel::Weak, format!("{id} was shown all examples of {}", criterion.id));
                }
                if fates.contains_key(&Fate::SetAside) {
                    self.doubt(TrustLevel::Weak, format!("{id} fails an example, which `show {id}` prints"));
                }
                if fates.contains_key(&Fate::Withdrawn) {
                    self.doubt(TrustLevel::Fair, format!("a judge withdrew an example of {id}"));
                }
            }
        }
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
        if campaign.accepted_part().is_some() {
            self.doubt(TrustLevel::Weak, "no final audit covers what was accepted");
        }
        // A yes to a deviation that a reviewer found needed is as good as a plan that a person has read.
        let deviations = campaign.landed_deviations();
        let declared: Vec<FindingId> = deviations.iter().flat_map(|(_, deviation)| deviation.findings()).collect();
        let other_waivers =
            campaign.waivers.iter().filter(|waiver| !declared.iter().any(|id| waiver.lifts_finding(id)));
        for (number, what) in [(campaign.questions().len(), "open question"), (other_waivers.count(), "waiver")] {
            if number > 0 {
                self.doubt(TrustLevel::Weak, count(number, what));
            }
        }

        let landed_tasks = campaign.tasks.iter().filter(|task| task.is_landed());
        let mut judgements: Vec<_> = landed_tasks.filter_map(|task| task.judgements.last()).collect();
        judgements.extend(campaign.last_audit());
        judgements.extend(campaign.current_goal_check());
        if judgements.iter().any(|judgement| judgement.degraded) {
            self.doubt(TrustLevel::Weak, "a review was degraded");
        }
        if judgements.iter().any(|judgement| !judgement.overruled.is_empty()) {
            self.doubt(TrustLevel::Fair, "a second judge overruled a finding");
        }
        if judgements.iter().any(|judgement| judgement.self_review) {
            self.doubt(TrustLevel::Fair, "reviewed by the implementer's own profile");
        }
        if history.events().any(landed_without_sandbox) {
            self.doubt(TrustLevel::Fair, "no sandbox");
        }
    }
}

fn count_criteria(number: usize) -> String {
    if number == 1 { "1 criterion".into() } else { format!("{number} criteria") }
}

/// Returns the gates that were flaky on any tree, since what made them so may have landed with a luckier run.
fn flaky_gates(history: &History) -> BTreeSet<&GateName> {
    let mut flaky: BTreeSet<&GateName> = history.campaign.gate_history.flaky.keys().collect();
    // The log of an earlier release tells of flakiness only in its results.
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
