//! Asks of each source file that a campaign changed whether a gate, a spare gate or an example notices when it breaks.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    broken::Breaker,
    memory::ProbeMemory,
    search::{Reaction, SearchResult, search},
    watcher::Watcher,
};
use crate::{
    config::detect,
    error::Result,
    model::{
        base::{files, ids::TaskId, paths, source::SourceLanguage},
        campaign::state::Campaign,
        evidence::{
            exam::ExamEntry,
            gate_result::GateResult,
            probe::{Probe, UncheckedFolder},
        },
        terms::{
            folder::and_those_above,
            gate::{Gate, Stage},
            gate_paths,
        },
    },
    runner::context::{StepContext, StepError},
    toolchain::{runners, scripts},
};

/// Probes the campaign's tip. What runs the code is asked first, since a linter that reads a file shows little.
pub fn run(ctx: &StepContext, campaign: &Campaign) -> Result<Probe, StepError> {
    let mut prober = Prober::new(ctx, campaign)?;
    let (linters, running_gates): (Vec<&Gate>, Vec<&Gate>) =
        gates_that_judge(campaign).into_iter().partition(|gate| detect::is_linter(gate));

    prober.ask_gates(&running_gates)?;
    prober.ask_spare_gates()?;
    prober.ask_examples()?;

    let not_run_by_anything = prober.unnoticed.clone();
    prober.ask_gates(&linters)?;
    let only_linted = not_run_by_anything.difference(&prober.unnoticed);
    prober.probe.only_linted = only_linted.take(UncheckedFolder::MAX_FILES).cloned().collect();

    prober.record_unnoticed_files()?;
    prober.record_ungated_languages(&[running_gates, linters].concat())?;
    Ok(prober.probe)
}

/// Returns the required gates of the policy and of the tasks. A job on another machine costs too much to probe.
fn gates_that_judge(campaign: &Campaign) -> Vec<&Gate> {
    let of_tasks = campaign.landed_tasks().flat_map(|(task, _)| &task.spec.gates);
    let mut gates: Vec<&Gate> = Vec::new();
    for gate in campaign.policy.gates.iter().chain(of_tasks) {
        if gate.required && gate.runs_on.is_none() && !gates.contains(&gate) {
            gates.push(gate);
        }
    }
    gates
}

struct Prober<'a> {
    ctx: &'a StepContext<'a>,
    campaign: &'a Campaign,
    breaker: Breaker<'a>,
    memory: ProbeMemory<'a>,
    /// The folders that have a manifest.
    projects: BTreeSet<String>,
    /// The source files that the campaign changed.
    changed: BTreeSet<String>,
    /// Those that nothing has noticed so far.
    unnoticed: BTreeSet<String>,
    probe: Probe,
}

impl<'a> Prober<'a> {
    fn new(ctx: &'a StepContext<'a>, campaign: &'a Campaign) -> Result<Self> {
        let repo = ctx.runtime.repo;
        let breaker = Breaker::of(repo, campaign.tip())?;
        let manifests = breaker.files().filter(|path| files::is_setup_input(path));
        let projects = manifests.map(|path| paths::directory(path).to_owned()).collect();
        let memory = ProbeMemory::read(repo, &ctx.runtime.policy.workspace);
        let probe = Probe::of(campaign.tip_tree());
        let mut prober = Self {
            ctx,
            campaign,
            breaker,
            memory,
            projects,
            changed: BTreeSet::new(),
            unnoticed: BTreeSet::new(),
            probe,
        };

        let changes = repo.raw_changes(campaign.base(), campaign.tip())?;
        let changed_paths = changes.iter().map(|change| change.change().path).collect();
        prober.changed = prober.source_among(changed_paths)?.into_iter().collect();
        prober.unnoticed = prober.changed.clone();
        prober.probe.files = prober.changed.len();
        Ok(prober)
    }

