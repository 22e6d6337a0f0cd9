//! A campaign's state as the files in each step's tree.

use std::{collections::BTreeMap, iter};

use gix::ObjectId;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{Digest, TreeId},
            record,
        },
        campaign::{event::Step, state::Campaign},
    },
    sys::git::{Edits, Objects, gix_id},
};

pub const EVENTS: &str = "events.json";
pub const CAMPAIGN: &str = "campaign.json";
const PLAN: &str = "plan.json";
const POLICY: &str = "policy.json";

/// The files that differ between two states. The plan and the policy keep their bytes until their digest changes.
pub fn edits(before: Option<&Campaign>, after: &Campaign) -> Edits {
    let mut edits = Edits::from([(CAMPAIGN.to_owned(), Some(record::encode(after)))]);
    if before.is_none_or(|before| before.policy_digest != after.policy_digest) {
        edits.insert(POLICY.into(), Some(record::encode(&after.policy)));
    }
    if before.and_then(|before| before.plan_digest.as_ref()) != after.plan_digest.as_ref() {
        edits.insert(PLAN.into(), after.plan.as_ref().map(record::encode));
    }
    edit_directory(&mut edits, "tasks", before.map(|before| before.tasks.shared()), after.tasks.shared());
    edit_directory(&mut edits, "milestones", before.map(|before| &before.milestones), &after.milestones);
    edit_directory(&mut edits, "findings", before.map(|before| &before.findings), &after.findings);
    edit_directory(&mut edits, "approvals", before.map(|before| &before.approvals), &after.approvals);
    edits
}

fn edit_directory<K: Ord + std::fmt::Display, V: Serialize + PartialEq>(
    edits: &mut Edits,
    directory: &str,
    before: Option<&BTreeMap<K, V>>,
    after: &BTreeMap<K, V>,
) {
    // Both are sorted, so one pass pairs them.
    let (mut before, path) = (before.into_iter().flatten().peekable(), |id: &K| format!("{directory}/{id}.json"));
    for (id, value) in after {
        edits.extend(iter::from_fn(|| before.next_if(|(old, _)| *old < id)).map(|(gone, _)| (path(gone), None)));
        if before.next_if(|(old, _)| *old == id).is_none_or(|(_, old)| old != value) {
            edits.insert(path(id), Some(record::encode(value)));
        }
    }
    edits.extend(before.map(|(gone, _)| (path(gone), None)));
}

pub fn decode<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    record::decode(bytes).map_err(|problem| Error::from(problem).within(path))
}

fn damaged(what: String) -> Error {
    record::Unreadable::Malformed(what).into()
}

/// `campaign.json` alone: the plan, the policy and the tasks are left empty.
pub fn read_outline(objects: &Objects, tree: &TreeId) -> Result<Campaign> {
    decode(CAMPAIGN, &objects.record(objects.lookup(tree, CAMPAIGN)?.ok_or_else(|| missing(CAMPAIGN))?)?)
}

pub fn read_step(objects: &Objects, tree: &TreeId) -> Result<Step> {
    decode(EVENTS, &objects.record(objects.lookup(tree, EVENTS)?.ok_or_else(|| missing(EVENTS))?)?)
}

fn missing(path: &str) -> Error {
    damaged(format!("{path} is missing"))
}

/// Reads the state without replaying the log.
pub fn read(objects: &Objects, tree: &TreeId) -> Result<Campaign> {
    let files = objects.files(gix_id(tree))?;
    let bytes = |path: &str| objects.record(*files.get(path).ok_or_else(|| missing(path))?);
    let sealed = |path: &str, digest: &Digest| match bytes(path)? {
        bytes if Digest::of(&bytes) == *digest => Ok(bytes),
        _ => Err(damaged(format!("{path} does not have the digest that {CAMPAIGN} gives for it"))),
    };
    let mut campaign = read_outline(objects, tree)?;
    campaign.policy = decode(POLICY, &sealed(POLICY, &campaign.policy_digest)?)?;
    campaign.plan = campaign.plan_digest.as_ref().map(|digest| decode(PLAN, &sealed(PLAN, digest)?)).transpose()?;
    campaign.tasks = read_directory(objects, &files, "tasks/")?.into();
    campaign.milestones = read_directory(objects, &files, "milestones/")?;
    campaign.findings = read_directory(objects, &files, "findings/")?;
    campaign.approvals = read_directory(objects, &files, "approvals/")?;
    match campaign.order.iter().find(|id| !campaign.tasks.contains(id)) {
        Some(id) => Err(missing(&format!("tasks/{id}.json"))),
        None => Ok(campaign),
    }
}

fn read_directory<K: Ord + std::str::FromStr<Err = String>, V: DeserializeOwned>(
    objects: &Objects,
    files: &BTreeMap<String, ObjectId>,
    directory: &str,
) -> Result<BTreeMap<K, V>> {
    let ids = files.iter().filter_map(|(path, blob)| Some((path.strip_prefix(directory)?, path, blob)));
    ids.map(|(name, path, blob)| {
        let id = name.trim_end_matches(".json").parse().map_err(damaged)?;
        Ok((id, decode(path, &objects.record(*blob)?)?))
    })
    .collect()
}

/// Fails unless the files of a step hold exactly the state that its events give.
pub fn check(objects: &Objects, tree: &TreeId, replayed: &Campaign) -> Result<()> {
    let stored = read(objects, tree)?;
    if stored == *replayed {
        return Ok(());
    }
    let (stored, replayed) = (edits(None, &stored), edits(None, replayed));
    let path = stored.keys().chain(replayed.keys()).find(|path| stored.get(*path) != replayed.get(*path));
    Err(damaged(format!("{} is not what the events give", path.map_or(CAMPAIGN, String::as_str))))
}
