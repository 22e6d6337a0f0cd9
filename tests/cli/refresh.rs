//! Moving a campaign onto a new base, and stacking it on another.

use crate::{
    charters::{self, milestone},
    support::{GATE, World, eventually, finish, sized, task},
};

const CONFIG: &str =
    "[budget]\nparallel = 1\nattempts = 1\n[verify]\nunsigned = 'accept'\nrequire = ['gates', 'review', 'examples']\n";

/// Ten lines, so that changes to the first and the last do not conflict.
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n";

/// Each task adds its name to the first line of `shared.txt`, and keeps both sides of a conflict.
const ROLES: &str = r#"
implementer() {
    if grep -q '^<<<<<<<' shared.txt; then
        sed -i '/^<<<<<<</d; /^=======/,/^>>>>>>>/d' shared.txt
    fi
    sed -i "1s/\$/ $TASK/" shared.txt
}
examiner() {
    printf %s '{"examples":[{"criterion":"c1","shell":"grep -cw '$TASK' shared.txt","expect":{"stdout":"1\n"}}]}'
}"#;

pub fn with_a_shared_file() -> World {
    let world = World::new();
    world.write("shared.txt", LINES).configure(&format!("{GATE}{CONFIG}")).roles(ROLES);
    world
}

pub fn on_the_shared_file(id: &str) -> String {
    task(id, "scope = ['shared.txt']")
}

pub fn ready() -> World {
    let world = with_a_shared_file();
    world.carry_out(&[on_the_shared_file("a"), on_the_shared_file("b")]).exits(0);
    world
}

/// Commits a change to the line that the tasks change.
pub fn commit_a_conflict(world: &World) -> String {
    world.write("shared.txt", world.read("shared.txt").replacen('\n', " mine\n", 1)).commit("Change the first line")
}

/// Gives `main` an upstream, and returns another clone of that.
pub fn with_a_remote(world: &World) -> World {
    world.git(&["clone", "--quiet", "--bare", ".", "../remote.git"]);
    world.git(&["remote", "add", "origin", "../remote.git"]);
    world.git(&["push", "--quiet", "--set-upstream", "origin", "main"]);
    world.git(&["clone", "--quiet", "../remote.git", "../other"]);
    world.at("../other")
}

fn first_line(world: &World, revision: &str) -> String {
    world.git(&["show", &format!("{revision}:shared.txt")]).lines().next().unwrap().to_owned()
}

fn all_calls(world: &World) -> Vec<String> {
    world.read(world.outside("calls")).lines().map(str::to_owned).collect()
}

/// Runs a command that ends well, and returns the agent runs that it took.
#[track_caller]
fn calls_of(world: &World, arguments: &[&str]) -> Vec<String> {
    let before = all_calls(world).len();
    world.run(arguments).exits(0);
    all_calls(world).split_off(before)
}

/// Pushes `main` and the evidence, and verifies the commits after `base` in a clone that has nothing else.
#[track_caller]
fn assert_verifies_in_a_fresh_clone(world: &World, base: &str) {
    world.git(&["push", "--quiet", "--force", "origin", "main"]);
    world.run(&["sync"]).exits(0);
    world.git(&["clone", "--quiet", "--no-local", "../remote.git", "../fresh"]);
    world.at("../fresh").run(&["verify", "--fetch", "origin", &format!("{base}..main")]).exits(0);
}

#[test]
fn a_clean_refresh_runs_the_gates_and_examples_and_no_agent() {
    for accept in [&["accept"][..], &["accept", "--squash"]] {
        for (path, text) in [("other.txt", "other\n".to_owned()), ("shared.txt", LINES.replace("10", "ten"))] {
            let world = ready();
            with_a_remote(&world);
            let before = world.status();
            let base = world.write(path, text).commit("Move on");

            assert_eq!(calls_of(&world, &["refresh"]), [""; 0], "{path}");

            let status = world.status();
            assert_eq!(status["campaign"]["state"], "ready");
            assert_eq!(status["campaign"]["base"], base);
            assert_eq!(status["campaign"]["approval"], before["campaign"]["approval"]);
            assert_eq!(status["trust"]["level"], before["trust"]["level"]);
            assert_eq!(world.git(&["rev-parse", &format!("{}~2", world.branch())]), base);
            assert_eq!(status["tasks"][0]["criteria"][0]["proof"], "shown");
            world.run(&["gc", "--days", "0"]).exits(0);
            world.run(&["bundle", "create", "--out", "../bundle"]).exits(0);
            world.run(&["bundle", "verify", "../bundle"]).exits(0);
            world.assert_sound();
            world.run(accept).exits(0).omits("gates run again");
            assert_verifies_in_a_fresh_clone(&world, &base);
        }
    }
}

