use tungstenite::Message;

use super::*;

#[test]
fn a_socket_without_the_token_is_closed_with_1008() {
    let chat = Chat::new(vec![]);
    let almost = format!("/ws?token={}", &TOKEN[..TOKEN.len() - 1]);
    for (path, headers) in
        [("/ws", vec![]), ("/", vec![]), (&almost, vec![]), ("/ws?token=", vec![("Authorization", "Bearer ")])]
    {
        let mut socket = Socket::open(&chat.daemon.address, path, &headers).unwrap();
        socket.post("hello");
        assert_eq!(socket.next(), json!({"type": "closed", "code": 1008}), "{path}");
    }
    assert_eq!(chat.provider.count(), 0);
    has(chat.rig.audit(), "a wrong or missing token, from 127.0.0.1");
}

#[test]
fn the_token_comes_as_a_header_a_query_or_the_pages_cookie() {
    let Chat { daemon, .. } = &Chat::new(vec![]);
    has(daemon.get("/healthz", ""), "200 OK");
    let response = daemon.get(&format!("/?token={TOKEN}"), "");
    has(&response, "HttpOnly");
    let cookie =
        response.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap().split(';').next().unwrap();
    assert!(!cookie.contains(TOKEN) && !cookie.contains(&hex::encode(TOKEN)));
    has(daemon.get("/api/state", &format!("Cookie: other=1; {cookie}\r\n")), r#""signed_in":true"#);
    Socket::open(&daemon.address, "/ws", &[("Cookie", cookie)]).unwrap().greeted();
    Socket::open(&daemon.address, "/", &[("Authorization", &format!("Bearer {TOKEN}"))]).unwrap().greeted();
}

#[test]
fn foreign_hosts_and_origins_are_refused_even_with_the_token() {
    let chat = Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"hosts": ["Pi.example.net"]})));
    let (address, path) = (&chat.daemon.address, format!("/ws?token={TOKEN}"));
    let own = format!("http://{address}");
    for (headers, accepted) in [
        (vec![("Origin", own.as_str())], true),
        (vec![("Origin", "https://pi.example.net"), ("Host", "pi.example.net")], true),
        (vec![("Origin", "https://pi.example.net")], true),
        (vec![("Origin", "http://evil.example")], false),
        (vec![("Origin", "https://pi.example.net:8123")], false),
        (vec![("Origin", "http://pi.example.net"), ("Host", "pi.example.net:8765")], false),
        (vec![("Origin", "null")], false),
        (vec![("Origin", "http://127.0.0.1:1")], false),
        (vec![("Host", "evil.example")], false),
        (vec![("Host", "localhost.evil.example"), ("Origin", "http://localhost.evil.example")], false),
    ] {
        assert_eq!(Socket::open(address, &path, &headers).err(), (!accepted).then_some(403), "{headers:?}");
    }
}

#[test]
fn with_no_token_configured_one_is_made_kept_and_not_logged() {
    let mut rig = Rig::bare();
    rig.set(json!({"auth": {"token": null}}));
    let daemon = rig.serve();
    let keys = std::fs::read_to_string(rig.home.join("keys.env")).unwrap();
    let token = keys.trim().strip_prefix("AIBOX_TOKEN=").unwrap();
    assert!(!daemon.log().contains(token) && !daemon.greeting.contains(token));
    assert_eq!(rig.holding(token), [rig.home.join("keys.env")]);
    drop(daemon);
    Socket::open(&rig.serve().address, &format!("/ws?token={token}"), &[]).unwrap().greeted();
}

#[test]
fn the_environments_token_overrides_the_configs() {
    let mut rig = Rig::bare();
    rig.environment.push(("AIBOX_TOKEN".into(), "from-the-environment".into()));
    let daemon = rig.serve();
    Socket::open(&daemon.address, "/ws?token=from-the-environment", &[]).unwrap().greeted();
    assert_eq!(Socket::open(&daemon.address, &format!("/ws?token={TOKEN}"), &[]).unwrap().next()["code"], 1008);
}

#[test]
fn a_bad_frame_gets_one_error_and_the_socket_lives_on() {
    let Chat { socket, .. } = &mut Chat::new(vec![]);
    for (frame, code, cause) in [
        (Message::text("{not json"), "bad_frame", "not valid JSON"),
        (Message::text(r#"{"type": "dance"}"#), "bad_frame", "dance"),
        (Message::text(r#"{"type": "message"}"#), "bad_frame", "content"),
        (Message::text(r#"{"type": "message", "content": " "}"#), "bad_frame", "empty"),
        (Message::text(r#"{"type": "command", "command": "/dance"}"#), "unknown_command", "/help"),
        (Message::binary(vec![1]), "too_large", "binary"),
        (Message::text(json!({"type": "message", "content": "x".repeat(1 << 20)}).to_string()), "too_large", "1 MiB"),
    ] {
        socket.inner.send(frame).unwrap();
        socket.send(json!({"type": "ping"}));
        let frames = socket.until(&["pong"]);
        assert_eq!((frames.0.len(), text(&frames.0[0]["code"])), (2, code));
        has(frames.text("error"), cause);
    }
    assert_eq!(socket.say("hello").answer(), "ok");
}

#[test]
fn the_rate_limit_spans_sockets() {
    let limit = json!({"rate_limit": {"enabled": true, "max_requests_per_minute": 2}});
    let mut chat = Chat::with(Provider::script(vec![]), |rig| _ = rig.set(limit));
    chat.socket.say("one").answer();
    chat.daemon.connect().say("two").answer();
    has(chat.socket.say("three").error("rate_limited"), "rate limit exceeded");
    chat.socket.interrupt();
    assert_eq!(chat.socket.next()["type"], "interrupt_ack");
}

#[test]
fn the_257th_socket_is_refused() {
    let chat = Chat::new(vec![]);
    let _others: Vec<Socket> = (1..256).map(|_| chat.daemon.connect()).collect();
    assert_eq!(Socket::open(&chat.daemon.address, &format!("/ws?token={TOKEN}"), &[]).unwrap().next()["code"], 1013);
}
