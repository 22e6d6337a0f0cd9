//! No work is lost: not to a nested repository, a halt, a move, `git gc` or a read-only folder.

use std::fs;

use crate::support::{GATE, World, finish, task};

#[test]
fn a_new_folder_with_its_own_repository_lands_as_files() {
    let world = World::new();
    world.roles(
        r#"implementer() {
               git init -q app; echo main > app/main; git -C app add .; git -C app commit -qm First
               git init -q app/inner; echo inner > app/inner/file
               git init -q fresh; echo fresh > fresh/file
           }"#,
    );
    world.carry_out(&[task("a", "scope = ['**']")]).exits(0);
    assert_eq!(world.landed_paths(), "app/inner/file app/main fresh/file");
    assert_eq!(world.landed("app/inner/file"), "inner");
}

#[test]
fn an_edit_inside_a_submodule_is_kept_out_by_name() {
    for beside in ["", "touch a.txt;"] {
        let world = World::new();
        world.git(&["config", "--global", "protocol.file.allow", "always"]);
        world.git(&["init", "--quiet", "../library"]);
        world.at("../library").write("code", "shared\n").commit("Share");
        world.git(&["submodule", "--quiet", "add", "../library", "lib"]);
        world.commit("Use the library");
        world.roles(&format!(
            "implementer() {{ if [ $ATTEMPT = 1 ]; then {beside} echo mended > lib/code; touch lib/new; else touch a.txt; fi; }}"
        ));
        world.carry_out(&[task("a", "scope = ['**']")]).exits(0);
        assert!(world.prompt("implementer-a-2").contains("lib/code, lib/new"));
        let kept = format!("refs/va-autopilot/local/attempts/{}/a/left-out-1:lib/code", world.id());
        assert_eq!(world.git(&["show", &kept]), "mended");
    }
}

/// The first run leaves a line and is then cut short by `ending`. A later one adds another.
fn two_runs(ending: &str) -> World {
    let world = World::new();
    world.roles(&format!(
        "implementer() {{ if first run; then echo first > a.txt; {ending}; else echo second >> a.txt; fi; }}"
    ));
    world
}

#[test]
fn after_a_halt_the_next_run_goes_on_from_the_work() {
    let world = two_runs("git config --global alias.st status");
    world.do_a().exits(3).says("something wrote to");
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed("a.txt"), "first\nsecond");
}

