//! Drives the release binary from outside, against an instant scripted model, and prints a table.
//! `scripts/bench` runs it on the static build. A word on the command line picks the sections with it.

#[path = "../tests/support/mcp.rs"]
mod mcp;
#[path = "../tests/support/provider.rs"]
mod provider;
#[path = "../tests/support/rig.rs"]
mod rig;

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;
use provider::{Provider, Step};
use rig::{Daemon, Rig, Socket, running, unique_sleep, wait_until};
use serde_json::json;

const SECTIONS: &[(&str, fn())] = &[
    ("start", start),
    ("idle", idle),
    ("turns", turns),
    ("interrupt", interrupt),
    ("commands", commands),
    ("checkpoints", checkpoints),
    ("memories", memories),
    ("memos", memos),
    ("skills", skills),
    ("mcp", mcp),
    ("backup", backup),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("| what | measured | target |\n|---|---|---|");
    SECTIONS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
        .for_each(|(_, section)| section());
}

/// A figure without a target is there to compare with the one before it.
fn row(what: &str, measured: f64, unit: &str, target: impl Into<Option<f64>>) {
    let target =
        target.into().map(|target| format!("{target} {unit}{}", if measured > target { " (missed)" } else { "" }));
    println!(
        "| {what} | {measured:.*} {unit} | {} |",
        if measured < 100.0 { 1 } else { 0 },
        target.unwrap_or_default()
    );
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

fn percentile(samples: impl Iterator<Item = f64>, percent: usize) -> f64 {
    let mut samples: Vec<f64> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() * percent / 100]
}

fn cpu(daemon: &Daemon) -> f64 {
    Duration::from(clock_gettime(clock_getcpuclockid(Pid::from_raw(daemon.pid() as i32)).unwrap()).unwrap())
        .as_secs_f64()
        * 1e3
}

fn children_cpu() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    [usage.user_time(), usage.system_time()]
        .iter()
        .map(|time| time.tv_sec() as f64 * 1e3 + time.tv_usec() as f64 / 1e3)
        .sum()
}

fn mib(daemon: &Daemon, name: &str) -> f64 {
    daemon.figure("status", name) as f64 / 1024.0
}

fn written(daemon: &Daemon) -> f64 {
    daemon.figure("io", "write_bytes") as f64
}

/// A home that has been used once, so that first-run work is not measured.
fn used_home() -> (Provider, Rig) {
    let provider = Provider::script(vec![]);
    let mut rig = Rig::new(&provider.url());
    rig.set(json!({"budget": {"tokens_per_day": null}})).run(&["ask", "hello"]).ok();
    (provider, rig)
}

fn until_ready(rig: &Rig) -> f64 {
    let start = |_| {
        let mut daemon = None;
        let took = milliseconds(|| _ = daemon.insert(rig.serve()).get("/healthz", ""));
        daemon.map(Daemon::stop);
        took
    };
    percentile((0..30).map(start), 50)
}

fn skills() {
    let (provider, rig) = used_home();
    let measure = || {
        let before = children_cpu();
        (0..30).for_each(|_| _ = rig.run(&["ask", "hello"]).ok());
        [(children_cpu() - before) / 30.0, provider.last().raw.len() as f64 / 1024.0, until_ready(&rig)]
    };
    let without = measure();
    let (about, body) =
        ("Use it for one kind of task. ".repeat(10), "Run `ls | wc -l`, then say what it means.\n".repeat(200));
    for number in 0..200 {
        let folder = rig.home.join(format!("skills/skill-{number}"));
        let text = format!("---\ndescription: {about}\n---\n{body}");
        fs::create_dir(&folder).and_then(|()| fs::write(folder.join("SKILL.md"), text)).unwrap();
    }
    let with = measure();
    row("added by 200 skills to the first request", with[1] - without[1], "KiB", 2.5);
    row("to the start", with[2] - without[2], "ms", 10.0);
    row("to a one-shot \"hello\", CPU", with[0] - without[0], "ms", 10.0);
}

