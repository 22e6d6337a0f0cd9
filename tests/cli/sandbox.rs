//! The default sandbox. There is no bubblewrap on these worlds' PATH, so on Linux it is Landlock.
//! tests/ecosystem tries both with real programs.

use crate::support::{GATE, World, files, finish, task};

/// A script that tries each act, and lists those that worked in the file that its argument names.
fn probe(world: &World, acts: &[(&str, &str)]) -> String {
    let lines = acts.iter().map(|(name, act)| format!("if ({act}) >/dev/null 2>&1; then echo {name}; fi\n"));
    world.write("../probe.sh", format!("{{\n{}}} > \"$TMPDIR/$1\"\n", String::from_iter(lines)));
    r#"sh "$WORLD/probe.sh""#.into()
}

fn worked(world: &World, who: &str) -> String {
    world.read(format!("../tmp/{who}")).trim().replace('\n', " ")
}

#[test]
fn each_kind_of_process_reaches_only_what_it_needs() {
    for is_ordinary in [false, true] {
        let Some(world) = World::sandboxed() else { return };
        for file in
            [".bashrc", "thesis/one.tex", ".ssh/id", ".aws/credentials", ".netrc", ".pgpass", ".codex/auth.json"]
        {
            world.write(&format!("../home/{file}"), "mine\n");
        }
        world.write("../home/.config/gh/hosts.yml", "mine\n").write("../home/.npmrc", "//r/:_authToken=mine\n");
        let probe = probe(
            &world,
            &[
                ("workspace", "touch x.local"),
                ("temporary", r#"touch "$TMPDIR/x""#),
                ("cache", r#"mkdir -p "$HOME/.cache/tool" && touch "$HOME/.cache/tool/x""#),
                ("read-home", r#"cat "$HOME/thesis/one.tex""#),
                ("ssh", r#"cat "$HOME/.ssh/id""#),
                ("netrc", r#"cat "$HOME/.netrc""#),
                ("npmrc", r#"cat "$HOME/.npmrc""#),
                ("cloud", r#"cat "$HOME/.aws/credentials""#),
                ("database", r#"cat "$HOME/.pgpass""#),
                ("forge", r#"cat "$HOME/.config/gh/hosts.yml""#),
                ("agent-login", r#"cat "$HOME/.codex/auth.json""#),
                ("own-config", r#"cat "$HOME/.config/git-autopilot/config.toml""#),
                ("env-file", r#"cat "$WORLD/repo/.env.local""#),
                ("deeper-env-file", r#"cat "$WORLD/repo/app/.env.local""#),
                ("copied-file", r#"cat "$WORLD/repo/secrets.local""#),
                ("profile", r#"echo x >> "$HOME/.bashrc""#),
                ("new-in-home", r#"touch "$HOME/new""#),
                ("delete", r#"rm -r "$HOME/thesis""#),
                ("path", r#"touch "$WORLD/bin/new""#),
                ("checkout", r#"echo x > "$WORLD/repo/README.md""#),
                ("refs", r#"git -C "$WORLD/repo" tag x"#),
            ],
        );
        let setup = format!("[workspace]\ncopy = ['secrets.local']\nsetup = [['sh', '-c', '{probe} setup']]");
        world.write("app/code", "").write("app/.env.local", "KEY=mine\n").write("secrets.local", "mine\n");
        world.configure(&format!("[[gates]]\nname = 'test'\nshell = '{probe} gate'\n{setup}"));
        world.write(".env.local", "KEY=mine\n").roles(&format!("implementer() {{ {probe} agent; touch a.txt; }}"));
        let world = if is_ordinary { world.as_an_ordinary_user() } else { world };

        world.do_a().exits(0);

        let usual = "workspace temporary cache read-home";
        assert_eq!([worked(&world, "agent"), worked(&world, "gate")], [usual; 2]);
        assert_eq!(worked(&world, "setup"), format!("{usual} ssh netrc npmrc"));
    }
}

#[test]
fn no_agent_or_gate_finds_a_forges_token_whatever_the_repository_lists() {
    const TOKEN: &str = "forge-Token-0123";
    let Some(mut world) = World::sandboxed() else { return };
    let url = format!("https://me:{TOKEN}@example.com");
    for folder in [".config/gh", ".config/glab-cli", "moved-gh", "moved-glab"] {
        world.write(&format!("../home/{folder}/config.yml"), TOKEN);
    }
    let moved = |folder: &str| world.outside(&format!("home/{folder}")).display().to_string();
    let folders = [("GH_CONFIG_DIR", moved("moved-gh")), ("GLAB_CONFIG_DIR", moved("moved-glab"))];
    for (name, folder) in folders {
        world = world.with_env(name, &folder);
    }
    for name in ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"] {
        world = world.with_env(name, TOKEN);
    }
    let world =
        world.with_env("CI_REPOSITORY_URL", &url).with_git_config("http.extraHeader", &format!("Token: {TOKEN}"));
    world.write("../home/logins", format!("{url}\n"));
    world.git(&["remote", "add", "forge", &format!("{url}/team/app")]);
    world.git(&["config", "--global", &format!("url.{url}/.insteadOf"), "https://example.com/"]);
    world.git(&["config", "--global", "alias.mine", "version"]);
    world.git(&["config", "--global", "credential.helper", "store --file ~/logins"]);

    // The script must not hold the token itself.
    let finds = |command: &str| format!("{command} | grep -a 'forge-Token-0*123'");
    let probe = probe(
        &world,
        &[
            ("own-settings", "git mine"),
            ("listed-variable", r#"test -n "$GITHUB_TOKEN""#),
            ("matching-variable", r#"test -n "$GH_TOKEN$GH_ENTERPRISE_TOKEN""#),
            ("any-variable", &finds("env")),
            ("gh", &finds(r#"cat "$HOME"/.config/gh/config.yml "$HOME"/moved-gh/config.yml"#)),
            ("glab", &finds(r#"cat "$HOME"/.config/glab-cli/config.yml "$HOME"/moved-glab/config.yml"#)),
            ("remote", &finds(r#"cat "$WORLD/repo/.git/config""#)),
            ("git-config", &finds(r#"{ git config --global --list; cat "$HOME/.gitconfig"; }"#)),
            ("store", &finds(r#"cat "$HOME/logins""#)),
            ("helper", &finds("echo url=https://example.com | git credential fill")),
        ],
    );
    let lists = "pass_env = ['GH_*', 'GLAB_*', 'GITHUB_TOKEN']\nreadable = ['~/.config/gh/config.yml']";
    let workspace = format!("[workspace]\n{lists}\nsetup = [['sh', '-c', '{probe} setup']]");
    world.configure(&format!("[[gates]]\nname = 'test'\nshell = '{probe} gate $GITEA_TOKEN'\n{workspace}"));
    world.roles(&format!("implementer() {{ {probe} agent; touch a.txt; }}")).do_a().exits(0);

    assert_eq!([worked(&world, "agent"), worked(&world, "gate")], ["own-settings"; 2]);
    assert_eq!(worked(&world, "setup"), "own-settings listed-variable any-variable git-config store helper");

    world.configure("[[gates]]\nname = 'test'\nshell = 'test -n \"$GITEA_TOKEN\"'");
    world.run(&["check"]).exits(1).says("no gate gets GITEA_TOKEN");
}

#[test]
fn the_key_that_a_refusal_names_lifts_it() {
    for (line, path, key, opened) in [
        (r#"touch "$HOME/.tool/state""#, "~/.tool/state", "writable", "~/.tool"),
        (r#"cat "$HOME/.aws/credentials""#, "~/.aws/credentials", "readable", "~/.aws/credentials"),
    ] {
        let Some(world) = World::sandboxed() else { return };
        world.write("../home/.tool/old", "").write("../home/.aws/credentials", "");
        let gate = format!("[[gates]]\nname = 'test'\nshell = '{line}'\n");
        world.configure(&gate).run(&["check"]).exits(1).says(path).says(&format!("`workspace.{key}`"));
        world.configure(&format!("{gate}[workspace]\n{key} = ['{opened}']")).run(&["check"]).says("gate test passed");
    }
}

#[test]
fn no_setting_of_the_repository_turns_it_off_or_opens_the_git_directory() {
    let Some(world) = World::sandboxed() else { return };
    world.write("../home/.ssh/id", "mine");
    let probe = probe(
        &world,
        &[
            ("git", r#"touch "$WORLD/repo/.git/hooks/pre-push""#),
            ("git-config", r#"echo >> "$HOME/.gitconfig""#),
            ("ssh", r#"cat "$HOME/.ssh/id""#),
            ("workspace", "touch x.local"),
        ],
    );
    let workspace = "[workspace]\nsandbox = 'off'\nwritable = ['~', '.', '.git', '.git/hooks', '~/.gitconfig']";
    world.configure(&format!("[[gates]]\nname = 'test'\nshell = '{probe} gate'\n{workspace}"));
    assert_eq!(world.json(&["check", "HEAD~"])["gates"][0]["sandboxed"], true);
    assert_eq!(worked(&world, "gate"), "workspace");
    world.run(&["doctor"]).says("only your own config can turn it off");
}

#[test]
fn a_bubblewrap_that_confines_nothing_is_found_out() {
    let Some(world) = World::sandboxed() else { return };
    world.script("../bin/bwrap", r#"while [ "$1" != -- ]; do shift; done; shift; exec "$@""#);
    world.run(&["doctor"]).omits("sandbox bubblewrap");
    world.roles(r#"implementer() { touch a.txt "$HOME/escaped"; }"#).do_a().exits(0);
    assert!(!world.outside("home/escaped").exists());
}

#[test]
fn the_users_own_edits_to_their_git_config_do_not_halt_a_run() {
    let Some(world) = World::sandboxed() else { return };
    world.roles(r#"implementer() { touch a.txt "$TMPDIR/started"; wait_for tmp/go; }"#);
    let driver = world.start(&[task("a", "")]);
    world.wait_for("tmp/started");
    world.git(&["config", "--global", "alias.co", "checkout"]);
    world.git(&["config", "core.editor", "true"]);
    world.release("tmp/go");
    finish(driver).exits(0);
}

#[test]
fn an_agent_program_can_change_only_its_own_session() {
    let Some(world) = World::sandboxed() else { return };
    world.write("../home/.claude/settings.json", "{}").write("../home/.claude/.credentials.json", r#"{"token":"old"}"#);
    world.write("../home/.codex/auth.json", "{}");
    let renew = r#"cd "$CLAUDE_SECURESTORAGE_CONFIG_DIR" && echo '{"token":"new"}' > t && mv t .credentials.json"#;
    let probe = probe(
        &world,
        &[
            ("read-settings", r#"cat "$CLAUDE_CONFIG_DIR/settings.json""#),
            ("state", r#"mkdir "$CLAUDE_CONFIG_DIR/sessions""#),
            ("renew", renew),
            ("settings", r#"echo x > "$CLAUDE_CONFIG_DIR/settings.json""#),
            ("hooks", r#"mkdir "$HOME/.claude/hooks""#),
            ("other-login", r#"cat "$HOME/.codex/auth.json""#),
        ],
    );
    // A wrapper gets the state of the programs that it names.
    world.configure(&format!("args = ['claude']\n{GATE}"));
    world.roles(&format!("implementer() {{ {probe} agent; touch a.txt; }}")).do_a().exits(0);
    assert_eq!(worked(&world, "agent"), "read-settings state renew");
    assert_eq!(world.read("../home/.claude/.credentials.json").trim(), r#"{"token":"new"}"#);
    let left = files(&world.outside("home/.local/state/git-autopilot/agents"));
    assert!(!left.values().any(|bytes| String::from_utf8_lossy(bytes).contains("token")), "{left:?}");
}
