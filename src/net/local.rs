//! Which addresses are on this machine or its own network, where a proxy cannot reach.

use std::net::{Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

const LOCAL_SUFFIXES: [&str; 7] = [".localhost", ".local", ".localdomain", ".lan", ".home", ".home.arpa", ".internal"];

/// Judged from the URL alone, without a look-up.
pub fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => is_local_name(name.trim_end_matches('.')),
        Some(Host::Ipv4(address)) => is_local_v4(address),
        Some(Host::Ipv6(address)) => address.to_ipv4_mapped().map_or_else(|| is_local_v6(address), is_local_v4),
        None => false,
    }
}

fn is_local_name(name: &str) -> bool {
    !name.contains('.') || LOCAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

fn is_local_v4(address: Ipv4Addr) -> bool {
    // 100.64.0.0/10 is where overlay networks such as Tailscale put their machines.
    let is_shared = matches!(address.octets(), [100, 64..=127, ..]);
    address.is_loopback() || address.is_private() || address.is_link_local() || address.is_unspecified() || is_shared
}

fn is_local_v6(address: Ipv6Addr) -> bool {
    address.is_loopback() || address.is_unique_local() || address.is_unicast_link_local() || address.is_unspecified()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_lan_are_local() {
        let local = |host: &str| is_local(&Url::parse(&format!("http://{host}:8080/v1")).unwrap());
        for host in ["localhost", "nas", "NAS.local.", "127.0.0.2", "192.168.1.9", "100.64.0.1", "[::1]", "[fd00::1]"] {
            assert!(local(host), "{host}");
        }
        for host in ["example.com", "local.example.com", "203.0.113.1", "100.128.0.1", "[2001:db8::1]"] {
            assert!(!local(host), "{host}");
        }
    }
}
