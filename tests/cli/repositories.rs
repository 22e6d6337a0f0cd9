//! The kinds of repository that people have.

use crate::support::{GATE, World, files, task};

/// Two tasks that must be replayed, a target that has moved, and a clean record.
#[track_caller]
fn works(world: &World) {
    world.roles(r#"implementer() { git status --short && git log -1 >/dev/null && cat far/away > "$TASK.txt"; }"#);
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);
    world.write("later.md", "").commit("Move on");
    world.run(&["accept"]).exits(0);
    assert_eq!(world.read("a.txt") + &world.read("b.txt"), "here\nhere\n");
    assert_eq!(world.git(&["diff", "--name-only", "HEAD~3"]), "a.txt\nb.txt\nlater.md");
    world.assert_sound();
}

fn with_history(flags: &[&str]) -> World {
    let world = World::with_init(flags);
    world.write("far/away", "there\n").commit("One");
    world.write("far/away", "here\n").commit("Two");
    world
}

fn cloned(flags: &[&str]) -> World {
    let world = with_history(&[]);
    world.git(&["config", "uploadpack.allowFilter", "true"]);
    world.git(&[&["clone", "--quiet"], flags, &[&format!("file://{}", world.repo.display()), "../clone"]].concat());
    world.at("../clone")
}

#[test]
fn sha256() {
    works(&with_history(&["--object-format=sha256"]));
}

#[test]
fn reftable() {
    if World::without_repository().try_git(&["init", "--ref-format=reftable"]).code != Some(0) {
        let notice = b"\nNOT RUN: repositories::reftable needs git 2.45 or later\n";
        return std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
    }
    works(&with_history(&["--ref-format=reftable"]));
}

#[test]
fn shallow() {
    let world = cloned(&["--depth=1"]);
    works(&world);
    assert_eq!(world.git(&["rev-parse", "--is-shallow-repository"]), "true");
}

#[test]
fn partial_and_sparse() {
    let world = cloned(&["--filter=blob:none", "--sparse"]);
    world.git(&["sparse-checkout", "set", "--sparse-index"]);
    assert!(world.git(&["rev-list", "--objects", "--missing=print", "HEAD"]).contains('?'));
    works(&world);
    assert!(!world.repo.join("far").exists());
}

#[test]
fn treeless() {
    works(&cloned(&["--filter=tree:0"]));
}

#[test]
fn linked_worktree() {
    let world = with_history(&[]);
    world.git(&["worktree", "add", "--quiet", "-b", "feature", "../linked"]);
    let main = world.git(&["rev-parse", "main"]);
    works(&world.at("../linked"));
    assert_eq!(world.git(&["rev-parse", "main"]), main);
    assert_eq!(world.status()["campaign"]["state"], "accepted");
}

#[test]
fn split_index_and_packed_refs() {
    let world = with_history(&[]);
    world.git(&["config", "core.splitIndex", "true"]);
    world.git(&["update-index", "--split-index"]);
    world.git(&["gc", "--quiet"]);
    works(&world);
}

#[test]
fn a_detached_head_needs_a_branch_named_at_the_end() {
    let world = World::new();
    world.git(&["switch", "--quiet", "--detach"]);
    world.do_a().exits(0).says("accept --into BRANCH");
    world.run(&["accept"]).exits(2).says("detached HEAD");
    world.run(&["accept", "--into", "main"]).exits(0);
    assert_eq!(world.git(&["show", "main:a.txt"]), "a");
}

#[test]
fn a_rebase_that_has_stopped_at_a_conflict_is_left_alone() {
    let world = World::new();
    world.git(&["switch", "--quiet", "--create", "other"]);
    world.write("README.md", "theirs\n").commit("Theirs");
    world.git(&["switch", "--quiet", "main"]);
    world.write("README.md", "ours\n").commit("Ours");
    world.do_a().exits(0);
    world.try_git(&["rebase", "other"]).exits(1);
    let before = world.git(&["status"]);
    world.run(&["accept"]).exits(3).says("being rebased");
    for arguments in [&["check", "--staged"][..], &["do", "--yes", "--allow-dirty", "Write"]] {
        world.run(arguments).exits(2).says("have conflicts: README.md");
    }
    assert_eq!(world.git(&["status"]), before);
}

