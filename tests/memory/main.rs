//! The memory service, through its public interface and a real database.

mod changes;
mod conversations;
mod import;
mod model;
mod rig;
mod search;
