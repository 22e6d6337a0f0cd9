//! The `sync` command. It looks at each record before it leaves, and holds back one with private text until a person
//! agrees to send it.

pub mod adopt;
pub mod automatic;
mod private;
pub mod text;

use crate::{
    config::{layers, settings::Settings},
    error::Result,
    store::sync::{self, SyncOptions, Synced},
    sys::git::{Remote, Repo},
};

/// Exchanges evidence with a remote. `include_private` is a person's word that records with private text may go too.
pub fn sync(repo: &Repo, remote: &Remote, options: SyncOptions, include_private: bool) -> Result<Synced> {
    let user_settings = Settings::from_layers(layers::of_user()?.as_slice())?;
    if include_private {
        return sync::sync(repo, remote, options, &|_| Ok(None));
    }
    sync::sync(repo, remote, options, &|update| private::find_in_update(repo, &user_settings, update))
}
