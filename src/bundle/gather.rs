//! Gathers what goes into a bundle. Nothing here reads the clock, so the same record gives the same bytes.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::{Value, json};

use super::{BundleSubject, EXAMPLES, Files, PROVENANCE, Provenance, RECORD, Record, manifest};
use crate::{
    agent::{self, PROMPT_FILE},
    config::{
        detect::Project,
        prompts::{self, Templates},
    },
    error::{Error, Result},
    model::{
        base::{ids::Digest, record, scope::Scope, text::pretty},
        campaign::{
            event::{Event, Step},
            proofs::Proofs,
            state::Campaign,
        },
        evidence::{attestation::Claim, exam::Examination, finding::fold, gate_result::GateResult, review::Review},
        terms::{criterion::Criterion, policy::Policy},
    },
    report::{CampaignReport, pages},
    review::judge::COHERENT,
    store::{campaigns::History, ledger::Ledger, notes},
    sys::{files, git::Repo, private_text, redact::Redactor},
    usage,
    verify::rules::TrustedPolicy,
    workspace::log_path,
};

/// A larger local file appears as its digest.
const MAX_LOCAL_BYTES: u64 = 8 << 20;

/// A bundle that is being filled.
struct BundleBuilder<'r> {
    repo: &'r Repo,
    redactor: Redactor,
    files: Files,
    provenance: Provenance,
}

/// The parts of the prompt that a bundle holds for an outside reviewer.
struct OutsideReview<'a> {
    objective: String,
    criteria: Vec<String>,
    constraints: Vec<String>,
    templates: &'a Templates,
}

/// Gathers the bundle of a campaign, or of one of its milestones or tasks.
pub fn of_campaign(repo: &Repo, subject: BundleSubject, mut steps: Vec<Step>) -> Result<Files> {
    if let Some(length) = steps_that_belong(&subject, &steps) {
        steps.truncate(length);
    }
    let record = Record::Log { steps: steps.clone() };
    let assessment =
        record.assess(&subject).map_err(|problem| Error::usage(problem).hint("run `git autopilot status`"))?;
    let history = History { campaign: assessment.campaign.expect("a log gives a campaign"), steps };
    let campaign = &history.campaign;
    let state_dir = repo.state_dir()?;
    let redactor = Redactor::for_workspace(repo, &campaign.policy.workspace);
    let mut bundle = BundleBuilder::new(repo, redactor, assessment.provenance, &record);

    let mut gates = Vec::new();
    for event in history.events() {
        match event {
            Event::GatesRan { results, .. } => gates.extend_from_slice(results),
            Event::AgentRan { run } => {
                let file = agent::run_directory(&state_dir, &run.id).join(PROMPT_FILE);
                let name = format!("prompts/effective/{}-{}.md", run.role, run.id);
                if run.task.as_ref().is_some_and(|task| campaign.has_secret_examples(task)) {
                    // The prompt may quote one of them.
                    bundle.add_digest_only(name, run.prompt.clone());
                } else {
                    bundle.add_local(name, &file, &run.prompt);
                }
            }
            _ => {}
        }
    }

    let report = CampaignReport::of(campaign, &Proofs::of(campaign, &history.steps), true);
    bundle.add_json("charter.json", &campaign.plan);
    bundle.add_json("policy.json", &campaign.policy);
    bundle.add_json("milestones.json", &report.milestones);
    bundle.add_json("findings.json", &report.findings);
    bundle.add_json("usage.json", &usage::account(&history, None));
    bundle.add_artifacts(campaign)?;
    bundle.finish(&gates, OutsideReview::of_campaign(campaign, &subject), json!({ "report": report }))
}

/// A milestone's bundle ends where it was accepted, and a landed task's where it last landed.
/// Any other holds every step.
fn steps_that_belong(subject: &BundleSubject, steps: &[Step]) -> Option<usize> {
    let mut landed_in = None;
    for step in steps {
        for event in &step.events {
            if let BundleSubject::Milestone { milestone: wanted, .. } = subject
                && let Event::MilestoneAccepted { milestone, acceptance } = event
                && milestone == wanted
            {
                return Some(acceptance.through_step as usize);
            }
            if let BundleSubject::Task { task: wanted, .. } = subject
                && let Event::Landed { task, .. } = event
                && task == wanted
            {
                landed_in = Some(step.step as usize);
            }
            if let BundleSubject::Task { task: wanted, .. } = subject
                && let Event::Rewound { rewind } = event
                && rewind.takes_back(wanted)
            {
                landed_in = None;
            }
        }
    }
    landed_in
}

