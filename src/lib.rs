//! aibox, a personal AI agent for a Raspberry Pi. `docs/architecture.md` is the map.

// The turn loop's futures nest more deeply than the compiler follows by default.
#![recursion_limit = "256"]

pub mod agent;
pub mod app;
pub mod backup;
pub mod channels;
pub mod cli;
pub mod clock;
pub mod config;
pub mod diff;
pub mod gate;
pub mod llm;
pub mod markdown;
pub mod mcp;
pub mod memory;
pub mod net;
pub mod phrase;
pub mod prompts;
pub mod protocol;
pub mod sandbox;
pub mod schedule;
pub mod secret;
pub mod skills;
pub mod store;
pub mod text;
pub mod tools;
pub mod track;
pub mod web;
pub mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex` even after a panic: that costs its own call or turn, not every later one.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
