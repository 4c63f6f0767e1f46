//! Web servers for the tests, on loopback or in a private network.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

use super::netns::{Network, PUBLIC};

/// The start of its paths, and the whole response.
type Page = (String, Vec<u8>);

#[derive(Clone)]
pub struct Site {
    /// With no slash at the end.
    pub url: String,
    pages: Arc<Mutex<Vec<Page>>>,
    visits: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub fn at(address: Ipv4Addr) -> Self {
        let listener = TcpListener::bind((address, 0)).unwrap();
        let site = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            pages: Arc::default(),
            visits: Arc::default(),
        };
        let server = site.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<String> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
                server.visits.lock().unwrap().push(format!("{path} from {}", stream.peer_addr().unwrap().ip()));
                let page = server
                    .pages
                    .lock()
                    .unwrap()
                    .iter()
                    .rfind(|(start, _)| path.starts_with(start))
                    .map(|(_, page)| page.clone());
                let _ =
                    stream.write_all(&page.unwrap_or(
                        b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".to_vec(),
                    ));
            }
        });
        site
    }

    /// Answers paths that begin with `start`, and returns that URL.
    pub fn respond(&self, start: &str, head: &str, body: impl AsRef<[u8]>) -> String {
        let head = format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.as_ref().len());
        self.pages.lock().unwrap().push((start.to_owned(), [head.as_bytes(), body.as_ref()].concat()));
        format!("{}{start}", self.url)
    }

    pub fn page(&self, start: &str, html: &str) -> String {
        self.respond(start, "200 OK\r\nContent-Type: text/html; charset=utf-8", html)
    }

    pub fn visits(&self) -> Vec<String> {
        self.visits.lock().unwrap().clone()
    }
}

/// Adds `files` to /etc, for this thread and what it starts. Only inside [`online`], whose thread ends with it.
pub fn with_etc(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let [upper, work] = ["upper", "work"].map(|name| folder.path().join(name));
    [&upper, &work].iter().for_each(|layer| std::fs::create_dir(layer).unwrap());
    files.iter().for_each(|(name, text)| std::fs::write(upper.join(name), text).unwrap());
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>).unwrap();
    let layers = format!("lowerdir=/etc,upperdir={},workdir={}", upper.display(), work.display());
    mount(Some("overlay"), "/etc", Some("overlay"), MsFlags::empty(), Some(layers.as_str())).unwrap();
    folder
}

/// Runs `test` on a box whose whole internet is three sites.
pub fn online(test: impl FnOnce(&Network, [Site; 3]) + Send) {
    let Some(network) = Network::new() else { return };
    let sites = network.internet.run(|| PUBLIC.map(Site::at));
    network.the_box.run(|| test(&network, sites));
}
