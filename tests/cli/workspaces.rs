//! Setup, copied files, filters and submodules.

use crate::support::{GATE, World, task};

#[test]
fn setup_runs_once_a_workspace_until_its_inputs_change() {
    let world = World::new();
    world.write("requirements.txt", "one\n").configure(
        r#"[[gates]]
           name = "test"
           shell = "test \"$(cat installed)\" = \"$(cat requirements.txt)\""
           [workspace]
           setup = [["sh", "-c", "cp requirements.txt installed; cat installed >> \"$WORLD/setups\""]]"#,
    );
    world.roles(r#"implementer() { if [ "$TASK" = a ]; then touch a.txt; else echo two > requirements.txt; fi; }"#);
    world.carry_out(&[task("a", ""), task("b", "scope = ['requirements.txt']\ndepends_on = ['a']")]).exits(0);
    assert_eq!(world.read("../setups"), "one\none\ntwo\n");
    assert_eq!(world.landed_paths(), "a.txt requirements.txt");
}

#[test]
fn a_setup_that_fails_on_the_base_says_so_before_any_spend() {
    let world = World::new();
    world.configure(&format!("{GATE}[workspace]\nsetup = [['sh', '-c', 'echo no network; exit 9']]"));
    world.do_a().exits(5).says("setup").says("no network");
    assert!(world.calls().is_empty());
}

const COPIES: &str =
    "[[gates]]\nname = 'test'\nshell = 'grep -q original .env.test'\n[workspace]\ncopy = ['.env.test']";

#[test]
fn a_file_to_copy_must_be_in_the_checkout() {
    let world = World::new();
    world.configure(COPIES).do_a().exits(2).says("not in the checkout");
}

#[test]
fn a_copied_file_reaches_every_workspace_but_no_snapshot() {
    let world = World::new();
    world.configure(COPIES);
    world
        .write(".env.test", "MODE=original\n")
        .roles("implementer() { wc -l < .env.test > a.txt; echo edited > .env.test; }");
    world.carry_out(&[task("a", "scope = ['**']")]).exits(0);
    assert_eq!(world.landed_paths(), "a.txt");
    assert_eq!(world.landed("a.txt").trim(), "1");
}

#[test]
fn snapshots_go_through_the_users_filters() {
    let world = World::new();
    world.git(&["config", "filter.shout.clean", "tr a-z A-Z"]);
    world.git(&["config", "filter.shout.smudge", "tr A-Z a-z"]);
    world.write(".gitattributes", "*.txt filter=shout\n*.bat text eol=crlf\n").write("old.txt", "quiet\n");
    world.configure("[[gates]]\nname = 'test'\nshell = 'grep quiet old.txt'");
    world
        .roles(r"implementer() { cp old.txt a.txt; printf 'x\r\n' > a.bat; }")
        .carry_out(&[task("a", "scope = ['a.*']")])
        .exits(0);
    assert_eq!(world.landed("a.txt"), "QUIET");
    assert_eq!(world.git(&["cat-file", "-s", &format!("{}:a.bat", world.branch())]), "2");
}

#[test]
fn submodules_are_filled_whether_or_not_the_user_has_them() {
    let world = World::new();
    world.git(&["config", "--global", "protocol.file.allow", "always"]);
    world.git(&["init", "--quiet", "../library"]);
    world.at("../library").write("code", "shared\n").commit("Share");
    world.git(&["submodule", "--quiet", "add", "../library", "lib"]);
    world
        .configure("[[gates]]\nname = 'test'\nshell = 'grep shared lib/code'")
        .roles("implementer() { cp lib/code a.txt; }");
    world.git(&["clone", "--quiet", "../repo", "../clone"]);
    for world in [world.at("../clone"), world] {
        let config = world.read(".git/config");
        world.do_a().exits(0);
        assert_eq!(world.landed_paths(), "a.txt");
        assert_eq!(world.landed("a.txt"), "shared");
        assert_eq!(world.read(".git/config"), config);
        assert_eq!(world.json(&["gc", "--days", "0"])["workspaces"], 4);
    }
}

#[test]
fn odd_files_land_as_they_are() {
    let world = World::new();
    world.roles(r#"implementer() { mkdir d; touch 'd/-a b' 'd/é*' "d/$(printf 'x\ny')"; chmod +x d/-*; ln -s ../README.md d/link; }"#);
    world.carry_out(&[task("a", "scope = ['d/**']")]).exits(0);
    let modes = world.git(&["ls-tree", "--format=%(objectmode)", &format!("{}:d", world.branch())]);
    assert_eq!(modes, "100755\n120000\n100644\n100644");
    world.assert_sound();
}

/// A submodule that is at the second of its two commits. Gives the first.
fn with_a_submodule() -> (World, String) {
    let world = World::with_one_attempt();
    world.git(&["config", "--global", "protocol.file.allow", "always"]);
    world.git(&["init", "--quiet", "../library"]);
    let first = world.at("../library").write("code", "one\n").commit("One");
    world.at("../library").write("code", "two\n").commit("Two");
    world.git(&["submodule", "--quiet", "add", "../library", "lib"]);
    world.commit("Use the library");
    (world, first)
}

#[test]
fn a_submodules_pointer_counts_as_a_change() {
    let (world, first) = with_a_submodule();
    world.configure(GATE).roles(&format!("implementer() {{ touch a.txt; git -C lib checkout -q {first}; }}"));
    world.do_a().exits(3).says("out of scope: lib");
    world.run(&["approve", "--widen", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.git(&["rev-parse", &format!("{}:lib", world.branch())]), first);
}

#[test]
fn a_pointer_to_a_commit_that_only_the_agent_has_does_not_land() {
    let (world, _) = with_a_submodule();
    world.roles("implementer() { git -C lib commit -q --allow-empty -m Private; }");
    world.carry_out(&[task("a", "scope = ['lib']")]).exits(3).says("cannot fill the submodule");
}

#[test]
fn a_workspace_that_is_used_again_holds_just_its_new_tree() {
    let world = World::new();
    world.write("old/file", "old\n").write("gone", "").write("kept", "kept\n");
    world.configure(
        "[[gates]]\nname = 'test'\nshell = '! test -e litter && touch litter'\n[budget]\nparallel = 1\nattempts = 1",
    );
    world.roles(
        r#"implementer() {
            test -z "$(git status --porcelain)" || return
            case $TASK in
                a) rm gone; echo new > old/file; chmod +x kept;;
                b) echo stray > stray; echo edited > kept;;
                c) rm -r old; echo file > old;;
                d) rm old; mkdir old; cat kept > old/copy; ls > old/listing;;
            esac
        }
        reviewer() { if [ $TASK = b ]; then verdict fail open "$(finding P1 no)"; else pass; fi; }"#,
    );
    world.carry_out(&["a", "b", "c", "d"].map(|id| task(id, "scope = ['**']"))).exits(3);
    assert_eq!(world.landed("old/copy"), "kept");
    assert_eq!(world.landed("old/listing"), "README.md\nkept\nold");
}
