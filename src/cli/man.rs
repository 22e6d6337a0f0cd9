use std::{
    env, fs,
    path::{Path, PathBuf},
};

use clap_mangen::Man;

use super::{help, session};
use crate::{
    error::{Context, Exit, Result},
    model::base::text::count,
    setup::init::Initialized,
    status::show::RawText,
};

#[derive(clap::Args)]
pub struct Args {
    /// Write every page beside this program, where `git autopilot --help` finds them
    #[arg(long, conflicts_with = "out")]
    install: bool,
    /// Write every page into this directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(json: bool, args: Args) -> Result<Exit> {
    let mut command = help::command().disable_help_subcommand(true);
    command.build();
    let mut pages = Vec::new();
    render(&command, &mut pages)?;
    // For each directory on PATH, `man` looks in the `share/man` beside it.
    let beside = || {
        env::current_exe()
            .context("cannot find this program")
            .map(|program| program.ancestors().nth(2).unwrap_or(Path::new("/")).join("share/man/man1"))
    };
    let Some(directory) = args.install.then(beside).transpose()?.or(args.out) else {
        return Ok(session::print(json, &RawText { text: pages.swap_remove(0).1 }, |raw| raw.text.clone()));
    };
    let mut result = Initialized::default();
    for (file, text) in pages.into_iter().map(|(name, text)| (directory.join(name), text)) {
        let written = fs::create_dir_all(&directory)
            .and_then(|()| fs::write(&file, text))
            .context(format!("cannot write {}", file.display()));
        written
            .map_err(|error| error.hint("give a directory of your own with --out, such as ~/.local/share/man/man1"))?;
        result.written.push(file.display().to_string());
    }
    Ok(session::print(json, &result, |result| {
        format!("Wrote {} to {}\n", count(result.written.len(), "man page"), directory.display())
    }))
}

fn render(command: &clap::Command, pages: &mut Vec<(String, String)>) -> Result<()> {
    let page =
        Man::new(command.clone()).manual("Git Autopilot").source(concat!("git-autopilot ", env!("CARGO_PKG_VERSION")));
    let mut text = Vec::new();
    page.render(&mut text).context("cannot render a man page")?;
    pages.push((page.get_filename(), String::from_utf8_lossy(&text).into_owned()));
    command.get_subcommands().filter(|command| !command.is_hide_set()).try_for_each(|command| render(command, pages))
}