#[test]
fn a_conflict_goes_to_the_implementer_and_is_judged_again() {
    for accept in [&["accept"][..], &["accept", "--squash"]] {
        let world = ready();
        with_a_remote(&world);
        world.run(&["sync"]).exits(0);
        world.run(&["status"]).exits(0).says("Accept it into main");
        let base = commit_a_conflict(&world);
        world
            .run(&["status"])
            .exits(0)
            .says("conflicts with main in shared.txt")
            .says("autopilot refresh")
            .omits("autopilot accept");
        world.run(&["report"]).exits(0).says("autopilot refresh").omits("autopilot accept");
        world.run(accept).exits(3).says("conflicts with main in shared.txt").says("git autopilot refresh");

        let calls = calls_of(&world, &["refresh"]);

        assert_eq!(calls, ["implementer a", "reviewer a", "implementer b", "reviewer b", "auditor", "goal_check"]);
        assert!(world.prompt("implementer-a-2").contains("Change the first line"));
        world.run(accept).exits(0);
        assert_eq!(first_line(&world, "main"), "1 mine a b");
        world.assert_sound();
        assert_verifies_in_a_fresh_clone(&world, &base);
    }
}

#[test]
fn a_second_refresh_does_nothing() {
    let world = ready();
    commit_a_conflict(&world);
    world.run(&["refresh"]).exits(0);
    let refs = world.git(&["for-each-ref"]);

    world.run(&["refresh"]).exits(0).says("built on the tip of main already");

    assert_eq!(world.git(&["for-each-ref"]), refs);
}

#[test]
fn a_resolution_that_is_wrong_does_not_land_and_can_be_tried_again() {
    let world = ready();
    let old_base = world.git(&["rev-parse", "main"]);
    commit_a_conflict(&world);
    world.roles("implementer() { :; }");

    world.run(&["refresh"]).exits(3).says("parked");

    assert_eq!(world.landed_paths(), "");
    world.run(&["accept"]).exits(2);
    world.roles(ROLES).run(&["decide", "--yes"]).exits(0);
    assert!(first_line(&world, &world.branch()).starts_with("1 mine"));
    assert_ne!(world.status()["campaign"]["base"], old_base);
}

#[test]
fn the_gates_of_the_new_base_are_the_baseline() {
    let world = ready();
    world.write("other.txt", "broken\n").commit("Break it");

    world.run(&["refresh"]).exits(3).says("refresh");
    assert_eq!(world.status()["campaign"]["blocker"]["type"], "red_base");

    world.write("other.txt", "fine\n").commit("Mend it");
    assert_eq!(calls_of(&world, &["refresh"]), [""; 0]);
    world.verify_campaign().exits(0);
}

#[test]
fn tasks_that_the_target_has_land_with_no_commit() {
    let world = with_a_shared_file();
    world.roles(
        r#"implementer() {
            case $TASK in
                a | b) sed -i "1s/\$/ $TASK/" shared.txt ;;
                *) echo $TASK > $TASK.txt ;;
            esac
        }"#,
    );
    world.carry_out(&[on_the_shared_file("a"), on_the_shared_file("b"), task("c", ""), task("d", "")]).exits(0);
    world.git(&["checkout", &world.branch(), "--", "shared.txt", "d.txt"]);
    world.commit("Take all but c");

    let calls = calls_of(&world, &["refresh"]);

    assert!(calls.iter().all(|call| !call.starts_with("implementer")), "{calls:?}");
    assert_eq!(world.git(&["log", "--format=%s", &format!("main..{}", world.branch())]), "Write c");
    world.run(&["report"]).exits(0).says("a refresh found its change in the new base");
    world.assert_sound();
}

