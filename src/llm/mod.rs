//! Models: profiles, dialects, errors and failover, behind one call.

mod history;

pub use self::history::{Message, Reply, Sealed, ToolCall, ToolResult, ToolSpec, Usage};
