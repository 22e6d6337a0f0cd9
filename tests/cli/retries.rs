//! What an implementer is told of its scope, and of why the work before it stopped.

use crate::support::{GATE, World, task};

#[test]
fn it_is_told_of_the_lockfiles_that_come_with_its_scope() {
    let world = World::new();
    for path in ["package.json", "package-lock.json", "crates/a/Cargo.toml", "Cargo.lock", "go.mod", "go.sum"] {
        world.write(path, "{}\n");
    }
    world.configure(&format!("{GATE}[workspace]\nsetup = []"));

    world
        .carry_out(&[task("a", "scope = ['a.txt', 'README.md', 'package.json', 'crates/*/Cargo.toml', 'src/**']")])
        .exits(0);

    assert!(world.prompt("implementer-a-1").contains("with what you change: Cargo.lock, package-lock.json\n"));
}

#[test]
fn it_is_told_why_the_last_one_stopped_and_what_was_granted() {
    let world = World::new();
    let blocked = r#"echo '{"blocked":{"reason":"b.txt names it too","needs_scope":["b.txt"]}}'"#;
    world.roles(&format!("implementer() {{ echo x > a.txt; [ $ATTEMPT = 2 ] || {blocked}; }}"));

    world.do_a().exits(0);

    let prompt = world.prompt("implementer-a-2");
    assert!(prompt.contains("b.txt names it too") && prompt.contains("you may now change them: b.txt"), "{prompt}");
    assert!(!prompt.contains("cut short") && !prompt.contains("not granted"), "{prompt}");
}

#[test]
fn it_is_told_that_the_last_one_was_cut_short() {
    let world = World::new();
    world.roles("implementer() { echo x > a.txt; if first run; then fault auth; fi; }");
    world.do_a();

    world.run(&["run"]).exits(0);

    assert!(world.prompt("implementer-a-1").contains("It was cut short"));
}