#[test]
fn a_branch_that_is_behind_its_upstream_follows_the_campaign_there() {
    let world = ready();
    let other = with_a_remote(&world);
    let base = commit_a_conflict(&other);
    other.git(&["push", "--quiet"]);
    world.git(&["fetch", "--quiet"]);

    world.run(&["refresh"]).exits(0).says("refreshing onto origin/main").says("Accept it into main");

    assert_ne!(world.git(&["rev-parse", "main"]), base);
    world.run(&["accept"]).exits(0).says("by fast-forward").says("caught up with its upstream");
    assert_eq!(world.read("shared.txt").lines().next(), Some("1 mine a b"));
    assert_verifies_in_a_fresh_clone(&world, &base);
}

#[test]
fn a_rewritten_target_gets_reviews_that_other_clones_can_follow() {
    let world = with_a_shared_file();
    with_a_remote(&world);
    world.write("unpushed.txt", "first\n").commit("Never pushed");
    world.carry_out(&[on_the_shared_file("a")]).exits(0);
    world.git(&["reset", "--quiet", "--hard", "HEAD~"]);
    let base = world.write("shared.txt", LINES.replace("10", "ten")).commit("Pushed in its place");

    assert_eq!(calls_of(&world, &["refresh"]), ["reviewer a", "auditor", "goal_check"]);

    world.run(&["accept"]).exits(0);
    assert_verifies_in_a_fresh_clone(&world, &base);
    assert_eq!(world.at("../remote.git").git(&["log", "--all", "--format=%s", "--grep=^Never pushed"]), "");
}

#[test]
fn uncommitted_work_has_to_be_committed_first() {
    let world = with_a_shared_file();
    with_a_remote(&world);
    world.write("shared.txt", LINES.replacen('\n', " draft\n", 1));
    world.run(&["do", "--yes", "--allow-dirty", "--plan", &world.plan(&[on_the_shared_file("a")])]).exits(0);

    world.run(&["status"]).exits(0).says("Commit the work that it is built on").omits("autopilot refresh");
    world.run(&["refresh"]).exits(3).says("uncommitted changes to shared.txt");

    let base = world.write("shared.txt", LINES.replacen('\n', " final\n", 1)).commit("Finish the draft");
    world.run(&["status"]).exits(0).says("autopilot refresh");
    world.run(&["refresh"]).exits(0);
    world.run(&["accept"]).exits(0);
    assert_eq!(first_line(&world, "main"), "1 final a");
    assert_verifies_in_a_fresh_clone(&world, &base);
    assert_eq!(world.at("../remote.git").git(&["log", "--all", "--format=%s", "--grep=^Baseline"]), "");
}

#[test]
fn an_unapproved_campaign_moves_and_still_waits_for_its_approval() {
    let world = with_a_shared_file();
    world.run(&["do", "--plan", &world.plan(&[on_the_shared_file("a")])]).exits(3);
    commit_a_conflict(&world);

    world.run(&["refresh"]).exits(3).says("awaiting approval");

    assert_eq!(world.runs_of("implementer"), 0);
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(first_line(&world, &world.branch()), "1 mine a");
    world.verify_campaign().exits(0);
}

#[test]
fn a_running_driver_takes_the_request_and_keeps_the_work_in_hand() {
    let world = World::new();
    world.roles("implementer() { touch \"$WORLD/began\"; wait_for go; echo $TASK > $TASK.txt; }");
    let driver = world.start(&[task("a", "")]);
    world.wait_for("began");
    let base = world.write("other.txt", "other\n").commit("Move on");

    world.run(&["refresh"]).exits(0);
    world.release("go");

    finish(driver).exits(0);
    assert_eq!(world.git(&["rev-parse", &format!("{}~", world.branch())]), base);
    assert_eq!(world.runs_of("implementer"), 1);
}

