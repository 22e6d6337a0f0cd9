//! `verify` on a branch of several commits that a forge has squashed into one.

use crate::{
    deviations::{CHANGE_ONE, declare, with_a_that},
    integrity::project,
    support::{Outcome, World, files, task},
    verify::{LINES, branched},
};

impl World {
    /// Commits a file, and reviews that commit alone.
    pub fn review_singly(&self, path: &str, text: &str) -> &Self {
        self.write(path, text).commit(&format!("Change {path}"));
        self.run(&["review", "HEAD"]).exits(0);
        self
    }

    /// Squashes a branch onto main under a message of its own, as a forge does.
    pub fn squash(&self, branch: &str) -> &Self {
        self.git(&["switch", "--quiet", "main"]);
        self.git(&["merge", "--quiet", "--squash", branch]);
        self.commit("All at once");
        self
    }

    fn verify_the_squash(&self) -> Outcome {
        self.run(&["verify", "main~..main", "--rerun", "--json"])
    }
}

fn reviewed_singly(policy: &str) -> World {
    let world = branched(policy);
    world.review_singly("shared.txt", &LINES.replace('1', "one")).review_singly("b.txt", "b");
    world
}

#[test]
fn a_squash_of_commits_that_were_reviewed_one_by_one_passes() {
    for (moved, status) in [(None, "exact"), (Some("other.txt"), "rebased"), (Some("shared.txt"), "rebased")] {
        let world = reviewed_singly("");
        if let Some(path) = moved {
            world.on_main(path, &LINES.replace('9', "nine"));
        }
        world.squash("feature").git(&["branch", "--delete", "--force", "feature"]);
        assert_eq!(world.verify_the_squash().exits(0).json()["status"], status);
    }
}

#[test]
fn a_branch_that_was_updated_between_its_commits_can_be_squashed() {
    for update in ["merge", "rebase"] {
        let world = reviewed_singly("");
        world.on_main("shared.txt", &LINES.replace('9', "nine"));
        world.git(&[update, "--quiet", "main"]);
        world.review_singly("c.txt", "c").on_main("other.txt", "other");
        world.squash("feature").verify_the_squash().exits(0);
    }
}

#[test]
fn a_squash_fails_if_any_commit_of_its_branch_has_no_review() {
    for unreviewed in 0..3 {
        let world = branched("");
        for position in 0..3 {
            world.write("a.txt", position.to_string()).commit("Change it");
            if position != unreviewed {
                world.run(&["review", "HEAD"]).exits(0);
            }
        }
        let report = world.squash("feature").verify_the_squash().exits(1);
        world.mend(&report);
        world.verify_the_squash().exits(0);
    }
}

#[test]
fn a_squash_that_adds_content_of_its_own_fails() {
    let world = reviewed_singly("");
    world.squash("feature").write("b.txt", "extra").git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
    assert_eq!(world.verify_the_squash().exits(1).json()["status"], "missing");
}

#[test]
fn a_squash_keeps_the_open_findings_of_its_branch() {
    let world = branched("");
    world.write("a.txt", "sloppy").commit("One");
    world.review_singly("b.txt", "b");
    world.roles("reviewer() { object_to sloppy; }").run(&["review", "HEAD~"]).exits(1);
    assert_eq!(world.squash("feature").verify_the_squash().exits(1).json()["status"], "blocked");
}

#[test]
fn a_policy_that_insists_on_the_same_diff_takes_no_squash_that_differs_from_its_branch() {
    for (moved, code) in [("other.txt", 0), ("shared.txt", 1)] {
        let world = reviewed_singly("[verify]\nsame_diff = true");
        world.on_main(moved, &LINES.replace('9', "nine"));
        world.squash("feature").verify_the_squash().exits(code);
    }
}

#[test]
fn a_squash_does_not_answer_a_campaigns_question() {
    for tasks in [&[task("a", "")][..], &[task("a", ""), task("b", "")]] {
        let world = World::new();
        with_a_that(&world, &["echo more > beyond.md", &declare(&["beyond.md"])]);
        world.carry_out(tasks).exits(3).says("only questions are left");
        world.squash(&world.branch()).verify_the_squash().exits(1).says("beyond.md");
        world.run(&["decide", "--yes"]).exits(0);
        world.verify_the_squash().exits(0);
    }
}

