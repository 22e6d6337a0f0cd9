//! Signed evidence, and whose word a policy takes.

use std::fs::File;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::support::{GATE, World, finish};

const SIGNED: &str = "[verify]\nrequire = ['gates', 'review', 'signatures']\napprovers = ['lead']";

pub fn use_key(world: &World, name: &str) {
    world.git(&["config", "user.signingKey", &world.outside(name).display().to_string()]);
}

/// `lead` and `dev` are allowed signers, and `stranger` is not.
pub fn keyed(policy: &str) -> World {
    let world = World::new();
    for (name, kind) in [("lead", "ed25519"), ("dev", "ecdsa"), ("stranger", "ed25519")] {
        finish(
            world.command("ssh-keygen", &["-q", "-t", kind, "-N", "", "-f", &format!("../{name}")]).spawn().unwrap(),
        )
        .exits(0);
    }
    let signers =
        format!("lead {}dev namespaces=\"git,git-autopilot\" {}", world.read("../lead.pub"), world.read("../dev.pub"));
    world.write(".autopilot/allowed_signers", signers).configure(&format!("{GATE}{policy}"));
    world.git(&["config", "gpg.format", "ssh"]);
    world.git(&["switch", "--quiet", "--create", "feature"]);
    world
}

#[test]
fn only_evidence_from_a_signer_whom_the_base_allows_counts() {
    let world = keyed(SIGNED);
    world.prove("a.txt", "a").verifies_as("untrusted").says("it is not signed");
    use_key(&world, "stranger");
    world.prove(".autopilot/allowed_signers", &format!("lead {}", world.read("../stranger.pub")));
    world.verifies_as("untrusted").says("is not allowed");
    world.run(&["approve", "--policy", "main..HEAD", "--yes"]).exits(3).says("would not count");
    use_key(&world, "dev");
    world.mend(&world.verifies_as("untrusted"));
    assert_eq!(world.verifies_as("exact").json()["level"], "signed");
}

#[test]
fn an_altered_statement_or_signature_fails_even_where_none_is_required() {
    for (from, to) in [("\"failed\"", "\"passed\""), ("\"sig\":\"U1NI", "\"sig\":\"U1NJ")] {
        let world = keyed("");
        use_key(&world, "lead");
        world.write("a.txt", if from.contains("failed") { "broken" } else { "fine" }).commit("One");
        world.run(&["check"]);
        world.run(&["review"]).exits(0);
        let note = world.git(&["notes", "--ref=va-autopilot", "show", "HEAD^{tree}"]);
        assert!(note.contains(from));
        world.git(&[
            "notes",
            "--ref=va-autopilot",
            "add",
            "--force",
            "--message",
            &note.replace(from, to),
            "HEAD^{tree}",
        ]);
        world.verifies_as("untrusted").says("signature does not fit");
        world.run(&["fsck"]).exits(1);
    }
}

#[test]
fn only_an_approver_can_waive() {
    let world = keyed(SIGNED);
    use_key(&world, "dev");
    world.write("a.txt", "broken").commit("One");
    world.run(&["check"]).exits(1);
    world.run(&["review"]).exits(0);
    for (key, status) in [("dev", "failed"), ("lead", "waived")] {
        use_key(&world, key);
        world.run(&["waive", "--gate", "test", "--reason", "known"]).exits(0);
        world.verifies_as(status);
    }
}

#[test]
fn only_an_approver_can_approve_a_plan() {
    let world = keyed(SIGNED);
    world.git(&["switch", "--quiet", "main"]);
    for (key, code, says) in [("dev", 1, "dev is not an approver"), ("lead", 0, "level: signed")] {
        use_key(&world, key);
        world.roles(&format!("implementer() {{ echo {key} > a.txt; }}")).do_a().exits(0);
        world.run(&["verify", &world.branch()]).exits(code).says(says);
    }
}

#[test]
fn evidence_that_was_lost_is_restored_unsigned() {
    let world = keyed(SIGNED);
    use_key(&world, "lead");
    world.do_a().exits(0);
    world.git(&["update-ref", "-d", "refs/va-autopilot/reviews"]);
    world.run(&["run"]).exits(0);
    world.run(&["verify", &world.branch()]).exits(1).says("it is not signed");
}

#[test]
fn evidence_that_a_kill_kept_from_being_filed_is_signed_only_if_this_clone_made_it() {
    const REVIEWS: &str = "refs/va-autopilot/reviews";
    let world = keyed(SIGNED);
    use_key(&world, "lead");
    world.do_a().exits(0);
    let whole = world.git(&["rev-parse", &format!("{REVIEWS}^{{tree}}")]);
    let before_the_last_step = world.git(&["rev-parse", &format!("{REVIEWS}~1")]);

    world.git(&["update-ref", REVIEWS, &before_the_last_step]);
    world.run(&["run"]).exits(0);
    assert_eq!(world.git(&["rev-parse", &format!("{REVIEWS}^{{tree}}")]), whole);

    world.git(&["update-ref", REVIEWS, &before_the_last_step]);
    world.write(".git/va-autopilot/own-evidence", "");
    world.run(&["run"]).exits(0);
    let restored = world.git(&["diff", &before_the_last_step, REVIEWS]);
    assert!(restored.contains("\"signatures\":[]"), "{restored}");
}

#[test]
fn ssh_keygen_verifies_the_exported_envelopes() {
    let world = keyed(SIGNED);
    use_key(&world, "lead");
    let export = world.prove("a.txt", "é").run(&["verify", "--format", "dsse"]).exits(0).stdout;
    assert_eq!(export.lines().count(), 2);
    for envelope in export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let payload = String::from_utf8(BASE64_STANDARD.decode(text(&envelope["payload"])).unwrap()).unwrap();
        let kind = text(&envelope["payloadType"]);
        let signature = text(&envelope["signatures"][0]["sig"]);
        world.write("../message", format!("DSSEv1 {} {kind} {} {payload}", kind.len(), payload.len()));
        world.write(
            "../signature",
            format!("-----BEGIN SSH SIGNATURE-----\n{signature}\n-----END SSH SIGNATURE-----\n"),
        );
        let arguments = [
            "-Y",
            "verify",
            "-f",
            ".autopilot/allowed_signers",
            "-I",
            "lead",
            "-n",
            "git-autopilot",
            "-s",
            "../signature",
        ];
        finish(
            world
                .command("ssh-keygen", &arguments)
                .stdin(File::open(world.outside("message")).unwrap())
                .spawn()
                .unwrap(),
        )
        .exits(0);
    }
}
