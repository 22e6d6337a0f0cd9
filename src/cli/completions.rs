use clap_complete::Shell;

use super::{help, session};
use crate::{error::Exit, view::records::Raw};

/// Git's own completion looks for this function, and gives it a command line that starts with `git autopilot`.
const BASH_AFTER_GIT: &str = r#"
_git_autopilot() {
    local at=1
    while ((at < COMP_CWORD)) && [[ ${COMP_WORDS[at]} != autopilot ]]; do ((at++)); done
    local COMP_WORDS=(git-autopilot "${COMP_WORDS[@]:at+1}") COMP_CWORD=$((COMP_CWORD - at))
    local complete
    complete=$(complete -p git-autopilot) && complete=${complete##* -F } && complete=${complete%% *}
    "$complete" git-autopilot "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
    # Git's completion adds no space by itself.
    if ((${#COMPREPLY[@]} == 1)) && [[ ! -d ${COMPREPLY[0]} ]]; then COMPREPLY[0]+=" "; fi
}
"#;

#[derive(clap::Args)]
#[command(after_help = "\
Save it where your shell looks:
  bash  ~/.local/share/bash-completion/completions/git-autopilot
  zsh   _git-autopilot, in a directory of your $fpath
  fish  ~/.config/fish/completions/git-autopilot.fish")]
pub struct Args {
    shell: Name,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    Bash,
    Zsh,
    Fish,
}

/// Zsh and fish find the completion of `git-autopilot` for `git autopilot` by themselves.
pub fn run(json: bool, args: Args) -> Exit {
    let (shell, after_git) = match args.shell {
        Name::Bash => (Shell::Bash, BASH_AFTER_GIT),
        Name::Zsh => (Shell::Zsh, ""),
        Name::Fish => (Shell::Fish, ""),
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::command(), "git-autopilot", &mut script);
    session::print(json, &Raw { text: String::from_utf8_lossy(&script).into_owned() + after_git }, |raw| {
        raw.text.clone()
    })
}