/// Gathers the bundle of one review, which is named by its id or the start of it.
pub fn of_review(repo: &Repo, start_of_id: &str) -> Result<Files> {
    let ledger = Ledger::local(repo)?;
    let all_reviews = ledger.reviews();
    let review = only_review(&all_reviews, start_of_id)?;
    let reviews: Vec<Review> =
        all_reviews.iter().copied().filter(|other| other.diff_hash == review.diff_hash).cloned().collect();
    let gates = notes::gate_results(repo, &review.tree)?;
    let policy = match TrustedPolicy::at(repo, &review.base)? {
        Some(trusted) => trusted.policy,
        None => Policy::default(),
    };
    let examinations: Vec<Examination> = ledger
        .examinations()
        .filter(|examination| examination.diff_hash == review.diff_hash || examination.tree == review.tree)
        .cloned()
        .collect();
    let mut waivers = ledger.waivers();
    waivers.retain(|waiver| {
        let claim = Claim::Waiver(waiver.clone());
        let (_, subject) = claim.subject();
        let mut examples = examinations.iter().flat_map(|examination| &examination.exam.entries);
        subject == &*review.diff_hash
            || subject == &*review.tree
            || examples.any(|entry| waiver.lifts_example(&entry.id))
    });
    let findings: Vec<_> = fold(&reviews, &waivers).into_values().collect();

    let record = Record::Review { reviews, waivers, gates: gates.clone(), examinations, policy: Box::new(policy) };
    let subject = BundleSubject::Review { review: review.id.clone() };
    let provenance = record.assess(&subject).map_err(Error::environment)?.provenance;
    let mut bundle = BundleBuilder::new(repo, Redactor::new([]), provenance, &record);

    let prompt_files = local_prompts_by_digest(repo)?;
    for (digest, number) in review.reviewer.prompt_digests.iter().zip(1..) {
        let name = format!("prompts/effective/{}-{number}.md", review.reviewer.role);
        match prompt_files.get(digest) {
            Some(file) => bundle.add_local(name, file, digest),
            None => bundle.add_digest_only(name, digest.clone()),
        }
    }
    bundle.add_json("findings.json", &findings);

    let project = Project::at(repo, &review.base_tree)?;
    let templates = prompts::with_built_in(prompts::overrides(|path| project.read_written(path))?);
    let outside_review = OutsideReview {
        objective: "Judge the change on its own terms.".into(),
        criteria: review.criteria.iter().map(|answer| answer.criterion.text.clone()).collect(),
        constraints: Vec::new(),
        templates: &templates,
    };
    bundle.finish(&gates, outside_review, json!({ "review": review, "findings": findings }))
}

fn only_review<'r>(reviews: &[&'r Review], start_of_id: &str) -> Result<&'r Review> {
    let matching: Vec<&Review> = reviews.iter().copied().filter(|review| review.id.starts_with(start_of_id)).collect();
    match matching[..] {
        [review] => Ok(review),
        _ => Err(Error::usage(format!("{start_of_id:?} is not the id of one review"))
            .hint("`git autopilot verify --json` gives each commit's")),
    }
}

fn local_prompts_by_digest(repo: &Repo) -> Result<BTreeMap<Digest, PathBuf>> {
    let mut prompt_files = BTreeMap::new();
    for run in files::children(repo.state_dir()?.join("runs")) {
        let file = run.join(PROMPT_FILE);
        if let Ok(bytes) = fs::read(&file) {
            prompt_files.insert(Digest::of(bytes), file);
        }
    }
    Ok(prompt_files)
}

impl<'a> OutsideReview<'a> {
    fn of_campaign(campaign: &'a Campaign, subject: &BundleSubject) -> Self {
        let plan = campaign.plan.as_deref().expect("work has a plan");
        let (objective, acceptance) = if let BundleSubject::Task { task, .. } = subject
            && let Some(task) = campaign.tasks.get(task)
        {
            (&task.spec.objective, &task.spec.acceptance)
        } else if let BundleSubject::Milestone { milestone, .. } = subject
            && let Some(milestone) = plan.milestone(milestone)
        {
            (&milestone.objective, &milestone.acceptance)
        } else {
            (&campaign.origin.goal, &plan.definition_of_done)
        };

        let mut criteria = acceptance.clone();
        criteria.push(COHERENT.into());
        Self {
            objective: objective.clone(),
            criteria,
            constraints: campaign.constraints(),
            templates: &campaign.policy.prompts,
        }
    }
}

