//! State as text and as JSON.

pub mod data;
pub mod documents;
pub mod export;
pub mod forecast;
pub mod gates;
pub mod handoff;
pub mod history;
pub mod import;
pub mod jobs;
pub mod lineage;
pub mod listing;
pub mod memory;
pub mod meta;
pub mod next_steps;
pub mod page;
pub mod plan;
pub mod progress;
pub mod records;
pub mod report;
pub mod setup;
pub mod status;
pub mod upkeep;
pub mod usage;
pub mod verdict;
pub mod verification;
pub mod workers;
