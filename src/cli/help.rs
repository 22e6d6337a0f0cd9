//! The commands in groups, each with an example.

use clap::{Command, CommandFactory};

use super::Cli;

/// Each example starts with the command that it is for.
const GROUPS: &[(&str, &[&str])] = &[
    ("Start", &["demo", "init --charter", "doctor", "import --dry-run"]),
    (
        "Run a campaign",
        &[
            r#"do "Add a health endpoint""#,
            "approve --widen",
            "run --dry-run",
            "stop --task health",
            r#"steer --constraint "No new dependencies""#,
            r#"waive f-2efd91789b57 --reason "It is covered elsewhere""#,
            "accept --squash",
            r#"abandon --reason "No longer needed""#,
        ],
    ),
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

/// For each command that is below another.
const INNER: &[&str] = &[
    "hooks install --warn-only",
    "hooks uninstall",
    "hooks run pre-commit",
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
    let more = command.get_after_help().map(|text| format!("{text}\n\n")).unwrap_or_default();
    command.after_help(format!("{more}Example:\n  git autopilot {example}"))
}

fn name_in(example: &str) -> &str {
    example.split(' ').next().unwrap_or_default()
}

pub fn command() -> Command {
    let mut command = Cli::command();
    let mut listing = String::new();
    for (group, examples) in GROUPS {
        listing += &format!("{0}{group}:{0:#}\n", command.get_styles().get_header());
        for example in *examples {
            let name = name_in(example);
            let about =
                command.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string).unwrap_or_default();
            let about = textwrap::wrap(&about, 66).join(&format!("\n{:14}", ""));
            listing += &format!("  {0}{name:<12}{0:#}{about}\n", command.get_styles().get_literal());
            command = command.mut_subcommand(name, |own| with_example(own, example));
        }
        listing.push('\n');
    }
    for example in INNER {
        let (outer, rest) = example.split_once(' ').expect("it names two commands");
        command = command
            .mut_subcommand(outer, |outer| outer.mut_subcommand(name_in(rest), |own| with_example(own, example)));
    }
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{{options}}{{after-help}}"))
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
        let mut listed: Vec<&str> = examples.iter().map(|example| name_in(example)).collect();
        let plain = Cli::command();
        let mut all: Vec<&str> = plain.get_subcommands().map(Command::get_name).collect();
        listed.sort();
        all.sort();
        assert_eq!(listed, all);
        assert!(
            command()
                .get_subcommands()
                .flat_map(Command::get_subcommands)
                .all(|inner| inner.get_after_help().is_some())
        );
        for example in examples.iter().chain(INNER) {
            let words = shlex::split(&format!("git-autopilot {example}")).unwrap();
            command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}