#[test]
fn a_question_stays_open_and_an_answer_stays_given() {
    let world = World::new();
    world.roles(
        r#"implementer() {
            echo a > a.txt; echo more > more.txt
            echo '{"deviations":[{"path":"more.txt","reason":"It needs that"}]}'
        }"#,
    );
    world.do_a().exits(3);
    let questions = world.status()["questions"].clone();
    world.write("other.txt", "1\n").commit("Move on");

    world.run(&["refresh"]).exits(3);
    assert_eq!(world.status()["questions"], questions);

    world.run(&["decide", "--yes"]).exits(0);
    world.write("other.txt", "2\n").commit("Move on again");
    assert_eq!(calls_of(&world, &["refresh"]), [""; 0]);
    world.verify_campaign().exits(0);
}

#[test]
fn a_changed_policy_on_the_new_base_is_named() {
    let world = ready();
    let other = with_a_remote(&world);
    other.configure(&format!("{GATE}{CONFIG}[review]\nrounds = 5\n"));
    other.git(&["push", "--quiet"]);
    world.git(&["fetch", "--quiet"]);
    world.git(&["branch", "--unset-upstream"]);

    world.run(&["refresh"]).exits(0).says(".autopilot/ is different on the new base");

    world.run(&["verify", &format!("origin/main..{}", world.branch())]).exits(0);
}

#[test]
fn gates_that_the_checkout_has_changed_are_approved_and_then_judge_the_work() {
    let world = ready();
    world.configure(&format!("{GATE}[[gates]]\nname = 'new'\nshell = 'test -f shared.txt'\n{CONFIG}"));

    world.run(&["refresh"]).exits(3).says("awaiting approval");

    world.run(&["approve", "--yes"]).exits(0);
    assert_eq!(calls_of(&world, &["run"]), [""; 0]);
    world.verify_campaign().exits(0);
}

#[test]
fn steering_after_a_clean_refresh_is_checked_against_the_goal() {
    let world = ready();
    world.write("other.txt", "other\n").commit("Move on");
    world.run(&["refresh"]).exits(0);
    world.roles("planner() { draft; }");

    world.run(&["steer", "--note", "Mind the order"]).exits(0);
    world.run(&["run"]).exits(0);

    assert_eq!(world.runs_of("goal_check"), 2);
}

#[test]
fn a_milestone_stays_accepted_unless_its_work_has_to_change() {
    let world = World::new();
    charters::carry_out(&world, "", &[milestone("one", ""), milestone("two", "")]).exits(0);
    world.write("other.txt", "other\n").commit("Move on");

    assert_eq!(calls_of(&world, &["refresh"]), [""; 0]);
    assert_eq!(world.status()["milestones"][0]["score"], 100);

    world.write("one.txt", "mine\n").commit("Write my own");
    world.run(&["refresh"]).exits(0);
    let milestones = &world.status()["milestones"];
    assert!(milestones[0]["score"].is_null());
    assert_eq!(milestones[1]["score"], 100);
    world.verify_campaign().exits(0);
}

#[test]
fn a_conflict_that_has_gone_again_costs_no_run() {
    let world = ready();
    commit_a_conflict(&world);
    world.roles("implementer() { fault login; }").run(&["refresh"]).says("Log the agent in");
    world.git(&["revert", "--no-edit", "HEAD"]);

    assert_eq!(calls_of(&world, &["refresh"]), [""; 0]);

    assert_eq!(first_line(&world, &world.branch()), "1 a b");
}

#[test]
fn the_nights_deadline_does_not_stop_a_refresh_in_the_morning() {
    let world = with_a_shared_file();
    let in_a_minute = (jiff::Timestamp::now() + jiff::SignedDuration::from_mins(1)).to_string();
    let plan = world.plan(&[on_the_shared_file("a")]);
    world.run(&["do", "--yes", "--deadline", &in_a_minute, "--plan", &plan]).says("before the deadline");
    commit_a_conflict(&world);

    world.run(&["refresh"]).exits(0).says("no longer holds");
}

