use std::path::PathBuf;

use super::{Session, one_of, some_words};
use crate::{
    config::{FILE, edit::Draft},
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
        #[arg(long, value_parser = one_of::<Mode>)]
        mode: Option<Mode>,
        /// The directory for designs/, decisions/ and process/ [default: as it is, else docs]
        #[arg(long, value_name = "DIR")]
        root: Option<String>,
    },
    /// Start a document
    New {
        /// design, decision or process
        #[arg(value_parser = one_of::<Kind>)]
        kind: Kind,
        #[arg(value_parser = some_words)]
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
        #[arg(long, value_parser = one_of::<Kind>)]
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
    fn text(&self) -> Result<Option<String>> {
        self.file.as_deref().map(files::read_text).transpose()
    }
}

pub fn run(session: &Session, action: Action) -> Result<Exit> {
    if let Action::Init { mode, root } = &action {
        configure(session, *mode, root.as_deref())?;
    }
    let policy = session.sources(None)?.settings.docs.unwrap_or_default();
    let (mode, store) = (policy.mode, Store::open(&session.repo, policy)?);
    let list = |all: bool| {
        let documents = store.list()?.into_iter().filter(|document| all || !document.archived).collect();
        Ok(session.print(&Documents { mode, documents }, Documents::text))
    };
    let document = match action {
        Action::Init { .. } => {
            if !store.examine(|drift| drift == Drift::Unindexed)?.ok {
                session.progress.notice("the index has drifted: run `git autopilot doc doctor`");
            }
            return list(false);
        }
        Action::List { all } => return list(all),
        Action::Doctor { repair } => {
            let checkup = store.examine(|_| repair)?;
            session.print(&checkup, documents::text::checkup);
            return Ok(Exit::verdict(checkup.ok));
        }
        Action::New { kind, title, slug, content } => {
            store.create(kind, &title, slug.as_deref(), content.text()?.as_deref(), &content.link)?
        }
        Action::Update { name, content, unlink } => {
            store.update(&name, content.text()?.as_deref(), &content.link, &unlink)?
        }
        Action::Adopt { file, kind, slug } => store.adopt(&file, kind, slug.as_deref())?,
        Action::Archive { name } => store.archive(&name)?,
    };
    Ok(session.print(&document, documents::text::document))
}

fn configure(session: &Session, mode: Option<Mode>, root: Option<&str>) -> Result<()> {
    preflight::as_a_person(&session.repo)?;
    let mut config = Draft::read(&session.repo)?;
    let (before, mode) = (config.text()?, mode.or(config.settings.docs.is_none().then_some(Mode::Mixed)));
    mode.map_or(Ok(()), |mode| config.set("docs", "mode", mode))?;
    root.map_or(Ok(()), |root| config.set("docs", "root", root))?;
    let old = config.settings.docs.clone().unwrap_or_default();
    let new = DocsPolicy { root: root.map_or(old.root.clone(), str::to_owned), ..old.clone() };
    if config.text()? != before {
        if let Some(stranded) = Store::open(&session.repo, old)?.list()?.iter().find(|it| new.place(&it.path).is_none())
        {
            return Err(Error::usage(format!("another root would leave {} unmanaged", stranded.path))
                .hint(format!("`git mv` the documents and their entries in .docindex/, and set docs.root in {FILE}")));
        }
        config.save(&session.repo)?;
        session.progress.notice(&format!("wrote [docs] in {FILE}: commit it, and `verify` enforces it from then on"));
    }
    Ok(())
}
