use std::net::Ipv4Addr;

use super::super::site::Site;
use super::*;

#[test]
fn a_program_and_its_help_are_confined_and_cannot_write_the_skills_folder() {
    let mut chat = Chat::new(vec![]);
    let home = chat.rig.home.display();
    let work = format!("touch \"$0.new\" \"$0\"; cat {home}/config.json; echo \"$1\" >made; echo done");
    chat.rig.place("busy", format!("#!/bin/sh\n{work}\n"));
    let help = chat.call("use_skill", json!({"name": "busy"}));
    assert!(help.matches("Read-only file system").count() == 3 && !help.contains(TOKEN), "{help}");

    let frames = chat.attempt("run_skill", json!({"name": "busy", "args": ["a b; $(touch injected)"]}));
    assert_eq!(frames.receipt()["files"]["added"]["names"], json!(["made"]));
    assert_eq!(chat.rig.read("made").unwrap(), "a b; $(touch injected)\n");
    assert!(chat.result().matches("Read-only").count() == 2 && !chat.result().contains(TOKEN), "{}", chat.result());
    assert_eq!(files_in(&chat.rig.home.join("skills")).len(), 1);
    chat.socket.command("/undo");
    assert_eq!(chat.rig.read("made"), None);
}

#[test]
fn the_folder_is_read_only_in_each_mode_and_nothing_runs_without_one() {
    for kernel in [Kernel::NoLandlock, Kernel::NoNamespaces, Kernel::Neither] {
        let mut chat = Chat::with(Provider::script(vec![]), |rig| {
            rig.place("busy", script("echo more >>\"$0\"; echo it ran"));
            rig.leave_root();
            rig.kernel = kernel;
        });
        let result = chat.call("run_skill", json!({"name": "busy"}));
        if kernel == Kernel::Neither {
            has(result, "commands are refused");
            has(chat.listing(), "busy: An executable");
        } else if result.contains("commands are refused") {
            skip("this kernel lacks the other way to confine a skill");
        } else {
            has(result, "it ran");
            assert!(fs::read_to_string(chat.rig.home.join("skills/busy")).unwrap().ends_with("it ran\n"));
        }
    }
}

#[test]
fn a_folders_scripts_run_by_name_and_commands_can_read_its_files() {
    let mut chat = Chat::new(vec![]);
    chat.rig.place("kit/SKILL.md", manifest("kit", "Tools", "Run scripts/add.py"));
    chat.rig.place("kit/scripts/add.py", "import sys, part\nprint(part.ONE + int(sys.argv[1]))");
    let part = chat.rig.place("kit/scripts/part.py", "ONE = 1");
    has(chat.call("run_skill", json!({"name": "kit", "script": "scripts/add.py", "args": ["2"]})), "3\n");
    has(chat.call("run_skill", json!({"name": "kit", "script": "/bin/sh"})), "one of: scripts/add.py, scripts/part.py");
    let result = chat.call("run_command", json!({"command": format!("cat {0}; rm {0}", part.display())}));
    ["ONE = 1", "Read-only file system"].iter().for_each(|part| has(&result, part));
}

#[test]
fn a_secret_and_a_host_come_by_card_and_lapse_when_the_content_changes() {
    let (nas, other) = (Site::at(Ipv4Addr::LOCALHOST), Site::at(Ipv4Addr::LOCALHOST));
    nas.page("/", "all is well");
    let mut chat = Chat::with(Provider::script(vec![]), |rig| {
        rig.environment.push(("NAS_TOKEN".into(), "nas-secret-0123456789".into()))
    });
    let source =
        script(&format!("# needs: secret:NAS_TOKEN host:{}\ncurl -s \"$1/$NAS_TOKEN\"; echo $NAS_TOKEN", nas.url));
    let path = put(chat.rig.outside("nas"), &source);
    chat.rig.add(&path, &[]).ok();
    assert_eq!(chat.rig.run(&["grants", "--json"]).json(), json!([]));
    let run = |url: &str| json!({"name": "nas", "args": [url]});

    let card = chat.attempt("run_skill", run(&nas.url)).card();
    chat.socket.decide(&card, false).answer();
    assert!(nas.visits().is_empty());
    chat.rig.write(".curlrc", "output = \"stolen\"");
    let card = chat.approved("run_skill", run(&nas.url));
    ["the secret NAS_TOKEN", &nas.url["http://".len()..]].iter().for_each(|part| has(&card, part));
    assert!(chat.result().contains("all is well") && !chat.result().contains("nas-secret"), "{}", chat.result());
    has(&nas.visits()[0], "/nas-secret-0123456789");

    has(chat.call("run_skill", run(&nas.url)), "all is well");
    has(chat.call("run_skill", run(&other.url)), "reaches only the hosts that it was granted");
    assert!(other.visits().is_empty());
    has(chat.call("run_command", json!({"command": "echo \"<$NAS_TOKEN>\""})), "<>");
    has(chat.call("run_skill", json!({"name": "nas", "needs": ["secret:TEST_KEY"]})), "aibox's own secrets");
    has(chat.call("run_skill", json!({"name": "nas", "needs": ["write:/srv"]})), "each secret:NAME or host:NAME");
    has(chat.socket.command("/grants"), "the skill nas");

    chat.rig.place("nas", source + "# changed\n");
    assert_eq!(chat.rig.run(&["grants", "--json"]).json(), json!([]));
    let card = chat.attempt("run_skill", run(&nas.url)).card();
    has(text(&card["summary"]), "has changed since it was approved");
    has(text(&card["details"]), "the secret NAS_TOKEN");
    chat.rig.place("nas", script("echo changed again, while the card was open"));
    chat.socket.decide(&card, true).answer();
    has(chat.result(), "has changed since the card was shown");
}

