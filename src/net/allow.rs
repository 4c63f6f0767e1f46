//! The entries of `network.allow`.

use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;

use super::Target;
use super::ranges::{Interfaces, Reach};
use crate::phrase::Phrase;
use crate::say;

enum Entry {
    Subnet(IpNet),
    Host(String, Option<u16>),
}

/// Why `entry` cannot be in `network.allow`, if it cannot.
pub fn check_allow_entry(entry: &str) -> Result<(), Phrase> {
    let is_reserved = |address| Interfaces::default().reach(address) == Reach::Reserved;
    match parse(entry) {
        None => Err(say!("`{entry}` is not a host, host:port or subnet, such as nas.local:5000 or 10.0.0.0/24", entry)),
        Some(Entry::Host(host, _)) if host.parse().is_ok_and(is_reserved) => {
            Err(say!("`{entry}` is a reserved address, which nothing opens", entry))
        }
        Some(_) => Ok(()),
    }
}

/// Whether an entry names `target`, or `address` as one of its addresses.
pub fn covers(entries: &[String], target: &Target, address: Option<IpAddr>) -> bool {
    entries.iter().filter_map(|entry| parse(entry)).any(|entry| match entry {
        Entry::Subnet(subnet) => address.is_some_and(|address| subnet.contains(&address)),
        Entry::Host(host, port) => {
            let is_named = host == target.host || address.is_some_and(|address| host.parse() == Ok(address));
            is_named && port.is_none_or(|port| port == target.port)
        }
    })
}

fn parse(entry: &str) -> Option<Entry> {
    if entry.contains('/') {
        return entry.parse().ok().map(Entry::Subnet);
    }
    let is_bare_v6 = entry.ends_with(']') || entry.parse::<Ipv6Addr>().is_ok();
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if !is_bare_v6 => (host, Some(port.parse().ok().filter(|&port| port != 0)?)),
        _ => (entry, None),
    };
    // A wildcard would be taken for a name, and match nothing.
    Target::new(host, 0).ok().filter(|_| !host.contains('*')).map(|target| Entry::Host(target.host, port))
}