fn start() {
    let (provider, rig) = used_home();
    row("binary", fs::metadata(&rig.binary).unwrap().len() as f64 / 1e6, "MB", 12.0);
    row("first request for \"hello\"", provider.last().raw.len() as f64 / 1e3, "kB", 8.0);
    row("start until it answers, median", until_ready(&rig), "ms", 4.0);
    let before = children_cpu();
    (0..30).for_each(|_| _ = rig.run(&["ask", "hello"]).ok());
    row("one-shot \"hello\", CPU", (children_cpu() - before) / 30.0, "ms", 5.0);
}

/// Wake-ups and bytes written in one minute, once its worker threads have left.
fn quiet_minute(daemon: &Daemon) -> (f64, f64) {
    wait_until("it is at rest", || daemon.holdings()[1] == 1);
    let (switches, bytes) = (daemon.figure("status", "voluntary_ctxt_switches"), written(daemon));
    std::thread::sleep(Duration::from_secs(60));
    ((daemon.figure("status", "voluntary_ctxt_switches") - switches) as f64, written(daemon) - bytes)
}

fn idle() {
    let (_provider, rig) = used_home();
    let daemon = rig.serve();
    let (wake_ups, bytes) = quiet_minute(&daemon);
    row("idle RSS", mib(&daemon, "VmRSS"), "MiB", 6.0);
    row("idle RSS, anonymous part", mib(&daemon, "RssAnon"), "MiB", 1.5);
    row("idle wake-ups", wake_ups, "a minute", 6.0);
    row("idle writes", bytes, "bytes a minute", 0.0);
}

fn turns() {
    let (provider, rig) = used_home();
    provider.forget();
    let daemon = rig.serve();
    let mut socket = daemon.connect();
    let (cpu_before, bytes_before, calls_before) = (cpu(&daemon), written(&daemon), provider.count());
    let wall = percentile(
        (0..200).map(|turn| milliseconds(|| _ = socket.say(&format!("hello, this is message {turn}")).answer())),
        50,
    );
    row("a plain turn, median of 200", wall, "ms", 5.0);
    row("a plain turn, CPU", (cpu(&daemon) - cpu_before) / 200.0, "ms", 1.0);
    row("a plain turn, written", (written(&daemon) - bytes_before) / 200e3, "kB", 16.0);
    row("a plain turn, model calls", (provider.count() - calls_before) as f64 / 200.0, "calls", 1.0);
    row("peak RSS over those turns", mib(&daemon, "VmHWM"), "MiB", 7.0);
}

fn interrupt() {
    let (provider, rig) = used_home();
    let daemon = rig.serve();
    let (mut socket, sleep) = (daemon.connect(), unique_sleep());
    let command = |line: String| Step::call("run_command", json!({"command": line, "timeout": 600}));
    let cases: [(&str, &dyn Fn() -> Step, usize); 3] = [
        ("a stalled request", &Step::stall, 0),
        ("a command", &|| command(sleep.clone()), 1),
        ("a command that ignores SIGTERM", &|| command(format!("trap '' TERM; {sleep}")), 1),
    ];
    for (what, step, processes) in cases {
        let latency = |_| {
            let asked = provider.count();
            provider.push(step());
            socket.post("go");
            wait_until("it is under way", || provider.count() > asked && running(&sleep) == processes);
            milliseconds(|| {
                socket.interrupt();
                socket.rest().error("interrupted");
            })
        };
        row(&format!("interrupting {what}, worst of 20"), percentile((0..20).map(latency), 99), "ms", 200.0);
    }
}

/// From sending the message until the answer, for a turn with one call.
fn time_call(provider: &Provider, socket: &mut Socket, tool: &str, arguments: serde_json::Value) -> f64 {
    provider.push(Step::call(tool, arguments));
    let took = milliseconds(|| assert_eq!(socket.say("go").receipt()["failures"], 0));
    socket.command("/new");
    took
}

