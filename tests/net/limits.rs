//! Servers that try to use up memory or time.

use std::io::Write;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use aibox::net::Egress;

use crate::rig::{Person, block_on, gzip, is_alone, serve, url};

fn peak_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

/// Fetches from a server that repeats `piece` for ever.
fn ends_with(expected: &str, encoding: &'static str, piece: Vec<u8>, pause: Duration, limit: Duration) {
    if !is_alone(|_| ()) {
        return;
    }
    let server = serve(Ipv4Addr::LOCALHOST, move |_, stream| {
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nContent-Encoding: {encoding}\r\n\r\n")?;
        loop {
            stream.get_mut().write_all(&piece)?;
            std::thread::sleep(pause);
        }
    });
    let page = url(format!("http://127.0.0.1:{}/", server.port));
    let (before, start) = (peak_kib(), Instant::now());
    let outcome = block_on(Egress::default().get_within(limit, &page, &[], &Person::opening_lan()));
    assert_eq!(outcome.unwrap_err().to_string(), expected);
    assert!(start.elapsed() < limit + Duration::from_secs(2));
    assert!(peak_kib() - before < 16 * 1024, "{} KiB", peak_kib() - before);
}

const TOO_LARGE: &str = "the answer is larger than 10 MiB";
const LONG: Duration = Duration::from_secs(30);

#[test]
fn a_decompression_bomb_ends() {
    ends_with(TOO_LARGE, "gzip", gzip(&vec![0; 1 << 20]).repeat(64), Duration::ZERO, LONG);
}

#[test]
fn an_endless_body_ends() {
    ends_with(TOO_LARGE, "identity", vec![b'x'; 1 << 16], Duration::ZERO, LONG);
}

#[test]
fn a_dripping_server_ends() {
    ends_with("timed out after 1 s", "identity", vec![b'x'], Duration::from_millis(50), Duration::from_secs(1));
}
