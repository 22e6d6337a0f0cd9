//! Bundles: what they hold, that any change to one is refused, and the reviewer who gets one.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink};

use sha2::{Digest, Sha256};

use crate::{
    charters::{carry_out, milestone},
    signing::{keyed, use_key},
    support::{GATE, Outcome, World, files, schemas::assert_follows, task},
    verify::branched,
};

fn create(world: &World, name: &str, flags: &[&str]) -> serde_json::Value {
    world.json(&[&["bundle", "create", "--out", &format!("../{name}")], flags].concat())
}

/// From a directory that is in no repository.
fn verify(world: &World, name: &str, flags: &[&str]) -> Outcome {
    world.at("../tmp").run(&[&["bundle", "verify", &format!("../{name}")], flags].concat())
}

#[test]
fn the_patch_on_the_baseline_gives_the_attested_tree_and_the_bundle_is_reproducible() {
    let world = World::new();
    world.write("old", "x").write("crlf", "a\r\n").commit("More");
    world.roles(
        r#"implementer() { printf '\000\377\001' > binary; printf 'no end' > 'sp ace é'; printf 'b\r\n' >> crlf
            rm old; ln -s README.md link; chmod +x README.md; touch empty; }"#,
    );
    world.carry_out(&["artifacts = ['binary']\n".into(), task("a", "scope = ['**']")]).exits(0);
    let made = create(&world, "one", &[]);
    assert_follows("output-bundle", &made);
    world.git(&["config", "core.quotePath", "false"]);
    assert_eq!(
        [&create(&world, "one.zip", &[])["digest"], &create(&world, "two.zip", &[])["digest"]],
        [&made["digest"]; 2]
    );
    assert_eq!(fs::read(world.outside("one.zip")).unwrap(), fs::read(world.outside("two.zip")).unwrap());
    world.run(&["bundle", "create", "--out", "../one"]).exits(2).says("exists already");
    let held = files(&world.outside("one"));
    assert_eq!(held["artifacts/binary"], [0, 255, 1]);
    assert_eq!(held.keys().filter(|name| name.starts_with("prompts/effective/")).count(), 3);

    world.git(&["clone", "--quiet", "--no-local", "--single-branch", ".", "../fresh"]);
    let (fresh, change) = (world.at("../fresh"), &made["provenance"]["change"]);
    assert_eq!(change["base"], fresh.git(&["rev-parse", "HEAD"]));
    fresh.git(&["apply", "--index", "../one/change.patch"]);
    assert_eq!(change["tree"], fresh.git(&["write-tree"]));
    assert_eq!(change["tree"], world.git(&["rev-parse", &format!("{}^{{tree}}", world.branch())]));

    fs::remove_dir_all(world.outside("home/.local")).unwrap();
    let absent = create(&world, "bare", &[])["provenance"]["absent"].as_object().unwrap().clone();
    assert!(
        absent.len() > 3 && absent.iter().all(|(name, digest)| *digest == hex::encode(Sha256::digest(&held[name])))
    );
    verify(&world, "bare", &[]).exits(0).says("digests only");
}

#[test]
fn a_changed_byte_in_any_file_and_a_missing_extra_or_linked_entry_are_refused() {
    let world = keyed("");
    world.do_a().exits(0);
    world.run(&["bundle", "create", "--sign", "--out", "../unsigned"]).exits(2).says("no SSH key");
    use_key(&world, "lead");
    create(&world, "bundle", &["--sign"]);
    let (root, signers) = (world.outside("bundle"), ["--signers", "../repo/.autopilot/allowed_signers"]);
    verify(&world, "bundle", &signers).exits(0).says("signed by lead");
    let mut check = world.command(
        "ssh-keygen",
        &["-Y", "verify", "-f", signers[1], "-I", "lead", "-n", "git-autopilot", "-s", "../bundle/DIGEST.sig"],
    );
    assert!(check.stdin(fs::File::open(root.join("DIGEST")).unwrap()).output().unwrap().status.success());

    for (name, bytes) in files(&root).into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
        let places: Vec<usize> =
            if name == "DIGEST.sig" { (0..bytes.len()).step_by(7).collect() } else { vec![bytes.len() / 2] };
        for at in places {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            fs::write(root.join(&name), changed).unwrap();
            verify(&world, "bundle", &[]).exits(1).says("NOT intact");
        }
        fs::write(root.join(&name), bytes).unwrap();
    }
    verify(&world, "bundle", &[]).exits(0);
    fs::rename(root.join("gates.json"), world.outside("gates.json")).unwrap();
    verify(&world, "bundle", &[]).exits(1).says("gates.json is missing");
    symlink("../gates.json", root.join("gates.json")).unwrap();
    world.write("../bundle/prompts/more", "");
    verify(&world, "bundle", &[]).exits(1).says("gates.json is a link").says("prompts/more is no part of the bundle");

    create(&world, "unsigned", &[]);
    verify(&world, "unsigned", &signers).exits(1).says("it is not signed");
    use_key(&world, "stranger");
    create(&world, "strange.zip", &["--sign"]);
    verify(&world, "strange.zip", &signers).exits(1).says("is not allowed");
    verify(&world, "calls", &[]).exits(1);
    verify(&world, "absent", &[]).exits(2);
}

