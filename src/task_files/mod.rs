//! Reads the task files of other tools as drafts of a plan.