#[test]
fn with_no_identity_nothing_is_spent() {
    let world = World::new();
    world.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n").do_a().exits(2).says("user.email");
    assert!(world.calls().is_empty());
}

#[test]
fn every_record_has_the_users_identity_whatever_their_commit_encoding() {
    let world = World::new();
    let identity = world.read("../home/.gitconfig");
    world.write("../home/.gitconfig", identity + "[i18n]\ncommitEncoding = ISO-8859-1\n");
    world.carry_out(&[task("a", "title = 'Café'")]).exits(0);
    assert_eq!(world.git(&["log", "-1", "--encoding=UTF-8", "--format=%s", &world.branch()]), "Café");
    let records = world.git(&["log", "--all", "--format=%ce %s"]);
    for record in records.lines() {
        let subject = record.strip_prefix("test@example.invalid ");
        assert!(subject.is_some_and(|subject| !subject.is_empty()), "{record}");
    }
}

#[test]
fn autocrlf_leaves_alone_a_file_that_was_committed_before_its_attribute() {
    let world = with_history(&[]);
    world.write("old.md", "a\r\nb\r\n").commit("Add a file with CRLF");
    world.write(".gitattributes", "*.md text\n").git(&["add", ".gitattributes"]);
    world.git(&["commit", "--quiet", "--message", "Normalise"]);
    world.git(&["config", "core.autocrlf", "true"]);
    world.git(&["config", "core.safecrlf", "true"]);
    world.roles(r"implementer() { printf 'one\r\ntwo\r\n' > $TASK.txt; touch old.md; }");
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);
    assert_eq!(world.landed_paths(), "a.txt b.txt");
    assert_eq!(world.landed("a.txt"), "one\ntwo");
}

#[test]
fn a_binary_file_whose_name_is_not_utf_8() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nparallel = 1"));
    world.roles(r#"implementer() { mkdir -p d; printf "\0\377$TASK" > "$(printf 'd/-caf\351 \n')"; }"#);
    world.carry_out(&["a", "b"].map(|id| task(id, "scope = ['d/**']"))).exits(0);
    assert!(world.prompt("reviewer-b-1").contains("[Not shown: binary content"));
    world.run(&["accept"]).exits(0);
    let contents: Vec<Vec<u8>> = files(&world.repo.join("d")).into_values().collect();
    assert_eq!(contents, [b"\0\xffb"]);
    world.run(&["verify", "HEAD~2..HEAD"]).exits(0);
}

#[test]
fn paths_that_read_as_options_or_pathspecs() {
    let world = World::new();
    world.write("--cached", "old").write("-p/kept", "").write(":!x", "old").commit("Add odd names");
    world
        .roles(r#"implementer() { [ $TASK = b ] && rm -r ./-p || for f in -n --cached :!x; do echo new > $f; done; }"#);
    world.carry_out(&[task("a", "scope = ['-n', '--cached', ':*']"), task("b", "scope = ['-p/**']")]).exits(0);
    let diff = world.prompt("reviewer-a-1");
    assert!(["b/-n", "b/--cached", "b/:!x"].iter().all(|path| diff.contains(path)), "{diff}");
    world.run(&["accept"]).exits(0);
    assert_eq!(["-n", "--cached", ":!x"].map(|path| world.read(path)), ["new\n"; 3]);
    assert!(!world.repo.join("-p").exists());
    world.run(&["verify", "HEAD~2..HEAD"]).exits(0);
    world.write("-n", "newer").run(&["check"]).exits(0);
    world.run(&["review"]).exits(0);
}
