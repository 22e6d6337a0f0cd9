//! No stream and no reply may crash the code that reads it.

use std::fs;

use serde_json::json;

use super::{
    adapter,
    capture_tests::{ending, root},
    reply,
    transcript::Transcript,
    verdict,
};
use crate::{
    model::terms::{criterion::Criterion, profile::AgentKind, spend::Usage},
    sys::{fuzz::fuzz, process::Stream},
};

const REPLIES: [&str; 5] = [
    r#"{"verdict":"fail","summary":"s","confidence":"95%","criteria":[{"id":"c1","met":true,"evidence":"e"}],"resolutions":[],"findings":[{"severity":"P1","category":"logic","path":"a.rs","line":3,"problem":"p","evidence":"e","fix":"f"}]}"#,
    r#"{"tasks":[{"id":"a","kind":"bug fix","objective":"o","acceptance":["a"],"scope":["src/**"],"depends_on":[]}],"decisions":[],"constraints":["c"]}"#,
    r#"{"summary":"s","assumptions":["a"],"blocked":{"reason":"r","needs_scope":["b"]},"meta_problems":[{"title":"t","exit_code":1}]}"#,
    r#"{"perspectives":[{"name":"a","invariant":"i","question":"q"},{"name":"b","invariant":"j","question":"r"}],"dimensions":[{"name":"n","question":"q"}]}"#,
    "Here {is} my answer:\n```json\n{\"verdict\": \"pass\", \"summary\": \"é\",\n \"criteria\": []}\n```\n",
];

#[test]
fn streams() {
    let empty = tempfile::tempdir().unwrap();
    for directory in fs::read_dir(root()).unwrap().flatten().filter(|entry| entry.path().is_dir()) {
        let kind: AgentKind = serde_json::from_value(json!(directory.file_name().to_str())).unwrap();
        let files = fs::read_dir(directory.path()).unwrap().flatten().filter(|file| file.path().is_file());
        let mut samples: Vec<Vec<u8>> = files.map(|file| fs::read(file.path()).unwrap()).collect();
        samples.sort();
        fuzz(&samples, |bytes| {
            let adapter = adapter(kind);
            let mut transcript = Transcript::default();
            let text = String::from_utf8_lossy(bytes);
            for stream in [Stream::Out, Stream::Err] {
                for line in text.split_inclusive('\n') {
                    adapter.read_line(&mut transcript, stream, line);
                }
            }
            adapter.finish(&mut transcript, &ending("1"), empty.path(), empty.path());
            transcript.usage != Usage::default()
        });
    }
}

#[test]
fn replies() {
    fuzz(&REPLIES, |bytes| {
        let Ok(value) = reply::last_json(&String::from_utf8_lossy(bytes)) else { return false };
        reply::report(&value);
        reply::problem_reports(&value);
        _ = reply::dimensions(&value);
        _ = verdict::perspectives(&value);
        let is_a_plan = reply::plan(&value).is_ok_and(|plan| plan.problems(&[]).is_empty());
        let is_an_answer = verdict::answer(&value, &Criterion::numbered(["It works"]), &[]).is_ok();
        is_a_plan || is_an_answer
    });
}
