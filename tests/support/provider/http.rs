//! Just enough HTTP/1.1, with control over when each byte leaves.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use super::seen::Seen;

pub enum Action {
    Write(Vec<u8>),
    /// One chunk of a chunked body; an empty one ends it.
    Chunk(Vec<u8>),
    Pause(Duration),
    /// Sends this chunk at this interval until the client hangs up.
    Repeat(Vec<u8>, Duration),
    Stall,
    Cut,
}

pub struct Connection {
    socket: BufReader<TcpStream>,
    unsent: Vec<u8>,
}

impl Connection {
    pub fn new(socket: TcpStream) -> Self {
        let _ = socket.set_nodelay(true);
        Self { socket: BufReader::new(socket), unsent: Vec::new() }
    }

    /// The next request, or nothing once the connection has ended.
    pub fn read(&mut self) -> Option<Seen> {
        let mut lines = (&mut self.socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let (method, path) = (words.next()?, words.next()?);
        let header =
            |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()));
        let headers: BTreeMap<String, String> = lines.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
        self.socket.read_exact(&mut body).ok()?;
        let raw = String::from_utf8(body).ok()?;
        Some(Seen { method, path, headers, json: serde_json::from_str(&raw).unwrap_or_default(), raw })
    }

    /// Fails if the client hangs up before the end.
    pub fn play(&mut self, actions: Vec<Action>) -> io::Result<()> {
        for action in actions {
            match action {
                Action::Write(bytes) => self.unsent.extend(bytes),
                Action::Chunk(bytes) => self.chunk(&bytes)?,
                Action::Pause(length) => self.wait(Some(length))?,
                Action::Stall => self.wait(None)?,
                Action::Repeat(bytes, interval) => loop {
                    self.chunk(&bytes)?;
                    self.wait(Some(interval))?;
                },
                Action::Cut => return self.flush().and_then(|()| self.socket.get_ref().shutdown(Shutdown::Both)),
            }
        }
        self.flush()
    }

    fn chunk(&mut self, bytes: &[u8]) -> io::Result<()> {
        write!(self.unsent, "{:x}\r\n", bytes.len())?;
        self.unsent.extend([bytes, b"\r\n"].concat());
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.get_mut().write_all(&std::mem::take(&mut self.unsent))
    }

    /// Sends what is due, then waits on the socket, so that a hang-up is seen at once.
    fn wait(&mut self, length: Option<Duration>) -> io::Result<()> {
        self.flush()?;
        let socket = self.socket.get_ref();
        // Socket time-outs count in kernel ticks, too coarse for a fast drip.
        if let Some(length) = length.filter(|&length| length < Duration::from_millis(50)) {
            std::thread::sleep(length);
            return Ok(());
        }
        socket.set_read_timeout(length)?;
        match socket.peek(&mut [0]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => socket.set_read_timeout(None),
            Err(error) if error.kind() == ErrorKind::Interrupted => self.wait(length),
            _ => Err(ErrorKind::ConnectionAborted.into()),
        }
    }
}
