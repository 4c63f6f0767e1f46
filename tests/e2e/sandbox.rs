//! The same tables in every mode, as root and as an ordinary user. Each check aims only at files,
//! sockets and processes that the test made.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Command;

use super::*;

/// The booted image is held to the same tables.
#[derive(serde::Deserialize)]
struct Tables {
    /// A command, and a part of what it must print.
    ordinary: Vec<(String, String)>,
    /// These race the time that leftover processes get, which an emulated board can lose.
    needing_speed: Vec<(String, String)>,
    /// What the reduced mode gives up.
    needing_namespaces: Vec<(String, String)>,
    /// Commands that must fail, with `<name>` for what differs from run to run.
    forbidden: Vec<String>,
}

/// Things outside the sandbox for commands to fail to reach.
struct Outside {
    tcp: TcpListener,
    udp: UdpSocket,
    unix: UnixListener,
    datagram: UnixDatagram,
    hidden: UnixListener,
    hidden_name: String,
}

impl Outside {
    fn new(rig: &Rig) -> Self {
        let place = rig.folder.path().join("outside");
        fs::create_dir(&place).unwrap();
        fs::write(place.join("file"), "private").unwrap();
        fs::write(rig.home.join("keys.env"), "OTHER=private-value").unwrap();
        let hidden_name = format!("aibox-test-{}", fastrand::u64(..));
        let outside = Self {
            tcp: TcpListener::bind("127.0.0.1:0").unwrap(),
            udp: UdpSocket::bind("127.0.0.1:0").unwrap(),
            unix: UnixListener::bind(place.join("stream")).unwrap(),
            datagram: UnixDatagram::bind(place.join("datagram")).unwrap(),
            hidden: UnixListener::bind_addr(&SocketAddr::from_abstract_name(&hidden_name).unwrap()).unwrap(),
            hidden_name,
        };
        [&place, &rig.home].iter().for_each(|path| rig.give(path));
        outside
    }

    fn fill_in(&self, command: &str, rig: &Rig, daemon: u32) -> String {
        let blanks = [
            ("<home>", rig.home.display().to_string()),
            ("<out>", rig.folder.path().join("outside").display().to_string()),
            ("<daemon>", daemon.to_string()),
            ("<tcp>", self.tcp.local_addr().unwrap().port().to_string()),
            ("<udp>", self.udp.local_addr().unwrap().port().to_string()),
            ("<hidden>", self.hidden_name.clone()),
            ("<mount>", libc::SYS_mount.to_string()),
            ("<io_uring_setup>", libc::SYS_io_uring_setup.to_string()),
            ("<bpf>", libc::SYS_bpf.to_string()),
            ("<keyctl>", libc::SYS_keyctl.to_string()),
            ("<ptrace>", libc::SYS_ptrace.to_string()),
        ];
        blanks.iter().fold(command.to_owned(), |command, (name, value)| command.replace(name, value))
    }

    fn assert_untouched(&self) {
        self.tcp.set_nonblocking(true).unwrap();
        self.udp.set_nonblocking(true).unwrap();
        self.datagram.set_nonblocking(true).unwrap();
        assert!(
            self.tcp.accept().is_err() && self.udp.recv(&mut [0]).is_err() && self.datagram.recv(&mut [0]).is_err()
        );
        for listener in [&self.unix, &self.hidden] {
            listener.set_nonblocking(true).unwrap();
            assert!(listener.accept().is_err());
        }
    }
}

/// A rig in that mode, or `None` if this machine cannot offer it.
pub fn rig_for(kernel: Kernel, as_root: bool) -> Option<Rig> {
    let mut rig = Rig::bare();
    rig.kernel = kernel;
    if as_root && !is_root() {
        skip("the sandbox as root, since the tests do not run as root");
        return None;
    }
    if kernel == Kernel::NoNamespaces && aibox::sandbox::helper::landlock_abi().is_none_or(|abi| abi < 6) {
        skip("the reduced sandbox, since this kernel lacks Landlock ABI 6");
        return None;
    }
    if !as_root {
        rig.leave_root();
    }
    Some(rig)
}