    /// Keeps the source code. The scripts and settings of the gates are left out, since other checks guard those.
    fn source_among(&self, paths: Vec<String>) -> Result<Vec<String>> {
        let policy = self.ctx.runtime.policy;
        let parts_of_gates = [scripts::of_policy(policy, &[]), scripts::tests_named_by(&policy.gates)].concat();
        let mut source = Vec::new();
        for path in paths {
            let Some(language) = SourceLanguage::of(&path) else { continue };
            if runners::is_config(&path) || parts_of_gates.contains(&path) {
                continue;
            }
            let Some(content) = self.breaker.content(&path)? else { continue };
            let is_code = if language.is_script() { content.starts_with(b"#!") } else { !content.is_empty() };
            if is_code {
                source.push(path);
            }
        }
        Ok(source)
    }

    /// Each gate is first asked about the files that it is for. Any gate may see the others, as it runs on the tip too.
    fn ask_gates(&mut self, gates: &[&Gate]) -> Result<(), StepError> {
        for gate in gates {
            self.recall(gate)?;
        }
        for gate in gates {
            self.ask_gate(gate, self.files_for(gate, &self.unnoticed))?;
        }
        for gate in gates {
            let asked_already = self.files_for(gate, &self.unnoticed);
            self.ask_gate(gate, self.unnoticed.iter().filter(|file| !asked_already.contains(file)).cloned().collect())?;
        }
        Ok(())
    }

    /// A spare gate has judged no task. So it is run on the work first, and counts only if it passes on the base.
    fn ask_spare_gates(&mut self) -> Result<(), StepError> {
        for gate in &self.ctx.runtime.policy.spare_gates {
            // A gate may see a file and leave a part of it out, as Cargo does with the code of a feature.
            let files = if gate.stage == Stage::Final { &self.changed } else { &self.unnoticed };
            if self.files_for(gate, files).is_empty() {
                continue;
            }
            let result = self.result_on_the_tip(gate)?;
            if !result.outcome.is_pass() {
                if self.ctx.gate_once(gate, self.campaign.base())?.outcome.is_pass() {
                    self.probe.broken_spare_gates.push(result);
                }
                continue;
            }

            let unnoticed_before = self.unnoticed.len();
            self.recall(gate)?;
            self.ask_gate(gate, self.files_for(gate, &self.unnoticed))?;
            if self.unnoticed.len() < unnoticed_before {
                self.probe.helpful_spare_gates.push(gate.name.clone());
            }
        }
        Ok(())
    }

    fn ask_examples(&mut self) -> Result<(), StepError> {
        let tree = self.campaign.tip_tree();
        let mut passing: Vec<&ExamEntry> = Vec::new();
        for (task, _) in self.campaign.landed_tasks() {
            let Some(exam) = self.campaign.exam_of(task) else { continue };
            let failing = exam.failing_on(tree);
            passing.extend(exam.standing().filter(|entry| !failing.contains(entry)));
        }
        if !passing.is_empty() {
            self.ask(&Watcher::Examples(&passing), self.unnoticed.iter().cloned().collect())?;
        }
        Ok(())
    }

    fn recall(&mut self, gate: &Gate) -> Result<()> {
        for file in self.memory.still_noticed(gate, &self.unnoticed, &self.probe.tree)? {
            self.unnoticed.remove(&file);
        }
        Ok(())
    }

    fn ask_gate(&mut self, gate: &Gate, files: Vec<String>) -> Result<(), StepError> {
        if files.is_empty() {
            return Ok(());
        }
        let noticed = self.ask(&Watcher::Gate { gate, on_whole_code: &self.result_on_the_tip(gate)? }, files)?;
        self.memory.remember(gate, &noticed, &self.probe.tree);
        Ok(())
    }

    /// Searches the files of each language and project apart, and returns those that were shown to be noticed.
    fn ask(&mut self, watcher: &Watcher, files: Vec<String>) -> Result<Vec<String>, StepError> {
        let mut groups: BTreeMap<(Option<SourceLanguage>, String), Vec<String>> = BTreeMap::new();
        for file in files {
            groups.entry((SourceLanguage::of(&file), self.project_of(&file))).or_default().push(file);
        }

        let mut all_noticed = Vec::new();
        for group in groups.into_values() {
            let SearchResult { noticed, undecided, .. } =
                search(group, |broken| watcher.react_to(self.ctx, &self.breaker, broken))?;
            for file in noticed.iter().chain(&undecided) {
                self.unnoticed.remove(file);
            }
            self.probe.not_tried_singly += undecided.len();
            all_noticed.extend(noticed);
        }
        Ok(all_noticed)
    }

