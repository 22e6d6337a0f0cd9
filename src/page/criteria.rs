//! Lays out criteria, each with its proof.

use super::Page;
use crate::model::evidence::proof::CriterionProof;

pub fn write_criteria(page: &mut Page, criteria: &[CriterionProof]) {
    if !criteria.is_empty() {
        page.heading("Criteria");
    }
    for criterion in criteria {
        page.item("  ", format!("{} {}", criterion.id, criterion.headline()));
        for line in criterion.grounds() {
            page.hang("    - ", line);
        }
    }
}
