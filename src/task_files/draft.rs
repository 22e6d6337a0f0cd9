//! Turns the chosen items into a draft plan.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{
    list::{Item, TaskList},
    selection::Chosen,
    tick,
};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{Digest, TaskId},
            text::{clip, count, join, some_of},
        },
        terms::{
            backlog::{Imported, Tick},
            criterion::MAX_CRITERIA,
            plan::{MAX_TASKS, Plan, TaskSpec, in_or_behind_a_cycle},
        },
    },
    sys::{files, git::Repo, private_text},
};

/// Every agent of a campaign reads the goal, so it holds only this much of each file's prose.
const MAX_BACKGROUND_CHARS: usize = 20_000;

/// The agents can read a committed file themselves, so the goal holds its prose only if that is this short.
const MAX_QUOTED_CHARS: usize = 1000;

const MAX_ID_WORDS: usize = 5;
const MAX_ID_BYTES: usize = 48;

/// The files in which spec-kit, Kiro and OpenSpec say what the `tasks.md` beside them is for.
const COMPANION_FILES: [&str; 5] = ["proposal.md", "spec.md", "requirements.md", "plan.md", "design.md"];

/// Where a task file is, as the repository sees it.
pub struct FilePlace {
    /// The path with its links resolved.
    real_path: PathBuf,
    /// The path from the top of the checkout, if the file is inside it.
    in_checkout: Option<String>,
    /// Whether HEAD has the file just as it is.
    is_committed: bool,
}

impl FilePlace {
    pub fn of(repo: &Repo, path: &Path) -> Result<Self> {
        let real_path = files::resolve_links(path);
        let top = files::resolve_links(repo.checkout_or_git_dir());
        let in_checkout = real_path.strip_prefix(top).ok().and_then(Path::to_str).map(str::to_owned);

        let mut is_committed = false;
        if let Some(path) = &in_checkout
            && let Some(head) = repo.resolve("HEAD")?
            && repo.objects().lookup(&repo.tree_of(&head)?, path)?.is_some()
        {
            is_committed = !repo.uncommitted_paths()?.contains(path);
        }
        Ok(Self { real_path, in_checkout, is_committed })
    }

