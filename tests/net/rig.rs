//! A scripted resolver, person and web server.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aibox::net::{Consent, Egress, Resolver, Target};
use futures_util::future::BoxFuture;
use url::Url;

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, line: impl ToString) {
        self.0.lock().unwrap().push(line.to_string());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// Gives its answers in turn, whatever the name, and then repeats the last.
struct Answers(Vec<Vec<IpAddr>>, Log);

impl Resolver for Answers {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        let turn = self.1.lines().len().min(self.0.len() - 1);
        self.1.push(name);
        Box::pin(async move { Ok(self.0[turn].clone()) })
    }
}

/// Each answer is addresses with spaces between. The log holds the names that were looked up.
pub fn resolving(answers: &[&str]) -> (Egress, Log) {
    let parse = |answer: &&str| answer.split_whitespace().map(|address| address.parse().unwrap()).collect();
    let names = Log::default();
    let resolver = Arc::new(Answers(answers.iter().map(parse).collect(), names.clone()));
    (Egress { resolver, ..Egress::default() }, names)
}

/// Agrees to contact any host but `denied.test`, and takes a while over `slow.test`.
#[derive(Default)]
pub struct Person {
    pub opens_lan: bool,
    pub asked: Log,
}

pub const THINKING: Duration = Duration::from_secs(2);

impl Person {
    pub fn opening_lan() -> Self {
        Self { opens_lan: true, ..Self::default() }
    }
}

impl Consent for Person {
    fn may_contact<'a>(
        &'a self,
        target: &'a Target,
        _: Option<&'a Url>,
    ) -> BoxFuture<'a, Result<(), aibox::phrase::Phrase>> {
        self.asked.push(&target.host);
        Box::pin(async move {
            if target.host == "slow.test" {
                tokio::time::sleep(THINKING).await;
            }
            if target.host == "denied.test" { Err("not that host".into()) } else { Ok(()) }
        })
    }

    fn may_enter_lan<'a>(&'a self, _: &'a Target) -> BoxFuture<'a, Result<(), aibox::phrase::Phrase>> {
        Box::pin(async move { if self.opens_lan { Ok(()) } else { Err("not the LAN".into()) } })
    }
}

pub struct Server {
    pub port: u16,
    /// Each request's head, then a line with its sender.
    pub heads: Log,
}

/// `answer` gets each request's path, and the connection with the body unread.
pub fn serve(
    address: Ipv4Addr,
    answer: impl Fn(&str, &mut BufReader<TcpStream>) -> io::Result<()> + Send + 'static,
) -> Server {
    let listener = TcpListener::bind((address, 0)).unwrap();
    let (port, heads) = (listener.local_addr().unwrap().port(), Log::default());
    let log = heads.clone();
    std::thread::spawn(move || {
        while let Ok((stream, peer)) = listener.accept() {
            let (mut stream, mut head) = (BufReader::new(stream), String::new());
            while stream.read_line(&mut head).is_ok_and(|length| length > 2) {}
            log.push(format!("{head}from {}", peer.ip()));
            let _ = answer(head.split(' ').nth(1).unwrap_or_default(), &mut stream);
        }
    });
    Server { port, heads }
}

pub fn reply(stream: &mut BufReader<TcpStream>, status_and_headers: &str, body: &[u8]) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status_and_headers}\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.get_mut().write_all(&[head.as_bytes(), body].concat())
}

/// Redirects `/to/X` to X and `/loop` to itself; answers anything else with its path.
pub fn site(address: Ipv4Addr) -> Server {
    serve(address, |path, stream| match path.strip_prefix("/to/").or((path == "/loop").then_some(path)) {
        Some(next) => reply(stream, &format!("302 Found\r\nLocation: {next}"), b""),
        None => reply(stream, "200 OK\r\nContent-Type: text/plain", path.as_bytes()),
    })
}

pub fn url(text: impl AsRef<str>) -> Url {
    Url::parse(text.as_ref()).unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

/// Runs the calling test again in a process of its own. True in that process.
pub fn is_alone(set_up: impl FnOnce(&mut Command)) -> bool {
    if std::env::var_os("TEST_ALONE").is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    set_up(command.args(["--exact", std::thread::current().name().unwrap()]).env("TEST_ALONE", "1"));
    let report = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(report.contains(" 1 passed"), "{report}");
    false
}