#[test]
fn a_yes_to_a_campaigns_change_of_a_test_holds_in_a_squash_and_covers_no_commit_by_hand() {
    for bends_another_test in [false, true] {
        let world = project();
        with_a_that(&world, &[CHANGE_ONE, &declare(&["tests/test_f.py"])]);
        world.do_a().exits(3);
        world.run(&["decide", "--yes"]).exits(0);
        world.git(&["switch", "--quiet", "--create", "feature", &world.branch()]);
        let tests = world.read("tests/test_f.py");
        let by_hand = if bends_another_test { tests.replace("g() == 2", "g() == 9") } else { tests + "# A note\n" };
        world.write("tests/test_f.py", by_hand).commit("By hand");
        let code = i32::from(bends_another_test);
        world.run(&["review", "HEAD"]).exits(code);
        let report = world.squash("feature").verify_the_squash().exits(code).json();
        assert_eq!(report["findings"].to_string().contains("g() == 9"), bends_another_test, "{report}");
    }
}

/// A reviewed branch, and then a fix on main.
fn behind_a_fix() -> World {
    let world = branched("");
    world.review_singly("b.txt", "b").on_main("shared.txt", "fixed\n");
    world
}

fn verify_the_branch(world: &World) -> Outcome {
    world.run(&["verify", "main..HEAD", "--rerun", "--json"])
}

#[test]
fn a_branch_that_undoes_its_bases_work_needs_a_review_that_saw_the_undoing() {
    let ways = [
        "git merge -s ours main",
        "git merge main && git revert --no-edit main",
        "git merge --no-commit main && git restore -SW --source HEAD shared.txt && echo c > c.txt && git add . \
         && git commit -m Merge && git autopilot review HEAD~..HEAD",
        "git switch -c side main && git revert --no-edit main && git switch feature && git merge side",
        "git switch -c side main && git revert --no-edit main && echo c > c.txt && git add . && git commit -m C \
         && git autopilot review HEAD && git switch feature && git merge side",
        "git switch -c side main~ && git commit --allow-empty -m None && git switch feature && git merge -s ours side main",
    ];
    for way in ways {
        let world = behind_a_fix();
        let undone = world.command("sh", &["-c", way]).output().unwrap();
        assert!(undone.status.success(), "{way}: {undone:?}");
        assert_eq!(world.read("shared.txt"), LINES, "{way}");
        verify_the_branch(&world).exits(1);
        world.review_singly("d.txt", "d");
        let report = verify_the_branch(&world).exits(1);

        world.git(&["switch", "--quiet", "--detach", "main"]);
        world.git(&["merge", "--quiet", "--no-ff", "feature"]);
        verify_the_branch(&world).exits(1);
        world.squash("feature").verify_the_squash().exits(1);

        world.mend(&report);
        let prompts = files(&world.outside("prompts"));
        assert!(prompts.values().any(|prompt| String::from_utf8_lossy(prompt).contains("-fixed")), "{way}");
        world.run(&["verify", "main~..feature", "--rerun"]).exits(0);
        // A squash is matched with its branch only if the branch has merged the base in itself.
        if !way.ends_with("git merge side") {
            world.verify_the_squash().exits(0);
        }
    }
}

#[test]
fn a_merge_that_keeps_its_bases_work_needs_no_review_of_its_own() {
    for has_the_fix_already in [false, true] {
        let world = behind_a_fix();
        if has_the_fix_already {
            world.review_singly("shared.txt", "fixed\n");
        }
        world.git(&["merge", "--quiet", "main"]);
        verify_the_branch(&world).exits(0);

        let merged_again = world.git(&["commit-tree", "-p", "HEAD", "-p", "main", "-m", "Again", "HEAD^{tree}"]);
        world.run(&["verify", &format!("HEAD..{merged_again}"), "--rerun"]).exits(0);
    }
}

#[test]
fn a_merge_that_discards_a_branch_is_reviewed_against_that_branch() {
    let world = behind_a_fix();
    world.git(&["switch", "--quiet", "--detach", "main"]);
    world.git(&["merge", "--quiet", "--strategy", "ours", "feature"]);

    let report = verify_the_branch(&world).exits(1).says("discards the work that it merges");

    world.mend(&report);
    verify_the_branch(&world).exits(0);
}
