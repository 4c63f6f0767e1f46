//! Transports. Each turns its own wire format into the app's operations, and has no logic of its own.

pub mod local;
pub mod web;
