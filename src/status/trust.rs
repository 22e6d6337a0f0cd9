//! How far a campaign's evidence can be trusted, found by checking it. Having gates earns nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    config::detect::Project,
    error::{Error, Result},
    gate_audit::{self, Soundness},
    model::{
        base::{
            diff::Diff,
            ids::{TreeId, short},
            refs::{CAMPAIGNS, NOTES, REVIEWS},
            text::{count, display_as_json, join},
        },
        campaign::{event::Event, state::Campaign, task::Task},
        evidence::{
            attestation::{Attestation, Claim, Landing},
            gate_result::Outcome,
        },
    },
    store::{
        campaigns::{self, History},
        disk_cache::DiskCache,
        ledger::Ledger,
        notes::Notes,
    },
    sys::{
        git::Repo,
        sign::{AllowedSigners, SignatureStatus},
    },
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

pub fn of(repo: &Repo, campaign: &Campaign) -> Trust {
    let names =
        [&format!("{CAMPAIGNS}{}", campaign.id()), &format!("refs/heads/{}", campaign.branch()), NOTES, REVIEWS];
    let disk_cache =
        DiskCache::new(repo, &format!("trust-{}", campaign.id()), names.map(|name| repo.resolve(name).ok()));
    disk_cache.recall().unwrap_or_else(|| {
        let broken = |error: Error| Trust { level: TrustLevel::Broken, reasons: vec![error.message], attestations: 0 };
        let trust = check(repo, campaign).unwrap_or_else(broken);
        // A driver files evidence just after its step, so what is seen meanwhile may be incomplete.
        if trust.level != TrustLevel::Broken {
            disk_cache.keep(&trust);
        }
        trust
    })
}

struct Inquiry<'a> {
    campaign: &'a Campaign,
    rules: Option<TrustedPolicy>,
    doubts: Vec<(TrustLevel, String)>,
    attestations: usize,
    all_signed: bool,
}

fn check(repo: &Repo, campaign: &Campaign) -> Result<Trust> {
    let history = campaigns::history(repo, campaign.id())?;
    // A driver files a step's evidence just after the step, so its latest landing may not have any yet.
    let is_fresh = |landing: &Landing| {
        let lands = |event: &Event| matches!(event, Event::Landed { landing: last, .. } if last == landing);
        history.campaign.state.is_active() && history.steps.last().is_some_and(|step| step.events.iter().any(lands))
    };
    let campaign = &history.campaign;
    let rules = TrustedPolicy::at(repo, &campaign.origin.base).ok().flatten();
    let mut inquiry = Inquiry { campaign, rules, doubts: Vec::new(), attestations: 0, all_signed: true };
    let mut landings = campaign.landings();
    let is_settled = landings.pop_if(|(_, landing)| is_fresh(landing)).is_none();
    inquiry.bindings(repo, &landings)?;
    inquiry.attestations(repo, &history, &landings)?;
    inquiry.gates(repo)?;
    inquiry.circumstances(&history);
    let moved = repo.branch_tip(&campaign.branch())?.filter(|tip| {
        is_settled && campaign.state.is_open() && !landings.iter().any(|(_, landing)| landing.commit == *tip)
    });
    inquiry.doubt(
        TrustLevel::Broken,
        moved.map(|tip| format!("{} is at {}, which no task landed", campaign.branch(), short(&tip))),
    );
    inquiry.doubt(TrustLevel::None, landings.is_empty().then(|| "nothing has landed".into()));
    inquiry.doubts.sort_by_key(|doubt| doubt.0);
    let at_best = if inquiry.all_signed { TrustLevel::Signed } else { TrustLevel::Sound };
    let level = inquiry.doubts.first().map_or(at_best, |worst| worst.0);
    Ok(Trust {
        level,
        reasons: inquiry.doubts.into_iter().map(|doubt| doubt.1).collect(),
        attestations: inquiry.attestations,
    })
}

