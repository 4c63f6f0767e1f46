//! Each promise of the open edition, behind real nginx with the config from the manual.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Command, Stdio};

use super::netns::Running;
use super::site::Site;
use super::*;

struct Exposed {
    chat: Chat,
    front: String,
    _nginx: Running,
}

fn open(rig: &mut Rig) {
    rig.set(json!({"edition": "open", "hosts": ["agent.example.net"]}));
}

fn exposed(prepare: impl FnOnce(&mut Rig)) -> Exposed {
    let mut chat = Chat::with(Provider::script(vec![]), |rig| {
        open(rig);
        prepare(rig);
    });
    let front = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let manual = include_str!("../../docs/open-edition.md");
    let location = &manual[manual.find("    location / {").unwrap()..];
    let location = location[..=location.find('}').unwrap()].replace("127.0.0.1:8765", &chat.daemon.address);
    let temporary: String =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;")).concat();
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} server {{ listen {front}; {location} }} }}"
    );
    let folder = chat.rig.folder.path().join("nginx");
    std::fs::create_dir(&folder).and_then(|()| std::fs::write(folder.join("conf"), config)).unwrap();
    let nginx = Running(
        Command::new("/usr/sbin/nginx")
            .args(["-e", "stderr", "-c", "conf", "-p"])
            .arg(folder)
            .stdin(Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_until("nginx listens", || TcpStream::connect(&front).is_ok());
    chat.socket = connect(&front, TOKEN).greeted();
    Exposed { chat, front, _nginx: nginx }
}

fn connect(front: &str, token: &str) -> Socket {
    Socket::open(
        front,
        &format!("/ws?token={token}"),
        &[("Host", "agent.example.net"), ("Origin", "https://agent.example.net")],
    )
    .unwrap()
}

#[test]
fn commands_and_files_do_not_exist_by_any_route() {
    let Exposed { chat, .. } = &mut exposed(|_| {});
    for tool in [
        "run_command",
        "process",
        "read_file",
        "write_file",
        "edit_file",
        "list_files",
        "move_file",
        "delete_file",
        "propose_plan",
    ] {
        has(chat.call(tool, json!({"command": "touch x"})), "no tool called");
        has(chat.call("call_tool", json!({"name": tool, "args": {}})), "no tool called");
        assert!(!chat.provider.last().json["tools"].to_string().contains(tool));
    }
    has(
        chat.call("memo", json!({"action": "add", "title": "w", "repeat": "every 1m", "command": "touch x"})),
        "no tool called `run_command`",
    );
    chat.provider.push(Step::call("create_subagent", json!({"task": "Run it"})));
    chat.provider.push(shell("touch x"));
    chat.socket.say("Go").answer();
    let helper =
        chat.provider.requests().into_iter().rfind(|request| request.system().starts_with("You are a helper")).unwrap();
    assert!(
        helper.tool_names().is_empty()
            && helper.results()[0].contains("no tool called")
            && chat.rig.read("x").is_none()
    );
}

#[test]
fn chat_memory_memos_and_the_calculator_remain() {
    let Exposed { chat, .. } = &mut exposed(|_| {});
    assert_eq!(chat.call("calculator", json!({"expression": "6*7"})), "42");
    has(chat.call("memory", json!({"action": "save", "content": "likes tea"})), "Saved");
    chat.socket.command("/remind in 1 second tea");
    assert_eq!(chat.notification(), "Reminder: tea");
}

#[test]
fn the_lan_stays_shut_with_no_card_even_to_a_proxy() {
    let nas = Site::at(Ipv4Addr::LOCALHOST);
    let Exposed { chat, .. } = &mut exposed(|rig| _ = rig.set(json!({"network": {"allow": ["127.0.0.1"]}})));
    has(chat.call("web", json!({"url": nas.page("/", "private")})), "never reaches the local network");
    let card = chat.attempt("set_proxy", json!({"host": "127.0.0.1", "port": nas.url.rsplit(':').next()})).card();
    chat.socket.decide(&card, true).answer();
    has(chat.result(), "is refused");
    assert!(nas.visits().is_empty());
}

#[test]
fn errors_are_generic_with_a_reference_into_the_log() {
    let Exposed { chat, front, .. } = &mut exposed(|_| {});
    chat.provider.push(Step::status(401, "account 12345 is closed"));
    let frames = chat.socket.say("hello");
    let reference = frames.error("failed").rsplit(' ').next().unwrap();
    has(chat.daemon.log().lines().find(|line| line.contains(reference)).unwrap(), "account 12345");
    let history = chat.daemon.join(&chat.socket.conversation).history();
    assert!(!format!("{frames:?}{history}").contains("12345"));
    chat.socket.say("again").answer();
    chat.provider.push(Step::status(401, "account 12345 is closed"));
    has(chat.socket.command("/compact"), "Nothing was compacted: Something went wrong");
    assert_eq!(connect(front, "wrong").next()["code"], 1008);
}

#[test]
fn it_has_no_settings_and_is_rate_limited() {
    let Exposed { chat, front, .. } = &mut exposed(|rig| _ = rig.set(json!({"rate_limit": {"enabled": true}})));
    has(chat.socket.command("/reload"), "no settings");
    for route in ["claim", "settings", "files", "backup", "restore", "api/backup"] {
        has(chat.daemon.get(&format!("/{route}?token={TOKEN}"), ""), "404");
    }
    (0..30).for_each(|_| _ = connect(front, TOKEN).say("hello").answer());
    has(chat.socket.say("hello").error("rate_limited"), "rate limit exceeded");
}

#[test]
fn it_exits_without_loopback_a_token_or_a_key() {
    let provider = Provider::script(vec![]);
    let mut rig = Rig::new(&provider.url());
    open(&mut rig);
    let refuses = |rig: &Rig, address, lack| {
        let ran = rig.run(&["serve", "--listen", address]);
        assert_eq!(ran.code, 2);
        has(ran.err, lack);
    };
    refuses(&rig, "0.0.0.0:0", "loopback");
    rig.environment.clear();
    refuses(&rig, "127.0.0.1:0", "TEST_KEY");
    refuses(rig.set(json!({"auth": {"token": null}})), "127.0.0.1:0", "a token");
}

#[test]
fn it_has_no_claim_settings_or_file_routes() {
    let Exposed { chat: Chat { daemon, rig, .. }, .. } = &exposed(|rig| rig.write("notes.txt", "private"));
    let token = format!("Authorization: Bearer {TOKEN}\r\n");
    for path in ["/api/claim", "/api/login", "/api/pair", "/api/file?name=a"] {
        has(daemon.post(path, &token, json!({"password": "a long password"})), "404 Not Found");
    }
    has(daemon.get("/api/file?path=notes.txt", &token), "404 Not Found");
    let requests = [
        json!("settings"),
        json!({"configure": {}}),
        json!({"files": {"path": ""}}),
        json!({"pair": {}}),
        json!("doctor"),
    ];
    for request in requests {
        has(daemon.post("/api", &token, request), "404 Not Found");
    }
    assert_eq!(daemon.api(json!({"memos": {}}))["json"]["total"], 0);
    assert!(!rig.home.join("sign-in.json").exists());
}
