//! A box and an internet: two network namespaces joined by a veth pair, and to nothing else.
//!
//! They have no names, so they vanish with this value and whatever was started in them.

#![allow(dead_code, reason = "each test binary uses its own part")]

use std::fs::File;
use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::process::{Child, Command};

use nix::sched::{CloneFlags, setns, unshare};

/// The box's own address, in a /24.
pub const BOX: Ipv4Addr = Ipv4Addr::new(11, 0, 0, 2);
/// On the internet side, but in the box's subnet: its LAN.
pub const NEIGHBOUR: Ipv4Addr = Ipv4Addr::new(11, 0, 0, 1);
/// On the internet side, outside the box's subnets. The box has no route to anything else.
pub const PUBLIC: [Ipv4Addr; 3] = [Ipv4Addr::new(12, 0, 0, 1), Ipv4Addr::new(12, 0, 0, 2), Ipv4Addr::new(12, 0, 0, 3)];

pub struct Network {
    pub the_box: Side,
    pub internet: Side,
}

pub struct Side(File);

/// A process that ends with this value.
pub struct Running(pub Child);

impl Network {
    /// `None`, after printing that the test is skipped, without the right to make namespaces.
    pub fn new() -> Option<Self> {
        let Some((the_box, internet)) = Side::new().zip(Side::new()) else {
            // Written past the test harness's capture.
            let _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                b"SKIPPED: a test in network namespaces, which need root\n",
            );
            return None;
        };
        let peer = format!("/proc/{}/fd/{}", std::process::id(), internet.0.as_raw_fd());
        the_box.ip(&format!("link add wire type veth peer name far netns {peer}"));
        for (side, device, address) in [(&the_box, "wire", BOX), (&internet, "far", NEIGHBOUR)] {
            side.ip("link set lo up");
            side.ip(&format!("address add {address}/24 dev {device}"));
            side.ip(&format!("link set {device} up"));
        }
        for address in PUBLIC {
            internet.ip(&format!("address add {address}/32 dev far"));
            the_box.ip(&format!("route add {address} via {NEIGHBOUR}"));
        }
        Some(Self { the_box, internet })
    }
}

impl Side {
    fn new() -> Option<Self> {
        on_a_thread(|| {
            unshare(CloneFlags::CLONE_NEWNET).ok()?;
            Some(Self(File::open("/proc/thread-self/ns/net").unwrap()))
        })
    }

    /// Runs `work` on this side. The sockets, threads and processes that it makes stay there.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        on_a_thread(|| {
            setns(&self.0, CloneFlags::CLONE_NEWNET).unwrap();
            work()
        })
    }

    pub fn spawn(&self, command: &mut Command) -> Running {
        Running(self.run(|| command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()))))
    }

    /// Waits until a server that was just spawned accepts connections from this side.
    pub fn wait_for(&self, address: Ipv4Addr, port: u16) {
        let is_up = |_| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            std::net::TcpStream::connect((address, port)).is_ok()
        };
        assert!(self.run(|| (0..500).any(is_up)), "nothing listens on {address}:{port}");
    }

    pub fn ip(&self, arguments: &str) {
        let status = self.spawn(Command::new("ip").args(arguments.split(' '))).0.wait().unwrap();
        assert!(status.success(), "ip {arguments}");
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn on_a_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
