//! Decides what a call may do, from its effect alone, and keeps the record. It runs nothing.

pub mod audit;
mod card;
mod effect;
mod grants;
pub mod links;
pub mod mcp;
pub mod needs;

pub use self::card::{approval_card, connection_card, describe, question_card};
pub use self::effect::{Action, CommandKind, Effect, FileChange, PlanStep, Scope, Script, SkillAction};
pub use self::grants::{Grant, Grants, Holder};
