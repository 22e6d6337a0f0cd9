//! Evidence between clones.

use std::thread;

use crate::{
    support::{GATE, World, sized, task},
    verify::branched,
};

const BELIEVING: &str = "[verify]\nunsigned = 'accept'";

impl World {
    /// Sets up signing as `init` does, and commits that.
    pub fn initialized(&self) -> &Self {
        self.run(&["init"]).exits(0);
        self.commit("Allow my key");
        self
    }

    /// Gives the repository a bare `origin` that has its main branch.
    pub fn published(&self) -> World {
        self.git(&["init", "--quiet", "--bare", "../origin"]);
        self.git(&["remote", "add", "origin", &format!("file://{}", self.outside("origin").display())]);
        self.git(&["push", "--quiet", "--no-verify", "origin", "main"]);
        self.at("../origin")
    }

    pub fn fresh_clone(&self, name: &str, flags: &[&str]) -> World {
        let url = format!("file://{}", self.outside("origin").display());
        let directory = self.outside(name);
        self.git(&[&["clone", "--quiet"], flags, &[&url, directory.to_str().unwrap()]].concat());
        self.at(directory.to_str().unwrap())
    }
}

#[test]
fn a_fresh_clone_is_told_what_it_lacks_to_verify() {
    let world = World::new();
    world.initialized().published();
    let base = world.git(&["rev-parse", "HEAD"]);
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);
    world.run(&["accept"]).exits(0);
    world.git(&["push", "--quiet", "origin", "main"]);
    world.run(&["sync", "--dry-run"]).exits(0).says("would send");
    world.run(&["sync"]).exits(0).says("published campaign write-files").says("gate results");
    world.run(&["sync"]).exits(0).says("Up to date");
    assert_eq!(world.at("../origin").git(&["for-each-ref", "refs/va-autopilot/local", "refs/heads/autopilot"]), "");

    let range = format!("{base}..HEAD");
    let shallow = world.fresh_clone("shallow", &["--depth=1"]).with_env("HOME", "/nonexistent");
    for status in ["too_shallow", "not_fetched"] {
        let report = shallow.run(&["verify", &range, "--json"]).exits(1);
        assert_eq!(report.json()["status"], status);
        shallow.mend(&report);
    }
    shallow.run(&["verify", &range]).exits(0);
    assert_eq!(shallow.status()["campaign"]["state"], "accepted");
    shallow.assert_sound();
}

/// In each round, adds 4 files to one directory of the reviews ref, and a line to one note.
fn write_records(writer: &World, finding: &str, rounds: usize) {
    for round in 0..rounds {
        for _ in 0..4 {
            writer.run(&["waive", finding, "--reason", "racing"]).exits(0);
        }
        writer.run(&["check", "--rerun"]).exits(0);
        if round % 2 == 0 {
            writer.run(&["sync"]).exits(0);
        }
    }
}

#[test]
fn eight_clones_and_eight_local_processes_lose_no_record() {
    let world = World::new();
    world.published();
    world.roles("reviewer() { object_to a; }").write("a.txt", "a").commit("One");
    world.run(&["review"]).exits(1);
    world.git(&["push", "--quiet", "origin", "main"]);
    world.run(&["sync"]).exits(0);
    let finding = world.json(&["findings"])["findings"][0]["id"].as_str().unwrap().to_owned();
    let clones: Vec<World> = (0..8).map(|n| world.fresh_clone(&format!("clone-{n}"), &[])).collect();
    for clone in &clones {
        clone.run(&["sync"]).exits(0);
    }
    let rounds = sized(1, 5);
    thread::scope(|scope| {
        for writer in clones.iter().chain([&world; 8]) {
            scope.spawn(|| write_records(writer, &finding, rounds));
        }
    });
    let reader = world.fresh_clone("reader", &[]);
    reader.run(&["sync"]).exits(0);
    assert_eq!(reader.json(&["fsck"])["attestations"], 1 + 16 * 5 * rounds);
}

#[test]
fn a_forks_evidence_is_read_without_being_taken_in() {
    let world = branched(BELIEVING);
    world.published();
    world.git(&["init", "--quiet", "--bare", "../fork"]);
    world.prove("a.txt", "a").git(&["push", "--quiet", "../fork", "feature"]);
    world.run(&["sync", "../fork"]).exits(0);
    let upstream = world.fresh_clone("upstream", &[]);
    upstream.git(&["fetch", "--quiet", "../fork", "feature:proposed"]);
    upstream.run(&["verify", "main..proposed", "--fetch", "../fork"]).exits(0);
    upstream.run(&["verify", "main..proposed"]).exits(1);
    upstream.run(&["sync"]).exits(0).says("Up to date");
}

#[test]
fn unpushed_code_stays_at_home() {
    let world = branched("");
    let origin = world.published();
    let has = |text| origin.git(&["cat-file", "--batch-all-objects", "--batch"]).contains(text);
    world.write("draft.md", "half-baked idea").run(&["do", "Write", "--yes", "--allow-dirty"]).exits(0);
    world.git(&["add", "draft.md"]);
    world.run(&["review", "--staged"]).exits(0);
    world.run(&["sync"]).exits(0).says("built on your uncommitted work").says("no branch there has that commit");
    assert!(has("implementer"));
    assert!(!has("half-baked idea"));
    let clone = world.fresh_clone("clone", &[]);
    clone.run(&["sync"]).exits(0);
    clone.assert_sound();

    world.commit("Share the draft");
    world.git(&["push", "--quiet", "origin", "feature"]);
    world.run(&["sync"]).exits(0).says("1 kept head").says("built on your uncommitted work");
}

