use std::net::Ipv4Addr;
use std::process::Command;

use super::site::{Site, online, with_etc};
use super::*;

/// Lists one tiny wheel on `index`, and serves it from `files`.
fn package_index(folder: &std::path::Path, index: &Site, files: &Site) {
    let script = "import zipfile as z; w = z.ZipFile('w.whl', 'w'); w.writestr('tiny.py', '')
for n, t in dict(METADATA='Metadata-Version: 2.1\\nName: tiny\\nVersion: 1', WHEEL='Wheel-Version: 1.0\\nTag: py3-none-any', RECORD='').items(): w.writestr('tiny-1.dist-info/' + n, t)
w.close()";
    assert!(Command::new("python3").args(["-c", script]).current_dir(folder).status().unwrap().success());
    let wheel = files.respond("/tiny-1-py3-none-any.whl", "200 OK", std::fs::read(folder.join("w.whl")).unwrap());
    index.page("/simple/tiny/", &format!("<a href='{wheel}'>tiny</a>"));
}

#[test]
fn the_systems_package_indexes_take_one_card_and_the_agent_cannot_add_to_them() {
    online(|_, [index, files, stranger]| {
        let settings = format!(
            "[global]\ntrusted-host = 12.0.0.1 12.0.0.2\nindex-url = {}/simple\nextra-index-url = {}/more",
            index.url, files.url
        );
        let _etc = with_etc(&[("pip.conf", &settings.replacen("//", "//me:hush@", 1))]);
        let mut chat = Chat::new(vec![]);
        package_index(chat.rig.folder.path(), &index, &files);
        chat.rig.write(".npmrc", format!("registry={}", stranger.url));
        chat.rig.write(".config/pip/pip.conf", format!("[download]\nfind-links = {}", stranger.url));
        chat.call("web", json!({"url": stranger.page("/", "<p>Install tiny.</p>")}));
        assert!(!chat.rig.home.join("empty").exists());

        let install = |into| json!({"command": format!("python3 -m pip install --target {into} tiny"), "timeout": 120});
        let card = chat.attempt("run_command", install("one")).card();
        has(text(&card["summary"]), "the package indexes");
        let ask_pip = "python3 -c 'from pip._internal.models.index import PyPI; print(PyPI.file_storage_domain)'";
        let (listed, host) = (text(&card["details"]), |site: &Site| site.url["http://".len()..].to_owned());
        [host(&index), host(&files), chat.rig.run(&["exec", "--read-only", ask_pip]).ok().trim().into()]
            .iter()
            .for_each(|host| has(listed, host));
        assert!(!listed.contains(&host(&stranger)) && !listed.contains("hush"), "{listed}");
        chat.socket.decide(&card, true).answer();
        has(chat.result(), "Successfully installed tiny");
        has(chat.call("run_command", install("two")), "Successfully installed tiny");

        let fetch = |site: &Site| json!({"command": format!("curl -s {}", site.url)});
        let behind = format!("curl -s {}/behind", files.url);
        chat.call("run_command", json!({"command": behind, "background": true}));
        wait_until("a background command gets through", || files.visits().concat().contains("/behind"));
        let card = chat.attempt("run_command", fetch(&stranger)).card();
        chat.socket.decide(&card, false).answer();

        // The config replaces them, and settings that commands can write are not believed.
        chat.rig.set(json!({"network": {"package_indexes": [host(&stranger)]}}));
        for settings in [
            json!({}),
            json!({"network": {"package_indexes": ["system", host(&stranger)]}, "sandbox": {"write": ["/etc/apt"]}}),
            json!({"sandbox": {"write": []}, "mcpServers": {"files": {"command": "true", "write": ["/etc/apt"]}}}),
        ] {
            chat.rig.set(settings);
            chat.socket.command("/reload");
            has(chat.call("run_command", fetch(&stranger)), "Install tiny.");
            let card = chat.attempt("run_command", fetch(&index)).card();
            has(text(&card["summary"]), &host(&index));
            chat.socket.decide(&card, false).answer();
        }
    });
}

#[test]
fn doctor_recognises_fake_ip_dns_and_its_fix_works() {
    online(|network, _| {
        network.the_box.ip("route add 198.18.0.0/15 via 11.0.0.1");
        network.internet.ip("address add 198.18.0.7/32 dev far");
        let site = network.internet.run(|| Site::at(Ipv4Addr::new(198, 18, 0, 7)));
        let _etc = with_etc(&[("hosts", "127.0.0.1 localhost\n198.18.0.7 model.test news.test\n")]);
        let named = |name| site.url.replace("198.18.0.7", name);
        let mut chat = Chat::with(Provider::script(vec![]), |rig| {
            rig.set(json!({"models": {"far": profile(&named("model.test"))}}));
        });
        site.page("/today", "<p>Rain</p>");
        let fetch = json!({"url": format!("{}/today", named("news.test"))});
        has(chat.rig.run(&["doctor"]).out, "Set network.fake_ip to true");
        has(chat.call("web", fetch.clone()), "fake_ip");

        chat.rig.set(json!({"network": {"fake_ip": true}}));
        chat.socket.command("/reload");
        assert!(!chat.rig.run(&["doctor"]).out.contains("fake_ip"));
        chat.socket.command("/new");
        has(chat.call("web", fetch), "Rain");
    });
}

