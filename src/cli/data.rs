//! `data` keeps large files in a store, in verified parts.

use std::path::{Path, PathBuf};

use super::remote_session::RemoteSession;
use crate::{
    error::{Cause, Error, Exit, Result},
    model::{base::ids::Key, terms::remote::Size},
    remote::{
        location::Location,
        parts::{self, Profile, Splitting},
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// A directory, or an rclone remote:path [default: `store` under [jobs], else one in the git directory]
    #[arg(long, global = true, value_name = "STORE")]
    store: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a file in parts. Run it again to resume, or to mend damaged parts
    Split {
        /// A file, or an object as remote:path
        source: String,
        /// Its name in the store, such as reads/run-1
        #[arg(value_parser = parse_key)]
        key: Key,
        /// chat-upload (95 MB), unstable-network (256 MiB, the default) or colab (1 GiB)
        #[arg(long, value_name = "NAME", conflicts_with = "part_size")]
        profile: Option<Profile>,
        /// Such as 100MB or 2GiB
        #[arg(long, value_name = "SIZE")]
        part_size: Option<Size>,
        /// How to cut. There is only `bytes`
        #[arg(long, value_name = "NAME", value_parser = parse_strategy)]
        strategy: Option<String>,
        /// Discard the parts that the key holds
        #[arg(long)]
        restart: bool,
    },
    /// Read every part back, and check its digest and that of the whole
    Verify {
        /// Its name in the store, such as reads/run-1
        #[arg(value_parser = parse_key)]
        key: Key,
    },
    /// Put the file together again. Run it again to resume
    Join {
        /// Its name in the store, such as reads/run-1
        #[arg(value_parser = parse_key)]
        key: Key,
        /// A file, or a directory to put it in
        dest: PathBuf,
        /// Replace a file that has other content
        #[arg(long)]
        force: bool,
    },
    /// List what the store holds
    Ls {
        #[arg(value_parser = parse_key)]
        prefix: Option<Key>,
    },
}

fn parse_key(text: &str) -> Result<Key, String> {
    text.strip_suffix('/').unwrap_or(text).parse()
}

fn parse_strategy(name: &str) -> Result<String, &'static str> {
    match name {
        "bytes" => Ok(name.into()),
        _ => Err("that strategy is not supported: files are cut only into exact byte ranges, by `bytes`"),
    }
}

pub fn run(session: &RemoteSession, Args { action, store }: Args) -> Result<Exit> {
    let store = &session.store(store.as_deref())?;
    match action {
        Action::Split { source, key, profile, part_size, restart, .. } => {
            let source = Location::parse(&source, Path::new("."))?;
            let part_size = part_size.or(profile.map(|profile| profile.0));
            let splitting = Splitting { part_size, restart };
            let split = session
                .watching("data", |watch| parts::split(&source, store, &key, splitting, watch))
                .map_err(add_hint_to_resume)?;
            Ok(session.print(&split, parts::text::split))
        }
        Action::Verify { key } => {
            let verified = session.watching("data", |watch| parts::verify(store, &key, watch))?;
            session.print(&verified, parts::text::verified);
            Ok(Exit::verdict(verified.ok))
        }
        Action::Join { key, dest, force } => {
            let joined = session
                .watching("data", |watch| parts::join(store, &key, &dest, force, watch))
                .map_err(add_hint_to_resume)?;
            Ok(session.print(&joined, parts::text::joined))
        }
        Action::Ls { prefix } => {
            let contents = parts::contents(store, prefix.as_ref())?;
            Ok(session.print(&contents, parts::text::contents))
        }
    }
}

fn add_hint_to_resume(error: Error) -> Error {
    match error.cause {
        Cause::Cancelled => error.hint("the same command goes on where it stopped"),
        _ => error,
    }
}
