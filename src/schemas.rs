//! Generates `schemas/` from the types, and fails when the committed files differ.

use std::{collections::BTreeMap, env, fs, path::Path};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    agent, bundle,
    check::Checked,
    cli::{self, progress},
    config::settings::Settings,
    documents::{self, doctor},
    error, gate_audit, hooks,
    import::apply,
    knowledge::{listing, remind},
    meta,
    model::{
        self,
        base::record::FORMAT,
        campaign::{event::Step, state::Campaign, task::Task},
        evidence::{
            approval::{Approval, Request},
            attestation,
            finding::Finding,
        },
        terms::{plan::Plan, policy::Policy},
    },
    pull_request::publish::Published,
    queue::listing::QueueListing,
    report,
    review::{diagnose, outcome::ReviewOutput},
    setup::{doctor::Diagnosis, gc, init::Initialized},
    status::{
        Status,
        approval_screen::ApprovalScreen,
        dry_run, handoff, lineage,
        list::Listing,
        log::Timeline,
        show::{self, Findings},
    },
    store::{fsck::Fsck, pull_requests::PullRequestRecord, queue::QueueRecord, sync::Synced},
    trial, usage,
    verify::report::VerifyReport,
};

fn input<T: JsonSchema>() -> Value {
    SchemaSettings::default().for_deserialize().into_generator().into_root_schema_for::<T>().into()
}

fn output<T: JsonSchema>() -> Value {
    SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<T>().into()
}

/// Describes a record as it is read, since one from an earlier version may lack newer fields.
fn record<T: JsonSchema>() -> Value {
    let mut schema = input::<T>();
    schema["properties"]["v"] = json!({ "const": FORMAT });
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    required.insert(0, json!("v"));
    schema["required"] = required.into();
    schema
}

/// Returns the text of each schema by the name of its file.
fn all() -> BTreeMap<String, String> {
    let schemas = [
        ("config", input::<Settings>()),
        ("plan", input::<Plan>()),
        ("verdict", agent::verdict::schema_for(model::terms::role::Role::Reviewer).unwrap()),
        ("record-approval", record::<Approval>()),
        ("record-attestation", record::<attestation::Stored>()),
        ("record-campaign", record::<Campaign>()),
        ("record-event", record::<Step>()),
        ("record-finding", record::<Finding>()),
        ("record-plan", record::<Plan>()),
        ("record-policy", record::<Policy>()),
        ("record-request", record::<Request>()),
        ("record-task", record::<Task>()),
        ("record-document", record::<model::terms::document::IndexEntry>()),
        ("record-meta", record::<model::evidence::meta_problem::MetaProblem>()),
        ("output-pitfall-list", output::<listing::Pitfalls>()),
        ("output-pitfall-match", output::<remind::Explanation>()),
        ("output-rule-list", output::<listing::RuleList>()),
        ("output-pitfall", output::<listing::PitfallLine>()),
        ("output-pitfall-accept", output::<cli::pitfall::Accepted>()),
        ("output-rule", output::<listing::RuleLine>()),
        ("output-rule-add-gate", output::<cli::rule::GateAdded>()),
        ("output-doc", output::<documents::Document>()),
        ("output-meta", output::<meta::text::MetaProblems>()),
        ("output-meta-report", output::<meta::text::MetaReport>()),
        ("output-doc-list", output::<documents::text::Documents>()),
        ("output-doc-doctor", output::<doctor::Checkup>()),
        ("output-pr", output::<Published>()),
        ("output-queue", output::<QueueListing>()),
        ("record-queue", record::<QueueRecord>()),
        ("record-pull-request", record::<PullRequestRecord>()),
        ("output-import", output::<apply::Imported>()),
        ("output-check", output::<Checked>()),
        ("output-review", output::<ReviewOutput>()),
        ("output-review-diagnosis", output::<diagnose::Diagnosed>()),
        ("output-gates", output::<gate_audit::Audit>()),
        ("output-gates-try", output::<trial::report::TrialReport>()),
        ("output-usage", output::<usage::UsageReport>()),
        ("output-handoff", output::<handoff::Handoff>()),
        ("output-run-dry", output::<dry_run::DryRun>()),
        ("output-report", output::<report::CampaignReport>()),
        ("output-bundle", output::<bundle::Verified>()),
        ("output-rehearsal", output::<model::campaign::rehearsal::Rehearsal>()),
        ("record-milestone", record::<model::campaign::milestone::Progress>()),
        ("bundle-provenance", record::<bundle::Provenance>()),
        ("output-error", output::<error::Failure>()),
        ("output-progress", output::<progress::ProgressLine>()),
        ("output-demo", output::<cli::demo::DemoOutput>()),
        ("output-dashboard", output::<cli::dashboard::Serving>()),
        ("output-approve-policy", output::<cli::approve::PolicyOutcome>()),
        ("output-decide", output::<crate::status::questions::OpenQuestions>()),
        ("output-waive", output::<cli::waive::WaiveOutput>()),
        ("output-show-commit", output::<lineage::Lineage>()),
        ("output-show-task", output::<show::TaskDetail>()),
        ("output-show-run", output::<show::RunDetail>()),
        ("output-text", output::<show::RawText>()),
        ("output-purge", output::<cli::purge::PurgeOutput>()),
        ("output-gc", output::<gc::Collected>()),
        ("output-hooks", output::<hooks::HookChanges>()),
        ("output-hooks-run", output::<hooks::HookVerdict>()),
        ("output-verify", output::<VerifyReport>()),
        ("output-sync", output::<Synced>()),
        ("output-doctor", output::<Diagnosis>()),
        ("output-findings", output::<Findings>()),
        ("output-fsck", output::<Fsck>()),
        ("output-init", output::<Initialized>()),
        ("output-list", output::<Listing>()),
        ("output-log", output::<Timeline>()),
        ("output-show", output::<ApprovalScreen>()),
        ("output-status", output::<Status>()),
    ];
    schemas
        .into_iter()
        .chain(remote_work())
        .map(|(name, schema)| (format!("{name}.json"), format!("{schema:#}\n")))
        .collect()
}

