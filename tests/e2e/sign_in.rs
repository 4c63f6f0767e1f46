//! Claiming a box, and the ways in afterwards.

use std::process::Command;

use super::*;

const PASSWORD: &str = "correct horse battery";

fn password(text: &str) -> Value {
    json!({"password": text})
}

#[track_caller]
fn cookie(response: &str) -> String {
    let line =
        response.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap_or_else(|| panic!("{response}"));
    format!("Cookie: {}\r\n", line.split(';').next().unwrap())
}

fn is_signed_in(daemon: &Daemon, cookie: &str) -> bool {
    daemon.post("/api", cookie, json!("usage")).contains("200 OK")
}

fn claimed(rig: &Rig) -> (Daemon, String) {
    let daemon = rig.serve();
    let cookie = cookie(&daemon.post(&format!("/api/claim?token={TOKEN}"), "", password(PASSWORD)));
    (daemon, cookie)
}

fn code(rig: &Rig) -> Value {
    json!({"code": rig.run(&["pair"]).ok().trim().split("#pair=").nth(1).unwrap()})
}

#[test]
fn a_box_is_claimed_once_and_only_with_its_link() {
    let rig = Rig::bare();
    let code = code(&rig);
    let daemon = rig.serve();
    has(daemon.get("/api/state", ""), "needs_link");
    has(daemon.post("/api/claim", "", password(PASSWORD)), "403 Forbidden");
    has(daemon.post("/api/login", "", password("")), "401 Unauthorized");
    let linked = cookie(&daemon.post("/api/pair", "", code.clone()));
    has(daemon.post("/api/pair", "", code.clone()), "has been used");
    has(daemon.post("/api/claim", &linked, password("short")), "at least 8");
    let owner = cookie(&daemon.post("/api/claim", &linked, password(PASSWORD)));
    has(daemon.post("/api/claim", &owner, password("another password")), "403 Forbidden");

    drop(daemon);
    let daemon = rig.serve();
    assert!(is_signed_in(&daemon, &owner));
    assert!(is_signed_in(&daemon, &cookie(&daemon.post("/api/login", "", password(PASSWORD)))));
    for secret in [PASSWORD, owner.trim().rsplit('=').next().unwrap(), text(&code["code"])] {
        assert!(rig.holding(secret).is_empty() && !daemon.log().contains(secret));
    }
}

#[test]
fn a_code_lapses_after_ten_minutes() {
    let rig = Rig::bare();
    let (code, path) = (code(&rig), rig.home.join("sign-in.json"));
    let mut register: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    register["codes"][0]["made"] = (register["codes"][0]["made"].as_i64().unwrap() - 600).into();
    std::fs::write(path, register.to_string()).unwrap();
    has(rig.serve().post("/api/pair", "", code), "401 Unauthorized");
}

/// An appliance that booted `seconds` ago, by a time namespace.
fn appliance(seconds: i64) -> Option<Rig> {
    let mut rig = Rig::bare();
    let uptime: i64 = std::fs::read_to_string("/proc/uptime").unwrap().split('.').next().unwrap().parse().unwrap();
    let shift = format!("unshare --time --boottime={}", seconds - uptime);
    if !Command::new("sh").args(["-c", &format!("{shift} true")]).status().unwrap().success() {
        skip("the appliance's claim, since no time namespace can be made");
        return None;
    }
    let script = rig.folder.path().join("shifted");
    let make = format!("printf '#!/bin/sh\\nexec {shift} {} \"$@\"' >$0; chmod +x $0", rig.binary.display());
    assert!(Command::new("sh").args(["-c", &make]).arg(&script).status().unwrap().success());
    rig.binary = script;
    rig.environment.push(("AIBOX_APPLIANCE".into(), "1".into()));
    Some(rig)
}

#[test]
fn an_appliance_is_claimed_from_its_own_network_in_its_first_half_hour() {
    let (Some(fresh), Some(late)) = (appliance(25 * 60), appliance(31 * 60)) else { return };
    let daemon = late.serve();
    has(daemon.get("/api/state", ""), "needs_power_cycle");
    has(daemon.post("/api/claim", "", password(PASSWORD)), "403 Forbidden");

    let (daemon, relayed) = (fresh.serve(), "X-Forwarded-For: 203.0.113.9\r\n");
    has(daemon.get("/api/state", relayed), "needs_own_network");
    has(daemon.post("/api/claim", relayed, password(PASSWORD)), "403 Forbidden");
    has(daemon.post("/api/claim", "Origin: http://evil.example\r\n", password(PASSWORD)), "403 Forbidden");
    assert!(is_signed_in(&daemon, &cookie(&daemon.post("/api/claim", "", password(PASSWORD)))));
    has(daemon.post("/api/claim", "", password("another password")), "403 Forbidden");
}