/// Four attestations have been published. Gives the clone and its remote.
fn with_published_evidence() -> (World, World) {
    let world = branched("");
    let origin = world.published();
    world.prove("a.txt", "a").prove("b.txt", "b").run(&["sync"]).exits(0);
    (world, origin)
}

#[test]
fn rewritten_history_is_refused_until_a_person_accepts_it() {
    let (world, origin) = with_published_evidence();
    origin.git(&["update-ref", "refs/va-autopilot/reviews", "refs/va-autopilot/reviews~"]);
    origin.git(&["update-ref", "-d", "refs/notes/va-autopilot"]);
    world.run(&["sync"]).exits(3).says("rewritten");
    world.run(&["sync", "--accept-rewrite"]).exits(0);
    assert_eq!(origin.json(&["fsck"])["attestations"], 4);
}

#[test]
fn a_later_commit_that_deletes_records_drops_none() {
    let (world, origin) = with_published_evidence();
    let emptied =
        origin.git(&["commit-tree", &origin.git(&["mktree"]), "-p", "refs/va-autopilot/reviews", "-m", "Tidy"]);
    origin.git(&["update-ref", "refs/va-autopilot/reviews", &emptied]);
    world.run(&["sync"]).exits(0);
    assert_eq!(origin.json(&["fsck"])["attestations"], 4);
}

#[test]
fn a_host_without_atomic_pushes_gets_evidence_first() {
    let world = World::new();
    let origin = world.published();
    origin.git(&["config", "receive.advertiseAtomic", "false"]);
    origin.script("hooks/update", r#"echo "$1" >> "$WORLD/order""#);
    world.do_a().exits(0);
    world.run(&["sync"]).exits(0);
    assert!(world.read("../order").lines().last().unwrap().contains("/campaigns/"));
    origin.assert_sound();
}

#[test]
fn where_a_host_rejects_custom_refs_a_separate_remote_serves() {
    let world = branched(BELIEVING);
    world
        .published()
        .script("hooks/update", r#"case $1 in refs/heads/*) ;; *) echo 'no such refs here'; exit 1 ;; esac"#);
    world.prove("a.txt", "a").run(&["sync"]).exits(5).says("rejects our custom refs").says("no such refs here");
    world.git(&["init", "--quiet", "--bare", "../evidence"]);
    world.git(&["remote", "add", "evidence", "../evidence"]);
    world.git(&["config", "autopilot.remote", "evidence"]);
    world.run(&["sync"]).exits(0);
    world.git(&["push", "--quiet", "origin", "feature"]);
    world.fresh_clone("clone", &[]).run(&["verify", "main..origin/feature", "--fetch", "../evidence"]).exits(0);
}

const SECRET: &str = "plum-orchard-7731";

#[test]
fn a_planted_secret_is_in_no_object() {
    let world = World::new().with_env("SERVICE_TOKEN", SECRET);
    let shaped = format!("ghp_{}", "a1".repeat(18));
    world.write("../secret", format!("{SECRET} {shaped}"));
    world.configure(
        r#"[[gates]]
        name = "test"
        shell = "echo not ok 1 - $(cat \"$WORLD/secret\"); cat \"$WORLD/secret\" >&2; ! grep -s broken *.txt""#,
    );
    world.roles(
        r#"told=$(cat "$WORLD/secret"); echo "$told" >&2
           planner() { if in_context repair; then told=it; fi; echo "{\"tasks\":[{\"id\":\"a\",\"objective\":\"Use $told\",\"acceptance\":[\"$told\"],\"scope\":[\"a.txt\"]}]}"; }
           implementer() {
               case $ATTEMPT in 1) echo broken ;; *) echo fine ;; esac > a.txt; touch "$told.local"
               echo "{\"summary\": \"$told\", \"assumptions\": [\"$told\"]}"
           }
           reviewer() { verdict pass open "$(finding P2 "$told")"; }"#,
    );
    world.run(&["do", &format!("Use {SECRET}"), "--yes"]).exits(0);
    world.write("b.txt", "broken").commit("By hand");
    world.run(&["check"]).exits(1);
    world.run(&["review"]).exits(0);
    world.run(&["waive", "--gate", "test", "HEAD", "--reason", SECRET]).exits(0);
    world.try_git(&["cat-file", "--batch-all-objects", "--batch"]).says("[redacted]").omits(SECRET).omits(&shaped);
}

#[test]
fn a_config_that_holds_a_secret_is_refused() {
    let world = World::new().with_env("SERVICE_TOKEN", SECRET);
    world.write_config(&GATE.replace("broken", SECRET)).do_a().exits(2).says("secret variable");
}

#[test]
fn doctor_flags_refspecs_that_would_erase_evidence() {
    let world = World::new();
    world.published();
    world.run(&["doctor"]).omits("refspec");
    for refspec in ["+refs/notes/*:refs/notes/*", "refs/va-autopilot/*:refs/va-autopilot/*", "+refs/*:refs/*"] {
        world.git(&["config", "--add", "remote.origin.fetch", refspec]);
        world.run(&["doctor"]).exits(0).says(&format!("{refspec} lets a plain `git fetch` overwrite"));
    }
}
