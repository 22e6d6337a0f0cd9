//! Gathers what goes into a bundle. Nothing here reads the clock, so the same record gives the same bytes.

use std::{collections::BTreeMap, fs, path::Path};

use serde::Serialize;
use serde_json::{Value, json};

use super::{BundleSubject, Files, PROVENANCE, Provenance, RECORD, Record, manifest};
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
            state::Campaign,
        },
        evidence::{attestation::Claim, finding::fold, gate_result::GateResult},
        terms::criterion::Criterion,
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

struct Gathering<'r> {
    repo: &'r Repo,
    redactor: Redactor,
    files: Files,
    provenance: Provenance,
}

/// A milestone's bundle ends where it was accepted, and a task's where it landed.
pub fn of_campaign(repo: &Repo, subject: BundleSubject, mut steps: Vec<Step>) -> Result<Files> {
    let end = |step: &Step| {
        step.events.iter().find_map(|event| match (event, &subject) {
            (Event::MilestoneAccepted { milestone: id, acceptance }, BundleSubject::Milestone { milestone, .. })
                if id == milestone =>
            {
                Some(acceptance.through_step)
            }
            (Event::Landed { task: id, .. }, BundleSubject::Task { task, .. }) if id == task => Some(step.step),
            _ => None,
        })
    };
    steps.truncate(steps.iter().find_map(end).map_or(usize::MAX, |step| step as usize));
    let record = Record::Log { steps: steps.clone() };
    let (provenance, campaign) =
        record.weigh(&subject).map_err(|why| Error::usage(why).hint("run `git autopilot status`"))?;
    let history = History { campaign: campaign.expect("a log gives a campaign"), steps };
    let (campaign, state_dir) = (&history.campaign, repo.state_dir()?);
    let mut bundle =
        Gathering::new(repo, Redactor::for_workspace(repo, &campaign.policy.workspace), provenance, &record);

    let mut gates = Vec::new();
    for event in history.events() {
        match event {
            Event::GatesRan { results, .. } => gates.extend_from_slice(results),
            Event::AgentRan { run } => {
                let file = agent::run_directory(&state_dir, &run.id).join(PROMPT_FILE);
                bundle.add_local(format!("prompts/effective/{}-{}.md", run.role, run.id), &file, &run.prompt);
            }
            _ => {}
        }
    }
    let report = CampaignReport::of(campaign, true);
    bundle.add_json("charter.json", &campaign.plan);
    bundle.add_json("policy.json", &campaign.policy);
    bundle.add_json("milestones.json", &report.milestones);
    bundle.add_json("findings.json", &report.findings);
    bundle.add_json("usage.json", &usage::account(&history, None));
    bundle.add_artifacts(campaign)?;
    let (objective, points) = brief(campaign, &subject);
    let asked = Asked { objective, points, constraints: campaign.constraints(), templates: &campaign.policy.prompts };
    bundle.finish(&gates, asked, json!({ "report": report }))
}

/// The bundle of one review, by its id or the start of it.
pub fn of_review(repo: &Repo, wanted: &str) -> Result<Files> {
    let ledger = Ledger::local(repo)?;
    let all = ledger.reviews();
    let [review] = all.iter().filter(|review| review.id.starts_with(wanted)).collect::<Vec<_>>()[..] else {
        return Err(Error::usage(format!("{wanted:?} is not the id of one review"))
            .hint("`git autopilot verify --json` gives each commit's"));
    };
    let reviews: Vec<_> =
        all.iter().filter(|other| other.diff_hash == review.diff_hash).map(|other| (*other).clone()).collect();
    let (gates, rules) = (notes::gate_results(repo, &review.tree)?, TrustedPolicy::at(repo, &review.base)?);
    let mut waivers = ledger.waivers();
    waivers.retain(|waiver| [&*review.diff_hash, &*review.tree].contains(&Claim::Waiver(waiver.clone()).subject().1));
    let findings = Vec::from_iter(fold(&reviews, &waivers).into_values());
    let record = Record::Review {
        reviews,
        waivers,
        gates: gates.clone(),
        policy: Box::new(rules.map(|it| it.policy).unwrap_or_default()),
    };
    let (provenance, _) =
        record.weigh(&BundleSubject::Review { review: review.id.clone() }).map_err(Error::environment)?;

    let mut bundle = Gathering::new(repo, Redactor::new([]), provenance, &record);
    let runs = files::children(repo.state_dir()?.join("runs")).into_iter().map(|run| run.join(PROMPT_FILE));
    let local: BTreeMap<Digest, _> = runs.filter_map(|file| Some((Digest::of(fs::read(&file).ok()?), file))).collect();
    for (digest, number) in review.reviewer.prompt_digests.iter().zip(1..) {
        let file = local.get(digest).cloned().unwrap_or_default();
        bundle.add_local(format!("prompts/effective/{}-{number}.md", review.reviewer.role), &file, digest);
    }
    bundle.add_json("findings.json", &findings);
    let points = review.criteria.iter().map(|answer| answer.criterion.text.clone()).collect();
    let project = Project::at(repo, &review.base_tree)?;
    let templates = &prompts::with_built_in(prompts::overrides(|path| project.read_written(path))?);
    let asked =
        Asked { objective: "Judge the change on its own terms.".into(), points, constraints: Vec::new(), templates };
    bundle.finish(&gates, asked, json!({ "review": review, "findings": findings }))
}