impl Inquiry<'_> {
    fn doubt(&mut self, level: TrustLevel, reasons: impl IntoIterator<Item = String>) {
        for doubt in reasons.into_iter().map(|reason| (level, reason)) {
            if !self.doubts.contains(&doubt) {
                self.doubts.push(doubt);
            }
        }
    }

    /// Each commit has the parent, tree and diff hash that its evidence is for.
    fn bindings(&mut self, repo: &Repo, landings: &[(&Task, &Landing)]) -> Result<()> {
        let objects = repo.objects();
        let commits =
            landings.iter().map(|(_, landing)| objects.commit(&landing.commit)).collect::<Result<Vec<_>>>()?;
        let trees: Vec<&TreeId> =
            [&self.campaign.origin.base_tree].into_iter().chain(commits.iter().map(|it| &it.tree)).collect();
        let changes = if commits.is_empty() { Vec::new() } else { repo.raw_changes_along(&trees)? };
        for (((task, landing), commit), raw) in landings.iter().zip(&commits).zip(changes) {
            let is_bound = commit.tree == landing.tree
                && commit.parents == [landing.parent.clone()]
                && Diff::new(raw).hash == landing.diff_hash;
            self.doubt(
                TrustLevel::Broken,
                (!is_bound).then(|| format!("the commit of {} is not what was judged", task.spec.id)),
            );
        }
        Ok(())
    }

    /// What the log says is on file, where `verify` will look for it, and its signatures hold.
    fn attestations(&mut self, repo: &Repo, history: &History, landings: &[(&Task, &Landing)]) -> Result<()> {
        let (objects, campaign) = (repo.objects(), self.campaign);
        let [notes, reviews] =
            [NOTES, REVIEWS].map(|name| repo.resolve(name)?.map(|tip| repo.tree_of(&tip)).transpose());
        let (mut notes, reviews) = (Notes::open(&objects, notes?.as_ref())?, reviews?);
        let has_landed = |tree: &TreeId| landings.iter().any(|(_, landing)| landing.tree == *tree);
        let audit = campaign.audits.last().filter(|_| !campaign.state.is_active());
        let is_relied_on = |claim: &Claim| match claim {
            Claim::Gate(result) => result.outcome.is_pass() && has_landed(&result.tree),
            Claim::Review(review) => {
                audit.is_some_and(|it| it.review == review.id) || landings.iter().any(|it| it.1.review == review.id)
            }
            Claim::Approval(approval) => campaign.approval() == Some(approval),
            Claim::Landing(landing) => landings.iter().any(|it| it.1 == landing),
            _ => true,
        };
        for claim in history.events().flat_map(Event::claims).filter(is_relied_on) {
            let subject = claim.subject().1;
            let on_file: Vec<Attestation> = match (claim.is_note(), &reviews) {
                (true, _) => notes.on(subject)?.into_iter().flatten().collect(),
                (false, Some(tree)) => Ledger::under(&objects, tree, subject)?.into_entries().collect(),
                (false, None) => Vec::new(),
            };
            self.weigh(&claim, &Vec::from_iter(on_file.iter().filter(|attestation| attestation.claim == claim)));
        }
        Ok(())
    }

    fn weigh(&mut self, claim: &Claim, copies: &[&Attestation]) {
        let (kind, rules) = (claim.kind(), self.rules.as_ref());
        let intact: Vec<&&Attestation> =
            copies.iter().filter(|it| AllowedSigners::default().seal(it) != SignatureStatus::Broken).collect();
        let objections = intact.iter().map(|attestation| rules.and_then(|rules| rules.distrust(attestation)));
        let doubt = match (copies.is_empty(), objections.min()) {
            (true, _) => Some((
                TrustLevel::Broken,
                format!("a {kind} attestation is missing or altered (`sync` or `run` may restore it)"),
            )),
            (_, None) => Some((TrustLevel::Broken, format!("the signature of a {kind} does not fit it"))),
            (_, Some(why)) => why.map(|why| (TrustLevel::Weak, format!("`verify` will not count the {kind}: {why}"))),
        };
        self.all_signed &= intact.iter().any(|attestation| rules.is_some_and(|rules| rules.is_signed(attestation)));
        self.attestations += 1;
        doubt.into_iter().for_each(|(level, reason)| self.doubt(level, [reason]));
    }

    fn gates(&mut self, repo: &Repo) -> Result<()> {
        for audited in gate_audit::of_policy(&self.campaign.policy, &Project::at(repo, self.campaign.tip_tree())?)? {
            let name = &audited.gate.name;
            match audited.status {
                Soundness::CannotFail if audited.gate.required => {
                    self.doubt(TrustLevel::Weak, [format!("gate {name} cannot fail")])
                }
                Soundness::Missing => self.doubt(TrustLevel::Fair, [format!("no gate runs `{}`", audited.gate.line())]),
                _ => {}
            }
        }
        Ok(())
    }

    fn circumstances(&mut self, history: &History) {
        let (mut flaky, mut unconfined, campaign) = (Vec::new(), false, self.campaign);
        for event in history.events() {
            match event {
                Event::Landed { landing, gates, .. } => {
                    flaky.extend(
                        gates.iter().filter(|result| result.outcome == Outcome::Flaky).map(|result| &result.gate),
                    );
                    unconfined |= !landing.sandboxed || gates.iter().any(|result| !result.sandboxed);
                }
                Event::GatesRan { task: None, results } => {
                    flaky.extend(
                        results.iter().filter(|result| result.outcome == Outcome::Flaky).map(|result| &result.gate),
                    );
                }
                _ => {}
            }
        }
        flaky.sort();
        flaky.dedup();
        let landed = campaign.tasks.iter().filter(|task| task.is_landed());
        let relied_on: Vec<_> =
            landed.filter_map(|task| task.judgements.last()).chain(campaign.audits.last()).collect();
        let no_tests = campaign.tip_gates.iter().filter(|result| result.tests == Some(0) && campaign.whole.is_some());
        self.doubt(TrustLevel::Weak, (!flaky.is_empty()).then(|| format!("flaky: {}", join(flaky))));
        self.doubt(TrustLevel::Weak, no_tests.map(|result| format!("gate {} ran no test", result.gate)));
        self.doubt(TrustLevel::Weak, (!campaign.waivers.is_empty()).then(|| count(campaign.waivers.len(), "waiver")));
        self.doubt(TrustLevel::Weak, relied_on.iter().any(|it| it.degraded).then(|| "a review was degraded".into()));
        self.doubt(
            TrustLevel::Fair,
            relied_on.iter().any(|it| it.self_review).then(|| "reviewed by the implementer's own profile".into()),
        );
        self.doubt(TrustLevel::Fair, unconfined.then(|| "no sandbox".into()));
    }
}
