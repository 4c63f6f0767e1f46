use std::net::Ipv4Addr;
use std::process::{Command, Stdio};

use super::netns::{BOX, Network, PUBLIC, Running};
use super::site::{Site, online};
use super::*;

const PASSWORD: &str = "pr0xy-Passw0rd";

fn microsocks(network: &Network) -> Running {
    let running = network
        .internet
        .spawn(Command::new("microsocks").args(["-i", "12.0.0.2", "-u", "me", "-P", PASSWORD]).stderr(Stdio::null()));
    network.internet.wait_for(PUBLIC[1], 1080);
    running
}

/// Makes a provider on the internet's loopback reachable at a public address there.
fn public_provider(network: &Network) -> (Provider, String) {
    network.internet.run(|| {
        let (provider, front) = (Provider::script(vec![]), std::net::TcpListener::bind((PUBLIC[2], 0)).unwrap());
        let (url, back) = (
            format!("http://{}/v1", front.local_addr().unwrap()),
            provider.url()["http://".len()..].replace("/v1", ""),
        );
        std::thread::spawn(move || {
            for near in front.incoming().flatten().filter(|near| near.peer_addr().unwrap().ip() != BOX) {
                let far = std::net::TcpStream::connect(&back).unwrap();
                for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
                }
            }
        });
        (provider, url)
    })
}

fn assert_no_password(chat: &Chat) {
    assert_eq!(chat.rig.holding(PASSWORD), [] as [std::path::PathBuf; 0]);
    assert!(!chat.daemon.log().contains(PASSWORD) && !chat.provider.last().raw.contains(PASSWORD));
}

#[test]
fn chat_fetch_and_commands_go_through_a_proxy_whose_password_leaves_the_config() {
    online(|network, [site, ..]| {
        let (_socks, (provider, url), nas) =
            (microsocks(network), public_provider(network), Site::at(Ipv4Addr::LOCALHOST));
        let mut chat = Chat::with(provider, |rig| {
            rig.set(json!({"models": {"main": {"api_url": url}}, "proxy": {"socks5": {"host": "12.0.0.2", "port": 1080, "username": "me", "password": PASSWORD}}}));
            let path = rig.home.join("config.json");
            std::fs::write(&path, format!("// mine\n{}", std::fs::read_to_string(&path).unwrap())).unwrap();
        });
        let page = site.page("/", "<p>Hello.</p>");
        assert_eq!(chat.rig.exec(&format!("curl -s {page}")).ok(), "<p>Hello.</p>");
        has(chat.call("web", json!({"url": page})), "Hello.");
        assert!(site.visits().len() == 2 && !site.visits().concat().contains(&BOX.to_string()));
        let card = chat.attempt("web", json!({"url": nas.page("/", "<p>Near.</p>")})).card();
        chat.socket.decide(&card, true).answer();
        has(chat.result(), "Near.");
        assert!(std::fs::read_to_string(chat.rig.home.join("config.json")).unwrap().starts_with("// mine"));
        assert_no_password(&chat);
    });
}

#[test]
fn a_password_from_a_card_a_model_or_a_url_works_and_is_never_written() {
    online(|network, [site, ..]| {
        let (_socks, page) = (microsocks(network), site.page("/", "<p>Hello.</p>"));
        let plain = json!({"host": "12.0.0.2", "port": 1080, "username": "me"});
        let with_password = json!({"host": "12.0.0.2", "username": "me", "password": PASSWORD});
        for (message, arguments, secret) in [
            ("Use it".to_owned(), &plain, Some(PASSWORD)),
            ("Use it".to_owned(), &with_password, None),
            (format!("Use socks5://me:{PASSWORD}@12.0.0.2:1080"), &plain, None),
        ] {
            let mut chat = Chat::new(vec![Step::call("set_proxy", arguments.clone())]);
            let card = chat.socket.say(&message).card();
            assert_eq!(
                (text(&card["summary"]), text(&card["secret"])),
                ("Send all connections through the proxy 12.0.0.2:1080", "Proxy password")
            );
            chat.socket.send(json!({"type": "decide", "card": card["card"], "fingerprint": card["fingerprint"], "approve": true, "secret": secret}));
            chat.socket.rest().answer();
            has(chat.call("web", json!({"url": page})), "Hello.");
            assert_no_password(&chat);
            chat.crash();
            has(chat.call("get_proxy", json!({})), "12.0.0.2:1080 as me, still without a password");
            has(
                chat.call("set_proxy", json!({"host": "12.0.0.2", "password_env": "TEST_KEY"})),
                "must start with AIBOX_PROXY_",
            );
        }
        assert!(!site.visits().concat().contains(&BOX.to_string()));
    });
}

#[test]
fn an_example_url_is_left_alone_and_the_owner_needs_no_model_to_change_the_proxy() {
    let example = "url = 'socks5://user:password@host'; password = input()";
    let mut chat = Chat::new(vec![write("example.py", example)]);
    chat.socket.say(example).answer();
    assert_eq!(chat.rig.read("example.py").unwrap(), example);
    has(chat.socket.command(&format!("/proxy socks5://me:{PASSWORD}@127.0.0.1:9")), "as me, with a password");
    has(chat.socket.command("/proxy socks5://me@localhost:9"), "still without a password");
    assert_eq!(chat.socket.command("/proxy off"), "No proxy is in use.");
    chat.call(
        "set_proxy",
        json!({"host": format!("me:{PASSWORD}@127.0.0.1"), "proxy_password": PASSWORD, "password_env": PASSWORD}),
    );
    assert_no_password(&chat);
}
