//! How each kind of agent is found, started and accounted for. Scripts stand in for the programs.

use serde_json::{Value, json};

use crate::support::{GATE, World, task};

/// A world with no profile of its own, where these programs are on PATH.
fn with_programs(config: &str, programs: &[(&str, &str)]) -> World {
    let world = World::new();
    world.write(".autopilot/config.toml", format!("{config}\n{GATE}")).commit("Use other agents");
    programs.iter().for_each(|(name, body)| _ = world.script(&format!("../bin/{name}"), body));
    world
}

fn cast(world: &World) -> Value {
    world
        .run(&["do", "--yes", "--plan-only", "--skip-critic", "no model", "--plan", &world.plan(&[task("a", "")])])
        .exits(0);
    world.json(&["show"])["policy"]["agents"].clone()
}

#[test]
fn gemini_and_opencode_are_used_only_without_claude_and_codex() {
    let others = [("gemini", ""), ("opencode", ""), ("aider", "")];
    for (codex, expected) in
        [("echo Logged in using ChatGPT", ["codex", "codex"]), ("echo Not logged in", ["gemini", "opencode"])]
    {
        let agents = cast(&with_programs("", &[&others[..], &[("codex", codex)]].concat()));
        assert_eq!(["implementer", "reviewer"].map(|role| agents[role]["name"].clone()), expected);
    }
}

#[test]
fn a_chosen_or_stored_login_wins_over_a_key() {
    let key = |source: &str| json!({ "route": "api_key", "source": source });
    let subscription = json!({ "route": "subscription" });
    let google = (".gemini/settings.json", r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#);
    let stored = (".local/share/opencode/auth.json", r#"{"openai": {"type": "oauth"}}"#);
    for (kind, model, (file, text), expected) in [
        ("gemini", "gemini-2.5-pro", stored, key("$GEMINI_API_KEY")),
        ("gemini", "gemini-2.5-pro", google, subscription.clone()),
        ("opencode", "openai/gpt-5", google, key("$OPENAI_API_KEY")),
        ("opencode", "openai/gpt-5", stored, subscription),
        ("opencode", "ollama/qwen3-coder", stored, json!({ "route": "unknown" })),
        ("aider", "bedrock/nova", stored, json!({ "route": "provider", "name": "Amazon Bedrock" })),
    ] {
        let world = with_programs(&format!("[profiles.own]\nkind = {kind:?}\nmodel = {model:?}"), &[(kind, "")]);
        world.write(&format!("../home/{file}"), text);
        let world = world.with_env("GEMINI_API_KEY", "dummy-key").with_env("OPENAI_API_KEY", "dummy-key");
        assert_eq!(cast(&world)["implementer"]["billing"], expected, "{kind} {model}");
    }
}

/// Reads its prompt from the file that its last argument ends with, and speaks as jcode's documentation says.
const JCODE: &str = r#"
for last; do :; done
echo "$* key=$OPENAI_API_KEY other=$DEPLOY_TOKEN" >"$WORLD/started-$AUTOPILOT_ROLE"
reply=$(sh "$WORLD/agent.sh" <"${last#*: }" | sed 's/"/\\"/g')
echo '{"type":"start","provider":"OpenAI","model":"gpt-5"}'
echo '{"type":"tokens","input":1200,"output":50,"cache_read_input":200}'
printf '{"type":"done","text":"%s"}\n' "$reply"
"#;

#[test]
fn jcode_gets_a_prompt_too_long_for_an_argument_and_only_its_own_keys() {
    let world = with_programs("[roles]\ndefault = \"jcode\"", &[("jcode", JCODE)]);
    let world = world.with_env("OPENAI_API_KEY", "dummy-key").with_env("DEPLOY_TOKEN", "dummy-token");
    world.roles("implementer() { yes 'A line that makes the diff long' | head -n 4500 >a.txt; }");

    world.do_a().exits(0);

    assert!(world.prompt("reviewer-a-1").len() > 128 << 10);
    for (role, can_write) in [("implementer", true), ("reviewer", false)] {
        let started = world.read(format!("../started-{role}"));
        assert!(started.ends_with(" key=dummy-key other=\n"), "{started}");
        assert_eq!(started.contains("bash,write"), can_write, "{started}");
    }
    let (spend, runs) = (&world.status()["campaign"]["spend"], world.calls().len());
    assert_eq!([&spend["requests"], &spend["input_tokens"]], [runs, runs * 1000]);
}

#[test]
fn a_command_reports_its_usage_anywhere_and_a_fault_only_in_its_file() {
    let world = World::new();
    let reply = json!({
        "fault": { "kind": "login", "message": "The key has expired" },
        "usage": { "requests": 2, "input_tokens": 100, "cached_tokens": 20, "output_tokens": 5, "cost_usd": 0.25 },
    });
    world.roles(&format!("implementer() {{ echo '{reply}' >\"$AUTOPILOT_OUTPUT_FILE\"; }}"));

    world.do_a().exits(5).says("The key has expired");
    let status = world.status();
    assert_eq!(status["campaign"]["blocker"]["fault"]["kind"], "login");
    assert_eq!(status["tasks"][0]["attempts"], 0);

    world.roles(&format!("implementer() {{ echo a >a.txt; echo '{reply}'; }}"));
    world.run(&["run"]).exits(0);
    let spend = &world.status()["campaign"]["spend"];
    let totals = ["requests", "input_tokens", "cached_tokens", "output_tokens", "cost_usd"].map(|key| &spend[key]);
    assert_eq!(json!(totals), json!([4, 200, 40, 10, 0.5]));
}

#[test]
fn retry_notices_do_not_hold_off_the_idle_timeout() {
    let retrying = r#"[ "$1" != auth ] || exit 0
        while sleep 0.05; do echo '{"type":"system","subtype":"api_retry","attempt":1}'; done"#;
    let world = with_programs("[budget]\nretries = 0\nidle_timeout = '500ms'", &[("claude", retrying)]);
    world.do_a().exits(5);
    assert!(world.json(&["log"]).to_string().contains("of silence"));
}

#[test]
fn a_providers_key_in_a_copied_file_is_named_before_approval() {
    let world = World::new();
    world
        .write("env.local", "ANTHROPIC_API_KEY=dummy-value\n")
        .configure(&format!("{GATE}[workspace]\ncopy = ['env.local']"));
    world.run(&["do", "Write"]).exits(3).says("env.local sets ANTHROPIC_API_KEY").omits("dummy-value");
}
