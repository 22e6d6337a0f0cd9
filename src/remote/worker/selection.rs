//! Choosing a worker's next job among those that it trusts and can run.

use super::{Until, Worker, lease::Lease};
use crate::{
    error::{Error, Result},
    model::terms::remote::{JobRunner, Resources, Size},
    remote::jobs::{
        RemoteJob,
        spec::{Spec, Work},
        state::JobStatus,
    },
    sys::clock,
    workspace::confinement,
};

/// The result of looking for a job.
pub enum Found<'a> {
    Lease(Box<Lease<'a>>),
    /// A job that this worker could run is held by another.
    NothingYet,
    Nothing,
}

impl Worker<'_> {
    /// Claims a free job, if there is one that this worker can run.
    pub(super) fn find_work(&self) -> Result<Found<'_>> {
        let (mut free, held): (Vec<RemoteJob>, Vec<RemoteJob>) = self.open_jobs()?.into_iter().partition(is_free);
        self.declined().retain(|id, _| free.iter().any(|job| job.id() == id));

        let mut has_lost_a_race = false;
        while !free.is_empty() && !self.watch.cancel.is_set() {
            // A lone worker takes the oldest job. Many workers spread out over the oldest, so that few lose a race.
            let rivals = if has_lost_a_race { free.len() } else { held.len() };
            let choices = free.len().min(rivals + 1);
            let job = free.remove(clock::random() as usize % choices);

            if let Some(reason) = self.objection(&job) {
                self.decline(&job, &reason)?;
                continue;
            }
            if let Err(error) = self.check_store(&job.spec) {
                self.decline(&job, &error.message)?;
                continue;
            }
            self.declined().remove(job.id());
            match Lease::claim(self, job)? {
                Some(lease) => return Ok(Found::Lease(Box::new(lease))),
                None => has_lost_a_race = true,
            }
        }

        if has_lost_a_race || held.iter().any(|job| self.objection(job).is_none()) {
            return Ok(Found::NothingYet);
        }
        Ok(Found::Nothing)
    }

    /// Lists the jobs for this worker that have not ended, in the order of its classes and then oldest first.
    fn open_jobs(&self) -> Result<Vec<RemoteJob>> {
        let mut jobs;
        if let Until::Done(id) = &self.options.until {
            jobs = vec![self.queue.job(id)?];
        } else {
            jobs = self.queue.board()?.jobs;
            jobs.retain(|job| job.spec.work.runner == JobRunner::Workers);
            jobs.retain(|job| self.classes.contains(&job.spec.work.class));
        }
        jobs.retain(|job| !job.state.has_ended());
        jobs.sort_by_key(|job| self.classes.iter().position(|class| *class == job.spec.work.class));
        Ok(jobs)
    }

    /// Records why a job is left alone, and says so once. It fails if the worker was started for that job only.
    fn decline(&self, job: &RemoteJob, reason: &str) -> Result<()> {
        if matches!(self.options.until, Until::Done(_)) {
            return Err(Error::usage(format!("this worker cannot run job {}: {reason}", job.id())));
        }
        let earlier_reason = self.declined().insert(job.id().clone(), reason.to_owned());
        if earlier_reason.is_none() {
            (self.watch.notice)(&format!("job {} is left alone: {reason}", job.id()));
        }
        Ok(())
    }

    /// Returns the reason why this worker cannot run a job, if there is one.
    fn objection(&self, job: &RemoteJob) -> Option<String> {
        // Trust comes first, so that nothing is done on an unknown job's word.
        if let Some(reason) = self.options.trust.objection(&job.spec) {
            return Some(reason);
        }
        let work = &job.spec.work;
        if !self.classes.contains(&work.class) {
            return Some(format!("it needs a {} machine", work.class));
        }
        let needed = Resources { disk: work.resources.disk.max(size_to_download(job)), ..work.resources };
        if let Some(reason) = self.resources().shortfall(&needed) {
            return Some(reason);
        }
        sandbox_problem(work)
    }

    /// Checks that this machine reaches the store that the job was submitted with.
    fn check_store(&self, spec: &Spec) -> Result<()> {
        let store = self.store_of(spec)?;
        let marker = store.at(&spec.marker());
        if marker.stamp()?.is_some() {
            return Ok(());
        }
        marker.refuse_duplicate_names()?;
        Err(Error::usage(format!("{store} is not the job's store on this machine; give the worker --store")))
    }
}

fn is_free(job: &RemoteJob) -> bool {
    job.state.status == JobStatus::Queued || job.state.has_expired(clock::now())
}

/// Adds up the job's inputs and the files of its checkpoint.
fn size_to_download(job: &RemoteJob) -> Size {
    let checkpoint_files = job.state.checkpoint.iter().flat_map(|checkpoint| &checkpoint.files);
    let files = job.spec.work.inputs.iter().chain(checkpoint_files);
    Size(files.map(|file| file.size).fold(0, u64::saturating_add))
}

fn sandbox_problem(work: &Work) -> Option<String> {
    let can_cut_the_network = match confinement::available(&work.workspace) {
        Ok(sandbox) => sandbox.is_some_and(|sandbox| sandbox.backend.can_cut_the_network()),
        Err(error) => return Some(error.message),
    };
    let must_run_offline = work.gate.as_ref().is_some_and(|gate| !gate.network);
    if must_run_offline && !can_cut_the_network {
        return Some("it must run offline, which needs bubblewrap".into());
    }
    None
}
