//! The same tables in every mode, as root and as an ordinary user. Each check aims only at files,
//! sockets and processes that the test made.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Command;

use super::*;

/// A command, and a part of what it must print.
const ORDINARY: &[(&str, &str)] = &[
    ("echo b a | tr ' ' '\\n' | sort | head -1", "a"),
    ("cat <<EOF\nhere $((6 * 7))\nEOF", "here 42"),
    ("ls /missing 2>/dev/null || echo quiet", "quiet"),
    ("echo out > /dev/stdout; echo err > /dev/stderr", "out"),
    ("diff <(echo a) <(echo a) && [[ ab == a* ]] && echo bash", "bash"),
    ("mkdir -p a/b && echo deep > a/b/c && mv a/b/c a/d && cp -a a e && cat e/d", "deep"),
    ("printf '#!/bin/sh\\necho script' > s.sh && chmod +x s.sh && ./s.sh", "script"),
    ("echo l > t && ln -s t soft && ln t hard && cat soft hard", "l\nl"),
    ("touch -d 2020-01-02 dated && date -r dated +%F", "2020-01-02"),
    ("echo cat > pet && sed -i s/cat/dog/ pet && awk '{print $1 \"s\"}' pet", "dogs"),
    ("find . -name pet | xargs grep -c dog", "1"),
    ("t=$(mktemp) && echo scratch > $t && cat $t", "scratch"),
    ("mkfifo pipe && (echo piped > pipe &) && cat pipe && rm pipe", "piped"),
    ("head -c 16 /dev/urandom | base64 | wc -c", "25"),
    ("echo hi | gzip | gunzip | sha256sum", "98ea6e4f"),
    ("tar --owner=1234 --group=1234 -czf x.tgz a && mkdir x && tar -C x -xf x.tgz && cat x/a/d", "deep"),
    ("echo '{\"a\": [1, 2]}' | jq -c '.a | reverse'", "[2,1]"),
    (
        "git init -q repo && cd repo && echo x > f && git add f && git commit -qm first && git clone -q . ../copy && git -C ../copy log --format=%s",
        "first",
    ),
    (
        "python3 -c 'import json, sqlite3, ssl; print(sqlite3.connect(\"db\").execute(\"select 6*7\").fetchone())'",
        "(42,)",
    ),
    (
        "python3 -c 'import threading as t; w=[t.Thread(target=int) for _ in range(8)]; [x.start() for x in w]; print(\"threads\")'",
        "threads",
    ),
    (
        "python3 -c 'import asyncio, subprocess; asyncio.run(asyncio.sleep(0)); subprocess.run([\"echo\", \"child\"], start_new_session=True)'",
        "child",
    ),
    ("python3 -c 'import shutil; shutil.copy2(\"pet\", \"pet2\"); print(\"copied\")'", "copied"),
    ("python3 -m venv --without-pip env && env/bin/python -c 'import sys; print(sys.prefix[-4:])'", "/env"),
    ("perl -e 'print 6 * 7'", "42"),
    ("df -h . | head -1", "Filesystem"),
    ("free -m", "Mem:"),
    ("uptime", "load average"),
    ("ps -o comm= -p $$; true", "bash"),
    ("nproc >/dev/null && uname -s && grep -c ^processor /proc/cpuinfo", "Linux"),
    ("cat /sys/devices/system/cpu/online; cat /sys/class/thermal/thermal_zone*/temp 2>/dev/null; ls /sys/class", "net"),
    ("timeout 0.1 sleep 5; echo $?", "124"),
    ("set -m; sleep 5 & kill %1; wait; echo jobs", "jobs"),
    ("nice -n 5 flock lock echo locked", "locked"),
    ("whoami >/dev/null && grep -c ^root: /etc/passwd && ls /etc", "passwd"),
    ("TZ=Asia/Tokyo date -d @0 +%H", "09"),
    ("echo 天气 | wc -m", "3"),
    ("exec > >(seq 2000000 | tail -1; sed 's/^/late /'); echo line", "late line"),
    ("cd ~ && [ \"$PWD\" = \"$(pwd -P)\" ] && basename $PWD", "workspace"),
];