#[test]
fn readiness_is_worked_out_afresh_whatever_a_resealed_bundle_claims() {
    let world = World::new();
    world.do_a().exits(0);
    create(&world, "bundle", &[]);
    world
        .write("../bundle/record.json", world.read("../bundle/record.json").replace("\"met\": true", "\"met\": false"));
    let mut held: BTreeMap<_, _> = files(&world.outside("bundle"));
    held.retain(|name, _| !["SHA256SUMS", "DIGEST"].contains(&name.as_str()));
    let sums: String =
        held.iter().map(|(name, bytes)| format!("{}  {name}\n", hex::encode(Sha256::digest(bytes)))).collect();
    world.write("../bundle/DIGEST", hex::encode(Sha256::digest(&sums)) + "\n").write("../bundle/SHA256SUMS", sums);
    verify(&world, "bundle", &[]).exits(1).says("intact, and NOT ready").says("task `a` landed although");
}

#[test]
fn a_milestone_a_task_and_a_review_each_have_a_bundle_of_their_own_change() {
    let world = World::new();
    carry_out(&world, "", &[milestone("one", ""), milestone("two", "")]).exits(0);
    assert_eq!(create(&world, "one", &["--milestone", "one"])["digest"], world.status()["milestones"][0]["bundle"]);
    assert_eq!(create(&world, "two", &["--task", "two"])["ok"], true);
    assert!(
        !world.read("../one/change.patch").contains("two.txt")
            && !world.read("../two/change.patch").contains("one.txt")
    );
    world.run(&["bundle", "create", "--out", "../none", "--task", "absent"]).exits(2).says("no work of task absent");

    let world = branched("");
    world.write("b.txt", "by hand\n").commit("Add b");
    let review = world.json(&["review"])["review"]["id"].as_str().unwrap().to_owned();
    assert_eq!(create(&world, "ungated", &["--review", &review])["reasons"][0], "gate `test` has not run on this tree");
    world.run(&["check"]).exits(0);
    assert_eq!(create(&world, "gated", &["--review", &review])["ok"], true);
    assert!(world.read("../gated/prompts/effective/reviewer-1.md").contains("+by hand"));
}

#[test]
fn an_outside_reviewers_reply_becomes_a_correction_task() {
    let world = World::new();
    world.configure(GATE).roles("implementer() { echo $TASK >> a.txt; }").do_a().exits(0);
    create(&world, "bundle", &[]);
    let prompt = world.read("../bundle/review-prompt.md");
    assert!(prompt.contains("+++ b/a.txt") && prompt.contains("\"verdict\""));
    let steer = |reply: &str| world.write("../reply", reply).run(&["steer", "--review", "../reply"]);
    let reply = "\u{feff}Sure!\r\n```json\r\n{\"verdict\":\"fail\",\"findings\":[{\"severity\":\"high\",\"problem\":\"It is curt\"}]}\r\n```";
    steer(&reply[..60]).exits(2).says("cut off");
    steer("{\"verdict\":\"pass\",\"findings\":[]}").exits(0).says("asks for no change").says(": ready");
    steer(reply).exits(0);
    steer("Please add a full stop.").exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed("a.txt"), "a\nreview-fix-1\nreview-fix-2");
    assert!(world.prompt("reviewer-review-fix-1-1").contains("It is curt") && world.runs_of("auditor") == 2);
}
