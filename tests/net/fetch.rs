//! Fetches, and what their redirects may do.

use std::net::Ipv4Addr;
use std::process::Command;

use aibox::net::{Egress, EgressError};

use crate::netns::{BOX, NEIGHBOUR, Network, PUBLIC};
use crate::rig::{Person, THINKING, block_on, gzip, is_alone, reply, resolving, serve, site, url};

const HOME: Ipv4Addr = Ipv4Addr::LOCALHOST;

#[tokio::test]
async fn headers_and_userinfo_stay_with_the_first_origin() {
    let (first, second) = (site(HOME), site(HOME));
    let (a, b) = (format!("a.test:{}", first.port), format!("b.test:{}", second.port));
    let start = url(format!("http://me:p%40ss@{a}/to//to/http://x:y@{b}/to/http://{a}/end?q"));
    let (egress, person) = (resolving(&["127.0.0.1"]).0, Person::opening_lan());
    let fetched = egress.get(&start, &[("X-Key", "k")], &person).await.unwrap();

    assert_eq!((fetched.url, fetched.status), (url(format!("http://{a}/end?q")), 200));
    assert_eq!((fetched.content_type.as_str(), fetched.body.as_slice()), ("text/plain", &b"/end?q"[..]));
    assert_eq!(person.asked.lines(), ["a.test", "a.test", "b.test", "a.test"]);
    let (first, second) = (first.heads.lines(), second.heads.lines());
    for head in &first[..2] {
        assert!(["X-Key: k", "Basic bWU6cEBzcw==", &format!("Host: {a}")].iter().all(|line| head.contains(line)));
    }
    for head in [&second[0], &first[2]] {
        assert!(!head.contains("X-Key") && !head.contains("Authorization"), "{head}");
    }
}

#[tokio::test]
async fn each_redirect_passes_the_guard() {
    let (start, other, own) = (site(HOME), site(HOME), site(HOME));
    let allow = vec![format!("127.0.0.1:{}", start.port)];
    let egress = Egress { allow, own_ports: vec![own.port], ..resolving(&["127.0.0.1"]).0 };
    for (next, why) in [
        (format!("http://me:hunter2@0x7f.1:{}/", other.port), "network.allow"),
        (format!("http://a.test:{}/", own.port), "own port"),
        (format!("http://0.0.0.0:{}/", other.port), "reserved"),
        (format!("http://denied.test:{}/", start.port), "not that host"),
        ("file:///nothing".into(), "only http and https"),
        ("/loop".into(), "more than 10 redirects"),
    ] {
        let first = url(format!("http://me:hunter2@127.0.0.1:{}/to/{next}", start.port));
        let error = egress.get(&first, &[], &Person::default()).await.unwrap_err();
        assert!(error.to_string().contains(why) && !format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
    assert_eq!([start, other, own].map(|server| server.heads.lines().len()), [5 + 11, 0, 0]);
}

#[test]
fn the_checked_address_is_used_and_a_changed_answer_is_checked_again() {
    let Some(network) = Network::new() else { return };
    let public = network.internet.run(|| site(PUBLIC[0]));
    // Nothing listens at the first address.
    let (egress, names) = resolving(&["12.0.0.2 12.0.0.1", "127.0.0.1"]);
    let start = url(format!("http://a.test:{}/to//again", public.port));
    let outcome = network.the_box.run(|| block_on(egress.get(&start, &[], &Person::default())));
    assert!(matches!(outcome, Err(EgressError::Lan { .. })), "{outcome:?}");
    assert_eq!((public.heads.lines().len(), names.lines().len()), (1, 2));
}

#[test]
fn the_boxs_own_public_address_and_subnet_are_lan() {
    let Some(network) = Network::new() else { return };
    let egress = Egress { own_ports: vec![8080], ..Egress::default() };
    let check = |text| network.the_box.run(|| block_on(egress.check(&url(&text), &Person::default())));
    assert!(matches!(check(format!("http://{BOX}:8080")), Err(EgressError::OwnPort(_))));
    assert!(matches!(check(format!("http://{BOX}:8081")), Err(EgressError::Lan { .. })));
    assert!(matches!(check(format!("http://{NEIGHBOUR}:8080")), Err(EgressError::Lan { .. })));
}

#[tokio::test]
async fn gzip_is_read_and_a_cut_one_is_an_error() {
    let server = serve(HOME, |path, stream| {
        let body = gzip(b"hello");
        reply(stream, "200 OK\r\nContent-Encoding: gzip", if path == "/cut" { &body[..12] } else { &body })
    });
    let (egress, person) = (Egress::default(), Person::opening_lan());
    let get = async |path| egress.get(&url(format!("http://{HOME}:{}{path}", server.port)), &[], &person).await;
    assert_eq!(get("/").await.unwrap().body, b"hello");
    assert!(matches!(get("/cut").await, Err(EgressError::Encoding(_))));
}

#[tokio::test]
async fn waiting_for_a_person_does_not_count() {
    let page = url(format!("http://slow.test:{}/", site(HOME).port));
    let (egress, person) = (resolving(&["127.0.0.1"]).0, Person::opening_lan());
    // Spawning also shows that the future is `Send`.
    let fetch = tokio::spawn(async move { egress.get_within(THINKING / 2, &page, &[], &person).await });
    assert_eq!(fetch.await.unwrap().unwrap().status, 200);
}

#[test]
fn https_checks_the_certificate_against_the_name() {
    let folder = tempfile::tempdir().unwrap();
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command.args(arguments.split_whitespace());
        command
    };
    let make_certificate = |test: &mut Command| {
        let request = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=a.test
            -addext subjectAltName=DNS:a.test -addext basicConstraints=critical,CA:FALSE";
        assert!(openssl(request).current_dir(&folder).output().unwrap().status.success());
        test.current_dir(&folder).env("SSL_CERT_FILE", "cert.pem");
    };
    let Some(network) = Network::new().filter(|_| is_alone(make_certificate)) else { return };
    let _server = network.internet.spawn(&mut openssl("s_server -quiet -www -accept 443 -key key.pem -cert cert.pem"));
    network.the_box.wait_for(PUBLIC[0], 443);
    let (egress, _) = resolving(&["12.0.0.1"]);
    let get = |text| network.the_box.run(|| block_on(egress.get(&url(text), &[], &Person::default())));
    assert!(get("https://a.test/").unwrap().body.starts_with(b"<HTML>"));
    assert!(matches!(get("https://b.test/"), Err(EgressError::Tls { .. })));
}
