//! `queue add` reads goals, files and issues.

use std::path::{Path, PathBuf};

use crate::{
    cli::{Session, r#do::goal_of_plan},
    error::{Error, Result},
    forge::{self, IssueNumber},
    model::{base::text::count, terms::plan::Plan},
    queue,
    runner::Observer,
    store::{campaigns, queue::QueuedWork},
    sys::files,
    task_files,
    tracker::{issue, patience::Patience},
};

#[derive(clap::Args)]
#[group(required = true)]
pub struct Args {
    /// Each is a goal in quotes, or a file with a goal or a list of tasks
    #[arg(value_name = "GOAL")]
    goals: Vec<String>,
    /// A file with a goal in it
    #[arg(long, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// A plan or a charter of your own
    #[arg(long, value_name = "FILE")]
    plan: Vec<PathBuf>,
    /// A list of tasks for the planner to complete, as `do --draft` takes
    #[arg(long, value_name = "FILE")]
    draft: Vec<PathBuf>,
    /// Take only this id, epic, label, heading or tag from those lists
    #[arg(long, value_name = "NAME", requires = "draft")]
    only: Vec<String>,
    /// An issue in the forge's tracker
    #[arg(long, value_name = "N", value_parser = issue::parse_number, value_delimiter = ',')]
    issue: Vec<IssueNumber>,
    /// Every open issue with this label, oldest first
    #[arg(long, value_name = "LABEL")]
    label: Vec<String>,
}

pub fn read_work(session: &Session, args: Args) -> Result<Vec<QueuedWork>> {
    let notice = |text: &str| session.progress.notice(text);
    let read_draft = |path: &Path, only: &[String]| -> Result<QueuedWork> {
        let draft = task_files::draft(&session.repo, path, only, &notice)?;
        Ok(QueuedWork { draft: Some(draft.clone()), ..work_named_for(&draft) })
    };

    let mut all_work = Vec::new();
    for goal in &args.goals {
        let path = Path::new(goal);
        all_work.push(if !path.is_file() {
            refuse_what_is_no_goal(goal, args.goals.len())?;
            work_of_goal(goal)?
        } else if task_files::holds_tasks(path) {
            read_draft(path, &[])?
        } else {
            work_of_file(path)?
        });
    }
    for path in &args.file {
        all_work.push(work_of_file(path)?);
    }
    for path in &args.plan {
        let plan = task_files::plan(path, &notice)?;
        all_work.push(QueuedWork { plan: Some(plan.clone()), ..work_named_for(&plan) });
    }
    for path in &args.draft {
        all_work.push(read_draft(path, &args.only)?);
    }
    if !args.issue.is_empty() || !args.label.is_empty() {
        all_work.extend(read_issues(session, &args.issue, &args.label)?);
    }
    Ok(all_work)
}

/// A single word is most often a mistyped file, or part of a goal whose quotes were forgotten.
fn refuse_what_is_no_goal(text: &str, number_of_goals: usize) -> Result<()> {
    let is_one_word = text.is_ascii() && !text.trim().contains(' ');
    if is_one_word && text.contains(['/', '.']) {
        return Err(
            Error::usage(format!("there is no file {text}")).hint("give a file that exists, or a goal in words")
        );
    }
    if is_one_word && number_of_goals > 1 {
        return Err(Error::usage(format!("{text:?} would be a goal by itself")).hint("put each goal in quotes"));
    }
    Ok(())
}

fn work_of_goal(text: &str) -> Result<QueuedWork> {
    if text.trim().is_empty() {
        return Err(Error::usage("the goal is empty").hint("say what you want done"));
    }
    Ok(QueuedWork { goal: text.trim().to_owned(), ..QueuedWork::default() })
}

fn work_of_file(path: &Path) -> Result<QueuedWork> {
    work_of_goal(&files::read_text(path)?).map_err(|error| error.within(path.display()))
}

fn work_named_for(plan: &Plan) -> QueuedWork {
    QueuedWork { goal: goal_of_plan(plan), ..QueuedWork::default() }
}

fn read_issues(session: &Session, picked: &[IssueNumber], labels: &[String]) -> Result<Vec<QueuedWork>> {
    let observer = &session.progress;
    let forge = forge::connect(&session.repo, None)?;
    let mut numbers = picked.to_vec();
    for label in labels {
        let labelled = Patience::OF_A_PERSON.wait_for(observer, || forge.open_issues_with_label(label))?;
        observer.notice(&format!("the label {label:?} is on {}", count(labelled.len(), "open issue")));
        numbers.extend(labelled.into_iter().filter(|number| !numbers.contains(number)).collect::<Vec<_>>());
    }
    queue::check_room(numbers.len())?;

    let (campaigns, _unreadable) = campaigns::all(&session.repo)?;
    let mut all_work = Vec::new();
    for number in numbers {
        let mut issue = issue::read(&*forge, number, observer)?;
        let is_only_labelled = !picked.contains(&number);
        // Accepted work leaves its issue open until someone closes that.
        if let Some(campaign) = issue::campaign_for(&campaigns, &issue.link)
            && (is_only_labelled || campaign.state.is_open())
        {
            observer.notice(&format!("issue {number} is left out, since campaign {} has it", campaign.id()));
            continue;
        }
        // A template may label an issue, and its author may edit it afterwards, so a label is nobody's word for it.
        if issue.is_by_an_outsider && is_only_labelled {
            issue.link.needs_reading = true;
            observer.notice(&format!("the plan for issue {number} will wait for you to read it, even with --yes"));
        }
        all_work.push(QueuedWork { goal: issue.goal, issue: Some(issue.link), ..QueuedWork::default() });
    }
    Ok(all_work)
}
