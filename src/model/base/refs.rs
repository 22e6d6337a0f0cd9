//! The names of our refs. `docs/storage.md` says what each holds.

pub const CAMPAIGNS: &str = "refs/va-autopilot/campaigns/";
pub const HEADS: &str = "refs/va-autopilot/heads/";
pub const REQUESTS: &str = "refs/va-autopilot/requests/";
pub const REVIEWS: &str = "refs/va-autopilot/reviews";
pub const KNOWLEDGE: &str = "refs/va-autopilot/knowledge";
pub const OWN_KNOWLEDGE: &str = "refs/va-autopilot/local/knowledge";
pub const META: &str = "refs/va-autopilot/local/meta";
pub const NOTES: &str = "refs/notes/va-autopilot";
pub const REMOTES: &str = "refs/va-autopilot/local/remotes/";
pub const FETCHED: &str = "refs/va-autopilot/local/fetched/";
pub const SUPERSEDED: &str = "refs/va-autopilot/local/superseded/";
pub const ATTEMPTS: &str = "refs/va-autopilot/local/attempts/";
pub const QUARANTINE: &str = "refs/va-autopilot/local/quarantine/";
pub const QUEUE: &str = "refs/va-autopilot/local/queue";
pub const PULL_REQUESTS: &str = "refs/va-autopilot/local/pull-requests/";
pub const JOBS: &str = "refs/va-autopilot/jobs/";
pub const SOURCES: &str = "refs/va-autopilot/sources/";
pub const WORKERS: &str = "refs/va-autopilot/workers/";

/// The refs that no agent or gate may write. Those of remote jobs are left out, since workers write them at any time.
/// So are the attempts' refs: each only keeps a commit that the log names, and listing them all after each job would
/// slow a long campaign.
pub const GUARDED: [&str; 14] = [
    CAMPAIGNS,
    HEADS,
    REQUESTS,
    REVIEWS,
    KNOWLEDGE,
    OWN_KNOWLEDGE,
    META,
    NOTES,
    REMOTES,
    FETCHED,
    SUPERSEDED,
    QUARANTINE,
    QUEUE,
    PULL_REQUESTS,
];

/// Returns the name of the ref that holds a campaign's log.
pub fn campaign_log(id: &str) -> String {
    format!("{CAMPAIGNS}{id}")
}
