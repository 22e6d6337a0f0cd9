//! The rule for a workflow or a pipeline, which has a state of its own beside those of its jobs.

use super::{Check, CheckState};

/// Returns the jobs, and the pipeline too if its state shows in none of them.
///
/// A pipeline with a wrong definition fails with no job at all, and a running one may have jobs yet to be made.
pub fn jobs_and_unexplained(pipeline: Check, mut jobs: Vec<Check>) -> Vec<Check> {
    let has_job = |states: &[CheckState]| jobs.iter().any(|job| states.contains(&job.state));
    let is_explained = match pipeline.state {
        CheckState::Passed | CheckState::Skipped => !jobs.is_empty(),
        CheckState::Pending => has_job(&[CheckState::Pending, CheckState::WaitsForPerson]),
        CheckState::Failed | CheckState::Cancelled => has_job(&[CheckState::Failed, CheckState::Cancelled]),
        CheckState::WaitsForPerson => has_job(&[CheckState::WaitsForPerson]),
    };
    if !is_explained {
        jobs.push(pipeline);
    }
    jobs
}

#[cfg(test)]
mod tests {
    use super::{CheckState::*, *};

    fn check(state: CheckState) -> Check {
        Check { name: String::new(), run: String::new(), state, summary: String::new(), url: None, job: None }
    }

    #[test]
    fn a_pipeline_that_is_not_green_never_reads_as_green() {
        for (pipeline, jobs, expected) in [
            (Failed, &[][..], &[Failed][..]),
            (Failed, &[Passed], &[Passed, Failed]),
            (Pending, &[Passed], &[Passed, Pending]),
            (WaitsForPerson, &[], &[WaitsForPerson]),
            (Failed, &[Passed, Cancelled], &[Passed, Cancelled]),
            (Passed, &[Passed, Skipped], &[Passed, Skipped]),
        ] {
            let checks = jobs_and_unexplained(check(pipeline), jobs.iter().copied().map(check).collect());
            assert_eq!(checks.iter().map(|check| check.state).collect::<Vec<_>>(), expected);
        }
    }
}