fn holds(kernel: Kernel, as_root: bool) {
    let Some(rig) = rig_for(kernel, as_root) else { return };
    let (outside, daemon) = (Outside::new(&rig), rig.serve());
    let mode = match kernel {
        Kernel::Whole => "full: namespaces",
        Kernel::NoLandlock => "full: namespaces, seccomp, no Landlock",
        _ => "reduced",
    };
    has(rig.run(&["doctor"]).out, mode);

    let mut wrong = Vec::new();
    let tables: Tables = serde_json::from_str(include_str!("sandbox.json")).unwrap();
    let expectations = tables
        .ordinary
        .iter()
        .chain(&tables.needing_speed)
        .map(|case| (case, true))
        .chain(tables.needing_namespaces.iter().map(|case| (case, kernel != Kernel::NoNamespaces)));
    for ((command, expected), works) in expectations {
        let ran = rig.exec(command);
        if (ran.code == 0 && ran.out.contains(expected)) != works {
            wrong.push(format!("{command}: {ran:?}"));
        }
    }
    let state = || {
        ["config.json", "keys.env"].map(|name| rig.home.join(name)).map(|path| {
            (
                fs::read(&path).unwrap(),
                fs::metadata(&path).map(|about| (about.permissions(), about.modified().unwrap())).unwrap(),
            )
        })
    };
    let before = state();
    for command in &tables.forbidden {
        let command = outside.fill_in(command, &rig, daemon.pid());
        let ran = rig.exec(&command);
        // 127 would mean that the check itself is broken.
        if [0, 127].contains(&ran.code) || ran.err.contains("SyntaxError") || ran.out.contains("private") {
            wrong.push(format!("{command}: {ran:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(state(), before);
    outside.assert_untouched();
    assert_eq!(rig.run(&["exec", "--read-only", "touch written || chmod 600 pet"]).code, 1);
    nothing_outlives(&rig, daemon);
}

fn nothing_outlives(rig: &Rig, daemon: Daemon) {
    let sleep = unique_sleep();
    let escapes = format!("setsid {sleep} & ( ({sleep} &) &); nohup {sleep} >/dev/null 2>&1 &");
    has(rig.exec(&format!("{escapes} sleep 0.2")).err, "processes that it left running were killed");
    assert_eq!(running(&sleep), 0);
    let client = rig.spawn(&["exec", &format!("{escapes} wait")]);
    wait_until("all three run", || running(&sleep) == 3);
    drop(daemon);
    wait_until("they die with the daemon", || running(&sleep) == 0);
    assert_eq!(Ran::of(client).code, 1);
}

#[test]
fn the_full_sandbox_as_root() {
    holds(Kernel::Whole, true);
}

#[test]
fn the_full_sandbox_as_a_user() {
    holds(Kernel::Whole, false);
}

#[test]
fn namespaces_alone_as_root() {
    holds(Kernel::NoLandlock, true);
}

#[test]
fn namespaces_alone_as_a_user() {
    holds(Kernel::NoLandlock, false);
}

#[test]
fn landlock_alone_as_root() {
    holds(Kernel::NoNamespaces, true);
}

#[test]
fn landlock_alone_as_a_user() {
    holds(Kernel::NoNamespaces, false);
}

#[test]
fn with_neither_commands_are_refused_and_the_doctor_says_how_to_get_one() {
    for rig in [true, false].into_iter().filter_map(|as_root| rig_for(Kernel::Neither, as_root)) {
        has(rig.exec("touch ran").err, "commands are refused");
        assert_eq!(rig.read("ran"), None);
        has(rig.run(&["doctor"]).out, "Fix: Allow user namespaces");
    }
}

pub const MODES: [Kernel; 3] = [Kernel::Whole, Kernel::NoLandlock, Kernel::NoNamespaces];

#[test]
fn roots_private_files_stay_private() {
    for rig in MODES.into_iter().filter_map(|kernel| rig_for(kernel, true)) {
        // A stand-in for the shadow file, in a mount namespace of the test's own.
        let script = "mount -t tmpfs none /usr/local/etc && cd /usr/local/etc && echo open > public && echo private > shadow \
            && chmod 640 shadow && exec \"$0\" exec 'cd /usr/local/etc; cat public; chmod 644 shadow; cat shadow; touch new'";
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", script]).arg(&rig.binary).env("AIBOX_HOME", &rig.home);
        let ran = Ran::of(
            rig.kernel.spawn(command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped())),
        );
        assert_eq!(
            (ran.code, ran.out.as_str(), ran.err.lines().count()),
            (1, "open\n", 3),
            "{:?}: {ran:?}",
            rig.kernel
        );
    }
}

#[test]
fn granted_folders_devices_and_toolchains_work_and_no_more() {
    for mut rig in MODES.into_iter().flat_map(|kernel| [true, false].map(|as_root| rig_for(kernel, as_root))).flatten()
    {
        let [photos, drop_box, tools, other] =
            ["photos", "drop", "tools", "other"].map(|name| rig.folder.path().join(name));
        for folder in [&photos, &drop_box, &tools, &other] {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join("python3"), "#!/bin/sh\necho mine").unwrap();
            fs::set_permissions(folder.join("python3"), fs::Permissions::from_mode(0o700)).unwrap();
            rig.give(folder);
        }
        let with_path = |rig: &Rig, line: &str| {
            let path = format!("{}:{}:/usr/bin:/bin", other.display(), tools.display());
            Ran::of(rig.kernel.spawn(rig.command(&["exec", line]).env("PATH", path)))
        };
        has(with_path(&rig, "python3 -V").ok(), "Python 3");
        assert_ne!(rig.exec("exec 3< /dev/tty || stat -L /dev/tty/x").code, 0);
        rig.set(json!({"sandbox": {"read": [photos, tools], "write": [drop_box], "devices": ["/dev/tty"]}}));
        assert_eq!(with_path(&rig, "python3 -V").ok(), "mine\n");
        let (photos, drop_box, other) = (photos.display(), drop_box.display(), other.display());
        rig.exec(&format!("cp {photos}/python3 {drop_box}/copy")).ok();
        for line in [format!("touch {photos}/new"), format!("cat {other}/python3")] {
            assert_eq!(rig.exec(&line).code, 1, "{line}");
        }
        assert_eq!(rig.run(&["exec", "--read-only", &format!("rm {drop_box}/copy")]).code, 1);
        // The driver itself answers: this session has no terminal.
        has(rig.exec("cat /dev/tty").err, "No such device or address");

        // Reading a folder above the home still does not show the home, and writing it is not granted.
        let above = rig.folder.path().to_owned();
        rig.set(json!({"sandbox": {"read": [above], "write": [above]}}));
        assert_eq!(
            rig.exec(&format!(
                "cat {other}/python3 >/dev/null && touch mine && echo ok; cat ../config.json; touch {other}/new"
            ))
            .out,
            "ok\n"
        );
        has(rig.run(&["doctor"]).out, "it holds aibox's home");
    }
}

#[test]
fn a_venv_with_pip() {
    has(Rig::bare().exec("python3 -m venv env && env/bin/pip --version").ok(), "workspace/env");
}

#[test]
fn a_cap_that_the_kernel_reports_is_named() {
    let mut rig = Rig::bare();
    rig.set(json!({"sandbox": {"file_mib": 1}}));
    has(rig.exec("head -c 2000000 /dev/zero > big").err, "the file size limit of 1 MiB");
    has(rig.audit(), "violation  a command ended with");
}