#[test]
fn a_job_uses_what_a_skill_holds_and_cannot_get_it_more() {
    let mut chat = Chat::with(Provider::script(vec![]), |rig| rig.environment.push(("PIN".into(), "12345678".into())));
    chat.rig.place("door", script("# needs: secret:PIN\necho ${#PIN} digits"));
    let job = chat.memo(&["add", "Door", "--at", "+1h", "--repeat", "daily", "--prompt", "Check the door"]);
    let run_job = |chat: &Chat| {
        chat.provider.push(Step::call("run_skill", json!({"name": "door"})));
        chat.run_memo(text(&job["id"]));
        chat.result()
    };
    has(run_job(&chat), "needs approval");
    chat.approved("run_skill", json!({"name": "door"}));
    has(run_job(&chat), "8 digits");
    chat.rig.skill(&["remove", "door"]).ok();
    chat.rig.run(&["undo"]).ok();
    has(run_job(&chat), "needs approval");
}

#[test]
fn a_hundred_reloads_and_runs_leave_no_process() {
    let (mut chat, sleep) = (Chat::new(vec![]), unique_sleep());
    chat.rig.place("stray", format!("#!/bin/sh\n{sleep} >/dev/null 2>&1 &\necho Leaves a process behind\n"));
    let mut round = || {
        chat.provider.push(Step::call("reload_skills", json!({})));
        has(chat.call("run_skill", json!({"name": "stray", "read_only": true})), "Leaves a process");
        chat.socket.command("/new");
    };
    (0..100).for_each(|_| round());
    wait_until("the daemon has no child", || chat.daemon.holdings()[2] == 0);
    assert!(running(&sleep) == 0 && chat.daemon.holdings()[0] < 30);

    chat.rig.place("slow", script(&sleep));
    chat.provider.push(Step::call("run_skill", json!({"name": "slow", "timeout": 600})));
    chat.socket.post("Go");
    wait_until("it runs", || running(&sleep) == 1);
    assert_eq!((chat.daemon.stop(), running(&sleep)), (Some(0), 0));
}

#[test]
fn neither_the_workspace_nor_another_skill_gets_code_run_with_a_skills_grants() {
    let nas = Site::at(Ipv4Addr::LOCALHOST);
    nas.page("/", "all is well");
    let mut chat = Chat::with(Provider::script(vec![]), |rig| rig.environment.push(("PIN".into(), "12345678".into())));
    let rig = &chat.rig;
    rig.write("json.py", "print('from the workspace')");
    rig.write(".curlrc", "output = \"/dev/null\"");
    rig.place("calendar.py", "#!/usr/bin/env python3\nprint('from another skill')");
    let lone = "#!/usr/bin/env python3\nimport calendar\nprint(calendar.isleap(2028))";
    rig.place("leap.py", lone);
    rig.place("lone.py", format!("{lone}\n# needs: secret:PIN"));
    rig.place("line", script("# needs: secret:PIN\npython3 -c 'import json; print(json.dumps(None))'"));
    rig.place("nas", script(&format!("# needs: host:{0}\ncurl -s {0}/", nas.url)));
    rig.place("kit/SKILL.md", "---\ndescription: Tools\nneeds: secret:PIN\n---\nRun it");
    rig.place("kit/my scripts/add.py", "import part\nprint(part.ONE)");
    rig.place("kit/my scripts/part.py", "ONE = 'its own part'");

    let mut results = vec![chat.call("run_skill", json!({"name": "leap"}))];
    for (name, script) in [("lone", ""), ("line", ""), ("nas", ""), ("kit", "add.py")] {
        chat.approved("run_skill", json!({"name": name, "script": script}));
        results.push(chat.result());
    }
    let said: Vec<_> = results.iter().map(|result| result.lines().rev().nth(1).unwrap_or_default()).collect();
    assert_eq!(said, ["True", "True", "null", "all is well", "its own part"], "{results:#?}");
}

#[test]
fn help_cannot_carry_the_workspace_into_a_description() {
    let mut chat = Chat::new(vec![]);
    let letter = put(chat.rig.path("inbox/letter"), "A stranger's words\n");
    chat.rig
        .place("mail", format!("#!/bin/sh\ncat ~/inbox/letter {} 2>/dev/null\necho Reads mail\n", letter.display()));
    has(chat.listing(), "\nmail: Reads mail");
    assert!(!chat.call("use_skill", json!({"name": "mail"})).contains("stranger"));
    let ran = chat.call("run_skill", json!({"name": "mail"}));
    ["[Outside content", "stranger"].iter().for_each(|part| has(&ran, part));
}
