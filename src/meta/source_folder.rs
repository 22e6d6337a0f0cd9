//! Guesses where in this tool's source to look first for the cause of a problem.

use crate::model::evidence::meta_problem::{Category, ProblemReport};

/// Words that point to a folder. The first row that has a word of the problem's title or command is taken.
const FOLDERS_BY_KEYWORD: [(&[&str], &str); 10] = [
    (&["pitfall", "pitfalls", "rule", "rules", "knowledge"], "src/knowledge/"),
    (&["docindex", "docstore", "doc"], "src/documents/"),
    (&["import"], "src/import/"),
    (&["hook", "hooks"], "src/hooks/"),
    (&["sync", "fsck", "ref", "refs", "notes"], "src/store/"),
    (&["verify"], "src/verify/"),
    (&["workspace", "sandbox", "bubblewrap", "setup"], "src/workspace/"),
    (&["gate", "gates"], "src/gate/"),
    (&["config"], "src/config/"),
    (&["prompt", "prompts"], "prompts/"),
];

/// Returns a folder's path from the root of this tool's repository.
pub fn guess(report: &ProblemReport) -> &'static str {
    let command = report.command.as_deref().unwrap_or_default();
    let text = format!("{} {command}", report.title).to_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).collect();
    for (keywords, folder) in FOLDERS_BY_KEYWORD {
        if keywords.iter().any(|keyword| words.contains(keyword)) {
            return folder;
        }
    }
    folder_of_category(report.category)
}

fn folder_of_category(category: Category) -> &'static str {
    match category {
        Category::Architecture => "src/campaign/",
        Category::Gate => "src/gate/",
        Category::Protocol | Category::Integration => "src/agent/",
        Category::Ux => "src/cli/",
        Category::State => "src/store/",
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn exists(folder: &str) -> bool {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).is_dir()
    }

    #[test]
    fn the_folder_of_every_keyword_exists() {
        for (_, folder) in FOLDERS_BY_KEYWORD {
            assert!(exists(folder), "{folder}");
        }
    }

    #[test]
    fn the_folder_of_every_category_exists() {
        // The schema lists the categories, so a new one is tested too.
        let schema = schemars::schema_for!(Category).to_value();
        let categories: Vec<Category> = serde_json::from_value(schema["enum"].clone()).unwrap();
        for category in categories {
            assert!(exists(folder_of_category(category)), "{category}");
        }
    }
}
