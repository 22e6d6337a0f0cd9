//! Finds the JSON in a reply, and reads an implementer's, an examiner's or a planner's.
//! A judge's is read in `verdict`.

mod examples;
mod fields;
mod json;
mod planner;
mod reports;

pub use self::{
    examples::{WrittenExamples, examples},
    fields::{field, items, normalize_word, text},
    json::{MAX_BYTES, TOO_LONG, json_of, last_json},
    planner::{dimensions, draft, plan, replanning},
    reports::{problem_reports, reason_for_disputing, report},
};
