//! A bundle's verdict, as text.

use super::{Provenance, Verified};
use crate::{
    model::base::{
        ids::{Digest, short},
        text::{count, join},
    },
    page::Page,
};

pub fn verified(verified: &Verified) -> String {
    let mut page = Page::default();
    if let Some(provenance) = &verified.provenance
        && let Some(digest) = &verified.digest
    {
        write_intact(&mut page, verified, provenance, digest);
    } else {
        page.line("The bundle is NOT intact");
    }
    for line in verified.problems.iter().chain(&verified.reasons) {
        page.hang("  - ", line);
    }
    page.finish()
}

fn write_intact(page: &mut Page, verified: &Verified, provenance: &Provenance, digest: &Digest) {
    let readiness = if verified.ready { "and ready" } else { "and NOT ready" };
    page.hang("", format!("The bundle of {} is intact, {readiness}", provenance.subject));
    page.field(1, "digest", digest);

    let change = &provenance.change;
    page.field(1, "change", format!("commit {} to tree {}", short(&change.base), short(&change.tree)));
    let signers = if verified.signed_by.is_empty() { "nobody".into() } else { join(&verified.signed_by) };
    page.field(1, "signed by", signers);
    if verified.examples > 0 {
        page.field(1, "carries", count(verified.examples, "example"));
    }
    if !provenance.absent.is_empty() {
        page.field(1, "digests only", count(provenance.absent.len(), "local file"));
    }
}