    fn file_name(&self) -> String {
        self.real_path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// A campaign's records may be pushed, so they hold no path from outside the checkout.
    fn public_name(&self) -> String {
        match &self.in_checkout {
            Some(path) => path.clone(),
            None if self.real_path.is_file() => self.file_name(),
            None => "the list".into(),
        }
    }

    fn tick_for(&self, item: &Item) -> Result<Option<Tick>> {
        let marks = tick::open_marks(item);
        if marks.is_empty() || !self.real_path.is_file() {
            return Ok(None);
        }
        let file = match &self.in_checkout {
            Some(path) => path.clone(),
            None => private_text::conceal(&self.real_path.to_string_lossy())?,
        };
        Ok(Some(Tick { file, in_commit: self.is_committed, marks }))
    }
}

pub fn plan(list: &TaskList, chosen: &Chosen, place: &FilePlace, notice: &dyn Fn(&str)) -> Result<Plan> {
    const TAKE_FEWER: &str = "take a part of it with --only, which takes ids, epics, labels, headings or a tag";
    if chosen.items.len() > MAX_TASKS {
        let message = format!("it has {} open tasks, and the limit is 1,000", chosen.items.len());
        return Err(Error::usage(message).hint(TAKE_FEWER));
    }

    let ids = unique_task_ids(&chosen.items);
    let mut tasks = Vec::new();
    for (index, item) in chosen.items.iter().enumerate() {
        let mut task = task_for(item, &ids[index], place)?;
        for (other, id) in chosen.items.iter().zip(&ids) {
            if item.depends_on.contains(&other.id) && *id != task.id {
                task.depends_on.push(id.clone());
            }
        }
        if list.runs_in_order && index > 0 && !task.depends_on.contains(&ids[index - 1]) {
            task.depends_on.push(ids[index - 1].clone());
        }
        for unknown in item.depends_on.iter().filter(|id| !list.items.iter().any(|other| other.id == **id)) {
            notice(&format!("{} depends on {unknown}, which is not in the file, so it does not wait", item.name()));
        }
        tasks.push(task);
    }

    let stuck = in_or_behind_a_cycle(&Vec::from_iter(&tasks));
    if !stuck.is_empty() {
        let message = format!("the dependencies form a cycle, so these can never start: {}", some_of(&stuck, 10));
        return Err(Error::usage(message).hint("remove one of those dependencies from the file"));
    }
    let goal = goal(list, chosen, &ids, place, notice);
    let plan = Plan { goal, constraints: list.constraints.clone(), tasks, ..Plan::default() };
    match plan.unfit_as_draft() {
        Some(reason) => Err(Error::usage(reason).hint(TAKE_FEWER)),
        None => Ok(plan),
    }
}

fn task_for(item: &Item, id: &TaskId, place: &FilePlace) -> Result<TaskSpec> {
    let mut paragraphs = vec![item.title.clone()];
    paragraphs.extend_from_slice(&item.details);
    let source_id = if item.id.is_empty() { id.to_string() } else { item.id.clone() };
    Ok(TaskSpec {
        priority: item.priority,
        imported: Some(Imported { id: source_id, notes: String::new(), tick: place.tick_for(item)? }),
        ..TaskSpec::new(id.clone(), paragraphs.join("\n\n"), criteria_of(item), Vec::new())
    })
}

/// A very long list is joined into fewer criteria, which leaves room for the planner's and loses none.
fn criteria_of(item: &Item) -> Vec<String> {
    let per_criterion = item.criteria.len().div_ceil(MAX_CRITERIA / 2).max(1);
    item.criteria.chunks(per_criterion).map(|criteria| criteria.join("; and ")).collect()
}

/// Returns the item's own id where that can be a task's, and otherwise one that is made from its id or its title.
pub fn task_id_for(item: &Item) -> TaskId {
    let is_a_number = item.id.starts_with(|character: char| character.is_ascii_digit());
    let own_id = if is_a_number { format!("task-{}", item.id) } else { item.id.clone() };
    if let Ok(id) = own_id.parse::<TaskId>()
        && !id.is_reserved()
        && id.len() <= MAX_ID_BYTES
    {
        return id;
    }

    let without_accents: String = item.name().nfd().filter(|character| !is_combining_mark(*character)).collect();
    let words = without_accents.split(|character: char| !character.is_alphanumeric());
    let ascii_words: Vec<&str> = words.filter(|word| !word.is_empty() && word.is_ascii()).take(MAX_ID_WORDS).collect();
    let mut slug = ascii_words.join("-").to_lowercase();
    slug.truncate(MAX_ID_BYTES);
    match slug.parse::<TaskId>() {
        Ok(id) if !id.is_reserved() && slug.starts_with(char::is_alphabetic) => id,
        _ => format!("task-{}", &Digest::of(item.name())[..6]).parse().expect("a word and digits make an id"),
    }
}

/// Ids become file names, which some file systems compare without case.
fn unique_task_ids(items: &[&Item]) -> Vec<TaskId> {
    let mut taken = BTreeSet::new();
    let mut ids = Vec::new();
    for item in items {
        let plain_id = task_id_for(item);
        let mut id = plain_id.to_string();
        let mut number = 1;
        while !taken.insert(id.to_lowercase()) {
            number += 1;
            id = format!("{plain_id}-{number}");
        }
        ids.push(id.parse().expect("a short id with a number is an id"));
    }
    ids
}

/// The finished work is checked against the goal. So it asks for the chosen tasks, and not for all that the file wants.
fn goal(list: &TaskList, chosen: &Chosen, ids: &[TaskId], place: &FilePlace, notice: &dyn Fn(&str)) -> String {
    let name = place.public_name();
    let mut paragraphs = vec![
        title(list, chosen, place),
        format!("Carry out {} from {name}, and no others: {}.", count(ids.len(), "task"), join(ids)),
    ];

    let mut backgrounds = Vec::new();
    let mut files_to_read = Vec::new();
    if place.is_committed && list.background.chars().count() > MAX_QUOTED_CHARS {
        files_to_read.push(name);
    } else {
        backgrounds.push((name, list.background.clone()));
    }
    for epic in &chosen.epics {
        backgrounds.push((format!("the epic {}", epic.id), epic.details.join("\n\n")));
    }
    for companion in companions(place) {
        if place.is_committed {
            let path = Path::new(place.in_checkout.as_deref().unwrap_or_default()).with_file_name(companion);
            files_to_read.push(path.display().to_string());
        } else if let Ok(text) = files::read_text(&place.real_path.with_file_name(companion)) {
            // The agents' workspaces hold only what is committed.
            backgrounds.push((companion.into(), text));
        }
    }

    if !files_to_read.is_empty() {
        paragraphs.push(format!("For background, which may describe other work too, read {}.", join(files_to_read)));
    }
    for (source, text) in backgrounds.iter().filter(|(_, text)| !text.trim().is_empty()) {
        let text = text.trim();
        if text.chars().count() > MAX_BACKGROUND_CHARS {
            notice(&format!("the agents get only the first 20,000 characters of the prose in {source}"));
        }
        let text = clip(text, MAX_BACKGROUND_CHARS);
        paragraphs.push(format!("Background from {source}, which may describe other work too:\n\n{text}"));
    }
    paragraphs.join("\n\n")
}

fn companions(place: &FilePlace) -> Vec<&'static str> {
    let mut names = Vec::from(COMPANION_FILES);
    names.retain(|name| place.file_name() == "tasks.md" && place.real_path.with_file_name(name).is_file());
    names
}

/// The first line of the goal names the campaign.
fn title(list: &TaskList, chosen: &Chosen, place: &FilePlace) -> String {
    if let [epic] = chosen.epics[..] {
        return epic.title.clone();
    }
    if let [item] = chosen.items[..] {
        return item.title.clone();
    }
    let says_nothing = matches!(list.title.to_lowercase().as_str(), "" | "tasks" | "todo" | "implementation plan");
    if !says_nothing {
        return list.title.clone();
    }
    let folder = place.in_checkout.as_deref().and_then(|path| path.strip_suffix("/tasks.md"));
    match folder.and_then(|folder| folder.rsplit('/').next()) {
        Some(feature) => feature.to_owned(),
        None => format!("Open tasks of {}", place.file_name()),
    }
}
