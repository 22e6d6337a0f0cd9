//! Finds out who may push. Gitea says so plainly only to an admin of the repository.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::forge::{
    Account, ForgeFailureKind, ForgeResult,
    opening::Side,
    shared_routes::{SharedRoutes, UserReply},
    writers::WriteAccess,
};

#[derive(Deserialize)]
struct TeamReply {
    id: u64,
    permission: String,
    units_map: Option<BTreeMap<String, String>>,
}

impl TeamReply {
    fn may_push(&self) -> bool {
        let on_code = self.units_map.as_ref().and_then(|units| units.get("repo.code"));
        matches!(self.permission.as_str(), "admin" | "owner") || on_code.is_some_and(|right| right == "write")
    }
}

pub fn of(routes: &SharedRoutes, account: &Account) -> ForgeResult<WriteAccess> {
    if let Some(may_push) = routes.may_push(account)? {
        return Ok(WriteAccess::known(may_push));
    }

    // Every writer can be assigned an issue. In an organisation, so can the members of a team that only reads.
    let assignees: Vec<UserReply> = routes.api.get(&routes.route("assignees")?)?;
    if !includes(&assignees, account) {
        return Ok(WriteAccess::No);
    }
    let owner = &routes.repository(Side::Target)?.owner;
    if assignees.iter().any(|user| u64::try_from(user.id) == Ok(owner.id)) {
        // The owner is a person, since an organisation cannot be assigned anything.
        return Ok(WriteAccess::Yes);
    }
    by_teams(routes, account)
}

/// Decides for someone who can be assigned an issue in an organisation's repository.
fn by_teams(routes: &SharedRoutes, account: &Account) -> ForgeResult<WriteAccess> {
    let Some(teams) = if_shown(routes.api.get::<Vec<TeamReply>>(&routes.route("teams")?))? else {
        return Ok(WriteAccess::Withheld);
    };
    if teams.iter().all(TeamReply::may_push) {
        return Ok(WriteAccess::Yes);
    }

    let mut may_be_a_reader = false;
    let mut may_be_a_writer = false;
    for team in teams {
        let members = if_shown(routes.api.list::<UserReply>(&format!("teams/{}/members", team.id)))?;
        match (members.map(|members| includes(&members, account)), team.may_push()) {
            (Some(true), true) => return Ok(WriteAccess::Yes),
            (Some(false), _) => {}
            (None, true) => may_be_a_writer = true,
            (Some(true) | None, false) => may_be_a_reader = true,
        }
    }
    if !may_be_a_reader {
        return Ok(WriteAccess::Yes);
    }
    let collaborators: Vec<UserReply> = routes.api.list(&routes.route("collaborators")?)?;
    if may_be_a_writer || includes(&collaborators, account) { Ok(WriteAccess::Withheld) } else { Ok(WriteAccess::No) }
}

fn includes(users: &[UserReply], account: &Account) -> bool {
    users.iter().any(|user| u64::try_from(user.id) == Ok(account.id))
}

/// Gives `None` for what our account, or our token's scope, may not see.
fn if_shown<T>(result: ForgeResult<T>) -> ForgeResult<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(failure) => match failure.kind {
            ForgeFailureKind::Refused | ForgeFailureKind::NotFound | ForgeFailureKind::NoLogin => Ok(None),
            ForgeFailureKind::RateLimited(_) | ForgeFailureKind::Down | ForgeFailureKind::Local => Err(failure),
        },
    }
}
