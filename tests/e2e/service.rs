//! Life under a service manager.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use super::*;

fn supervised(steps: Vec<Step>) -> (Chat, UnixDatagram) {
    let mut manager = None;
    let chat = Chat::with(Provider::script(steps), |rig| {
        let path = rig.folder.path().join("notify");
        manager = Some(UnixDatagram::bind(&path).unwrap());
        rig.environment
            .extend([("NOTIFY_SOCKET".into(), path.display().to_string()), ("WATCHDOG_USEC".into(), "300000".into())]);
    });
    (chat, manager.unwrap())
}

fn hear(manager: &UnixDatagram, patience: Duration) -> Option<String> {
    let mut bytes = [0; 512];
    manager.set_read_timeout(Some(patience)).unwrap();
    rig::despite_signals(|| manager.recv(&mut bytes))
        .ok()
        .map(|length| String::from_utf8_lossy(&bytes[..length]).into_owned())
}

#[test]
fn the_watchdog_is_fed_until_the_store_hangs() {
    let (chat, manager) = supervised(vec![]);
    has(hear(&manager, PATIENCE).unwrap(), "READY=1\nSTATUS=Serving http://");
    (0..3).for_each(|_| has(hear(&manager, PATIENCE).unwrap(), "WATCHDOG=1"));

    // Reading a FIFO blocks, as a dying card does.
    let journal = chat.rig.home.join("conversations/closed/0123456789ab");
    std::fs::create_dir_all(journal.parent().unwrap()).unwrap();
    nix::unistd::mkfifo(&journal, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let _stuck =
        Socket::open(&chat.daemon.address, &format!("/ws?token={TOKEN}&conversation=0123456789ab"), &[]).unwrap();
    wait_until("the pings stop", || hear(&manager, Duration::from_secs(1)).is_none());
    has(chat.daemon.get("/healthz", ""), "200 OK");
}

#[test]
fn sigterm_ends_the_turn_and_its_command_cleanly() {
    let sleep = unique_sleep();
    let mut chat = Chat::new(vec![shell(&sleep)]);
    chat.socket.post("Go");
    wait_until("it runs", || running(&sleep) == 1);
    assert_eq!((chat.daemon.stop(), running(&sleep)), (Some(0), 0));
    chat.socket.rest().error("shutdown");
    assert_eq!(chat.socket.next(), json!({"type": "closed", "code": 1001}));
    assert!(files_in(&chat.rig.home.join("conversations/open")).is_empty());
}
