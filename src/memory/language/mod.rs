//! From text in any language to the terms that the index holds.
//!
//! Stored text is never assigned a language: a note is too short to tell, and often mixes two.

pub mod common;
pub mod terms;
pub mod words;
