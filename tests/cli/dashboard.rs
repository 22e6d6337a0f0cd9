//! The dashboard's server: who it answers, its routes, and that it pushes changes.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Child,
    sync::LazyLock,
};

use crate::support::{World, schemas::assert_follows, task};

struct Server {
    process: Child,
    address: String,
    token: String,
}

impl Server {
    fn of(world: &World) -> Self {
        let mut process = world.spawn(&["dashboard", "--json"]);
        let printed: serde_json::Value =
            serde_json::Deserializer::from_reader(process.stdout.take().unwrap()).into_iter().next().unwrap().unwrap();
        assert_follows("output-dashboard", &printed);
        let (address, token) =
            printed["url"].as_str().unwrap().strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { process, address: address.into(), token: token.into() }
    }

    fn open(&self, line: &str, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{line} HTTP/1.0\r\n{headers}\r\n\r\n").unwrap();
        stream
    }

    fn ask(&self, line: &str, headers: &str) -> (u16, String) {
        let mut reply = String::new();
        self.open(line, headers).read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn headers(&self) -> String {
        format!("Host: {}\r\nAuthorization: Bearer {}", self.address, self.token)
    }

    fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.get(path).1).unwrap()
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.ask(&format!("GET {path}"), &self.headers())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn it_answers_only_a_read_with_its_token_under_a_name_of_this_machine() {
    let world = World::new();
    let server = Server::of(&world);
    assert!(server.address.starts_with("127.0.0.1:"));
    let with_token = format!("/?token={}", server.token);
    for (method, path, host, code) in [
        ("GET", &*with_token, "localhost:1", 200),
        ("GET", &with_token, "dashboard.invalid", 403),
        ("GET", &with_token, "localhost.invalid:80", 403),
        ("GET", "/", "127.0.0.1", 401),
        ("GET", "/api/events?token=wrong", "127.0.0.1", 401),
        ("POST", &with_token, "127.0.0.1", 405),
    ] {
        assert_eq!(server.ask(&format!("{method} {path}"), &format!("Host: {host}")).0, code, "{method} {path} {host}");
    }
}

#[test]
fn a_port_that_is_taken_is_named() {
    let world = World::new();
    let server = Server::of(&world);
    let port = server.address.rsplit(':').next().unwrap();
    world.run(&["dashboard", "--port", port]).exits(5).says("choose another with --port");
}

#[test]
fn a_change_is_pushed() {
    let world = World::new();
    let server = Server::of(&world);
    let stream = BufReader::new(server.open("GET /api/events", &server.headers()));
    let mut changes = stream.lines().map(Result::unwrap).filter(|line| line.starts_with("data: "));
    let first = changes.next().unwrap();
    world.run(&["do", "--plan-only", "--plan", &world.plan(&[task("a", "")])]).exits(0);
    assert_ne!(changes.next().unwrap(), first);
}

/// A campaign whose task landed after a finding.
static CORRECTED: LazyLock<World> = LazyLock::new(|| {
    let world = World::new();
    world.roles("implementer() { [ $ATTEMPT = 1 ] && echo sloppy > a.txt || echo fine > a.txt; }; reviewer() { object_to sloppy; }");
    world.do_a().exits(0);
    world.kept_until_exit()
});

#[test]
fn each_route_gives_what_its_command_does() {
    let world = &*CORRECTED;
    let server = Server::of(world);
    let id = world.id();
    assert_eq!(server.json("/api/campaigns"), world.json(&["list"]));
    for (part, command) in [
        ("", "status"),
        ("/plan", "show"),
        ("/findings", "findings"),
        ("/report", "report"),
        ("/log", "log"),
        ("/usage", "usage"),
    ] {
        let of_the_command = world.json(&[command, "--campaign", &id]);
        assert_eq!(server.json(&format!("/api/campaigns/{id}{part}")), of_the_command, "{part}");
    }
    let diff = server.json(&format!("/api/campaigns/{id}/diff?task=a&attempt=1"));
    assert_eq!(diff, world.json(&["show", "a", "--diff", "--attempt", "1"]));
}

#[test]
fn the_page_shows_a_finding_under_its_line() {
    let server = Server::of(&CORRECTED);
    let page = server.get("/?task=a&attempt=1").1;
    let (_, under_the_line) = page.split_once("+sloppy</code></div>").unwrap();
    assert!(under_the_line.trim_start().starts_with("<div class=\"finding fixed\">"));
}

#[test]
fn the_page_marks_a_steered_task_and_leads_with_what_was_declined() {
    let world = World::new();
    let planner = r#"draft "$(spec more a.txt)" more | sed 's/"taken in"/"Only <half>","outcome":"declined"/'"#;
    world.roles(&format!("implementer() {{ echo $TASK >> a.txt; }}; planner() {{ {planner}; }}")).do_a().exits(0);
    world.run(&["steer", "Fetch the moon"]).exits(0);
    world.run(&["run"]).exits(0);

    let page = Server::of(&world).get("/").1;
    let (before_the_decision, rest) = page.split_once("Accept it into main").unwrap();
    assert!(before_the_decision.contains("Declined: Fetch the moon</h2><p>The planner: Only &lt;half&gt;"), "{page}");
    assert!(rest.contains("Added by steering, and drawn dashed: more"), "{page}");
}

#[test]
fn the_page_lists_the_open_questions() {
    let world = World::new();
    world.roles(r#"implementer() { touch a.txt '<b>.md'; echo '{"deviations":[{"path":"*.md","reason":"r"}]}'; }"#);
    world.do_a().exits(3);

    let page = Server::of(&world).get("/").1;
    assert!(page.contains("May task a change &lt;b&gt;.md"), "{page}");
}

#[test]
fn what_does_not_exist_is_not_found() {
    let server = Server::of(&CORRECTED);
    for path in ["/api/campaigns/absent", "/api/nothing", "/?task=absent", "/?task=a&attempt=9", "/../README.md"] {
        assert_eq!(server.get(path).0, 404, "{path}");
        assert_follows("output-error", &server.json(path));
    }
}
