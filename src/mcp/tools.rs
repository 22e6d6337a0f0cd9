//! The tools on offer, and the command line that each call becomes.

use std::io::Write;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::error::{Context, Error, Result};

pub struct ToolSpec {
    pub name: &'static str,
    pub about: &'static str,
    command: &'static [&'static str],
    inputs: &'static [Input],
    read_only: bool,
}

struct Input {
    name: &'static str,
    about: &'static str,
    form: Form,
}

#[derive(PartialEq)]
enum Form {
    /// `--name`.
    Switch,
    /// `--name=TEXT`.
    Named,
    /// After `--`, where it cannot be taken for a flag.
    Operand,
    /// Text in a file that this flag names.
    Document(&'static str),
    /// A JSON object in a file that `--name` names.
    Object,
}

const CAMPAIGN: Input = Input {
    name: "campaign",
    about: "Its id or the start of it. The default is the only open one, else the latest",
    form: Form::Named,
};
const RANGE: Input = Input {
    name: "range",
    about: "BASE..TIP, a branch or one commit. The default is what the current branch adds",
    form: Form::Operand,
};
const STAGED: Input = Input { name: "staged", about: "Take what is staged", form: Form::Switch };

const fn reading(
    name: &'static str,
    about: &'static str,
    command: &'static [&'static str],
    inputs: &'static [Input],
) -> ToolSpec {
    ToolSpec { name, about, command, inputs, read_only: true }
}

pub const OFFERS: [ToolSpec; 10] = [
    reading(
        "status",
        "Where a campaign stands: the decision needed, risk, trust, spend and the next commands",
        &["status"],
        &[CAMPAIGN],
    ),
    reading("campaigns", "Every campaign, newest first", &["list"], &[]),
    reading("plan", "A campaign's plan and policy: all that an approval covers", &["show"], &[CAMPAIGN]),
    reading(
        "findings",
        "What reviews found, and what became of each",
        &["findings"],
        &[CAMPAIGN, Input { name: "open", about: "Leave out those that are settled", form: Form::Switch }],
    ),
    reading(
        "pitfalls",
        "The open pitfalls: ways in which work on this repository has failed",
        &["pitfall", "list"],
        &[],
    ),
    reading("report", "What landed, what is parked and why, assumptions, findings and spend", &["report"], &[CAMPAIGN]),
    reading(
        "show",
        "One task, finding or agent run, or why a commit is here",
        &["show"],
        &[CAMPAIGN, Input { name: "id", about: "A commit, or the id of a task, finding or run", form: Form::Operand }],
    ),
    ToolSpec {
        name: "propose",
        about: "Open a campaign and stop at its plan, for a person to approve. Give a goal, which costs a planner's and a critic's run, or a plan",
        command: &["do", "--plan-only"],
        inputs: &[
            Input { name: "goal", about: "What is to be done", form: Form::Document("file") },
            Input {
                name: "plan",
                about: "A plan: {goal, tasks: [{id, objective, acceptance: [], scope: [], depends_on: []}]}",
                form: Form::Object,
            },
        ],
        read_only: false,
    },
    ToolSpec {
        name: "check",
        about: "Run the gates and the integrity checks on a change, and record the results. `ok` is the verdict",
        command: &["check"],
        inputs: &[RANGE, STAGED],
        read_only: false,
    },
    ToolSpec {
        name: "review",
        about: "Have an independent agent review a change, and file the result. It costs a model's run. `ok` is the verdict",
        command: &["review"],
        inputs: &[
            RANGE,
            STAGED,
            Input { name: "task", about: "What the change is meant to do", form: Form::Document("file") },
        ],
        read_only: false,
    },
];

pub struct Invocation {
    pub arguments: Vec<String>,
    /// Removed once the command has ended.
    files: Vec<NamedTempFile>,
}

impl ToolSpec {
    /// `show` says nothing that `plan` does not, until it is given an id.
    pub fn is_a_resource(&self) -> bool {
        self.read_only && self.inputs.iter().all(|input| input.form != Form::Operand)
    }

    pub fn tool(&self) -> Tool {
        let property =
            |input: &Input| (input.name.to_owned(), json!({ "type": input.json_type(), "description": input.about }));
        let properties: JsonObject = self.inputs.iter().map(property).collect();
        let schema =
            [("type", json!("object")), ("properties", properties.into()), ("additionalProperties", false.into())];
        let schema: JsonObject = schema.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Tool::new(self.name, self.about, schema)
            .annotate(ToolAnnotations::new().read_only(self.read_only).destructive(false))
    }

    pub fn invocation(&self, given: &JsonObject) -> Result<Invocation> {
        let mut invocation =
            Invocation { arguments: self.command.iter().map(ToString::to_string).collect(), files: Vec::new() };
        let mut operands = Vec::new();
        for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
            let input = self.inputs.iter().find(|input| input.name == name);
            let input = input.ok_or_else(|| Error::usage(format!("`{}` takes no `{name}`", self.name)))?;
            match (&input.form, value) {
                (Form::Switch, Value::Bool(is_on)) => invocation.arguments.extend(is_on.then(|| format!("--{name}"))),
                (Form::Named, Value::String(text)) => invocation.arguments.push(format!("--{name}={text}")),
                (Form::Operand, Value::String(text)) => operands = vec!["--".into(), text.clone()],
                (Form::Document(flag), Value::String(text)) => invocation.add_file(flag, ".txt", text)?,
                (Form::Object, Value::Object(_)) => invocation.add_file(name, ".json", &format!("{value:#}"))?,
                _ => return Err(Error::usage(format!("`{name}` must be of the type {}", input.json_type()))),
            }
        }
        invocation.arguments.extend(operands);
        Ok(invocation)
    }
}

impl Input {
    fn json_type(&self) -> &'static str {
        match self.form {
            Form::Switch => "boolean",
            Form::Object => "object",
            Form::Named | Form::Operand | Form::Document(_) => "string",
        }
    }
}

impl Invocation {
    fn add_file(&mut self, flag: &str, suffix: &str, text: &str) -> Result<()> {
        let file =
            NamedTempFile::with_suffix(suffix).and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
        let file = file.context("cannot write a temporary file")?;
        self.arguments.push(format!("--{flag}={}", file.path().display()));
        self.files.push(file);
        Ok(())
    }
}
