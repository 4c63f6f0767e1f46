//! What the guard decides. Nothing here connects.

use aibox::net::{Egress, EgressError, Target, check_allow_entry};

use crate::rig::{Person, resolving, url};

async fn verdict(egress: &Egress, text: &str, person: &Person) -> &'static str {
    match egress.check(&url(text), person).await {
        Ok(_) => "open",
        Err(EgressError::Resolve { .. }) => "unresolved",
        Err(error) if !error.is_refusal() => panic!("{text}: {error}"),
        Err(EgressError::Lan { .. }) => "lan",
        Err(EgressError::Reserved { .. }) => "reserved",
        Err(EgressError::OwnPort(_)) => "own port",
        Err(EgressError::FakeIp { .. }) => "fake",
        Err(EgressError::Scheme(_)) => "scheme",
        Err(_) => "denied",
    }
}

#[tokio::test]
async fn an_address_is_judged_however_it_is_spelt() {
    let open = "12.0.0.1 201326593 100.128.0.1 100.63.255.255 172.32.0.1 198.20.0.1 223.255.255.1 127.0.0.1@12.0.0.1
        [2a00:1::1] [2001:200::1] [::ffff:12.0.0.1] [64:ff9b::12.0.0.1] [2002:c00:1::]";
    let lan = "127.0.0.1 127.1 2130706433 0177.0.0.1 0x7f.0.0.1 0x7F000001 017700000001 127.0.0.1. %31%32%37.0.0.1
        １２７。０。０。１ 12.0.0.1@127.0.0.1 a.test:80@10.0.0.1 10.0.0.1\\@12.0.0.1 10.0.0.1#@12.0.0.1 172.16.0.1
        172.31.255.254 192.168.1.1 100.64.0.1 100.127.0.1 169.254.1.1 [::1] [fc00::1] [fd12::1] [fe80::1] [fec0::1]
        [::ffff:127.0.0.1] [::ffff:a00:1] [64:ff9b::10.0.0.1] [2002:c0a8:101::]";
    let reserved = "0 0.0.0.0 0.1.2.3 224.0.0.1 240.0.0.1 255.255.255.255 192.0.0.8 192.0.2.1 198.51.100.1 203.0.113.1
        198.18.0.1 169.254.169.254 0xa9fea9fe [::] [::127.0.0.1] [ff02::1] [2001::1] [2001:db8::1] [100::1]
        [fd00:ec2::254] [::ffff:169.254.169.254] [64:ff9b::a9fe:a9fe] [64:ff9b:1::1] [2002:a9fe:a9fe::]";
    let (egress, names) = resolving(&[""]);
    for (hosts, unasked, with_consent) in
        [(open, "open", "open"), (lan, "lan", "open"), (reserved, "reserved", "reserved")]
    {
        for text in hosts.split_whitespace().map(|host| format!("http://{host}/")) {
            assert_eq!(verdict(&egress, &text, &Person::default()).await, unasked, "{text}");
            assert_eq!(verdict(&egress, &text, &Person::opening_lan()).await, with_consent, "{text}");
        }
    }
    assert!(names.lines().is_empty());
}

#[tokio::test]
async fn a_name_is_judged_by_its_worst_address_and_the_policy() {
    for (text, answer, allow, fake_ip, expected) in [
        ("https://a.test", "12.0.0.1 2a00:1::1", "", false, "open"),
        ("http://a.test", "12.0.0.1 10.0.0.1", "", false, "lan"),
        ("http://a.test", "::ffff:10.0.0.1 12.0.0.1", "", false, "lan"),
        ("http://a.test", "12.0.0.1 10.0.0.1 169.254.169.254", "a.test", false, "reserved"),
        ("http://a.test", "", "", false, "unresolved"),
        ("http://NAS.local.:5000", "10.0.0.1", "nas.local:5000", false, "open"),
        ("http://nas.local:5001", "10.0.0.1", "nas.local:5000", false, "lan"),
        ("http://x.nas.local", "10.0.0.1", "nas.local", false, "lan"),
        ("http://a.test", "10.0.0.1", "10.0.0.1", false, "open"),
        ("http://a.test", "10.0.0.1 12.0.0.1", "10.0.0.0/24", false, "open"),
        ("http://a.test", "10.0.0.1 10.0.1.1", "10.0.0.0/24", false, "lan"),
        ("http://[fd12::1]:81", "", "[FD12:0::1]:81", false, "open"),
        ("http://169.254.169.254", "", "169.254.0.0/16", false, "reserved"),
        ("http://127.0.0.2:8080", "", "127.0.0.0/8", false, "own port"),
        ("http://[::ffff:127.0.0.1]:8080", "", "", false, "own port"),
        ("http://a.test:8080", "12.0.0.1 ::1", "a.test:8080", false, "own port"),
        ("http://a.test:8080", "12.0.0.1", "", false, "open"),
        ("http://a.test", "198.18.0.7", "", false, "fake"),
        ("http://a.test", "198.19.0.7", "", true, "open"),
        ("http://a.test", "198.18.0.7 10.0.0.1", "", true, "lan"),
        ("http://a.test:8080", "198.18.0.7", "", true, "own port"),
        ("http://127.0.0.1", "", "127.0.0.1", true, "own port"),
        ("http://198.18.0.7", "", "", true, "reserved"),
        ("file:///etc/passwd", "", "", false, "scheme"),
        ("ftp://12.0.0.1", "", "", false, "scheme"),
        ("ws://12.0.0.1", "", "", false, "scheme"),
    ] {
        let egress = Egress { allow: vec![allow.into()], own_ports: vec![8080, 80], fake_ip, ..resolving(&[answer]).0 };
        assert_eq!(verdict(&egress, text, &Person::default()).await, expected, "{text} at {answer} with {allow}");
    }
}

#[tokio::test]
async fn a_denied_name_is_not_looked_up() {
    let (egress, names) = resolving(&["12.0.0.1"]);
    assert_eq!(verdict(&egress, "http://denied.test", &Person::default()).await, "denied");
    assert!(names.lines().is_empty());
}

#[tokio::test]
async fn fake_ip_dns_is_recognised() {
    let (egress, _) = resolving(&["198.18.0.7", "12.0.0.1"]);
    assert_eq!((egress.sees_fake_ip("a.test").await, egress.sees_fake_ip("a.test").await), (true, false));
}

#[test]
fn allow_entries_are_validated_and_matched_without_resolving() {
    for entry in ["nas", "nas.local:5000", "192.168.1.5", "10.0.0.0/24", "fd12::1", "[::1]", "[::1]:80", "fd12::/64"] {
        assert_eq!(check_allow_entry(entry), Ok(()));
    }
    for entry in ["", "http://nas", "nas:", "nas:0", "nas:70000", "*.lan", "a b", "10.0.0.0/33", "169.254.169.254"] {
        assert!(check_allow_entry(entry).is_err(), "{entry}");
    }
    let egress = Egress { allow: vec!["10.0.0.0/24".into(), "NAS:81".into()], ..resolving(&["10.0.0.1"]).0 };
    let allowed = ["10.0.0.9", "nas", "a.test"].map(|host| egress.is_allowed(&Target::new(host, 81).unwrap()));
    assert_eq!(allowed, [true, true, false]);
}
