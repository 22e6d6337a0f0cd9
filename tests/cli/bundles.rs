//! Bundles: what they hold, that any change to one is refused, and the reviewer who gets one.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink, sync::LazyLock};

use sha2::{Digest, Sha256};

use crate::{
    charters::{carry_out, milestone},
    signing::keyed,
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

/// A campaign that made every odd kind of change, with its bundle in `../one`.
fn with_odd_changes() -> World {
    let world = World::new();
    world.write("old", "x").write("crlf", "a\r\n").commit("More");
    world.roles(
        r#"implementer() { printf '\000\377\001' > binary; printf 'no end' > 'sp ace é'; printf 'b\r\n' >> crlf
            rm old; ln -s README.md link; chmod +x README.md; touch empty; }"#,
    );
    world.carry_out(&["artifacts = ['binary']\n".into(), task("a", "scope = ['**']")]).exits(0);
    assert_follows("output-bundle", &create(&world, "one", &[]));
    world
}

static ODD_CHANGES: LazyLock<World> = LazyLock::new(|| with_odd_changes().kept_until_exit());

#[test]
fn a_bundle_is_reproducible_whatever_the_users_git_config() {
    let world = &*ODD_CHANGES;
    let digest = world.read("../one/DIGEST");
    let unquoted = world.with_git_config("core.quotePath", "false");
    assert_eq!(create(&unquoted, "one.zip", &[])["digest"], digest.trim());
    assert_eq!(create(&unquoted, "two.zip", &[])["digest"], digest.trim());
    assert_eq!(fs::read(world.outside("one.zip")).unwrap(), fs::read(world.outside("two.zip")).unwrap());
}

#[test]
fn a_bundle_is_never_overwritten() {
    ODD_CHANGES.run(&["bundle", "create", "--out", "../one"]).exits(2).says("exists already");
}

#[test]
fn a_bundle_holds_the_artifacts_whole() {
    assert_eq!(files(&ODD_CHANGES.outside("one"))["artifacts/binary"], [0, 255, 1]);
}

#[test]
fn a_bundle_holds_the_prompt_of_each_run() {
    assert_eq!(files(&ODD_CHANGES.outside("one/prompts/effective")).len(), 5);
}

#[test]
fn the_patch_on_the_baseline_gives_the_attested_tree() {
    let world = &*ODD_CHANGES;
    let change = &create(world, "patched", &[])["provenance"]["change"];
    world.git(&["clone", "--quiet", "--no-local", "--single-branch", ".", "../fresh"]);
    let fresh = world.at("../fresh");
    assert_eq!(change["base"], fresh.git(&["rev-parse", "HEAD"]));
    fresh.git(&["apply", "--index", "../patched/change.patch"]);
    assert_eq!(change["tree"], fresh.git(&["write-tree"]));
    assert_eq!(change["tree"], world.git(&["rev-parse", &format!("{}^{{tree}}", world.branch())]));
}

#[test]
fn without_local_state_a_bundle_has_the_digests_of_what_is_absent() {
    let world = with_odd_changes();
    let held = files(&world.outside("one"));
    fs::remove_dir_all(world.outside("home/.local")).unwrap();
    let absent = create(&world, "bare", &[])["provenance"]["absent"].as_object().unwrap().clone();
    assert!(absent.len() > 3);
    for (name, digest) in absent {
        assert_eq!(digest, hex::encode(Sha256::digest(&held[&name])), "{name}");
    }
    verify(&world, "bare", &[]).exits(0).says("digests only");
}

const SIGNERS: [&str; 2] = ["--signers", "../repo/.autopilot/allowed_signers"];

/// A ready campaign in a repository that allows `lead` to sign. No key is chosen.
static WITH_SIGNERS: LazyLock<World> = LazyLock::new(|| {
    let world = keyed("");
    world.do_a().exits(0);
    world.kept_until_exit()
});

/// Makes a bundle that is signed by the key, and leaves the shared repository's config as it is.
fn create_signed(name: &str, key: &str) -> &'static World {
    let signer = WITH_SIGNERS.with_git_config("user.signingKey", WITH_SIGNERS.outside(key).to_str().unwrap());
    create(&signer, name, &["--sign"]);
    &WITH_SIGNERS
}

#[test]
fn signing_a_bundle_needs_a_key() {
    WITH_SIGNERS.run(&["bundle", "create", "--sign", "--out", "../keyless"]).exits(2).says("no SSH key");
}

