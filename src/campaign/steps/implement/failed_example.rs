//! Tells an implementer of one failing example.

use std::path::Path;

use serde_json::{Value, json};

use crate::{
    error::Result,
    examples::secrets,
    model::{
        campaign::{state::Campaign, task::Task},
        evidence::exam::{Exam, ExamEntry},
    },
    sys::private_text,
};

/// A fix task is shown this many of the examples that fail on the campaign's tip.
const MAX_BROKEN_EXAMPLES: usize = 5;

/// Adds the failing examples that an implementer may see to its context.
pub(super) fn add_to(context: &mut Value, state_dir: &Path, campaign: &Campaign, task: &Task) -> Result<()> {
    context["examined"] = campaign.is_examined(task).into();
    context["failed_example"] = Value::Null;
    if let Some(exam) = campaign.exam_of(task)
        && let Some(entry) = campaign.example_to_disclose(task)
    {
        let text = describe(state_dir, exam, entry)?;
        context["failed_example"] = json!({ "id": entry.id, "criterion": entry.criterion, "text": text });
        // It is among the reasons, so that a prompt or an agent that knows nothing of examples gets it too.
        if let Some(rejections) = context["rejections"].as_array_mut() {
            rejections.push(format!("\n{text}").into());
        }
    }
    context["broken_examples"] = broken_on_the_tip(state_dir, campaign, task)?.into();
    Ok(())
}

/// Describes the examples of landed tasks that a fix task has to mend. They are no longer secret.
fn broken_on_the_tip(state_dir: &Path, campaign: &Campaign, task: &Task) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for (exam, entry) in campaign.broken_examples_for(task) {
        texts.push(describe(state_dir, exam, entry)?);
    }
    texts.truncate(MAX_BROKEN_EXAMPLES);
    Ok(texts)
}

fn describe(state_dir: &Path, exam: &Exam, entry: &ExamEntry) -> Result<String> {
    let example = secrets::read(state_dir, entry)?;
    let mut text = format!("Example {} fails. It is for the criterion: {}\n\n", entry.id, exam.criterion_of(entry));
    text += &example.text();
    if let Some(run) = &entry.run {
        text += &format!("\n\n{}", private_text::reveal(&run.output));
    }
    if let Some(ruling) = &entry.upheld {
        let reason = private_text::reveal(&ruling.reason);
        text += &format!("\n\nA judge who saw both the example and the work let it stand: {reason}");
    }
    Ok(text)
}
