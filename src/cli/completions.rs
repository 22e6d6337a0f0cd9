//! `completions` prints a completion script for a shell.

use clap_complete::Shell;

use super::{help, output};
use crate::error::Exit;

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

/// Fish 3.6 does not make this link by itself. It reads `conf.d` at its start, before `git` is first completed.
const FISH_AFTER_GIT: &str =
    "complete -c git -f -n '__fish_git_using_command autopilot' -a '(__fish_git_complete_custom_command autopilot)'\n";

#[derive(clap::Args)]
#[command(after_help = "\
Save it where your shell looks:
  bash  ~/.local/share/bash-completion/completions/git-autopilot
  zsh   _git-autopilot, in a directory of your $fpath
  fish  ~/.config/fish/conf.d/git-autopilot.fish")]
pub struct Args {
    shell: Name,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    Bash,
    Zsh,
    Fish,
}

pub fn run(json: bool, args: Args) -> Exit {
    let (shell, after_git) = match args.shell {
        Name::Bash => (Shell::Bash, BASH_AFTER_GIT),
        // Zsh finds the completion of `git-autopilot` for `git autopilot` by itself.
        Name::Zsh => (Shell::Zsh, ""),
        Name::Fish => (Shell::Fish, FISH_AFTER_GIT),
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::command(), "git-autopilot", &mut script);
    // For bash, the generator spells a hyphen in the program's name in two ways, and its cases then never match.
    let script = String::from_utf8_lossy(&script).replace("git__subcmd__autopilot", "git__autopilot");
    output::print_text(json, script + after_git)
}