#[test]
fn a_bundles_signature_is_one_that_ssh_keygen_verifies_too() {
    let world = create_signed("signed", "lead");
    verify(world, "signed", &SIGNERS).exits(0).says("signed by lead");

    let arguments =
        ["-Y", "verify", "-f", SIGNERS[1], "-I", "lead", "-n", "git-autopilot", "-s", "../signed/DIGEST.sig"];
    let digest = fs::File::open(world.outside("signed/DIGEST")).unwrap();
    assert!(world.command("ssh-keygen", &arguments).stdin(digest).output().unwrap().status.success());
}

#[test]
fn a_changed_byte_in_any_file_is_refused() {
    let world = create_signed("bundle", "lead");
    let root = world.outside("bundle");
    for (name, bytes) in files(&root).into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
        let places: Vec<usize> =
            if name == "DIGEST.sig" { (0..bytes.len()).step_by(7).collect() } else { vec![bytes.len() / 2] };
        for at in places {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            fs::write(root.join(&name), changed).unwrap();
            verify(world, "bundle", &[]).exits(1).says("NOT intact");
        }
        fs::write(root.join(&name), bytes).unwrap();
    }
    verify(world, "bundle", &[]).exits(0);
}

#[test]
fn a_missing_file_is_refused() {
    let world = create_signed("short", "lead");
    fs::remove_file(world.outside("short/gates.json")).unwrap();
    verify(world, "short", &[]).exits(1).says("gates.json is missing");
}

#[test]
fn a_linked_or_extra_file_is_refused() {
    let world = create_signed("linked", "lead");
    fs::rename(world.outside("linked/gates.json"), world.outside("gates.json")).unwrap();
    symlink("../gates.json", world.outside("linked/gates.json")).unwrap();
    world.write("../linked/prompts/more", "");
    verify(world, "linked", &[]).exits(1).says("gates.json is a link").says("prompts/more is no part of the bundle");
}

#[test]
fn an_unsigned_bundle_is_refused_where_signers_are_given() {
    create(&WITH_SIGNERS, "unsigned", &[]);
    verify(&WITH_SIGNERS, "unsigned", &SIGNERS).exits(1).says("it is not signed");
}

#[test]
fn a_strangers_signature_is_refused() {
    let world = create_signed("strange.zip", "stranger");
    verify(world, "strange.zip", &SIGNERS).exits(1).says("is not allowed");
}

#[test]
fn what_is_no_bundle_is_refused() {
    let world = World::without_repository();
    world.write("../notes", "implementer a\n");
    verify(&world, "notes", &[]).exits(1);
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
fn a_part_of_a_campaign_has_a_bundle_of_its_own_change() {
    let world = World::new();
    carry_out(&world, "", &[milestone("one", ""), milestone("two", "")]).exits(0);
    assert_eq!(create(&world, "one", &["--milestone", "one"])["digest"], world.status()["milestones"][0]["bundle"]);
    assert_eq!(create(&world, "two", &["--task", "two"])["ok"], true);
    assert!(!world.read("../one/change.patch").contains("two.txt"));
    assert!(!world.read("../two/change.patch").contains("one.txt"));
    world.run(&["bundle", "create", "--out", "../none", "--task", "absent"]).exits(2).says("no work of task absent");
}

#[test]
fn a_reviews_bundle_is_ready_once_the_gates_have_run() {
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
    assert!(prompt.contains("+++ b/a.txt"));
    assert!(prompt.contains("\"verdict\""));
    let steer = |reply: &str| world.write("../reply", reply).run(&["steer", "--review", "../reply"]);
    let reply = "\u{feff}Sure!\r\n```json\r\n{\"verdict\":\"fail\",\"findings\":[{\"severity\":\"high\",\"problem\":\"It is curt\"}]}\r\n```";
    steer(&reply[..60]).exits(2).says("cut off");
    steer("{\"verdict\":\"pass\",\"findings\":[]}").exits(0).says("asks for no change").says(": ready");
    steer(reply).exits(0);
    steer("Please add a full stop.").exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed("a.txt"), "a\nreview-fix-1\nreview-fix-2");
    assert!(world.prompt("reviewer-review-fix-1-1").contains("It is curt"));
    assert_eq!(world.runs_of("auditor"), 2);
}
