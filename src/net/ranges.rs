//! What kind of place an address is.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use nix::sys::socket::SockaddrStorage;

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Public,
    /// This machine or its network: the owner may open it.
    Lan,
    /// Nothing opens it.
    Reserved,
}

/// This machine's addresses, each with the prefix of its subnet.
#[derive(Default)]
pub struct Interfaces(Vec<IpNet>);

impl Interfaces {
    /// Read for each connection: addresses come and go with DHCP and VPNs.
    pub fn read() -> nix::Result<Self> {
        let subnets = nix::ifaddrs::getifaddrs()?.filter_map(|interface| {
            let address = ip(interface.address?)?;
            let subnet = interface.netmask.and_then(ip).and_then(|mask| IpNet::with_netmask(address, mask).ok());
            Some(subnet.unwrap_or(address.into()))
        });
        Ok(Self(subnets.collect()))
    }

    pub fn owns(&self, address: IpAddr) -> bool {
        let is_own = |form: IpAddr| form.is_loopback() || self.0.iter().any(|subnet| subnet.addr() == form);
        is_own(address) || is_own(unwrapped(address))
    }

    pub fn reach(&self, address: IpAddr) -> Reach {
        let inner = unwrapped(address);
        let by_range = match inner {
            IpAddr::V4(address) => reach_v4(address),
            IpAddr::V6(address) => reach_v6(address),
        };
        let is_near = self.0.iter().any(|subnet| subnet.contains(&address) || subnet.contains(&inner));
        if is_near { by_range.max(Reach::Lan) } else { by_range }
    }
}

/// Whether `address` is on a subnet that this machine is on.
pub fn is_neighbour(address: IpAddr) -> bool {
    Interfaces::read().is_ok_and(|own| own.0.iter().any(|subnet| subnet.contains(&address.to_canonical())))
}

/// In 198.18/15, from which some routers answer every name, to tell connections apart later.
pub fn is_fake(address: IpAddr) -> bool {
    matches!(address, IpAddr::V4(address) if matches!(address.octets(), [198, 18 | 19, ..]))
}

fn ip(socket: SockaddrStorage) -> Option<IpAddr> {
    socket.as_sockaddr_in().map(|v4| v4.ip().into()).or_else(|| socket.as_sockaddr_in6().map(|v6| v6.ip().into()))
}

/// The IPv4 address that an IPv4-mapped, NAT64 or 6to4 address leads to; any other as it is.
fn unwrapped(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

fn reach_v4(address: Ipv4Addr) -> Reach {
    match address.octets() {
        // Clouds hand out a machine's credentials here.
        [169, 254, 169, 254] | [169, 254, 170, 2 | 23] | [100, 100, 100, 200] => Reach::Reserved,
        [0 | 224.., ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18 | 19, ..] => Reach::Reserved,
        _ if address.is_documentation() => Reach::Reserved,
        [100, 64..=127, ..] => Reach::Lan,
        _ if address.is_loopback() || address.is_private() || address.is_link_local() => Reach::Lan,
        _ => Reach::Public,
    }
}

fn reach_v6(address: Ipv6Addr) -> Reach {
    match address.segments() {
        // Cloud metadata, protocol assignments such as Teredo, and documentation.
        [0xfd00, 0xec2, ..] | [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => Reach::Reserved,
        [0x2000..0x4000, ..] => Reach::Public,
        // Loopback, unique local, link-local and site-local.
        [0, 0, 0, 0, 0, 0, 0, 1] | [0xfc00..0xfe00 | 0xfe80..0xff00, ..] => Reach::Lan,
        _ => Reach::Reserved,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_subnet_of_this_machine_is_its_lan_in_every_form() {
        let interfaces = Interfaces(["11.0.0.2/24", "2a00:1::2/64"].map(|subnet| subnet.parse().unwrap()).into());
        for (address, expected) in [
            ("11.0.0.2", (Reach::Lan, true)),
            ("64:ff9b::11.0.0.2", (Reach::Lan, true)),
            ("2002:b00:9::", (Reach::Lan, false)),
            ("11.0.1.2", (Reach::Public, false)),
            ("2a00:1::2", (Reach::Lan, true)),
            ("2a00:1::9", (Reach::Lan, false)),
            ("2a00:2::2", (Reach::Public, false)),
        ] {
            let address = address.parse().unwrap();
            assert_eq!((interfaces.reach(address), interfaces.owns(address)), expected, "{address}");
        }
    }
}
