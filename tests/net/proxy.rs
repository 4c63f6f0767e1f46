//! Real clients, and raw ones, through the proxy for commands.

use std::io::Read;
use std::net::Ipv4Addr;

use aibox::net::{Egress, EgressError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::task::JoinHandle;

use crate::rig::{Log, Person, THINKING, reply, resolving, serve, site};

const HOME: Ipv4Addr = Ipv4Addr::LOCALHOST;

/// Every name leads to loopback, where `a.test` and `slow.test` are allowed.
struct Proxy {
    port: u16,
    refusals: Log,
    task: JoinHandle<std::convert::Infallible>,
}

impl Proxy {
    async fn start() -> Self {
        let listener = TcpListener::bind((HOME, 0)).await.unwrap();
        let (port, refusals) = (listener.local_addr().unwrap().port(), Log::default());
        let egress = Egress { allow: vec!["a.test".into(), "slow.test".into()], ..resolving(&["127.0.0.1"]).0 };
        let log = refusals.clone();
        let refused = move |error: &EgressError| log.push(error);
        let task = tokio::spawn(async move { egress.proxy(listener, &Person::default(), &refused).await });
        Self { port, refusals, task }
    }

    /// Everything that `line` prints.
    async fn run(&self, line: String) -> String {
        let folder = tempfile::tempdir().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("({line}) 2>&1")]).current_dir(&folder).env_clear();
        shell.env("PATH", std::env::var_os("PATH").unwrap()).env("http_proxy", format!("http://{HOME}:{}", self.port));
        String::from_utf8(shell.env("PIP_CONFIG_FILE", "/dev/null").output().await.unwrap().stdout).unwrap()
    }

    async fn send(&self, text: String) -> TcpStream {
        let mut stream = TcpStream::connect((HOME, self.port)).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }
}

/// Up to the end, or to a reset.
async fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes).await;
    String::from_utf8(bytes).unwrap()
}

#[tokio::test]
async fn curl_git_and_pip_work() {
    let server = serve(HOME, |path, stream| match path {
        "/echo" => {
            let mut body = vec![0; 3_000_000];
            stream.read_exact(&mut body)?;
            reply(stream, "200 OK", &body)
        }
        "/simple/demo/" => reply(stream, "200 OK\r\nContent-Type: text/html", b"<a href='demo-1.2.tar.gz'>demo</a>"),
        "/repo/HEAD" => reply(stream, "200 OK", b"ref: refs/heads/main\n"),
        _ => reply(stream, "200 OK", format!("{}\trefs/heads/main\n", "1".repeat(40)).as_bytes()),
    });
    let (proxy, origin) = (Proxy::start().await, format!("http://a.test:{}", server.port));
    for tunnel in ["", "--proxytunnel"] {
        let echo = format!("head -c 3000000 /dev/zero | curl -sS {tunnel} --data-binary @- {origin}/echo | wc -c");
        assert_eq!(proxy.run(echo).await.trim(), "3000000");
    }
    let refs = proxy.run(format!("git ls-remote {origin}/repo")).await;
    assert!(refs.contains("1111\trefs/heads/main"), "{refs}");
    let pip = format!(
        "pip3 index versions demo --no-cache-dir --disable-pip-version-check --trusted-host a.test -i {origin}/simple"
    );
    let versions = proxy.run(pip).await;
    assert!(versions.contains("demo (1.2)"), "{versions}");
}

#[tokio::test]
async fn each_request_of_a_kept_connection_is_checked() {
    let (proxy, server) = (Proxy::start().await, site(HOME));
    let port = server.port;
    let requests = format!(
        "GET http://a.test:{port}/one HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: x\r\n\r\n\
         GET http://b.test:{port}/two HTTP/1.1\r\nHost: a.test:{port}\r\n\r\n\
         GET /three HTTP/1.1\r\nHost: a.test:{port}\r\n\r\n\
         CONNECT 0x7f.1:{port} HTTP/1.1\r\nConnection: close\r\n\r\n"
    );
    let answers = rest(proxy.send(requests).await).await;
    let statuses: Vec<_> = answers.split("HTTP/1.1 ").skip(1).map(|answer| &answer[..3]).collect();
    assert_eq!(statuses, ["200", "403", "400", "403"]);
    assert_eq!(server.heads.lines(), [format!("GET /one HTTP/1.1\r\nHost: a.test:{port}\r\n\r\nfrom {HOME}")]);
    let refusals = proxy.refusals.lines();
    assert!(refusals.len() == 2 && refusals.iter().all(|why| answers.contains(why)), "{refusals:?}");
}

#[tokio::test]
async fn a_waiting_connection_holds_up_no_other() {
    let (proxy, server) = (Proxy::start().await, site(HOME));
    // Python's client speaks HTTP/1.0 to a proxy.
    let tunnel = |host| format!("CONNECT {host}.test:{} HTTP/1.0\r\n\r\nGET /{host} HTTP/1.0\r\n\r\n", server.port);
    let slow = proxy.send(tunnel("slow")).await;
    let quick = tokio::time::timeout(THINKING / 2, rest(proxy.send(tunnel("a")).await)).await;
    assert!(quick.unwrap().ends_with("/a"));
    assert!(rest(slow).await.ends_with("/slow"));
}

#[tokio::test]
async fn huge_headers_are_refused() {
    let (proxy, server) = (Proxy::start().await, site(HOME));
    let request = format!("GET http://a.test:{}/ HTTP/1.0\r\nX: {}\r\n\r\n", server.port, "x".repeat(200_000));
    let answer = rest(proxy.send(request).await).await;
    assert!(answer.contains(" 431 ") && server.heads.lines().is_empty(), "{answer}");
}

#[tokio::test]
async fn connections_past_the_limit_wait_for_a_place() {
    let (proxy, mut idle) = (Proxy::start().await, Vec::new());
    for _ in 0..64 {
        idle.push(proxy.send(String::new()).await);
    }
    let extra = proxy.send(format!("GET http://a.test:{}/late HTTP/1.0\r\n\r\n", site(HOME).port)).await;
    assert!(tokio::time::timeout(THINKING / 4, extra.readable()).await.is_err());
    idle.pop();
    assert!(rest(extra).await.ends_with("/late"));
}

#[tokio::test]
async fn dropping_the_proxy_closes_its_tunnels() {
    let (proxy, server) = (Proxy::start().await, site(HOME));
    let tunnel = proxy.send(format!("CONNECT a.test:{} HTTP/1.1\r\n\r\n", server.port)).await;
    tunnel.readable().await.unwrap();
    proxy.task.abort();
    assert!(tokio::time::timeout(THINKING, rest(tunnel)).await.unwrap().starts_with("HTTP/1.1 200"));
}