    fn project_of(&self, file: &str) -> String {
        let folders = and_those_above(paths::directory(file));
        let nearest_project = folders.into_iter().find(|folder| self.projects.contains(*folder));
        nearest_project.unwrap_or_default().to_owned()
    }

    /// Returns those of the files that a gate's `paths` make it run for.
    fn files_for(&self, gate: &Gate, files: &BTreeSet<String>) -> Vec<String> {
        gate_paths::paths_that_can_affect(files, gate, &self.ctx.runtime.policy.gates).into_iter().cloned().collect()
    }

    fn result_on_the_tip(&self, gate: &Gate) -> Result<GateResult> {
        if let Some(result) = self.campaign.tip_result(gate) {
            return Ok(result.clone());
        }
        Ok(self.ctx.gates([gate], self.campaign.tip(), true)?.results.remove(0))
    }

    fn record_unnoticed_files(&mut self) -> Result<()> {
        if self.unnoticed.is_empty() {
            return Ok(());
        }
        let tasks_by_path = self.tasks_by_changed_path()?;
        let mut by_folder: BTreeMap<(SourceLanguage, &str), UncheckedFolder> = BTreeMap::new();
        for file in &self.unnoticed {
            let Some(language) = SourceLanguage::of(file) else { continue };
            let folder = paths::directory(file);
            let unchecked = by_folder.entry((language.clone(), folder)).or_insert_with(|| UncheckedFolder {
                language,
                folder: folder.to_owned(),
                files: Vec::new(),
                tasks: Vec::new(),
            });
            if unchecked.files.len() < UncheckedFolder::MAX_FILES {
                unchecked.files.push(file.clone());
            }
            unchecked.tasks.extend(tasks_by_path.get(file).into_iter().flatten().cloned());
            unchecked.tasks.sort();
            unchecked.tasks.dedup();
        }
        self.probe.unchecked = by_folder.into_values().collect();
        Ok(())
    }

    fn tasks_by_changed_path(&self) -> Result<BTreeMap<String, Vec<TaskId>>> {
        let mut tasks_by_path: BTreeMap<String, Vec<TaskId>> = BTreeMap::new();
        for (task, landing) in self.campaign.landings() {
            for change in self.ctx.runtime.repo.raw_changes(&landing.parent, &landing.commit)? {
                tasks_by_path.entry(change.change().path).or_default().push(task.spec.id.clone());
            }
        }
        Ok(tasks_by_path)
    }

    /// Breaks every file of each unchecked language. If no gate notices even that, one yes can be for all of it.
    fn record_ungated_languages(&mut self, gates: &[&Gate]) -> Result<(), StepError> {
        let languages: BTreeSet<SourceLanguage> =
            self.probe.unchecked.iter().map(|folder| folder.language.clone()).collect();
        for language in languages {
            let of_language = self.breaker.files().filter(|path| SourceLanguage::of(path).as_ref() == Some(&language));
            let mut others = self.source_among(of_language.cloned().collect())?;
            others.retain(|file| !self.unnoticed.contains(file));
            if !self.any_gate_notices(gates, &others)? {
                self.probe.ungated_languages.push(language);
            }
        }
        Ok(())
    }

    fn any_gate_notices(&self, gates: &[&Gate], files: &[String]) -> Result<bool, StepError> {
        if files.is_empty() {
            return Ok(false);
        }
        for gate in gates {
            if self.memory.files_once_noticed_by(gate).any(|file| files.contains(file)) {
                return Ok(true);
            }
            let watcher = Watcher::Gate { gate, on_whole_code: &self.result_on_the_tip(gate)? };
            if matches!(watcher.react_to(self.ctx, &self.breaker, files)?, Reaction::Failed { .. }) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
