//! Which reviews count for commits that have merged other work in.
//!
//! Once a branch has a commit of its base in its history, git takes whatever it lacks of that commit as undone on
//! purpose. A diff along the branch's own commits does not show that.

use super::Coverage;
use crate::{
    error::Result,
    model::base::ids::CommitId,
    verify::spans::{Chain, Search, Span},
};

impl<'a> Coverage<'a> {
    /// Finds the reviews whose diff starts from a merged commit, which is not on the first-parent line.
    pub(super) fn add_spans_from_merged_commits(&self, chain: &Chain, search: &mut Search<'a>) -> Result<()> {
        for to in 1..=chain.nodes.len() {
            // A branch that has merged its base in is reviewed from that point.
            for merged in chain.merged_base_commits(0, to) {
                search.found.extend(self.reviewed_span(chain, 0, to, merged)?);
            }
            // A merge that discards its side has no diff of its own, so it is reviewed against that side.
            // That shows nothing of the base's work, which the side may have undone too.
            if let Some(side) = chain.side_of_an_empty_merge(to)
                && chain.merged_base_commits(to - 1, to).is_empty()
                && self.repo.objects().has(side)
            {
                search.found.extend(self.reviewed_span(chain, to - 1, to, side)?);
            }
        }
        Ok(())
    }

    fn reviewed_span(&self, chain: &Chain, from: usize, to: usize, diff_base: &CommitId) -> Result<Option<Span<'a>>> {
        let diff = self.repo.diff(diff_base, &chain.nodes[to - 1].id)?;
        let reviews = self.evidence.reviews_of(&diff.hash);
        if reviews.is_empty() {
            return Ok(None);
        }
        Ok(Some(Span { from, to, diff_base: diff_base.clone(), diff, reviews }))
    }

    /// Reports whether a span merges in work of the base that its diff does not start from, and ends without it.
    pub(super) fn hides_an_undoing(&self, chain: &Chain, span: &Span) -> Result<bool> {
        let tree_at_the_end = chain.tree(span.to);
        for merged in chain.merged_base_commits(span.from, span.to) {
            if *merged == span.diff_base {
                continue;
            }
            let shared = self.repo.meeting_points(merged, std::slice::from_ref(&span.diff_base))?;
            let Some(shared) = shared.first() else { return Ok(true) };
            let replay = self.repo.replay(&self.repo.tree_of(shared)?, &self.repo.tree_of(merged)?, tree_at_the_end)?;
            if replay.conflicts.is_some() || replay.tree != *tree_at_the_end {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