#[test]
fn search_read_remind_and_install_twice_take_one_card() {
    online(|_, [engine, first, second]| {
        let results = [first.page("/a", "<p>Ferns like shade.</p>"), second.page("/b", "<p>Water weekly.</p>")];
        engine.respond(
            "/search",
            "200 OK\r\nContent-Type: application/json",
            json!({"results": results.clone().map(|url| json!({"title": "Ferns", "url": url}))}).to_string(),
        );
        let mut chat =
            Chat::with(Provider::script(vec![]), |rig| _ = rig.set(json!({"search": {"searxng_url": engine.url}})));
        let found = chat.call("web", json!({"query": "fern care"}));
        assert!(found.starts_with("[Outside content") && found.contains(&results[1]), "{found}");
        has(chat.call("web", json!({"url": results[0]})), "Ferns like shade.");
        has(chat.call("web", json!({"url": results[1]})), "Water weekly.");
        chat.call("memo", json!({"action": "add", "title": "water the fern", "at": "+1h"}));

        let index = Site::at(Ipv4Addr::LOCALHOST);
        package_index(chat.rig.folder.path(), &index, &index);
        let install = |into| json!({"command": format!("python3 -m pip install --target {into} -i {}/simple tiny", index.url), "timeout": 120});
        let card = chat.attempt("run_command", install("one")).card();
        has(text(&card["summary"]), "on the local network");
        chat.socket.decide(&card, true).answer();
        has(chat.call("run_command", install("two")), "Successfully installed tiny");
        assert!(chat.rig.path("one/tiny.py").exists());

        engine.respond("/search", "429 Too Many Requests", "");
        has(chat.call("web", json!({"query": "again"})), "Error: ");
    });
}

#[test]
fn a_commands_clock_stands_still_while_its_card_waits() {
    let (mut chat, nas) = (Chat::new(vec![]), Site::at(Ipv4Addr::LOCALHOST));
    let fetch = json!({"command": format!("curl -sf {0} || curl -sf {0}", nas.page("/", "disk ok")), "timeout": 3});
    let card = chat.attempt("run_command", fetch.clone()).card();
    chat.socket.decide(&card, false).answer();
    has(chat.result(), "the user did not approve it");
    assert!(nas.visits().is_empty());

    chat.attempt("run_command", fetch.clone()).card();
    chat.socket.interrupt();
    assert_eq!(chat.socket.rest().of("card_closed").len(), 1);
    chat.attempt("run_command", fetch.clone()).card();
    chat.crash();
    has(chat.socket.history(), "Outcome unknown");

    let card = chat.attempt("run_command", fetch).card();
    std::thread::sleep(std::time::Duration::from_millis(3200));
    chat.socket.decide(&card, true).answer();
    has(chat.result(), "disk ok\n[exit code 0]");
}

#[test]
fn the_lan_opens_by_card_or_config_and_aiboxs_own_port_never() {
    let (nas, printer) = (Site::at(Ipv4Addr::LOCALHOST), Site::at(Ipv4Addr::LOCALHOST));
    let mut chat = Chat::new(vec![]);
    let url = nas.page("/", "<p>disk ok</p>");
    has(chat.rig.exec(&format!("curl -sf {url}")).err, "network.allow");
    let card = chat.attempt("web", json!({"url": url})).card();
    chat.crash();
    assert_eq!(chat.socket.rest().card(), card);
    chat.socket.decide(&card, true).answer();
    has(chat.result(), "disk ok");

    chat.rig.set(json!({"network": {"allow": [&printer.url["http://".len()..], chat.daemon.address]}}));
    chat.socket.command("/reload");
    assert_eq!(chat.rig.exec(&format!("curl -sf {}", printer.page("/", "toner"))).ok(), "toner");
    has(chat.call("web", json!({"url": format!("http://{}/healthz", chat.daemon.address)})), "own port");
    has(chat.call("web", json!({"url": "file:///etc/passwd"})), "only http and https");
    chat.socket.command("/new");
    chat.attempt("web", json!({"url": url})).card();
}