#[test]
fn a_project_that_was_moved_after_a_crash_goes_on_from_the_work() {
    let world = two_runs(r#"touch "$WORLD/started"; sleep 600"#);
    let mut driver = world.start(&[task("a", "")]);
    world.wait_for("started");
    driver.kill().unwrap();
    driver.wait().unwrap();
    fs::rename(&world.repo, world.outside("moved")).unwrap();
    fs::create_dir(&world.repo).unwrap();

    let moved = world.at("../moved");
    moved.run(&["run"]).exits(0).omits("took");
    assert_eq!(moved.landed("a.txt"), "first\nsecond");
    moved.verify_campaign().exits(0);
}

fn state_directory(world: &World) -> String {
    world.run(&["doctor", "--json"]).stdout.lines().find(|line| line.contains(".local/state")).unwrap().to_owned()
}

#[test]
fn only_the_moved_project_keeps_its_state_directory() {
    let world = World::new();
    world.run(&["check"]).exits(0);
    fs::rename(&world.repo, world.outside("moved")).unwrap();
    fs::create_dir(&world.repo).unwrap();
    let moved = world.at("../moved");
    moved.run(&["check"]).exits(0);

    finish(world.command("cp", &["-R", "../moved", "../copy"]).spawn().unwrap()).exits(0);
    assert_ne!(state_directory(&moved), state_directory(&world.at("../copy")));

    world.git(&["init", "--quiet"]);
    world.write("README.md", "").configure(GATE);
    assert_ne!(state_directory(&moved), state_directory(&world));
}

#[test]
fn gc_that_prunes_at_once_does_not_disturb_a_campaign() {
    let world = World::new();
    world.roles("implementer() { if first $TASK; then echo broken; else echo $TASK; fi > $TASK.txt; }");
    let mut driver = world.start(&["a", "b", "c", "d"].map(|id| task(id, "")));
    let mut collections = 0;
    while driver.try_wait().unwrap().is_none() {
        collections += usize::from(world.try_git(&["gc", "--quiet", "--prune=now"]).code == Some(0));
    }
    finish(driver).exits(0);
    assert!(collections > 0);
    assert_eq!(world.landed_paths(), "a.txt b.txt c.txt d.txt");
    world.assert_sound();
}

#[test]
fn gc_while_an_agent_works_on_a_tree_that_no_ref_holds_loses_nothing() {
    let world = World::new();
    world.write("shared.txt", "1\n2\n3\n4\n5\n6\n").configure(&format!("{GATE}[budget]\nparallel = 1"));
    world.roles(
        r#"implementer() { case $TASK$ATTEMPT in
               a1) sed s/1/one/ shared.txt > t; mv t shared.txt; echo broken > a.txt ;;
               b1) sed s/6/six/ shared.txt > t; mv t shared.txt ;;
               a2) sleep 1.1; git -C "$WORLD/repo" status >/dev/null; git -C "$WORLD/repo" gc -q --prune=now; echo fine > a.txt ;;
           esac; }"#,
    );
    // Their scopes start in different places, so that the second may go before the first has landed.
    world.carry_out(&[task("a", "scope = ['a.txt', 'shared.txt']"), task("b", "scope = ['[s]hared.txt']")]).exits(0);
    assert!(world.landed("shared.txt").starts_with("one"));
    world.assert_sound();
}

#[test]
fn what_is_left_read_only_or_unreadable_stops_no_ordinary_user() {
    let leave = "test -d cache.local || { mkdir -p cache.local/m left/m; touch cache.local/m/f left/m/f; chmod 555 cache.local/m left/m; }";
    let world = World::new();
    world.configure(&format!("[[gates]]\nname = 'test'\nshell = '{leave}'\n[budget]\nparallel = 1\nattempts = 1"));
    world.roles(&format!(
        "implementer() {{ case $TASK in a) {leave} ;; b) mkdir d; echo b > d/b.txt; chmod 0 d/b.txt d ;; *) touch c.txt ;; esac; }}"
    ));
    let world = world.as_an_ordinary_user();
    world.carry_out(&[task("a", ""), task("b", "scope = ['d/**']"), task("c", "")]).exits(3);
    assert_eq!(world.landed_paths(), "c.txt d/b.txt");
    world.run(&["abandon"]).exits(0);
    assert_eq!(world.json(&["gc", "--days", "0"])["workspaces"], 4);
    world.run(&["purge", "--yes"]).exits(0);
}

#[test]
fn a_branch_in_the_way_of_ours_is_found_before_any_spend() {
    let world = World::new();
    world.git(&["branch", "autopilot"]);
    world.run(&["do", "Write", "--yes"]).exits(2).says("git branch -m autopilot");
    world.run(&["doctor"]).says("git branch -m autopilot");
    assert!(world.calls().is_empty());
}

#[test]
fn an_ignored_file_that_the_scope_names_is_kept_out_by_name() {
    let world = World::with_one_attempt();
    world.write(".gitignore", "lib/\n").commit("Ignore");
    world.roles("implementer() { mkdir -p lib; echo needed > lib/util.py; touch a.txt; }");
    world.carry_out(&[task("a", "scope = ['lib/util.py', 'a.txt']")]).exits(3).says("git ignores lib/util.py");
    let kept = format!("refs/va-autopilot/local/attempts/{}/a/left-out-1:lib/util.py", world.id());
    assert_eq!(world.git(&["show", &kept]), "needed");
}
