use std::fs;

use super::*;

fn is_in_safe_mode(rig: &Rig) -> bool {
    rig.run(&["doctor"]).out.contains("Safe mode")
}

#[test]
fn a_broken_config_starts_with_the_last_good_one_and_holds_jobs_until_it_is_mended() {
    let provider = Provider::script(vec![]);
    let mut rig = Rig::new(&provider.url());
    rig.serve().stop();
    let job = rig.run(&["memo", "add", "briefing", "--at", "now", "--prompt", "Brief me", "--json"]).json();
    rig.run(&["memo", "add", "kettle", "--at", "+2s"]).ok();
    fs::write(rig.home.join("config.json"), "{\n\"modles\": {}}").unwrap();

    let daemon = rig.serve();
    let mut socket = daemon.connect();
    let frames = socket.until(&["notification"]);
    has(frames.text("notification"), "kettle");
    for said in [socket_notice(&daemon), daemon.log(), rig.run(&["doctor"]).out] {
        has(said, "Safe mode: config.json, line 2, `modles`");
    }
    assert_eq!(rig.run(&["memo", "history", text(&job["id"]), "--json"]).json(), json!([]));
    socket.say("hello").answer();
    rig.run(&["backup", rig.folder.path().join("backup").to_str().unwrap()]).ok();

    rig.set(json!({}));
    socket.command("/reload");
    wait_until("the job has run", || {
        rig.run(&["memo", "history", text(&job["id"]), "--json"]).json()[0]["status"] == "succeeded"
    });
    assert!(!is_in_safe_mode(&rig));
}

fn socket_notice(daemon: &Daemon) -> String {
    daemon.connect().until(&["info"]).text("info")
}

#[test]
fn a_broken_move_to_the_open_edition_never_serves_the_full_one() {
    let rig = Rig::bare();
    rig.serve().stop();
    fs::write(rig.home.join("config.json"), r#"{"edition": "opne"}"#).unwrap();
    assert_eq!(rig.run(&["serve", "--listen", "127.0.0.1:0"]).code, 2);
}

#[test]
fn five_crashes_start_it_but_not_stops_or_power_cuts() {
    let rig = Rig::bare();
    let crash = |times| (0..times).for_each(|_| drop(rig.serve()));
    crash(4);
    let daemon = rig.serve();
    assert!(!is_in_safe_mode(&rig));
    drop(daemon);
    let daemon = rig.serve();
    has(socket_notice(&daemon), "crashed or was killed 5 times");
    assert!(is_in_safe_mode(&rig));
    daemon.stop();

    crash(5);
    let mut run: Value = serde_json::from_slice(&fs::read(rig.home.join("running")).unwrap()).unwrap();
    assert_eq!(run["crashes_before"], 4);
    run["boot"] = "an earlier one".into();
    fs::write(rig.home.join("running"), run.to_string()).unwrap();
    let _daemon = rig.serve();
    assert!(!is_in_safe_mode(&rig));
}
