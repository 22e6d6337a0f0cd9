//! Large files in verified parts, in a store that is a directory.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{World, files, schemas::assert_follows};

const SPLIT: [&str; 8] = ["data", "split", "big.bin", "sets/big", "--store", "../store", "--part-size", "1000"];
const VERIFY: [&str; 5] = ["data", "verify", "sets/big", "--store", "../store"];
const JOIN: [&str; 6] = ["data", "join", "sets/big", "back.bin", "--store", "../store"];

fn bytes(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index * 31 % 251) as u8).collect()
}

fn with_a_file() -> World {
    let world = World::without_repository();
    world.write("big.bin", bytes(4500));
    world
}

impl World {
    fn flip_a_bit(&self, path: &str) {
        let mut content = fs::read(self.repo.join(path)).unwrap();
        content[7] ^= 1;
        self.write(path, content);
    }

    fn dies_at(&self, failpoint: u32, arguments: &[&str]) {
        let died = self.with_env("AUTOPILOT_FAILPOINT", &failpoint.to_string()).spawn(arguments).wait().unwrap();
        assert_eq!(died.code(), None);
    }

    #[track_caller]
    fn joins_whole(&self) -> serde_json::Value {
        let joined = self.json(&JOIN);
        assert_eq!(fs::read(self.repo.join("back.bin")).unwrap(), bytes(4500));
        fs::remove_file(self.repo.join("back.bin")).unwrap();
        joined
    }
}

#[test]
fn parts_are_exact_ranges_at_every_boundary() {
    for (length, part_size) in [(0, 10), (1, 10), (10, 10), (11, 10), (30, 10), (2_500_000, 1_100_000)] {
        let world = World::without_repository();
        let content = bytes(length);
        world.write("big.bin", &content);
        let split = world.json(&[&SPLIT[..7], &[&part_size.to_string()]].concat());
        assert_eq!(split["sha256"], hex::encode(Sha256::digest(&content)));
        let mut stored = files(&world.outside("store/sets/big"));
        assert_follows("record-parts", &serde_json::from_slice(&stored.remove("parts.json").unwrap()).unwrap());
        assert!(stored.values().eq(content.chunks(part_size)));
        let digests = split["parts"].as_array().unwrap().iter().map(|part| part["sha256"].as_str().unwrap());
        assert!(digests.eq(content.chunks(part_size).map(|part| hex::encode(Sha256::digest(part)))));
        world.json(&VERIFY);
        world.json(&JOIN);
        assert_eq!(fs::read(world.repo.join("back.bin")).unwrap(), content);
    }
}

#[test]
fn named_damage_blocks_a_join_until_another_split_mends_it() {
    let world = with_a_file();
    world.run(&SPLIT).exits(0);
    world.flip_a_bit("../store/sets/big/part-00001");
    world.run(&JOIN).exits(1).says("part-00001 does not match its SHA-256");
    fs::remove_file(world.outside("store/sets/big/part-00003")).unwrap();
    world.write("../store/sets/big/part-00004", "short");
    let damaged = world.run(&[&VERIFY[..], &["--json"]].concat()).exits(1).json()["damaged"].clone();
    let expected = [("part-00001", "wrong_digest"), ("part-00003", "missing"), ("part-00004", "wrong_size")];
    assert_eq!(damaged, json!(expected.map(|(part, problem)| json!({ "part": part, "problem": problem }))));
    world.run(&JOIN).exits(1).says("part-00003 is missing");
    assert!(!world.repo.join("back.bin").exists());

    assert_eq!(world.json(&SPLIT)["reused"], 2);
    world.run(&VERIFY).exits(0);
    assert_eq!(world.joins_whole()["reused"], 1);
}

const MANIFEST: &str = "../store/sets/big/parts.json";

/// A file that was split, and whose manifest was then edited.
fn with_an_edited_manifest(edit: impl Fn(&str) -> String) -> World {
    let world = with_a_file();
    world.run(&SPLIT).exits(0);
    world.write(MANIFEST, edit(&world.read(MANIFEST)));
    world
}