fn remote_work() -> Vec<(&'static str, Value)> {
    use crate::remote::{
        jobs::{
            self,
            text::{Fetched, JobLog, JobView, Jobs},
        },
        parts,
        worker::{self, text::Workers},
    };
    vec![
        ("job", input::<jobs::request::JobRequest>()),
        ("record-parts", record::<parts::Manifest>()),
        ("record-job-spec", record::<jobs::spec::Spec>()),
        ("record-job-state", record::<jobs::state::State>()),
        ("record-job-result", record::<jobs::spec::JobResult>()),
        ("record-worker", record::<jobs::registry::Registration>()),
        ("output-data-split", output::<parts::Split>()),
        ("output-data-verify", output::<parts::Verified>()),
        ("output-data-join", output::<parts::Joined>()),
        ("output-data-ls", output::<parts::Contents>()),
        ("output-job", output::<JobView>()),
        ("output-job-list", output::<Jobs>()),
        ("output-job-logs", output::<JobLog>()),
        ("output-job-fetch", output::<Fetched>()),
        ("output-job-watchdog", output::<jobs::WatchdogRound>()),
        ("output-worker-run", output::<worker::WorkerSummary>()),
        ("output-worker-list", output::<Workers>()),
    ]
}

#[test]
fn the_committed_schemas_match_the_types() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas");
    let schemas = all();
    for (name, text) in &schemas {
        if env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(directory.join(name), text).unwrap();
        }
        let committed = fs::read_to_string(directory.join(name)).unwrap_or_default();
        assert!(committed == *text, "schemas/{name} is out of date: run `UPDATE_SCHEMAS=1 cargo test schemas`");
    }
    assert_eq!(fs::read_dir(directory).unwrap().count(), schemas.len(), "schemas/ holds a file that no type gives");
}
