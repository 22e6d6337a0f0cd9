//! `decide` shows what a campaign asks, takes the answers, and goes on.

use std::io::{self, IsTerminal};

use super::{Session, approve, run, values::non_empty_text};
use crate::{
    campaign::{
        decide::{self, Answer},
        drop,
    },
    error::{Error, Exit, Result},
    model::{
        base::ids::TaskId,
        campaign::{
            blocker::Blocker,
            questions::{Question, YesOrNo},
            state::Campaign,
        },
    },
    runner::Observer,
    status::questions::{OpenQuestions, ShownQuestion},
    store::campaigns::Purpose,
};

/// Each answer is stored with its note, and a task's record keeps all of its notes.
const MAX_NOTE_CHARS: usize = 4000;

#[derive(clap::Args)]
pub struct Args {
    /// A question, or a task for all of its questions [default: all that are open]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Say yes without being asked
    #[arg(long, short, group = "answer")]
    yes: bool,
    /// Say no without being asked. The work goes back to its implementer
    #[arg(long, group = "answer")]
    no: bool,
    /// Your reason, or what should be done instead
    #[arg(long, value_name = "TEXT", requires = "answer", value_parser = non_empty_text)]
    note: Option<String>,
}

pub fn run(session: &Session, Args { ids, yes, no, note }: Args) -> Result<Exit> {
    refuse_a_long_note(note.as_deref())?;
    let campaign = session.campaign(Purpose::Change)?;
    if !campaign.state.is_open() {
        return Err(Error::usage(format!("campaign {} is {}, so it asks nothing", campaign.id(), campaign.state))
            .hint("run `git autopilot list` to see the others"));
    }
    let questions = decide::named(&campaign, &ids)?;
    let awaits_approval = ids.is_empty() && !no && campaign.blocker == Some(Blocker::Approval);
    if awaits_approval && approve::ask_for_approval(session, &campaign, yes)?.is_none() {
        session.print_status(&campaign);
        return Ok(Exit::NeedsPerson);
    }
    if questions.is_empty() {
        if no {
            return Err(Error::usage("no question is open, so there is nothing to say no to")
                .hint("change the work with `git autopilot steer`, or take a task out with `git autopilot drop`"));
        }
        return run::go_on(session, campaign.id());
    }

    let answered = if yes || no {
        let decision = if yes { YesOrNo::Yes } else { YesOrNo::No };
        session.show_what_is_agreed(&screen_of(session, &campaign, &questions)?);
        answer_all(session, &campaign, questions, decision, note)?
    } else if io::stdin().is_terminal() {
        ask_each(session, &campaign, questions)?
    } else {
        session.print(&OpenQuestions::of(&session.repo, &campaign, &questions)?, OpenQuestions::text);
        return Ok(Exit::NeedsPerson);
    };

    if answered.is_none() {
        session.progress.notice("nothing has changed, so the campaign stays as it is");
        session.print_status(&campaign);
        return Ok(Exit::NeedsPerson);
    }
    run::go_on(session, campaign.id())
}

fn refuse_a_long_note(note: Option<&str>) -> Result<()> {
    if note.is_some_and(|note| note.chars().count() > MAX_NOTE_CHARS) {
        return Err(Error::usage(format!("the note is over the limit of {MAX_NOTE_CHARS} characters"))
            .hint("shorten it, or give the rest to `git autopilot steer`"));
    }
    Ok(())
}

pub fn screen_of(session: &Session, campaign: &Campaign, questions: &[Question]) -> Result<String> {
    let mut screens = Vec::new();
    for question in questions {
        screens.push(ShownQuestion::of(&session.repo, campaign, question)?.text());
    }
    Ok(screens.join("\n"))
}

pub fn answer_all(
    session: &Session,
    campaign: &Campaign,
    questions: Vec<Question>,
    decision: YesOrNo,
    note: Option<String>,
) -> Result<Option<Campaign>> {
    let answers: Vec<Answer> =
        questions.into_iter().map(|question| Answer { question, decision, note: note.clone() }).collect();
    decide::record(&session.repo, campaign, &answers, &session.progress)
}

/// Asks at the terminal. Each answer is stored at once, so that an interruption loses none.
/// Returns the campaign as it then stands, unless nothing has changed.
pub fn ask_each(session: &Session, campaign: &Campaign, questions: Vec<Question>) -> Result<Option<Campaign>> {
    let mut latest: Option<Campaign> = None;
    for question in questions {
        // An earlier answer may have dropped this question's task.
        if latest.as_ref().is_some_and(|latest| latest.is_about_a_dropped_task(&question)) {
            continue;
        }
        session.show(&ShownQuestion::of(&session.repo, campaign, &question)?.text());
        let droppable =
            question.task.clone().filter(|task| latest.as_ref().unwrap_or(campaign).tasks_dropped_with(task).is_ok());
        let answer = match read_choice(session, droppable)? {
            Choice::Yes => Answer { question, decision: YesOrNo::Yes, note: None },
            Choice::No => Answer { note: read_note(session, &question)?, question, decision: YesOrNo::No },
            Choice::Drop(task) => {
                let present = latest.as_ref().unwrap_or(campaign);
                latest = Some(drop::request(&session.repo, present, task, None, &session.progress)?);
                continue;
            }
            Choice::Skip => continue,
        };
        if let Some(changed) = decide::record(&session.repo, campaign, &[answer], &session.progress)? {
            latest = Some(changed);
        }
    }
    Ok(latest)
}

enum Choice {
    Yes,
    No,
    Drop(TaskId),
    Skip,
}

/// Asks until the answer is one of those on offer. The end of the input skips the question.
fn read_choice(session: &Session, droppable: Option<TaskId>) -> Result<Choice> {
    let offer = match &droppable {
        Some(task) => format!("[y]es, [n]o, [d]rop task {task} or [S]kip?"),
        None => "[y]es, [n]o or [S]kip?".to_owned(),
    };
    loop {
        match (session.read_line(&offer)?.to_lowercase().as_str(), &droppable) {
            ("y" | "yes", _) => return Ok(Choice::Yes),
            ("n" | "no", _) => return Ok(Choice::No),
            ("d" | "drop", Some(task)) => return Ok(Choice::Drop(task.clone())),
            ("" | "s" | "skip", _) => return Ok(Choice::Skip),
            _ => {}
        }
    }
}

fn read_note(session: &Session, question: &Question) -> Result<Option<String>> {
    if !question.can_be_refused() {
        return Ok(None);
    }
    let note = session.read_line("What should be done instead?")?;
    refuse_a_long_note(Some(&note))?;
    Ok(if note.is_empty() { None } else { Some(note) })
}