#[test]
fn every_route_with_anything_private_checks_who_asks() {
    let rig = Rig::bare();
    rig.write("notes.txt", "private");
    let (daemon, owner) = claimed(&rig);
    let routes = [("POST", "/api"), ("GET", "/api/file?path=notes.txt"), ("POST", "/api/file?name=a")];
    for (method, path) in routes {
        has(daemon.http(method, path, &owner, b"\"settings\""), "200 OK");
        for stranger in ["", "Cookie: aibox=\r\n", "Cookie: aibox=0123\r\n", "Authorization: Bearer x\r\n"] {
            has(daemon.http(method, path, stranger, b"\"settings\""), "401 Unauthorized");
        }
        has(daemon.http(method, path, &format!("{owner}Origin: http://127.0.0.1:1\r\n"), b""), "403 Forbidden");
    }
    for local_only in [json!("reset_password"), json!({"exec": {"command": "true", "read_only": true}})] {
        has(daemon.post("/api", &owner, local_only), "404 Not Found");
    }
}

#[test]
fn a_new_password_signs_other_devices_out_and_ends_their_sockets() {
    let rig = Rig::bare();
    let (daemon, owner) = claimed(&rig);
    let other = cookie(&daemon.post("/api/pair", "", code(&rig)));
    let mut socket = Socket::open(&daemon.address, "/ws", &[("Cookie", other[8..].trim())]).unwrap().greeted();
    let change = |old| daemon.post("/api", &owner, json!({"change_password": {"old": old, "new": "another password"}}));
    has(change("not it"), "the password is wrong");
    has(change(PASSWORD), "200 OK");
    assert_eq!(socket.until(&["closed"]).last()["code"], 1008);
    assert_eq!([&owner, &other].map(|cookie| is_signed_in(&daemon, cookie)), [true, false]);
    has(daemon.post("/api/login", "", password(PASSWORD)), "401 Unauthorized");
}

#[test]
fn a_cookie_from_the_token_lapses_with_the_token() {
    let mut rig = Rig::bare();
    let daemon = rig.serve();
    let cookie = cookie(&daemon.get(&format!("/?token={TOKEN}"), ""));
    assert!(is_signed_in(&daemon, &cookie));
    drop(daemon);
    assert!(!is_signed_in(&rig.set(json!({"auth": {"token": "another-token"}})).serve(), &cookie));
}

#[test]
fn guessing_is_cut_off() {
    let rig = Rig::bare();
    let daemon = rig.serve();
    (0..10).for_each(|_| has(daemon.post("/api/login", "", password("guess")), "401 Unauthorized"));
    has(daemon.post("/api/login", "", password("guess")), "429 Too Many Requests");
}

#[test]
fn a_damaged_register_lets_nobody_claim_until_it_is_reset() {
    let mut rig = Rig::bare();
    rig.environment.push(("AIBOX_APPLIANCE".into(), "1".into()));
    let (_, owner) = claimed(&rig);
    std::fs::write(rig.home.join("sign-in.json"), "{\"passw").unwrap();
    let daemon = rig.serve();
    has(daemon.post("/api/claim", "", password(PASSWORD)), "aibox reset-password");
    has(rig.run(&["reset-password"]).ok(), "unclaimed");
    assert!(!is_signed_in(&daemon, &owner));
    has(daemon.get(&format!("/api/state?token={TOKEN}"), ""), r#""claim":"open""#);
}

#[test]
fn https_serves_with_the_owners_certificate_and_takes_up_a_renewed_one() {
    let mut rig = Rig::bare();
    let (certificate, key) = (rig.home.join("certificate.pem"), rig.home.join("key.pem"));
    rig.set(json!({"tls": {"certificate": certificate, "key": key}}));
    has(rig.run(&["serve"]).err, "certificate.pem");
    let issue = || {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=box -addext subjectAltName=IP:127.0.0.1";
        let made = Command::new("openssl")
            .args(request.split(' '))
            .arg("-out")
            .arg(&certificate)
            .arg("-keyout")
            .arg(&key)
            .output();
        assert!(made.unwrap().status.success());
    };
    issue();
    let daemon = rig.serve();
    has(daemon.get("/", ""), &format!("location: https://{}/", daemon.address));
    for _ in ["first", "renewed"] {
        let link = format!("https://{}/?token={TOKEN}", daemon.address);
        let fetched =
            Command::new("curl").args(["-si", "--noproxy", "*", &link, "--cacert"]).arg(&certificate).output();
        has(String::from_utf8_lossy(&fetched.unwrap().stdout), "SameSite=Strict; Secure");
        issue();
    }
}
