//! The policy of a trusted commit, which says what `verify` asks for. `vouching.rs` says whose word it takes.

use super::report::VerifyStatus;
use crate::{
    config::{
        self, FILE, POLICY_DIR,
        detect::Project,
        prompts,
        settings::Settings,
        trust::{self, AppliesTo, Demand, SIGNERS_FILE, VerifySettings},
    },
    error::{Error, Result},
    model::{
        base::{
            diff::Candidate,
            ids::{CommitId, Digest, ProfileName, short},
        },
        terms::{policy::Policy, role::Role},
    },
    store::own_evidence::OwnEvidence,
    sys::{
        git::{Commit, Repo},
        sign::AllowedSigners,
    },
};

pub struct TrustedPolicy {
    pub verify: VerifySettings,
    pub policy: Policy,
    /// The commit that the policy's gates were read from.
    pub policy_commit: CommitId,
    /// If the policy names no reviewer, any review counts.
    pub(super) reviewers: Vec<NamedReviewer>,
    pub(super) signers: AllowedSigners,
    pub(super) own_evidence: OwnEvidence,
}

/// A profile whose reviews the policy accepts.
pub(super) struct NamedReviewer {
    pub name: ProfileName,
    /// This is `None` when the profile is left to each person's own config.
    pub profile: Option<Digest>,
    pub own_prompts: Option<Digest>,
}

pub fn no_policy(commit: &CommitId) -> Error {
    Error::usage(format!("no policy is committed at {}, so nothing says what to verify", short(commit))).hint(format!(
        "run `git autopilot init` and commit {FILE} on your main branch; for earlier work, name that commit with --policy-from"
    ))
}

impl TrustedPolicy {
    /// Reads the policy from nothing but the commit: not from the checkout, and not from the user's config.
    pub fn at(repo: &Repo, commit: &CommitId) -> Result<Option<Self>> {
        let project = Project::at(repo, &repo.tree_of(commit)?)?;
        let Some((layer, prompt_overrides)) = trust::committed(&project, short(commit))? else { return Ok(None) };
        let settings = Settings::from_layers(&[layer])?;
        let verify = settings.verify.clone();
        let (gates, workspace) = if verify.demands(Demand::Gates) {
            config::gates_and_workspace(&settings, &project)?
        } else {
            config::any_gates_and_workspace(&settings, &project).unwrap_or_default()
        };
        let signers = read_signers(&project, commit, &verify)?;
        let reviewers = named_reviewers(&settings, prompts::judging_digest(&prompt_overrides));
        let policy = Policy {
            gates,
            workspace,
            review: settings.review.resolve(),
            agent_scripts: settings.agent_scripts(),
            envelope: settings.envelope.clone(),
            docs: settings.docs.clone(),
            jobs: settings.jobs.clone(),
            ..Policy::default()
        };
        let own_evidence = OwnEvidence::read(repo)?;
        Ok(Some(Self { verify, policy, policy_commit: commit.clone(), reviewers, signers, own_evidence }))
    }

    /// After an approved change of policy, its gates apply and its reviewers count too. Who may sign and
    /// approve, and what is demanded, stay as they were until the change has landed.
    pub(super) fn adopt(&mut self, repo: &Repo, tip: &CommitId) -> Result<()> {
        let Some(new) = Self::at(repo, tip)? else { return Err(no_policy(tip)) };
        let Policy { review, envelope, .. } = self.policy.clone();
        self.policy = Policy { review, envelope, ..new.policy };
        self.policy_commit = new.policy_commit;
        if !self.reviewers.is_empty() {
            self.reviewers.extend(new.reviewers);
        }
        Ok(())
    }

    /// Reports whether the policy asks nothing of a commit.
    pub(super) fn exempts(&self, commit: &Commit) -> bool {
        self.applies_only_to_campaigns() && !commit.is_campaign_work()
    }

    /// Reports whether a commit with this status in the report was exempt.
    pub(super) fn is_exempt_status(&self, status: VerifyStatus) -> bool {
        self.applies_only_to_campaigns() && status == VerifyStatus::Unverified
    }

    fn applies_only_to_campaigns(&self) -> bool {
        self.verify.applies_to == Some(AppliesTo::Campaigns)
    }
}

fn read_signers(project: &Project, commit: &CommitId, verify: &VerifySettings) -> Result<AllowedSigners> {
    let place = format!("{}:{SIGNERS_FILE}", short(commit));
    let text = project.read_written(SIGNERS_FILE)?.unwrap_or_default();
    let signers: AllowedSigners = text.parse().map_err(|problem| Error::usage(format!("{place}: {problem}")))?;
    if verify.demands(Demand::Signatures) && signers.is_empty() {
        return Err(Error::usage(format!("{place}: the policy requires signatures, and allows no key"))
            .hint("commit a line `PRINCIPAL KEY-TYPE KEY` for each signer there"));
    }
    Ok(signers)
}

/// Lists the profiles of the roles that judge, those in `verify.reviewers`, and the fallbacks of both.
fn named_reviewers(settings: &Settings, own_prompts: Option<Digest>) -> Vec<NamedReviewer> {
    let judging_roles = [Role::Reviewer, Role::Auditor].into_iter().chain(settings.panel_roles());
    let mut first_choices: Vec<&ProfileName> = judging_roles.filter_map(|role| settings.profile_for(role)).collect();
    first_choices.extend(settings.verify.reviewers.iter().flatten());

    let mut reviewers = Vec::new();
    for first_choice in first_choices {
        let with_fallbacks =
            std::iter::successors(Some(first_choice), |name| settings.profiles.get(*name)?.fallback.as_ref());
        // Fallbacks may form a circle.
        for name in with_fallbacks.take(settings.profiles.len() + 1) {
            reviewers.push(NamedReviewer {
                name: name.clone(),
                profile: settings.profiles.get(name).map(|profile| profile.digest()),
                own_prompts: own_prompts.clone(),
            });
        }
    }
    reviewers
}

/// Returns the id of a commit's policy directory, or an empty string if it has none.
fn policy_id(repo: &Repo, commit: &CommitId) -> Result<String> {
    repo.git(["ls-tree", "--full-tree", "--object-only", commit, POLICY_DIR]).text()
}

pub fn changes_policy(repo: &Repo, change: &Candidate) -> Result<bool> {
    Ok(policy_id(repo, &change.base)? != policy_id(repo, &change.commit)?)
}

/// Returns what an approval of a change of policy binds to: the whole directory before, and after.
pub fn transition(repo: &Repo, from: &CommitId, to: &CommitId) -> Result<Digest> {
    Ok(Digest::of(format!("policy {}\nbecomes {}\n", policy_id(repo, from)?, policy_id(repo, to)?)))
}
