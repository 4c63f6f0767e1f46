//! A running `aibox serve`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Rig, Socket, TOKEN};

/// Dropping it is `kill -9`.
pub struct Daemon {
    child: Child,
    pub address: String,
    pub greeting: String,
    log: PathBuf,
}

impl Daemon {
    pub(super) fn start(rig: &Rig, options: &[&str]) -> Self {
        let log = rig.folder.path().join("log");
        let file = fs::File::options().create(true).append(true).open(&log).unwrap();
        let mut child = rig.kernel.spawn(rig.command(&["serve", "--listen", "127.0.0.1:0"]).args(options).stderr(file));
        let mut greeting = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let address = greeting.split('/').nth(2).map(str::to_owned);
        let address =
            address.unwrap_or_else(|| panic!("the daemon did not start: {}", fs::read_to_string(&log).unwrap()));
        Self { child, address, greeting, log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn connect(&self) -> Socket {
        Socket::open(&self.address, &format!("/ws?token={TOKEN}"), &[]).unwrap().greeted()
    }

    pub fn join(&self, conversation: &str) -> Socket {
        Socket::open(&self.address, &format!("/ws?token={TOKEN}&conversation={conversation}"), &[]).unwrap().greeted()
    }

    /// The whole response. `headers` are lines, and replace the usual `Host`.
    pub fn get(&self, path: &str, headers: &str) -> String {
        self.http("GET", path, headers, b"")
    }

    pub fn http(&self, method: &str, path: &str, headers: &str, body: &[u8]) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let host = if headers.contains("Host:") { String::new() } else { format!("Host: {}\r\n", self.address) };
        let framing = ["Content-Length:", "Transfer-Encoding:"].iter().any(|name| headers.contains(name));
        let length = if framing { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
        let head = format!("{method} {path} HTTP/1.1\r\n{host}{length}{headers}Connection: close\r\n\r\n");
        // A refusal may come, and the connection end, before all of the body is sent.
        let _ = stream.write_all(&[head.as_bytes(), body].concat());
        let mut response = Vec::new();
        let _ = stream.read_to_end(&mut response);
        String::from_utf8_lossy(&response).into_owned()
    }

    /// Posts JSON, and gives the whole response.
    pub fn post(&self, path: &str, headers: &str, body: serde_json::Value) -> String {
        self.http("POST", path, headers, body.to_string().as_bytes())
    }

    /// Makes a request with the token, and gives its `Done`.
    #[track_caller]
    pub fn api(&self, request: serde_json::Value) -> serde_json::Value {
        let response = self.post(&format!("/api?token={TOKEN}"), "", request);
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    /// SIGTERM, then its exit code.
    pub fn stop(mut self) -> Option<i32> {
        self.signal(Signal::SIGTERM);
        self.child.wait().unwrap().code()
    }

    /// A number from one of its files in `/proc`, such as `status` and `VmRSS`.
    pub fn figure(&self, file: &str, name: &str) -> u64 {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.pid())).unwrap();
        let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Makes `VmHWM` start again from the present size.
    pub fn reset_peak(&self) {
        fs::write(format!("/proc/{}/clear_refs", self.pid()), "5").unwrap();
    }

    /// Its descriptors, threads and children.
    pub fn holdings(&self) -> [usize; 3] {
        let entries = |folder: &str| fs::read_dir(format!("/proc/{}/{folder}", self.pid())).unwrap().count();
        let is_child =
            |stat: &String| stat.rsplit(") ").next().unwrap().split(' ').nth(1) == Some(&self.pid().to_string());
        let all = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| fs::read_to_string(entry.path().join("stat")).ok());
        [entries("fd"), entries("task"), all.filter(is_child).count()]
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
