//! The body of a pull request. Each part that we write lies between marks, so that an update keeps what people wrote.

mod parts;
mod template;

use std::ops::Range;

pub use self::parts::shown;
use crate::{
    error::Result,
    model::{base::ids::CommitId, campaign::state::Campaign},
    sys::git::Repo,
};

/// GitHub takes 65,536 characters, which leaves room for a template and for people's own words.
const MAX_PART_BYTES: usize = 12_000;

#[derive(Clone, Copy)]
enum Part {
    Questions,
    Change,
    Proof,
    NotChecked,
}

impl Part {
    const ALL: [Self; 4] = [Self::Questions, Self::Change, Self::Proof, Self::NotChecked];

    fn marks(self) -> (String, String) {
        let name = match self {
            Self::Questions => "questions",
            Self::Change => "change",
            Self::Proof => "proof",
            Self::NotChecked => "not checked",
        };
        (format!("<!-- git-autopilot: {name} -->"), format!("<!-- git-autopilot: end of {name} -->"))
    }

    fn place_in(self, body: &str) -> Option<Range<usize>> {
        let (opening, closing) = self.marks();
        let start = body.find(&opening)?;
        let end = start + body[start..].find(&closing)? + closing.len();
        Some(start..end)
    }
}

/// Each field is Markdown.
pub struct Body {
    questions: String,
    change: String,
    proof: String,
    /// A sentence each.
    not_checked: Vec<String>,
}

impl Body {
    pub fn of(repo: &Repo, campaign: &Campaign) -> Result<Self> {
        parts::of(repo, campaign)
    }

    pub fn add_unchecked(&mut self, sentence: &str) {
        self.not_checked.insert(0, sentence.to_owned());
    }

    /// Returns the body of a new pull request, laid into the template that the repository has at this commit.
    pub fn in_template_of(&self, repo: &Repo, commit: &CommitId) -> Result<String> {
        Ok(self.in_template(&template::find(repo, commit)?.unwrap_or_default()))
    }

    fn in_template(&self, template: &str) -> String {
        let checks = format!("{}\n\n{}", self.marked(Part::Proof), self.marked(Part::NotChecked));
        format!("{}\n\n{}", self.marked(Part::Questions), template::fill(template, &self.marked(Part::Change), &checks))
    }

    /// Returns a body with our parts brought up to date. One that has none of them, as a person's has, gains them all.
    pub fn in_place_of(&self, present: &str) -> String {
        if Part::ALL.iter().all(|part| part.place_in(present).is_none()) {
            return self.in_template(present);
        }
        let mut body = present.to_owned();
        for part in Part::ALL {
            match part.place_in(&body) {
                Some(place) => body.replace_range(place, &self.marked(part)),
                None if matches!(part, Part::Questions) && !self.questions.is_empty() => {
                    body = format!("{}\n\n{body}", self.marked(part));
                }
                None => {}
            }
        }
        body
    }

    fn marked(&self, part: Part) -> String {
        let text = match part {
            Part::Questions => self.questions.clone(),
            Part::Change => self.change.clone(),
            Part::Proof => self.proof.clone(),
            Part::NotChecked => parts::list("Not checked", &self.not_checked),
        };
        let (opening, closing) = part.marks();
        if text.is_empty() {
            return format!("{opening}\n{closing}");
        }
        format!("{opening}\n\n{}\n\n{closing}", cut_to_fit(text.trim()))
    }
}

fn cut_to_fit(text: &str) -> String {
    if text.len() <= MAX_PART_BYTES {
        return text.to_owned();
    }
    let limit = text.floor_char_boundary(MAX_PART_BYTES);
    let end_of_last_whole_line = text[..limit].rfind('\n').unwrap_or(0);
    format!("{}\n\nThis is cut to fit. `git autopilot report` has the rest.", &text[..end_of_last_whole_line])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(questions: &str, change: &str) -> Body {
        Body {
            questions: questions.into(),
            change: change.into(),
            proof: "PROOF".into(),
            not_checked: vec!["GAP".into()],
        }
    }

    #[test]
    fn an_update_replaces_our_parts_and_keeps_what_people_wrote() {
        let first = body("QUESTION", "OLD").in_template("## Summary\n\n## Checklist\n\n- [ ] Docs\n");
        let edited = first.replace("- [ ] Docs", "- [x] Docs") + "\n\nA note of my own";
        let updated = body("", "NEW").in_place_of(&edited);
        assert!(updated.contains("NEW") && !updated.contains("OLD") && !updated.contains("QUESTION"), "{updated}");
        assert!(updated.contains("- [x] Docs") && updated.ends_with("A note of my own"), "{updated}");
        assert_eq!(body("", "NEW").in_place_of(&updated), updated);
    }

    #[test]
    fn questions_come_first_even_if_their_marks_were_deleted() {
        let first = body("", "CHANGE").in_template("");
        let edited = &first[Part::Questions.place_in(&first).unwrap().end..];
        let updated = body("QUESTION", "CHANGE").in_place_of(edited);
        assert!(updated.find("QUESTION").unwrap() < updated.find("CHANGE").unwrap());
    }

    #[test]
    fn a_long_part_is_cut_and_the_parts_after_it_stay() {
        let text = body("", &"- a line of é\n".repeat(10_000)).in_template("");
        assert!(text.len() < 2 * MAX_PART_BYTES);
        assert!(text.contains("cut to fit") && text.contains("PROOF") && text.contains("GAP"));
    }
}
