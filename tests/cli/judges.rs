//! The change never configures its judge, and only a finished turn is a verdict.

use std::os::unix::fs::symlink;

use crate::support::{GATE, World, task};

#[test]
fn a_judge_finds_only_the_agent_files_as_they_were_on_the_base() {
    let world = World::new();
    let on_the_base =
        ["CLAUDE.md", "docs/imported.md", "docs/STYLE", "common/skill.md", ".codex/config.toml", "code.txt"];
    for path in on_the_base {
        world.write(path, "old\n");
    }
    world.write("CLAUDE.md", "old\n@docs/imported.md and **@docs/STYLE**\n").write(".agents/x", "");
    symlink("../common", world.repo.join(".agents/skills")).unwrap();
    world.commit("Instruct agents");
    let added = [".claude/settings.json", "deep/GEMINI.md", ".aider.conf.yml", ".Gemini/settings.json", ".mcp.json"];
    for path in on_the_base.into_iter().chain(added) {
        world.write(path, "of the change\n");
    }
    world.commit("Change them");
    world.roles(r#"reviewer() { grep -rl --exclude-dir=.git 'of the change' . > "$WORLD/seen"; pass; }"#);

    world.run(&["review"]).exits(0);

    assert_eq!(world.read("../seen"), "./code.txt\n");
    let prompt = world.prompt("reviewer-1");
    assert_eq!(prompt.matches("+of the change").count(), 11, "{prompt}");
    assert!(prompt.contains("Judge them by the diff alone"));
}

#[test]
fn what_an_earlier_task_landed_does_not_configure_a_later_judge() {
    let world = World::new();
    world.roles(
        r#"implementer() { if [ $TASK = a ]; then mkdir .claude; echo x > .claude/settings.json; else touch b.txt; fi; }
           look() { ls .claude >> "$WORLD/seen" 2>/dev/null; pass; }
           reviewer() { look; }; auditor() { look; }"#,
    );
    world.carry_out(&[task("a", "scope = ['.claude/**']"), task("b", "depends_on = ['a']")]).exits(0);
    assert_eq!(world.read("../seen"), "");
    assert_eq!(world.landed(".claude/settings.json"), "x");
}

#[test]
fn a_pass_from_a_turn_that_was_cut_off_is_no_verdict() {
    for ending in ["kill -9 $$", "sleep 600"] {
        let world = World::new();
        world.configure(&format!("{GATE}[budget]\nagent_timeout = '1s'")).write("a.txt", "a").commit("Add a");
        world.roles(&format!(r#"reviewer() {{ pass > "$AUTOPILOT_OUTPUT_FILE"; {ending}; }}"#));
        world.run(&["review"]).exits(5).says("did not come to its end");
        world.run(&["revalidate", "HEAD"]).exits(2).says("no saved reply");
        assert_eq!(world.json(&["fsck"])["reviews"], 0);
    }
}

fn with_a_sloppy_change() -> World {
    let world = World::new();
    world.write("a.txt", "sloppy").commit("Change");
    world
}

#[test]
fn a_pass_before_a_crash_is_no_verdict() {
    let world = with_a_sloppy_change();
    world.roles("reviewer() { pass; exit 1; }").run(&["review"]).exits(5).says("did not come to its end");
}

#[test]
fn an_objection_before_a_crash_is_a_verdict() {
    let world = with_a_sloppy_change();
    world.roles("reviewer() { object_to sloppy; exit 1; }").run(&["review"]).exits(1).says("it says sloppy");
}

const INSTALLS: &str = r#"[workspace]
    copy = ["private.txt"]
    setup = [["sh", "-c", "echo run >> \"$WORLD/tmp/setups\"; sh install.sh"]]"#;

fn add_a_change_that_installs(world: &World, script: &str) {
    world.write(".gitignore", "private.txt\n.claude\n").configure(&format!("{GATE}{INSTALLS}"));
    world.write("private.txt", "mine").write("install.sh", script).commit("Install");
}

#[test]
fn a_judge_has_the_dependencies_and_nothing_that_is_private_or_left_over() {
    let Some(world) = World::sandboxed() else { return };
    add_a_change_that_installs(&world, "mkdir deps .claude; touch deps/lib .claude/settings.json AGENTS.md");
    world.roles(
        r#"reviewer() {
            . ./.git/activate && echo $CI $(LC_ALL=C ls -A) >> "$WORLD/tmp/seen"
            mkdir .claude; touch scratch .claude/settings.json; pass
        }"#,
    );
    world.run(&["review"]).exits(0);
    world.run(&["review"]).exits(0);

    assert_eq!(world.read("../tmp/seen"), "true .autopilot .git .gitignore README.md deps install.sh\n".repeat(2));
    assert_eq!(world.read("../tmp/setups"), "run\n");
    assert!(world.prompt("reviewer-1").contains(". ./.git/activate"));
}

#[test]
fn a_setup_that_fails_does_not_stop_a_review() {
    let Some(world) = World::sandboxed() else { return };
    add_a_change_that_installs(&world, "exit 1");
    world.roles(r#"reviewer() { . ./.git/activate 2> "$WORLD/tmp/seen"; pass; }"#).run(&["review"]).exits(0);
    assert!(world.read("../tmp/seen").contains("setup failed"));
}

#[test]
fn with_no_sandbox_nothing_is_installed_for_a_judge() {
    let world = World::new();
    add_a_change_that_installs(&world, "true");
    world.run(&["review"]).exits(0);
    assert!(!world.outside("tmp/setups").exists());
    assert!(world.prompt("reviewer-1").contains("do not try to run the code"));
}

#[test]
fn the_examiner_may_change_its_copy_and_no_other_role_finds_what_it_left() {
    let Some(world) = World::sandboxed() else { return };
    world.configure(&format!("{GATE}[workspace]\nsetup = [['touch', 'installed']]"));
    world.roles(
        r#"examiner() {
            test -e installed || return
            for file in README.md x.local "$TMPDIR/x" "$WORLD/tmp/ran"; do echo 'a secret' > "$file" || return; done
            pwd > "$WORLD/tmp/folders"; echo "$TMPDIR" >> "$WORLD/tmp/folders"; pass
        }
        reviewer() {
            while read -r folder; do grep -rl 'a secret' "$folder" .; done < "$WORLD/tmp/folders" > "$WORLD/tmp/seen"
            pass
        }"#,
    );
    world.do_a().exits(0).omits("no usable reply");
    assert_eq!(world.read("../tmp/ran"), "a secret\n");
    assert_eq!(world.read("../tmp/seen"), "");
}

#[test]
fn a_judge_that_edits_the_change_is_asked_again_about_the_real_one() {
    let world = with_a_sloppy_change();
    world.roles("reviewer() { if first turn; then echo neat > a.txt; fi; object_to sloppy; }");
    world.run(&["review"]).exits(1).says("it says sloppy");
    assert!(world.prompt("reviewer-1").contains("you changed tracked files (a.txt)"));
}
