//! `doc` keeps the managed documents.

use std::path::PathBuf;

use super::{
    Session,
    values::{named_variant, non_empty_text},
};
use crate::{
    config::{FILE, edit::ConfigDraft},
    documents::{self, Store, doctor::Drift, text::Documents},
    error::{Error, Exit, Result},
    model::terms::document::{DocsPolicy, Kind, Mode},
    runner::{Observer, preflight},
    sys::files,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Turn managed documents on, and index those that are there. Safe to run again
    Init {
        /// legacy, mixed or managed [default: as it is, else mixed]
        #[arg(long, value_parser = named_variant::<Mode>)]
        mode: Option<Mode>,
        /// The directory for designs/, decisions/ and process/ [default: as it is, else docs]
        #[arg(long, value_name = "DIR")]
        root: Option<String>,
    },
    /// Start a document
    New {
        /// design, decision or process
        #[arg(value_parser = named_variant::<Kind>)]
        kind: Kind,
        #[arg(value_parser = non_empty_text)]
        title: String,
        /// Its file's name [default: from the title]
        #[arg(long)]
        slug: Option<String>,
        #[command(flatten)]
        content: Content,
    },
    /// Record a document's edits as a new revision
    Update {
        /// Its id, slug or path
        name: String,
        #[command(flatten)]
        content: Content,
        /// Remove its links to this document
        #[arg(long, value_name = "ID")]
        unlink: Vec<String>,
    },
    /// Bring a Markdown file under management, with `git mv`
    Adopt {
        file: PathBuf,
        /// design, decision or process
        #[arg(long, value_parser = named_variant::<Kind>)]
        kind: Kind,
        /// Its file's name [default: as it is]
        #[arg(long)]
        slug: Option<String>,
    },
    /// Move a document to the archive, where it can no longer change
    Archive {
        /// Its id, slug or path
        name: String,
    },
    /// List the documents
    List {
        /// The archived ones too
        #[arg(long)]
        all: bool,
    },
    /// Find drift and interrupted writes
    Doctor {
        /// Bring the index up to the documents
        #[arg(long)]
        repair: bool,
    },
}

#[derive(clap::Args)]
pub struct Content {
    /// Take its text from a file, or from standard input with `-`
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Link it to another document
    #[arg(long, value_name = "[RELATION=]ID")]
    link: Vec<String>,
}

impl Content {
    fn read_text(&self) -> Result<Option<String>> {
        match &self.file {
            Some(file) => Ok(Some(files::read_text(file)?)),
            None => Ok(None),
        }
    }
}

pub fn run(session: &Session, action: Action) -> Result<Exit> {
    if let Action::Init { mode, root } = &action {
        configure(session, *mode, root.as_deref())?;
    }
    let policy = session.sources(None)?.settings.docs.unwrap_or_default();
    let mode = policy.mode;
    let store = Store::open(&session.repo, policy)?;

    let document = match action {
        Action::Init { .. } => {
            let checkup = store.examine(|drift| drift == Drift::Unindexed)?;
            if !checkup.ok {
                session.progress.notice("the index has drifted: run `git autopilot doc doctor`");
            }
            return list(session, &store, mode, false);
        }
        Action::List { all } => return list(session, &store, mode, all),
        Action::Doctor { repair } => {
            let checkup = store.examine(|_| repair)?;
            session.print(&checkup, documents::text::checkup);
            return Ok(Exit::verdict(checkup.ok));
        }
        Action::New { kind, title, slug, content } => {
            let text = content.read_text()?;
            store.create(kind, &title, slug.as_deref(), text.as_deref(), &content.link)?
        }
        Action::Update { name, content, unlink } => {
            let text = content.read_text()?;
            store.update(&name, text.as_deref(), &content.link, &unlink)?
        }
        Action::Adopt { file, kind, slug } => store.adopt(&file, kind, slug.as_deref())?,
        Action::Archive { name } => store.archive(&name)?,
    };
    Ok(session.print(&document, documents::text::document))
}

fn list(session: &Session, store: &Store, mode: Mode, include_archived: bool) -> Result<Exit> {
    let mut documents = store.list()?;
    if !include_archived {
        documents.retain(|document| !document.archived);
    }
    Ok(session.print(&Documents { mode, documents }, Documents::text))
}

/// Writes the `[docs]` table of the repository's config, if it would change.
fn configure(session: &Session, mode: Option<Mode>, root: Option<&str>) -> Result<()> {
    preflight::require_a_person(&session.repo)?;
    let mut config = ConfigDraft::read(&session.repo)?;
    let text_before = config.text()?;
    if let Some(mode) = mode {
        config.set("docs", "mode", mode)?;
    } else if config.settings.docs.is_none() {
        config.set("docs", "mode", Mode::Mixed)?;
    }
    if let Some(root) = root {
        config.set("docs", "root", root)?;
    }
    if config.text()? == text_before {
        return Ok(());
    }

    let old_policy = config.settings.docs.clone().unwrap_or_default();
    refuse_to_strand_documents(session, old_policy, root)?;
    config.save(&session.repo)?;
    session.progress.notice(&format!("wrote [docs] in {FILE}: commit it, and `verify` enforces it from then on"));
    Ok(())
}

/// Fails if a managed document would lie outside the new root.
fn refuse_to_strand_documents(session: &Session, old_policy: DocsPolicy, new_root: Option<&str>) -> Result<()> {
    let mut new_policy = old_policy.clone();
    if let Some(root) = new_root {
        new_policy.root = root.to_owned();
    }
    for document in Store::open(&session.repo, old_policy)?.list()? {
        if new_policy.place(&document.path).is_none() {
            return Err(Error::usage(format!("another root would leave {} unmanaged", document.path))
                .hint(format!("`git mv` the documents and their entries in .docindex/, and set docs.root in {FILE}")));
        }
    }
    Ok(())
}