fn commands() {
    for who in ["as this user", "as an ordinary user"].into_iter().take(1 + usize::from(rig::is_root())) {
        let (provider, mut rig) = used_home();
        if who == "as an ordinary user" {
            rig.leave_root();
        }
        let daemon = rig.serve();
        let mut socket = daemon.connect();
        let mut median = |tool, arguments: serde_json::Value| {
            percentile((0..200).map(|_| time_call(&provider, &mut socket, tool, arguments.clone())), 50)
        };
        let added = median("run_command", json!({"command": "true", "read_only": true}))
            - median("get_current_time", json!({}));
        let bare = percentile(
            (0..200).map(|_| milliseconds(|| _ = Command::new("bash").args(["-c", "true"]).env_clear().status())),
            50,
        );
        row(&format!("added to a command by the sandbox, {who}, median"), added - bare, "ms", 5.0);
    }
    let (provider, rig) = used_home();
    let daemon = rig.serve();
    let mut socket = daemon.connect();
    time_call(&provider, &mut socket, "run_command", json!({"command": "seq 10"}));
    daemon.reset_peak();
    let before = mib(&daemon, "VmRSS");
    time_call(&provider, &mut socket, "run_command", json!({"command": "yes | head -c 200000000"}));
    row("RSS added by 200 MB of output", mib(&daemon, "VmHWM") - before, "MiB", 2.0);
}

/// A writing call takes two checkpoints; a read-only one takes none, and does all else the same.
fn checkpoints() {
    for count in [10_000, 100_000] {
        let rig = Rig::bare();
        (0..count).for_each(|number| {
            rig.write(&format!("{}/{}/file-{number}", number % 20, number % (count / 50)), number.to_string())
        });
        let daemon = rig.serve();
        let first = milliseconds(|| _ = rig.exec("true").ok());
        let cost = |arguments: &[&str]| {
            let before = written(&daemon);
            (
                percentile((0..20).map(|_| milliseconds(|| _ = rig.run(arguments).ok())), 50),
                (written(&daemon) - before) / 20.0,
            )
        };
        let ((with, with_bytes), (without, without_bytes)) =
            (cost(&["exec", "true"]), cost(&["exec", "--read-only", "true"]));
        let target = |figure: f64| (count == 10_000).then_some(figure);
        row(&format!("the first checkpoint of {count} files"), first, "ms", None);
        row(&format!("a checkpoint of {count} unchanged files"), (with - without) / 2.0, "ms", target(100.0));
        row("  written by the two around one call", (with_bytes - without_bytes) / 1024.0, "KiB", target(8.0));
        row("  peak RSS", mib(&daemon, "VmHWM"), "MiB", None);
    }
}

/// `count` words, common ones far more often than rare ones, as in real text.
fn words(random: &mut fastrand::Rng, count: usize) -> String {
    const SYLLABLES: [&str; 16] =
        ["ba", "co", "di", "fu", "ga", "hi", "jo", "ku", "la", "mi", "no", "pu", "ra", "si", "to", "vu"];
    let mut word = || {
        format!("{:x}", 16 + 50_000f64.powf(random.f64()) as u32)
            .chars()
            .map(|digit| SYLLABLES[digit.to_digit(16).unwrap() as usize])
            .collect::<String>()
    };
    (0..count).map(|_| word()).collect::<Vec<_>>().join(" ")
}

fn memories_file(rig: &Rig, random: &mut fastrand::Rng, count: usize) -> String {
    let file = rig.folder.path().join("memories.jsonl");
    let line = |number: usize| format!("{}\n", json!({"content": words(random, 8 + number % 30)}));
    fs::write(&file, (0..count).map(line).collect::<String>()).unwrap();
    file.to_str().unwrap().to_owned()
}

fn backup() {
    for count in [10_000, 100_000] {
        let (mut rig, mut random) = (Rig::bare(), fastrand::Rng::with_seed(1));
        rig.run(&["memory", "import", &memories_file(&rig, &mut random, count)]).ok();
        (0..count / 10).for_each(|number| rig.write(&format!("{}/{number}", number % 50), words(&mut random, 1500)));
        let (folder, daemon) = (rig.folder.path().to_owned(), rig.serve());
        let (archive, before) = (folder.join("backup").to_str().unwrap().to_owned(), cpu(&daemon));
        rig.run(&["backup", &archive]).ok();
        row(&format!("a backup of {count} memories and {} files, CPU", count / 10), cpu(&daemon) - before, "ms", None);
        row("  its size", fs::metadata(&archive).unwrap().len() as f64 / 1e6, "MB", None);
        row("  peak RSS", mib(&daemon, "VmHWM"), "MiB", None);
        daemon.stop();
        let before = children_cpu();
        rig.run(&["restore", &archive]).ok();
        row("  restoring it, CPU", children_cpu() - before, "ms", None);
        if count == 10_000 {
            let daemon = rig.set(json!({"backup": {"folder": folder}})).serve();
            wait_until("it is made", || {
                fs::read_to_string(rig.home.join("backups.json")).is_ok_and(|it| it.contains('['))
            });
            let (wake_ups, bytes) = quiet_minute(&daemon);
            row("idle wake-ups with nightly backups", wake_ups, "a minute", 0.0);
            row("idle writes with them", bytes, "bytes a minute", 0.0);
        }
    }
}

