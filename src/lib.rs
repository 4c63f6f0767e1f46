//! aibox.
