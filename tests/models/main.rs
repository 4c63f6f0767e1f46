//! The model layer, driven through `Models` against scripted servers on loopback.

mod errors;
mod failover;
mod profiles;
#[path = "../support/provider.rs"]
mod provider;
mod quirks;
mod recordings;
mod replay;
mod rig;
mod rules;
mod transport;