#[test]
fn another_clone_takes_a_ready_campaign_over_to_refresh_it() {
    let world = ready();
    let other = with_a_remote(&world);
    world.run(&["sync"]).exits(0);
    other.run(&["sync"]).exits(0);
    commit_a_conflict(&other);

    other.run(&["refresh"]).exits(0).says("`run` takes it over here");
    other.run(&["run", "--yes"]).exits(0).says("took over");

    assert_eq!(first_line(&other, &other.branch()), "1 mine a b");
    other.verify_campaign().exits(0);
}

#[test]
fn a_checked_out_branch_is_left_alone_until_it_is_free() {
    let world = ready();
    commit_a_conflict(&world);
    let branch = world.branch();
    world.git(&["switch", "--quiet", &branch]);

    let refresh = world.run(&["refresh"]).says("is checked out");

    assert_ne!(refresh.code, Some(0));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.git(&["switch", "--quiet", "main"]);
    assert_eq!(calls_of(&world, &["run"]), [""; 0]);
    assert_eq!(first_line(&world, &branch), "1 mine a b");
}

#[test]
fn it_says_what_it_cannot_be_refreshed_onto() {
    let world = World::new();
    world.git(&["switch", "--quiet", "--detach"]);
    world.do_a().exits(0);

    world.run(&["refresh"]).exits(2).says("--onto");
    world.run(&["refresh", "--onto", "nowhere"]).exits(2).says("nowhere");
    world.run(&["refresh", "--onto", &world.branch()]).exits(2).says("holds its own work");
    world.run(&["abandon"]).exits(0);
    world.commit("Move on");
    world.run(&["refresh", "--onto", "HEAD"]).exits(2).says("is abandoned");
}

#[test]
fn a_kill_after_any_step_loses_nothing() {
    let steps_of = |world: &World| -> usize {
        world.git(&["rev-list", "--count", "--glob=refs/va-autopilot/campaigns/*"]).parse().unwrap()
    };
    for steps in (1..20).step_by(sized(6, 1)) {
        let world = ready();
        let base = commit_a_conflict(&world);
        let before = steps_of(&world);
        let mut driver = world.spawn(&["refresh"]);
        eventually("the step", || steps_of(&world) >= before + steps);
        driver.kill().unwrap();
        driver.wait().unwrap();

        world.run(&["refresh"]).exits(0);

        assert!(first_line(&world, &world.branch()).starts_with("1 mine a"), "{steps}");
        assert_eq!(world.git(&["rev-parse", &format!("{}~2", world.branch())]), base);
        world.assert_sound();
        world.verify_campaign().exits(0);
    }
}

/// Two ready campaigns that change one line, of which the second is stacked on the first.
struct Stack {
    world: World,
    base: String,
    lower: String,
    upper: String,
}

fn stack() -> Stack {
    let world = with_a_shared_file();
    with_a_remote(&world);
    let base = world.git(&["rev-parse", "main"]);
    world.carry_out(&[on_the_shared_file("a")]).exits(0);
    let lower = world.id();
    world.carry_out(&[on_the_shared_file("b")]).exits(0);
    let upper = world.id();
    world.run(&["refresh", "--campaign", &upper, "--onto", &format!("autopilot/{lower}")]).exits(0);
    Stack { world, base, lower, upper }
}

#[test]
fn a_stack_is_accepted_from_the_bottom_in_every_way() {
    for lower_flags in [&[][..], &["--squash"]] {
        for upper_flags in [&[][..], &["--squash"]] {
            let Stack { world, base, lower, upper } = stack();

            world.run(&[&["accept", "--campaign", &lower], lower_flags].concat()).exits(0);
            world.run(&["status"]).exits(0).says("Accept it into main");
            world.run(&[&["accept", "--campaign", &upper], upper_flags].concat()).exits(0);

            assert_eq!(first_line(&world, "main"), "1 a b");
            assert_eq!(world.git(&["rev-list", "--count", &format!("{base}..main")]), "2");
            assert_verifies_in_a_fresh_clone(&world, &base);
        }
    }
}

