use std::process::Command;

use super::*;

fn try_everything(server: Value) {
    let mut chat = chat_with(json!({"all": server}));
    has(chat.rig.run(&["mcp", "test", "all"]).ok(), "all works: MCP 2025-11-25");
    has(chat.call("find_tool", json!({"name": "all__*"})), "all__get-sum: ");
    has(chat.call("find_tool", json!({"name": "all__get-sum"})), r#""a":{"type":"number""#);

    let card = chat.attempt("call_tool", json!({"name": "all__get-sum", "args": {"a": "2", "b": 40}})).card();
    chat.socket.decide(&card, true).answer();
    has(chat.result(), "is 42");

    chat.rig.run(&["mcp", "trust", "all"]).ok();
    has(chat.call("all__echo", json!({"message": "你好\nthere"})), "Echo: 你好\nthere");
    has(chat.call("all__get-tiny-image", json!({})), "[image that cannot be shown: image/png]");
    has(chat.call("all__get-structured-content", json!({"location": "Chicago"})), "temperature");
    has(chat.call("all__get-resource-links", json!({"count": 1})), "[link: ");
    has(chat.call("all__get-resource-reference", json!({})), "[resource: demo://");
    has(chat.call("all__trigger-long-running-operation", json!({"duration": 0.2, "steps": 2})), "completed");
    let wrong = chat.attempt("all__echo", json!({}));
    assert_eq!(wrong.of("tool_finished")[0]["ok"], false);
    assert_eq!(chat.attempt("all__toggle-simulated-logging", json!({})).card()["risk"], "high");
}

#[test]
fn server_everything_works_over_stdio() {
    let Some(program) = installed("node_modules/.bin/mcp-server-everything") else { return };
    try_everything(json!({"command": program}));
}

#[test]
fn server_everything_works_over_http() {
    let Some(folder) = installed(EVERYTHING) else { return };
    let server = Listening::start(
        Command::new("node").arg(fixture("on-loopback.mjs")).arg(folder.join("transports/streamableHttp.js")),
    );
    try_everything(json!({"type": "http", "url": server.url}));
}

#[test]
fn mcp_server_time_works_in_the_current_revision() {
    let Some(program) = installed("venv/bin/mcp-server-time") else { return };
    let mut chat = chat_with(json!({"time": {"command": program, "args": ["--local-timezone", "UTC"], "risk": "low"}}));
    has(chat.rig.run(&["mcp", "test", "time"]).ok(), "time works: MCP 2026-07-28, 2 tools");
    let noon = json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"});
    has(chat.call("time__convert_time", noon), "T21:00:00+09:00");
    has(chat.call("time__get_current_time", json!({"timezone": "Mars/Base"})), "Mars/Base");
}

#[test]
fn the_python_sdk_accepts_the_current_revisions_headers() {
    let Some(python) = installed("venv/bin/python") else { return };
    let server = Listening::start(Command::new(python).arg(fixture("current.py")));
    let mut chat = chat_with(json!({"s": {"url": server.url, "risk": "low"}}));
    has(chat.rig.run(&["mcp", "test", "s"]).ok(), "MCP 2026-07-28");
    for city in ["Oslo", "北京", " a\r\nB: c", "=?base64?QQ==?="] {
        has(chat.call("s__greet", json!({"city": city})), &format!("Hello, {city}"));
    }
}
