//! `verify` on long histories. Their evidence is written here, from the format's description and one real sample.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use crate::{
    measure::{Table, commit, cost_of, import, race, time},
    support::{GATE, World, finish},
};

const REVIEWS: &str = "refs/va-autopilot/reviews";
const NOTES: &str = "refs/notes/va-autopilot";
const FILES: usize = 200;

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn stored(statement: &Value, key: Option<&PrivateKey>) -> String {
    let payload = statement.to_string();
    let sign = |key: &PrivateKey| {
        let signed = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
        let armored = key.sign("git-autopilot", HashAlg::Sha512, signed.as_bytes()).unwrap().to_pem(LineEnding::LF);
        let sig: String = armored.unwrap().lines().filter(|line| !line.starts_with('-')).collect();
        json!({ "keyid": key.fingerprint(HashAlg::Sha256).to_string(), "sig": sig })
    };
    format!("{{\"v\":1,\"statement\":{payload},\"signatures\":{}}}\n", Value::from_iter(key.map(sign)))
}

/// A gate's statement and a review's, as the tool writes them.
fn samples(world: &World) -> [Value; 2] {
    world.write("a.txt", "a\n").commit("Add a");
    world.run(&["check"]).exits(0);
    world.run(&["review"]).exits(0);
    let tree = world.git(&["rev-parse", "HEAD^{tree}"]);
    let file = world.git(&["ls-tree", "-r", "--name-only", REVIEWS]);
    let file = file.lines().find(|path| path.contains("/review-")).unwrap();
    [world.git(&["notes", "--ref", NOTES, "show", &tree]), world.git(&["show", &format!("{REVIEWS}:{file}")])]
        .map(|text| serde_json::from_str::<Value>(&text).unwrap()["statement"].take())
}

/// Leaves `feature` checked out. Each of its commits changes one file, and has a review of its own and a gate's note.
pub fn attest(world: &World, commits: usize, key: Option<&PrivateKey>) {
    world.git(&["switch", "--quiet", "--create", "feature"]);
    let [mut gate, mut review] = samples(world);
    let change = |n: usize| {
        let file = (format!("lib/part{}/file{}.c", n % 10, n % FILES), format!("int version = {n};\n"));
        commit("refs/heads/feature", (n == 0).then_some("refs/heads/main"), [file])
    };
    import(world, (0..commits).map(change));
    world.git(&["reset", "--quiet", "--hard"]);

    let log =
        world.git(&["log", "--reverse", "--raw", "--no-abbrev", "--no-renames", "--format=%H %T", "main..feature"]);
    let words: Vec<&str> = log.split_whitespace().collect();
    let mut base = ["main", "main^{tree}"].map(|name| world.git(&["rev-parse", name]));
    let (mut reviews, mut notes) = (BTreeMap::new(), BTreeMap::new());
    let mut made_here = String::new();
    for &[head, tree, old_mode, new_mode, old, new, _, path] in words.as_chunks().0 {
        let hash = sha256(&format!("{path}\0{} {old} {new_mode} {new}\0", &old_mode[1..]));
        let footprint = u64::from_str_radix(&sha256(path)[..12], 16).unwrap();
        let own = json!({ "id": hash[..12], "diff_hash": hash, "base": base[0], "base_tree": base[1], "head": head, "tree": tree, "footprint": footprint });
        review["predicate"].as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        review["subject"][0]["digest"]["sha256"] = json!(hash);
        (gate["subject"][0]["digest"]["gitTree"], gate["predicate"]["tree"]) = (json!(tree), json!(tree));
        let text = stored(&review, key);
        reviews.insert(format!("{}/{hash}/review-{}.json", &hash[..2], &sha256(&text)[..16]), text);
        // The floor reads a note only if it hangs on a commit, as a landed task's does.
        let note = stored(&gate, key);
        notes.extend([head, tree].map(|id| (format!("{}/{}", &id[..2], &id[2..]), note.clone())));
        base = [head, tree].map(String::from);
        if key.is_none() {
            made_here += &format!("{}\n{}\n", sha256(&review.to_string()), sha256(&gate.to_string()));
        }
    }
    // Unsigned evidence counts only in the clone that made it.
    world.write(".git/va-autopilot/own-evidence", made_here);
    import(world, [commit(REVIEWS, None, reviews), commit(NOTES, None, notes)]);
    world.git(&["gc", "--quiet"]);
}

fn history(commits: usize, is_signed: bool) -> World {
    let world = World::new();
    finish(world.command("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "../key"]).spawn().unwrap()).exits(0);
    if is_signed {
        world.write(".autopilot/allowed_signers", format!("lead {}", world.read("../key.pub")));
        world.configure(&format!("{GATE}[verify]\nrequire = ['gates', 'review', 'signatures']"));
    }
    attest(&world, commits, Some(&PrivateKey::from_openssh(world.read("../key")).unwrap()).filter(|_| is_signed));
    world
}

pub fn measure(table: &mut Table) {
    let [plain, signed] = [false, true].map(|is_signed| history(10_000, is_signed));
    for (what, world, target) in [("attested", &plain, 5.0), ("signed", &signed, 10.0)] {
        let run = |arguments: &[&str]| time(world.command("git", arguments));
        let times = race(7, [&|| run(&["autopilot", "verify"]), &|| run(&["log", "--notes=va-autopilot"])]);
        table.ratio(&format!("verify, 10,000 {what} commits"), times, Some(target));
    }
    let [usual, tenfold] = [plain, history(100_000, false)].map(|world| cost_of(&world, 3, &["verify"]));
    table.growth("verify, 100,000 commits against 10,000", &usual, &tenfold);
}
