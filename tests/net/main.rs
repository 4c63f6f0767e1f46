//! The egress guard, against fake resolvers and servers on loopback or in the tests' own namespaces.

mod fetch;
mod limits;
#[path = "../support/netns.rs"]
mod netns;
mod proxy;
mod rig;
mod socks;
mod table;