/// What an outside reviewer is asked.
struct Asked<'a> {
    objective: String,
    points: Vec<String>,
    constraints: Vec<String>,
    templates: &'a Templates,
}

fn brief(campaign: &Campaign, subject: &BundleSubject) -> (String, Vec<String>) {
    let plan = campaign.plan.as_deref().expect("work has a plan");
    let own = match subject {
        BundleSubject::Task { task, .. } => {
            campaign.tasks.get(task).map(|task| (&task.spec.objective, &task.spec.acceptance))
        }
        BundleSubject::Milestone { milestone, .. } => {
            plan.milestone(milestone).map(|it| (&it.objective, &it.acceptance))
        }
        BundleSubject::Campaign { .. } | BundleSubject::Review { .. } => None,
    };
    let (objective, points) = own.unwrap_or((&campaign.origin.goal, &plan.definition_of_done));
    (objective.clone(), points.iter().cloned().chain([COHERENT.into()]).collect())
}

impl<'r> Gathering<'r> {
    fn new(repo: &'r Repo, redactor: Redactor, provenance: Provenance, record: &Record) -> Self {
        Self { repo, redactor, provenance, files: Files::from([(RECORD.into(), record::encode(record))]) }
    }

    fn add_json(&mut self, name: &str, value: &impl Serialize) {
        self.files.insert(name.into(), pretty(&value).into());
    }

    /// A file that git holds only the digest of.
    fn add_local(&mut self, name: String, file: &Path, digest: &Digest) {
        let bytes =
            file.metadata().ok().filter(|metadata| metadata.len() <= MAX_LOCAL_BYTES).and_then(|_| fs::read(file).ok());
        match bytes.filter(|bytes| Digest::of(bytes) == *digest) {
            Some(bytes) => _ = self.files.insert(name, self.redactor.text(&String::from_utf8_lossy(&bytes)).into()),
            None => _ = self.provenance.absent.insert(name, digest.clone()),
        }
    }

    fn add_artifacts(&mut self, campaign: &Campaign) -> Result<()> {
        let results = campaign.protocol().into_iter().flat_map(|protocol| &protocol.results);
        let wanted = Scope::new(campaign.plan.iter().flat_map(|plan| &plan.artifacts).chain(results));
        for entry in self
            .repo
            .entries(&self.provenance.change.tree)?
            .iter()
            .filter(|it| it.is_file() && wanted.contains(&it.path))
        {
            match (format!("artifacts/{}", entry.path), self.repo.blob(entry)?) {
                (name, bytes) if manifest::is_safe(&name) => _ = self.files.insert(name, bytes),
                (name, bytes) => _ = self.provenance.absent.insert(name, Digest::of(bytes)),
            }
        }
        Ok(())
    }

    fn finish(mut self, gates: &[GateResult], asked: Asked, mut page: Value) -> Result<Files> {
        let (change, state_dir) = (self.provenance.change.clone(), self.repo.state_dir()?);
        if !self.repo.objects().has(&change.commit) {
            return Err(Error::usage("this clone lacks the commit that the bundle is about")
                .hint("run `git autopilot sync`, or make it in the clone that has it"));
        }
        for log in gates.iter().filter_map(|result| result.log.as_ref()) {
            self.add_local(format!("logs/{log}.log"), &log_path(&state_dir, log), log);
        }
        let base_tree = self.repo.tree_of(&change.base)?;
        let on_the_base: Vec<&GateResult> = gates.iter().filter(|result| result.tree == base_tree).collect();
        self.add_json("baseline.json", &json!({ "commit": change.base, "tree": base_tree, "gates": on_the_base }));
        self.add_json("gates.json", &gates);
        self.files.insert("change.patch".into(), self.repo.full_patch(&change.base, &change.commit)?);
        self.files
            .extend(asked.templates.iter().map(|(name, text)| (format!("prompts/source/{name}"), text.clone().into())));
        let context = json!({
            "objective": asked.objective,
            "constraints": asked.constraints,
            "criteria": Criterion::numbered(asked.points),
            "diff": self.repo.patch(&change.base, &change.commit)?.concat(),
            "instructions": [],
            "open_findings": [],
        });
        let prompt = prompts::render(&prompts::with_built_in(asked.templates.clone()), "outside.md", &context)?;
        self.files.insert("review-prompt.md".into(), prompt.into());
        page["bundle"] = json!(self.provenance);
        self.files.insert("report.html".into(), pages::html(private_text::revealed(page))?.into());
        self.files.insert(PROVENANCE.into(), record::encode(&self.provenance));
        Ok(manifest::seal(self.files))
    }
}
