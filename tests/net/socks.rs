//! Through a real SOCKS5 server. A site tells by the sender's address whether it was used.

use std::net::Ipv4Addr;
use std::process::{Command, Stdio};

use aibox::net::{Egress, EgressError, NetError, Socks, Trusted, root_cause};
use reqwest::Method;

use crate::netns::{BOX, NEIGHBOUR, Network, PUBLIC, Running, Side};
use crate::rig::{Person, Server, block_on, resolving, site, url};

const PASSWORD: &str = "p@ss:w/%41 rd#";

fn microsocks(side: &Side, address: Ipv4Addr, password: Option<&str>) -> (Running, Socks) {
    let mut command = Command::new("microsocks");
    command.args(["-i", &address.to_string()]).args(password.iter().flat_map(|password| ["-u", "me", "-P", password]));
    let running = side.spawn(command.stderr(Stdio::null()));
    side.wait_for(address, 1080);
    let (username, password) = (password.map(|_| "me".into()), password.map(Into::into));
    (running, Socks { host: address.to_string(), port: 1080, username, password, trusted: false })
}

fn came_direct(server: &Server) -> Vec<bool> {
    server.heads.lines().iter().map(|head| head.ends_with(&format!("from {BOX}"))).collect()
}

#[test]
fn fetches_use_the_proxy_except_for_the_lan() {
    for password in [None, Some(PASSWORD)] {
        let Some(network) = Network::new() else { return };
        let (_running, socks) = microsocks(&network.internet, PUBLIC[1], password);
        let server = network.internet.run(|| site(Ipv4Addr::UNSPECIFIED));
        let page = url(format!("http://a.test:{}/", server.port));
        let get = |answer: &str, person| {
            let egress = Egress { socks: Some(socks.clone()), ..resolving(&[answer]).0 };
            network.the_box.run(|| block_on(egress.get(&page, &[], &person)))
        };
        get("12.0.0.1", Person::default()).unwrap();
        get(&NEIGHBOUR.to_string(), Person::opening_lan()).unwrap();
        assert!(matches!(get("127.0.0.1", Person::default()), Err(EgressError::Lan { .. })));
        assert!(matches!(get("", Person::default()), Err(EgressError::Resolve { .. })));
        assert_eq!(came_direct(&server), [false, true]);
    }
}

#[test]
fn the_trusted_client_follows_the_setting() {
    let Some(network) = Network::new() else { return };
    let (_running, socks) = microsocks(&network.internet, PUBLIC[1], Some(PASSWORD));
    let (server, client) = (network.internet.run(|| site(PUBLIC[0])), Trusted::default());
    let work = async {
        let (public, local) = (url(format!("http://{}:{}/", PUBLIC[0], server.port)), site(Ipv4Addr::LOCALHOST));
        let get = async |page| client.request(Method::GET, &page).await.unwrap().send().await;
        client.set_proxy(Some(socks.clone()));
        get(public.clone()).await.unwrap();
        client.set_proxy(Some(Socks { password: Some("hunter2".into()), ..socks.clone() }));
        let error = get(public.clone()).await.unwrap_err();
        assert!(!format!("{error:?} {}", root_cause(&error)).contains("hunter2"));
        get(url(format!("http://127.0.0.1:{}/", local.port))).await.unwrap();
    };
    network.the_box.run(|| block_on(work));
    assert_eq!(came_direct(&server), [false]);
}

#[test]
fn only_the_owners_proxy_may_be_local_and_no_error_shows_its_password() {
    let Some(network) = Network::new() else { return };
    let (_running, socks) = microsocks(&network.the_box, Ipv4Addr::LOCALHOST, Some(PASSWORD));
    let page = url(format!("http://{}:{}/", PUBLIC[0], network.internet.run(|| site(PUBLIC[0])).port));
    let get = |socks| {
        let egress = Egress { socks: Some(socks), allow: vec!["127.0.0.1".into()], ..Egress::default() };
        network.the_box.run(|| block_on(egress.get(&page, &[], &Person::opening_lan())))
    };
    assert!(matches!(get(socks.clone()), Err(EgressError::UntrustedProxy(_))));
    get(Socks { trusted: true, ..socks.clone() }).unwrap();

    let wrong = Socks { trusted: true, password: Some("hunter2".into()), ..socks.clone() };
    let error = get(wrong.clone()).unwrap_err();
    assert!(error.to_string().contains("Password") && !format!("{error} {error:?} {wrong:?}").contains("hunter2"));

    let client = Trusted::default();
    client.set_proxy(Some(socks));
    let outcome = network.the_box.run(|| block_on(client.request(Method::GET, &page)));
    assert!(matches!(outcome, Err(NetError::Proxy(EgressError::UntrustedProxy(_)))));
}