#[test]
fn a_manifest_with_another_digest_is_no_pass() {
    let whole = hex::encode(Sha256::digest(bytes(4500)));
    let world = with_an_edited_manifest(|sound| sound.replace(&whole, &"0".repeat(64)));
    world.run(&VERIFY).exits(1).says("do not make up");
    world.run(&JOIN).exits(1).says("the whole of");
}

#[test]
fn a_manifest_whose_parts_overlap_joins_nothing() {
    let world = with_an_edited_manifest(|sound| sound.replace("\"offset\": 1000", "\"offset\": 999"));
    world.run(&JOIN).exits(1).says("do not add up");
}

#[test]
fn a_manifest_that_is_cut_off_is_no_pass() {
    let world = with_an_edited_manifest(|sound| sound[..50].to_owned());
    world.run(&VERIFY).exits(1).says("--restart");
}

#[test]
fn a_manifest_in_a_newer_format_asks_for_an_upgrade() {
    let world = with_an_edited_manifest(|sound| sound.replace("\"v\": 1", "\"v\": 2"));
    world.run(&VERIFY).exits(5).says("upgrade");
}

#[test]
fn a_manifest_cannot_name_a_file_outside_the_directory() {
    let world = with_an_edited_manifest(|sound| sound.replace("big.bin", "../../escaped"));
    world.run(&["data", "join", "sets/big", "into/", "--store", "../store"]).exits(0);
    let joined: Vec<String> = files(&world.repo.join("into")).into_keys().collect();
    assert_eq!(joined, ["big"]);
}

#[test]
fn a_split_or_a_join_that_is_killed_at_any_point_resumes_from_its_sound_parts() {
    for failpoint in 1..=6 {
        let world = with_a_file();
        world.dies_at(failpoint, &SPLIT);
        if failpoint < 6 {
            world.run(&VERIFY).exits(1).says("not finished");
            world.run(&["data", "ls", "--store", "../store"]).says("unfinished");
        }
        world.flip_a_bit("../store/sets/big/part-00000");
        assert_eq!(world.json(&SPLIT[..6])["reused"], failpoint.saturating_sub(2));
        assert_eq!(files(&world.outside("store")).len(), 6);
        world.dies_at(failpoint.min(5), &JOIN);
        assert!(!world.repo.join("back.bin").exists());
        assert_eq!(world.joins_whole()["reused"], failpoint.min(5));
    }
}

#[test]
fn a_changed_source_leaves_the_parts_alone_until_a_restart() {
    for is_finished in [false, true] {
        let world = with_a_file();
        if is_finished {
            world.run(&SPLIT).exits(0);
        } else {
            world.dies_at(3, &SPLIT);
        }
        let source = world.repo.join("big.bin");
        let before = files(&world.outside("store"));
        let modified = source.metadata().unwrap().modified().unwrap();
        world.flip_a_bit("big.bin");
        world.run(&SPLIT).exits(2).says("has changed").says("--restart");
        fs::File::open(&source).unwrap().set_modified(modified).unwrap();
        world.run(&SPLIT).exits(2).says("has changed");
        world.run(&[&SPLIT[..7], &["2000"]].concat()).exits(2).says("another size");
        assert_eq!(files(&world.outside("store")), before);

        world.write("../store/sets/big/notes.txt", "mine").write("big.bin", "new");
        world.run(&[&SPLIT[..], &["--restart"]].concat()).exits(0);
        let left: Vec<String> = files(&world.outside("store/sets/big")).into_keys().collect();
        assert_eq!(left, ["notes.txt", "part-00000", "parts.json"]);
    }
}

#[track_caller]
fn assert_no_store(world: &World) {
    assert!(!world.outside("store").exists());
}

