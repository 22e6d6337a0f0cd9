//! Lays out `help`: the commands in groups, each with an example.

use clap::{Command, CommandFactory};

use super::arguments::Cli;

/// The listing gives a command's name this many columns, after an indent of two.
const NAME_WIDTH: usize = 12;
const ABOUT_WIDTH: usize = 66;

/// The headings of the listing, each with its examples. An example starts with the command that it is for.
const GROUPS: &[(&str, &[&str])] = &[
    ("Start", &["demo", "init --charter", "doctor", "import --dry-run"]),
    (
        "Run a campaign",
        &[
            r#"do "Add a health endpoint""#,
            "approve --plan plan.json",
            "run --dry-run",
            r#"decide q-4e1f09ab --no --note "Keep the old name as an alias""#,
            "stop --task health",
            r#"steer --constraint "No new dependencies""#,
            r#"waive f-2efd91789b57 --reason "It is covered elsewhere""#,
            r#"drop health --reason "It can wait""#,
            "refresh",
            "accept --squash",
            r#"abandon --reason "No longer needed""#,
        ],
    ),
    ("Leave it for the night", &["queue add --label autopilot", "pr --watch --detach"]),
    (
        "Look",
        &[
            "status --watch",
            "list",
            "log",
            "show HEAD",
            "findings --open",
            "usage --format markdown",
            "report --format html",
            "handoff",
            "dashboard --port 8080",
        ],
    ),
    ("Prove any change", &["check --staged", "review main..HEAD", "revalidate", "verify main..HEAD --fetch origin"]),
    (
        "Keep the repository",
        &[
            "hooks install",
            "sync origin",
            "gates audit --probe",
            "bundle create --out review.zip",
            "fsck",
            "gc --days 30",
            "purge",
        ],
    ),
    (
        "Remember",
        &[
            r#"pitfall match "Parse the query string""#,
            "rule list",
            "meta report",
            r#"doc new decision "Use one table""#,
        ],
    ),
    (
        "Work on other machines",
        &[
            "data split reads.bam reads --store drive:data",
            "job submit --class gpu -- python train.py",
            "worker run --drain",
        ],
    ),
    ("Integrate", &["mcp", "skill install", "completions bash", "man --install"]),
];

/// An example for each command that is below another.
const SUBCOMMAND_EXAMPLES: &[&str] = &[
    "queue add --issue 12",
    "queue list",
    "queue remove add-a-health",
    "queue run --detach --until 07:00 --pr",
    "hooks install --warn-only",
    "hooks uninstall",
    "hooks run pre-commit",
    "gates try",
    "gates audit --probe",
    "gates maintain --apply",
    "bundle create --out review.zip",
    "bundle verify review.zip",
    r#"pitfall add --attempted "Split at commas" --hypothesis "Cells hold commas" --path src/csv.rs"#,
    "pitfall list --all",
    "pitfall show p-1a2b",
    r#"pitfall resolve p-1a2b --resolution "Go through the CSV reader""#,
    r#"pitfall match "Export the orders" --path src/csv.rs"#,
    "pitfall accept",
    r#"rule add "Go through the CSV reader" --topic csv"#,
    "rule list --all",
    "rule show r-3c4d",
    r#"rule promote r-3c4d --evidence "No bad row since""#,
    r#"rule feedback r-3c4d effective --evidence "It caught the quoting""#,
    r#"rule conflict r-3c4d r-5e6f --reason "They name different readers""#,
    r#"rule clear r-3c4d r-5e6f --reason "One is for imports""#,
    r#"rule propose-gate r-3c4d --name csv --shell "! grep -r split_cells src""#,
    "rule add-gate r-3c4d",
    "rule accept",
    r#"meta add "Vague error" --category ux --expected "A cause" --actual "None""#,
    "meta list --all",
    r#"meta resolve m-7a8b --resolution "Upgraded""#,
    "meta report",
    "doc init --mode managed",
    r#"doc new decision "Use one table""#,
    "doc update use-one-table",
    "doc adopt NOTES.md --kind design",
    "doc archive use-one-table",
    "doc list --all",
    "doc doctor --repair",
    "data split reads.bam reads --store drive:data --profile colab",
    "data verify reads --store drive:data",
    "data join reads reads.bam --store drive:data",
    "data ls --store drive:data",
    "job submit --class gpu --output model.pt -- python train.py",
    "job status train --wait",
    "job logs train",
    "job cancel train",
    "job fetch train results",
    "job watchdog --every 1m",
    "worker run --idle 30m",
    "worker list",
    "skill install --user",
    "skill print",
];

fn with_example(command: Command, example: &str) -> Command {
    let mut after_help = match command.get_after_help() {
        Some(text) => format!("{text}\n\n"),
        None => String::new(),
    };
    after_help += &format!("Example:\n  git autopilot {example}");
    command.after_help(after_help)
}

fn first_word(example: &str) -> &str {
    example.split(' ').next().unwrap_or_default()
}

/// Returns the definition of the command line, with the examples and the grouped listing added.
pub fn command() -> Command {
    let mut command = Cli::command();
    let listing = grouped_listing(&command);

    for (_, examples) in GROUPS {
        for example in *examples {
            command = command.mut_subcommand(first_word(example), |named| with_example(named, example));
        }
    }
    for example in SUBCOMMAND_EXAMPLES {
        let (parent_name, rest) = example.split_once(' ').expect("it names two commands");
        command = command.mut_subcommand(parent_name, |parent| {
            parent.mut_subcommand(first_word(rest), |named| with_example(named, example))
        });
    }
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{{options}}{{after-help}}"))
}

fn grouped_listing(command: &Command) -> String {
    let heading_style = command.get_styles().get_header();
    let name_style = command.get_styles().get_literal();
    let line_break = format!("\n  {:NAME_WIDTH$}", "");

    let mut listing = String::new();
    for (heading, examples) in GROUPS {
        listing += &format!("{heading_style}{heading}:{heading_style:#}\n");
        for example in *examples {
            let name = first_word(example);
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            let about = textwrap::wrap(&about, ABOUT_WIDTH).join(&line_break);
            listing += &format!("  {name_style}{name:<NAME_WIDTH$}{name_style:#}{about}\n");
        }
        listing.push('\n');
    }
    listing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_definition_clashes_with_another_or_names_a_missing_flag() {
        command().debug_assert();
    }

    #[test]
    fn every_command_is_in_one_group_and_its_example_parses() {
        let examples: Vec<&str> = GROUPS.iter().flat_map(|group| group.1).copied().collect();
        let mut listed: Vec<&str> = examples.iter().map(|example| first_word(example)).collect();
        let plain = Cli::command();
        let mut all: Vec<&str> = plain.get_subcommands().map(Command::get_name).collect();
        listed.sort();
        all.sort();
        assert_eq!(listed, all);

        for subcommand in command().get_subcommands().flat_map(Command::get_subcommands) {
            assert!(subcommand.get_after_help().is_some(), "`{}` has no example", subcommand.get_name());
        }
        for example in examples.iter().chain(SUBCOMMAND_EXAMPLES) {
            let words = shlex::split(&format!("git-autopilot {example}")).unwrap();
            command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}