impl<'r> BundleBuilder<'r> {
    fn new(repo: &'r Repo, redactor: Redactor, provenance: Provenance, record: &Record) -> Self {
        let mut bundle =
            Self { repo, redactor, provenance, files: Files::from([(RECORD.into(), record::encode(record))]) };
        let examinations = record.examinations();
        if !examinations.is_empty() {
            bundle.add_json(EXAMPLES, &examinations);
        }
        bundle
    }

    fn add_json(&mut self, name: &str, value: &impl Serialize) {
        self.files.insert(name.into(), pretty(&value).into());
    }

    fn add_digest_only(&mut self, name: String, digest: Digest) {
        self.provenance.absent.insert(name, digest);
    }

    /// Adds a file of which git holds only the digest, if this clone has it unchanged.
    fn add_local(&mut self, name: String, file: &Path, digest: &Digest) {
        if file.metadata().is_ok_and(|metadata| metadata.len() <= MAX_LOCAL_BYTES)
            && let Ok(bytes) = fs::read(file)
            && Digest::of(&bytes) == *digest
        {
            let text = self.redactor.text(&String::from_utf8_lossy(&bytes));
            self.files.insert(name, text.into());
        } else {
            self.add_digest_only(name, digest.clone());
        }
    }

    /// Adds the files that the plan names as its artifacts, and the protocol as its results.
    fn add_artifacts(&mut self, campaign: &Campaign) -> Result<()> {
        let artifacts = campaign.plan.iter().flat_map(|plan| &plan.artifacts);
        let results = campaign.protocol().into_iter().flat_map(|protocol| &protocol.results);
        let wanted = Scope::new(artifacts.chain(results));
        for entry in self.repo.entries(&self.provenance.change.tree)? {
            if !entry.is_file() || !wanted.contains(&entry.path) {
                continue;
            }
            let name = format!("artifacts/{}", entry.path);
            let bytes = self.repo.blob(&entry)?;
            if manifest::is_safe(&name) {
                self.files.insert(name, bytes);
            } else {
                self.add_digest_only(name, Digest::of(bytes));
            }
        }
        Ok(())
    }

    fn add_gates(&mut self, gates: &[GateResult], state_dir: &Path) -> Result<()> {
        for log in gates.iter().filter_map(|result| result.log.as_ref()) {
            self.add_local(format!("logs/{log}.log"), &log_path(state_dir, log), log);
        }
        let base = &self.provenance.change.base;
        let base_tree = self.repo.tree_of(base)?;
        let on_the_base: Vec<&GateResult> = gates.iter().filter(|result| result.tree == base_tree).collect();
        let baseline = json!({ "commit": base, "tree": base_tree, "gates": on_the_base });
        self.add_json("baseline.json", &baseline);
        self.add_json("gates.json", &gates);
        Ok(())
    }

    fn add_prompts(&mut self, review: OutsideReview) -> Result<()> {
        for (name, text) in review.templates {
            self.files.insert(format!("prompts/source/{name}"), text.clone().into());
        }
        let change = &self.provenance.change;
        let context = json!({
            "objective": review.objective,
            "constraints": review.constraints,
            "criteria": Criterion::numbered(review.criteria),
            "diff": self.repo.patch(&change.base, &change.commit)?.concat(),
            "instructions": [],
            "open_findings": [],
        });
        let prompt = prompts::render(&prompts::with_built_in(review.templates.clone()), "outside.md", &context)?;
        self.files.insert("review-prompt.md".into(), prompt.into());
        Ok(())
    }

    /// Adds what every bundle holds, and seals it. `page_data` is what its HTML report shows.
    fn finish(mut self, gates: &[GateResult], outside_review: OutsideReview, mut page_data: Value) -> Result<Files> {
        let change = self.provenance.change.clone();
        let state_dir = self.repo.state_dir()?;
        if !self.repo.objects().has(&change.commit) {
            return Err(Error::usage("this clone lacks the commit that the bundle is about")
                .hint("run `git autopilot sync`, or make it in the clone that has it"));
        }
        self.add_gates(gates, &state_dir)?;
        self.files.insert("change.patch".into(), self.repo.full_patch(&change.base, &change.commit)?);
        self.add_prompts(outside_review)?;

        page_data["bundle"] = json!(self.provenance);
        self.files.insert("report.html".into(), pages::html(private_text::revealed(page_data))?.into());
        self.files.insert(PROVENANCE.into(), record::encode(&self.provenance));
        Ok(manifest::seal(self.files))
    }
}