#[test]
fn a_way_of_splitting_that_makes_no_sense_is_refused_by_name() {
    let world = with_a_file();
    let split = |more: &[&str]| world.run(&[&SPLIT[..6], more].concat());
    split(&["--profile", "fastq"]).exits(2).says("fastq").says("chat-upload");
    split(&["--strategy", "csv-rows"]).exits(2).says("csv-rows").says("byte ranges");
    split(&["--part-size", "0"]).exits(2).says("at least 1");
    split(&["--part-size", "big"]).exits(2).says("not a size");
    assert_no_store(&world);
}

#[test]
fn a_key_that_is_no_plain_path_is_refused() {
    let world = with_a_file();
    for key in ["../up", "/top", "a//b", ".git/x"] {
        world.run(&["data", "split", "big.bin", key, "--store", "../store"]).exits(2).says("not a valid key");
    }
    assert_no_store(&world);
}

#[test]
fn a_directory_cannot_be_split() {
    let world = with_a_file();
    world.run(&["data", "split", ".", "k", "--store", "../store"]).exits(2).says("not a file");
    assert_no_store(&world);
}

#[test]
fn reading_creates_no_store() {
    let world = with_a_file();
    world.run(&VERIFY).exits(2).says("nothing was split");
    world.run(&JOIN).exits(2);
    world.run(&["data", "ls", "deep/down", "--store", "../store"]).exits(0).says("Nothing");
    assert_no_store(&world);
}

#[test]
fn a_store_that_cannot_be_used_is_refused_with_the_next_step() {
    let world = with_a_file();
    world.run(&["data", "ls"]).exits(2).says("give --store");
    world.run(&["data", "ls", "--store", "s3://bucket"]).exits(2).says("rclone config");
    world.run(&["data", "ls", "--store", "drive:x"]).exits(5).says("rclone is not installed");
}

#[test]
fn a_profile_sets_the_part_size() {
    let world = with_a_file();
    let split = world.json(&[&SPLIT[..6], &["--profile", "chat-upload"]].concat());
    assert_eq!(split["part_size"], 95_000_000);
}

#[test]
fn a_join_replaces_a_file_only_by_force() {
    let world = with_a_file();
    world.run(&SPLIT).exits(0);
    world.write("back.bin", "mine").run(&JOIN).exits(2).says("--force");
    assert_eq!(world.read("back.bin"), "mine");
    world.run(&[&JOIN[..], &["--force"]].concat()).exits(0);
    world.joins_whole();
}

#[test]
fn a_repository_has_a_store_of_its_own() {
    let world = World::new();
    world.write("sub/données 1.local", "content");
    let below = world.at("sub");
    below.run(&["data", "split", "données 1.local", "数据/-one"]).exits(0);
    let listed = world.json(&["data", "ls"]);
    assert_eq!(listed["files"], json!([{ "key": "数据/-one", "form": "split", "size": 7, "parts": 1 }]));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn the_config_names_a_store_from_the_repositorys_root() {
    let world = World::new();
    world.write("sub/données 1.local", "content");
    let below = world.at("sub");
    world.write_config("[jobs]\nstore = '../common'").write("../common/raw/a.csv", "1,2");
    assert_eq!(below.json(&["data", "ls", "raw"])["files"][0]["key"], "raw/a.csv");
}

/// No server that rclone can run allows two of a name, so a script gives the listings that Drive would.
#[test]
fn names_that_a_store_holds_twice_are_refused() {
    let world = with_a_file();
    let entry = |name: &str, is_dir| json!({ "Path": name, "Size": 1, "IsDir": is_dir });
    let files = json!([entry("part-00000", false), entry("part-00000", false)]);
    let folders = json!([entry("sets", true), entry("sets", true)]);
    let answers = format!("case $* in *drive:twice) echo '{files}' ;; *drive:) echo '{folders}' ;; *) exit 3 ;; esac");
    world.script("../bin/rclone", &answers);
    world.run(&["data", "verify", "twice", "--store", "drive:"]).exits(3).says("part-00000 more than once");
    world.run(&["data", "join", "sets/big", "x", "--store", "drive:"]).exits(3).says("rclone dedupe drive:");
    world.run(&["data", "split", "drive:sets/raw", "k", "--store", "../store"]).exits(3).says("sets more than once");
}
