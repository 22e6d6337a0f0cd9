//! Drafts that are marked by a prefix of the title.

/// The prefixes that mark a draft on one forge, in any letter case. We write the first.
pub struct DraftPrefixes(pub &'static [&'static str]);

impl DraftPrefixes {
    /// Returns the title to send. One that merely looks like a draft's is put in quotes, so that it marks nothing.
    pub fn write(&self, title: &str, is_draft: bool) -> String {
        let title = match self.after_prefix(title) {
            Some(_) => format!("\"{title}\""),
            None => title.to_owned(),
        };
        if is_draft { format!("{} {title}", self.0[0]) } else { title }
    }

    /// Returns the title as it was given to `write`, and whether it marks a draft.
    pub fn read(&self, title: &str) -> (String, bool) {
        let after_prefix = self.after_prefix(title);
        let mut title = after_prefix.unwrap_or(title);
        if let Some(quoted) = title.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'))
            && self.after_prefix(quoted).is_some()
        {
            title = quoted;
        }
        (title.to_owned(), after_prefix.is_some())
    }

    fn after_prefix<'t>(&self, title: &'t str) -> Option<&'t str> {
        for prefix in self.0 {
            if let Some((start, rest)) = title.split_at_checked(prefix.len())
                && start.eq_ignore_ascii_case(prefix)
            {
                return Some(rest.trim_start());
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PREFIXES: DraftPrefixes = DraftPrefixes(&["WIP:", "[WIP]"]);

    #[test]
    fn a_title_reads_back_as_it_was_written() {
        for title in ["Add a list", "wip: limits for a board", "\"Quoted\"", "é日本語", ""] {
            for is_draft in [false, true] {
                assert_eq!(PREFIXES.read(&PREFIXES.write(title, is_draft)), (title.to_owned(), is_draft));
            }
        }
        assert_eq!(PREFIXES.write("Add a list", true), "WIP: Add a list");
        assert_eq!(PREFIXES.read("[wip] Add a list"), ("Add a list".to_owned(), true));
    }
}
