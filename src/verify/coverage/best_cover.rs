//! Choosing, among passing spans that overlap, those that the report rests on.

use super::verdict::SpanVerdict;
use crate::verify::report::VerifyStatus;

/// The best way to cover the commits up to some position.
#[derive(Clone, Copy)]
struct Cover<'v> {
    uncovered_commits: usize,
    /// The span that ends at the position, or `None` if the commit there stays uncovered.
    last_span: Option<&'v SpanVerdict<'v>>,
}

impl Cover<'_> {
    /// Lower is better: the fewest uncovered commits, then the best status, then the shortest span.
    fn rank(&self) -> (usize, VerifyStatus, usize) {
        match self.last_span {
            Some(span) => (self.uncovered_commits, span.status, span.to - span.from),
            None => (self.uncovered_commits, VerifyStatus::Missing, 0),
        }
    }
}

/// Returns, for each position, the passing span that covers it, in a partition that leaves the fewest uncovered.
pub fn best_cover<'v, 'e: 'v>(
    length: usize,
    verdicts: impl IntoIterator<Item = &'v SpanVerdict<'e>>,
) -> Vec<Option<&'v SpanVerdict<'v>>> {
    let mut ending_at: Vec<Vec<&SpanVerdict>> = vec![Vec::new(); length + 1];
    for verdict in verdicts.into_iter().filter(|verdict| verdict.passes()) {
        ending_at[verdict.to].push(verdict);
    }

    let mut best = vec![Cover { uncovered_commits: 0, last_span: None }];
    for (to, spans) in ending_at.iter().enumerate().skip(1) {
        let mut ways = Vec::new();
        for span in spans {
            ways.push(Cover { uncovered_commits: best[span.from].uncovered_commits, last_span: Some(span) });
        }
        ways.push(Cover { uncovered_commits: best[to - 1].uncovered_commits + 1, last_span: None });
        best.extend(ways.into_iter().min_by_key(Cover::rank));
    }

    let mut covering = vec![None; length + 1];
    let mut to = length;
    while to > 0 {
        let last_span = best[to].last_span;
        let from = match last_span {
            Some(span) => span.from,
            None => to - 1,
        };
        covering[from + 1..=to].fill(last_span);
        to = from;
    }
    covering
}