#[test]
fn the_upper_campaign_does_not_bring_the_lower_one_along() {
    let Stack { world, base, lower, upper } = stack();
    let status = world.status();
    assert_eq!(status["open_campaigns"][0]["id"], lower);
    assert_eq!(status["decision"], format!("Accept {lower} first, and then this one."));

    world.run(&["accept", "--campaign", &upper]).exits(3).says(&format!("built on campaign {lower}"));
    assert_eq!(world.git(&["rev-parse", "main"]), base);
    world
        .run(&["refresh", "--campaign", &lower, "--onto", &format!("autopilot/{upper}")])
        .exits(2)
        .says("its own work");

    world.run(&["refresh", "--campaign", &upper]).exits(0);
    world.run(&["accept", "--campaign", &upper]).exits(0);
    assert_eq!(first_line(&world, "main"), "1 b");
}

#[test]
fn after_a_squash_of_the_lower_campaign_only_the_upper_ones_tasks_are_replayed() {
    let Stack { world, lower, upper, .. } = stack();
    world.git(&["merge", "--quiet", "--squash", &format!("autopilot/{lower}")]);
    world.commit("Squash the lower one");
    let base = world.write("shared.txt", world.read("shared.txt").replace("10", "ten")).commit("Move on");

    assert_eq!(calls_of(&world, &["refresh", "--campaign", &upper]), [""; 0]);

    assert_eq!(world.git(&["log", "--format=%s", &format!("main..autopilot/{upper}")]), "Write b");
    world.run(&["accept", "--campaign", &upper]).exits(0).says("by fast-forward");
    assert_verifies_in_a_fresh_clone(&world, &base);
}

/// A ready campaign whose task has done `work`, and does `resolution` in any later attempt.
fn ready_after(work: &str, resolution: &str) -> World {
    let world = World::new();
    world.write("logo.bin", "\0old").write("old.txt", LINES).configure(GATE);
    world.roles(&format!(
        "implementer() {{ if [ $ATTEMPT = 1 ]; then echo a > a.txt; {work}; else {resolution}; fi; }}"
    ));
    world.carry_out(&[task("a", "scope = ['a.txt', 'logo.bin', 'old.txt']")]).exits(0);
    world
}

#[test]
fn a_conflict_without_markers_is_explained_to_the_implementer_and_put_to_the_reviewer() {
    let the_tasks_side = "It is now as the task had it, which undoes";
    let the_other_side = "It is now as the other work has it, without";
    let cases = [
        (r"printf '\000mine' > logo.bin", r"printf '\000theirs' > logo.bin", "logo.bin: the task and", the_other_side),
        ("echo more >> old.txt", "rm old.txt", "old.txt: the task changed it, and other work deleted", the_tasks_side),
        ("rm old.txt", "echo more >> old.txt", "old.txt: the task deleted it", the_other_side),
        ("rm old.txt", "mv old.txt new.txt", "new.txt: one side moved", the_other_side),
    ];
    for (work, other_work, kind, side) in cases {
        let world = ready_after(work, ":");
        assert!(world.command("sh", &["-c", other_work]).status().unwrap().success());
        world.commit("Move on");

        world.run(&["refresh"]).exits(0).says("has no markers");

        for name in ["implementer-a-2", "reviewer-a-2"] {
            let prompt = world.prompt(name);
            assert!(prompt.contains(kind) && prompt.contains(side), "{prompt}");
            assert!(!prompt.contains("Resolve the conflict markers"));
        }
        assert!(world.prompt("reviewer-a-2").contains("c2: A conflict with other work is settled"));
        world.assert_sound();
    }
}

#[test]
fn a_later_attempt_is_told_again_of_a_conflict_without_markers_and_can_get_its_own_side_back() {
    let resolution = r#"if [ $ATTEMPT = 2 ]; then echo broken > a.txt; else
        echo a > a.txt
        commit=$(sed -n 's/.*side is in commit \([0-9a-f]*\).*/\1/p' "$AUTOPILOT_CONTEXT_FILE")
        git restore --source="$commit" -- logo.bin
    fi"#;
    let world = ready_after(r"printf '\000mine' > logo.bin", resolution);
    world.write("logo.bin", "\0theirs").commit("Move on");

    world.run(&["refresh"]).exits(0);

    assert_eq!(world.landed("logo.bin"), "\0mine");
    assert!(world.prompt("reviewer-a-3").contains("It is now as the task had it"));
}
