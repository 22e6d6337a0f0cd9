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
        let (world, content) = (World::without_repository(), bytes(length));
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
fn damage_is_named_joins_nothing_and_is_mended_by_splitting_again() {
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

#[test]
fn a_manifest_that_was_altered_is_no_pass() {
    let world = with_a_file();
    let whole = world.json(&SPLIT)["sha256"].as_str().unwrap().to_owned();
    let (path, sound) = ("../store/sets/big/parts.json", world.read("../store/sets/big/parts.json"));
    world.write(path, sound.replace(&whole, &"0".repeat(64))).run(&VERIFY).exits(1).says("do not make up");
    world.run(&JOIN).exits(1).says("the whole of");
    world.write(path, sound.replace("\"offset\": 1000", "\"offset\": 999")).run(&JOIN).exits(1).says("do not add up");
    world.write(path, &sound[..50]).run(&VERIFY).exits(1).says("--restart");
    world.write(path, sound.replace("\"v\": 1", "\"v\": 2")).run(&VERIFY).exits(5).says("upgrade");
    world.write(path, sound.replace("big.bin", "../../escaped"));
    world.run(&["data", "join", "sets/big", "into/", "--store", "../store"]).exits(0);
    assert_eq!(Vec::from_iter(files(&world.repo.join("into")).into_keys()), ["big"]);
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
fn a_changed_source_is_refused_and_its_parts_stay() {
    for is_finished in [false, true] {
        let world = with_a_file();
        if is_finished {
            _ = world.run(&SPLIT).exits(0)
        } else {
            world.dies_at(3, &SPLIT)
        }
        let (source, before) = (world.repo.join("big.bin"), files(&world.outside("store")));
        let modified = source.metadata().unwrap().modified().unwrap();
        world.flip_a_bit("big.bin");
        world.run(&SPLIT).exits(2).says("has changed").says("--restart");
        fs::File::open(&source).unwrap().set_modified(modified).unwrap();
        world.run(&SPLIT).exits(2).says("has changed");
        world.run(&[&SPLIT[..7], &["2000"]].concat()).exits(2).says("another size");
        assert_eq!(files(&world.outside("store")), before);

        world.write("../store/sets/big/notes.txt", "mine").write("big.bin", "new");
        world.run(&[&SPLIT[..], &["--restart"]].concat()).exits(0);
        let left = Vec::from_iter(files(&world.outside("store/sets/big")).into_keys());
        assert_eq!(left, ["notes.txt", "part-00000", "parts.json"]);
    }
}

#[test]
fn bad_input_is_refused_by_name_and_reading_creates_nothing() {
    let world = with_a_file();
    let split = |more: &[&str]| world.run(&[&SPLIT[..6], more].concat());
    split(&["--profile", "fastq"]).exits(2).says("fastq").says("chat-upload");
    split(&["--strategy", "csv-rows"]).exits(2).says("csv-rows").says("byte ranges");
    split(&["--part-size", "0"]).exits(2).says("at least 1");
    split(&["--part-size", "big"]).exits(2).says("not a size");
    for key in ["../up", "/top", "a//b", ".git/x"] {
        world.run(&["data", "split", "big.bin", key, "--store", "../store"]).exits(2).says("not a valid key");
    }
    world.run(&["data", "split", ".", "k", "--store", "../store"]).exits(2).says("not a file");
    world.run(&VERIFY).exits(2).says("nothing was split");
    world.run(&JOIN).exits(2);
    world.run(&["data", "ls", "deep/down", "--store", "../store"]).exits(0).says("Nothing");
    assert!(!world.outside("store").exists());
    world.run(&["data", "ls"]).exits(2).says("give --store");
    world.run(&["data", "ls", "--store", "s3://bucket"]).exits(2).says("rclone config");
    world.run(&["data", "ls", "--store", "drive:x"]).exits(5).says("rclone is not installed");

    assert_eq!(split(&["--profile", "chat-upload", "--json"]).exits(0).json()["part_size"], 95_000_000);
    world.write("back.bin", "mine").run(&JOIN).exits(2).says("--force");
    assert_eq!(world.read("back.bin"), "mine");
    world.run(&[&JOIN[..], &["--force"]].concat()).exits(0);
    world.joins_whole();
}

#[test]
fn a_repository_has_a_store_of_its_own_or_names_one() {
    let world = World::new();
    world.write("sub/données 1.local", "content");
    let below = world.at("sub");
    below.run(&["data", "split", "données 1.local", "数据/-one"]).exits(0);
    let listed = world.json(&["data", "ls"]);
    assert_eq!(listed["files"], json!([{ "key": "数据/-one", "form": "split", "size": 7, "parts": 1 }]));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.write_config("[jobs]\nstore = '../common'").write("../common/raw/a.csv", "1,2");
    assert_eq!(below.json(&["data", "ls", "raw"])["files"][0]["key"], "raw/a.csv");
}

/// No server that rclone can run allows two of a name, so a script gives the listings that Drive would.
#[test]
fn names_that_a_store_holds_twice_are_refused() {
    let world = with_a_file();
    let entry = |name: &str, is_dir| json!({ "Path": name, "Size": 1, "IsDir": is_dir });
    let (files, folders) = (
        json!([entry("part-00000", false), entry("part-00000", false)]),
        json!([entry("sets", true), entry("sets", true)]),
    );
    let answers = format!("case $* in *drive:twice) echo '{files}' ;; *drive:) echo '{folders}' ;; *) exit 3 ;; esac");
    world.script("../bin/rclone", &answers);
    world.run(&["data", "verify", "twice", "--store", "drive:"]).exits(3).says("part-00000 more than once");
    world.run(&["data", "join", "sets/big", "x", "--store", "drive:"]).exits(3).says("rclone dedupe drive:");
    world.run(&["data", "split", "drive:sets/raw", "k", "--store", "../store"]).exits(3).says("sets more than once");
}