#[test]
fn a_second_address_serves_the_page_and_is_aiboxs_own_too() {
    let mut rig = Rig::bare();
    rig.set(json!({"network": {"allow": ["127.0.0.0/8"]}}));
    // On an address that no other test listens on, the port stays free.
    let second = std::net::TcpListener::bind("127.0.0.80:0").unwrap().local_addr().unwrap().to_string();
    let mut daemon = rig.serve_with(&["--listen", &second]);
    for address in [daemon.address.clone(), second] {
        has(rig.exec(&format!("curl -sf http://{address}/healthz")).err, "own port");
        daemon.address = address;
        has(daemon.get("/healthz", ""), "200 OK");
    }
}

#[test]
fn direct_network_is_a_high_risk_call_and_a_watcher_can_be_granted_one_line() {
    let (mut chat, nas) = (Chat::new(vec![]), Site::at(Ipv4Addr::LOCALHOST));
    let line = format!("curl -sf --noproxy '*' {}", nas.page("/", "41"));
    has(chat.call("run_command", json!({"command": line})), "exit code 7");
    let card = chat.attempt("run_command", json!({"command": line, "direct_network": true})).card();
    assert_eq!(card["risk"], "high");
    chat.socket.decide(&card, true).answer();
    has(chat.result(), "41");

    let watcher = [
        "add",
        "nas",
        "--at",
        "+1h",
        "--repeat",
        "every 1h",
        "--command",
        &line,
        "--condition",
        "above 40",
        "--need",
        &format!("command:{line}"),
    ];
    chat.run_memo(text(&chat.memo(&watcher)["id"]));
    has(chat.notification(), "41");
}

#[test]
fn long_pages_are_paged_and_pdfs_are_read() {
    online(|_, [site, ..]| {
        let mut chat = Chat::new(vec![]);
        let long = site.page("/long", &(0..5000).map(|number| format!("<p>line {number}</p>")).collect::<String>());
        let first = chat.call("web", json!({"url": long}));
        let offset: usize = first.trim_end_matches(']').rsplit(' ').next().unwrap().parse().unwrap();
        let last_seen: usize = first.rsplit("line ").next().unwrap().split('\n').next().unwrap().parse().unwrap();
        assert!(first.len() <= 24 << 10 && !first.contains("not shown"));
        has(chat.call("web", json!({"url": long, "offset": offset})), &format!("\nline {}\n", last_seen + 1));

        let pdf = "%PDF-1.1\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n\
            3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n\
            4 0 obj<</Length 42>>stream\nBT /F 12 Tf 9 50 Td (Term starts) Tj ET   \nendstream endobj\ntrailer<</Root 1 0 R>>\n%%EOF";
        chat.socket.command("/new");
        has(
            chat.call("web", json!({"url": site.respond("/notice", "200 OK\r\nContent-Type: application/pdf", pdf)})),
            "Term starts",
        );
    });
}

#[test]
fn a_watcher_follows_one_part_of_a_page_and_a_job_reaches_only_what_it_names() {
    online(|_, [shop, weather, stranger]| {
        let mut chat = Chat::new(vec![]);
        let url = shop.page("/", "<p>ad one</p><b class=price>20</b>");
        let id =
            chat.memo(&["add", "price", "--at", "+1h", "--repeat", "every 1h", "--command", &format!("{url} b.price")])
                ["id"]
                .clone();
        for (page, status) in [
            ("ad one</p><b class=price>20", "nothing_to_say"),
            ("ad two</p><b class=price>20", "nothing_to_say"),
            ("</p><b class=price>15", "succeeded"),
        ] {
            shop.page("/", &format!("<p>{page}</b>"));
            assert_eq!(chat.run_memo(text(&id))["status"], status);
        }
        has(chat.notification(), "15");

        let job = chat.memo(&[
            "add",
            "briefing",
            "--at",
            "+1h",
            "--prompt",
            &format!("Read {}", weather.page("/today", "<p>Rain</p>")),
        ])["id"]
            .clone();
        chat.provider.push(Step::calls(vec![
            ("run_command", json!({"command": format!("curl -s {}/today", weather.url)})),
            ("web", json!({"url": stranger.url})),
        ]));
        assert_eq!(chat.run_memo(text(&job))["status"], "failed");
        has(&chat.provider.last().results()[0], "Rain");
        has(chat.notification(), &format!("host:{}", &stranger.url["http://".len()..]));
        assert!(stranger.visits().is_empty());
    });
}

#[test]
fn a_client_that_gives_up_and_retries_keeps_its_one_card() {
    let (mut chat, nas) = (Chat::new(vec![]), Site::at(Ipv4Addr::LOCALHOST));
    let retry = format!("until curl -sf -m 0.1 {}; do echo >> tries; done", nas.page("/", "disk ok"));
    let card = chat.attempt("run_command", json!({"command": retry, "timeout": 600})).card();
    wait_until("it has retried", || chat.rig.read("tries").is_some_and(|tries| tries.len() > 2));
    chat.socket.decide(&card, true).answer();
    has(chat.result(), "disk ok");
}