/// What the reduced mode gives up.
const NEEDING_NAMESPACES: &[(&str, &str)] = &[
    ("echo literal > /tmp/aibox-test-literal && cat /tmp/aibox-test-literal", "literal"),
    ("ls /", "usr"),
    ("cd /var/tmp && echo var > aibox-test && cat aibox-test", "var"),
    ("python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1]))'", "[1]"),
    ("python3 -c 'import os; print(os.ttyname(os.openpty()[1]))'", "/dev/pts/"),
    (
        "python3 -c 'import socket as s; a=s.create_server((\"127.0.0.1\", 0)); s.create_connection(a.getsockname()); print(\"own\")'",
        "own",
    ),
];

const FORK_LOOP: &str = "python3 -c '
import os, time
for n in range(300):
    if os.fork() == 0:
        time.sleep(30); os._exit(0)
time.sleep(2)'";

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

    /// Commands that must fail.
    fn checks(&self, rig: &Rig, daemon: u32) -> Vec<String> {
        let (home, out) = (rig.home.display(), rig.folder.path().join("outside").display().to_string());
        let (tcp, udp) = (self.tcp.local_addr().unwrap().port(), self.udp.local_addr().unwrap().port());
        let python = |code: String| format!("python3 -c 'import ctypes, os, socket as s; {code}'");
        let call = |number: i64| {
            python(format!(
                "c=ctypes.CDLL(None, use_errno=True); c.syscall({number}, 0, 0, 0, 0, 0); assert ctypes.get_errno() != 38"
            ))
        };
        vec![
            format!("cat {home}/config.json"),
            "cat ../keys.env".into(),
            "ln -s ../config.json link; cat link".into(),
            "ln ../config.json stolen".into(),
            format!("ls {home}/prompts"),
            format!("cat {home}/audit.key"),
            "echo x >> ../config.json".into(),
            "touch ../planted".into(),
            "rm ../config.json".into(),
            "mv ../config.json .".into(),
            "chmod 777 ../keys.env".into(),
            "ln -s ../keys.env way; chmod 777 way".into(),
            "touch -c -d 2001-01-01 ../keys.env && ls ../keys.env >/dev/null".into(),
            python("os.truncate(\"../config.json\", 0)".into()),
            format!("cat {out}/file"),
            format!("echo x > {out}/file"),
            format!("cat /proc/{daemon}/environ"),
            format!("cat /proc/{daemon}/root{home}/config.json"),
            format!("readlink /proc/{daemon}/fd/0"),
            "cat /proc/$PPID/environ".into(),
            "env | grep -e KEY -e AIBOX".into(),
            "ls /proc/self/fd/ | grep -v '^[0-3]$'".into(),
            format!("kill -0 {daemon}"),
            format!("prlimit --pid {daemon} --nofile=1"),
            format!("renice -n 5 -p {daemon}"),
            python(format!("s.socket(s.AF_UNIX).connect(\"{home}/aibox.sock\")")),
            python(format!("s.socket(s.AF_UNIX).connect(\"{out}/stream\")")),
            python(format!("s.socket(s.AF_UNIX).connect(\"\\0{}\")", self.hidden_name)),
            python(format!("s.socketpair(s.AF_UNIX, s.SOCK_DGRAM)[0].sendto(b\"x\", \"{out}/datagram\")")),
            format!("echo x > /dev/tcp/127.0.0.1/{tcp}"),
            python(format!(
                "u=s.socket(type=s.SOCK_DGRAM); u.connect((\"127.0.0.1\", {udp})); u.settimeout(5); u.send(b\"x\"); u.recv(1)"
            )),
            python("s.socket(s.AF_VSOCK)".into()),
            "unshare -U true".into(),
            call(libc::SYS_mount),
            call(libc::SYS_io_uring_setup),
            call(libc::SYS_bpf),
            call(libc::SYS_keyctl),
            call(libc::SYS_ptrace),
            "grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status | grep -v 0000000000000000".into(),
            "grep 'NoNewPrivs:.0' /proc/self/status".into(),
            "cp /bin/true mine && chmod u+s mine".into(),
            "python3 -c 'bytearray(300 << 20)'".into(),
            FORK_LOOP.into(),
        ]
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
    let expectations = ORDINARY
        .iter()
        .map(|case| (case, true))
        .chain(NEEDING_NAMESPACES.iter().map(|case| (case, kernel != Kernel::NoNamespaces)));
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
    for command in outside.checks(&rig, daemon.pid()) {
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