fn memories() {
    let ((provider, rig), mut random) = (used_home(), fastrand::Rng::with_seed(1));
    let file = memories_file(&rig, &mut random, 100_000);
    provider.forget();
    let daemon = rig.serve();
    row("importing 100,000 memories", milliseconds(|| _ = rig.run(&["memory", "import", &file]).ok()) / 1e3, "s", None);
    let mut socket = daemon.connect();
    let search = |number: usize| {
        let command = format!("/search {}", words(&mut random, 3 + number % 8));
        milliseconds(|| _ = socket.command(&command))
    };
    row("a search among them, p95 of 300", percentile((0..300).map(search), 95), "ms", 10.0);
    let mut written_by = |number: usize, tool: &str, arguments: serde_json::Value| {
        if number.is_multiple_of(10) {
            // Putting one conversation away and making the next one's file are not part of a save.
            socket.command("/new");
            socket.say("hello").answer();
        }
        let before = written(&daemon);
        provider.push(Step::call(tool, arguments));
        socket.say("remember").answer();
        (written(&daemon) - before) / 1024.0
    };
    let turn = percentile((0..100).map(|number| written_by(number, "get_current_time", json!({}))), 0);
    let saves: Vec<f64> = (0..5000)
        .map(|number| written_by(number, "memory", json!({"action": "save", "content": words(&mut random, 20)})) - turn)
        .collect();
    row("written by a turn whose call saves nothing, the least", turn, "KiB", None);
    row("added to that by saving a memory, mean of 5,000", saves.iter().sum::<f64>() / 5000.0, "KiB", 128.0);
    row("  the most", saves.iter().copied().fold(0.0, f64::max), "KiB", 128.0);
    row("peak RSS over all that", mib(&daemon, "VmHWM"), "MiB", 16.0);
}

fn memos() {
    let (_provider, rig) = used_home();
    let daemon = rig.serve();
    let mut socket = daemon.connect();
    let add = |number: usize| {
        milliseconds(|| rig::has(socket.command(&format!("/remind in {} minutes item", 60 + number)), "next"))
    };
    row("adding each of 10,000 memos, median", percentile((0..10_000).map(add), 50), "ms", None);
    row("listing them", milliseconds(|| _ = socket.command("/memos")), "ms", None);
    drop(socket);
    let (wake_ups, bytes) = quiet_minute(&daemon);
    row("idle wake-ups with them", wake_ups, "a minute", 0.0);
    row("idle writes with them", bytes, "bytes a minute", 0.0);
}

/// Ten servers of twenty tools, each tool with a risk of its own.
fn mcp() {
    let (provider, mut rig) = used_home();
    let (request, start) = (provider.last().raw.len(), until_ready(&rig));
    let names = || (0..20).map(|number| format!("tool_{number}"));
    let server = mcp::Scripted::new(
        json!({"tools": Vec::from_iter(names().map(|name| mcp::tool(&name, &"Does. ".repeat(40))))}),
    );
    let risks: serde_json::Value = names().map(|name| (name, "low")).collect();
    let entry = server.program(json!({"description": "Twenty tools for the benchmark", "tools": risks}));
    let servers: serde_json::Value = (0..10).map(|number| (format!("server{number}"), entry.clone())).collect();
    rig.set(json!({"mcpServers": servers})).run(&["ask", "hello"]).ok();
    row("200 MCP tools: added to the first request", (provider.last().raw.len() - request) as f64, "bytes", 1536.0);
    row("200 MCP tools: added to start-up", until_ready(&rig) - start, "ms", 10.0);
}
