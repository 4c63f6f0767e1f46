//! The way to rare tools: one call to describe one, and one to use it.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Tool, Work, look};
use crate::gate::Action;
use crate::phrase::Say;
use crate::say;

/// Get the arguments of a further tool, to use with call_tool:
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindTool {
    name: String,
}

impl Tool for FindTool {
    const NAME: &'static str = "find_tool";
}

impl Call for FindTool {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(say!("Look up the tool {name}", name = self.name))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let Ok(spec) = context.tools.spec(self.name.trim()) else {
                return super::mcp::look_up(self.name.trim(), context).await;
            };
            let record = context.kit.track.records().await.get(&spec.name).phrase();
            Ok(Output::ok(format!("{}\nArguments: {}\nTrack record: {record}", spec.description, spec.schema)))
        })
    }
}

/// Call a tool that find_tool described.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallTool {
    pub name: String,
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub args: serde_json::Value,
}

impl CallTool {
    /// It is no tool of its own: the call inside it is what meets the gate.
    pub const NAME: &'static str = "call_tool";
}
