//! A bundle's verdict, as text.

use super::Verified;
use crate::{
    model::base::{
        ids::short,
        text::{count, join},
    },
    page::Page,
};

pub fn verified(verified: &Verified) -> String {
    let mut page = Page::default();
    match (&verified.provenance, &verified.digest) {
        (Some(provenance), Some(digest)) => {
            let (change, ready) = (&provenance.change, if verified.ready { "and ready" } else { "and NOT ready" });
            page.hang("", format!("The bundle of {} is intact, {ready}", provenance.subject))
                .field(1, "digest", digest);
            page.field(1, "change", format!("commit {} to tree {}", short(&change.base), short(&change.tree)));
            page.field(
                1,
                "signed by",
                if verified.signed_by.is_empty() { "nobody".into() } else { join(&verified.signed_by) },
            );
            let absent = provenance.absent.len();
            page.field(1, "digests only", if absent > 0 { count(absent, "local file") } else { String::new() })
        }
        _ => page.line("The bundle is NOT intact"),
    };
    verified.problems.iter().chain(&verified.reasons).fold(&mut page, |page, why| page.hang("  - ", why)).finish()
}
