//! One step of a plan, and the bounds within which a model may complete it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::phrase::{Phrase, Say};
use crate::say;
use crate::tools::{Context, Parsed, Reach, ToolError, Toolset};
use crate::workspace::LastLink;

/// Tools that need the turn loop or a card of their own, and so cannot be steps.
const NOT_STEPS: &[&str] = &[
    "use_skill",
    "run_skill",
    "create_skill",
    "install_skill",
    "set_proxy",
    "propose_plan",
    "ask_user",
    "create_subagent",
    "save_memory_and_end_conversation",
];

/// The arguments that tools resolve as paths in the workspace.
const PATHS: [&str; 3] = ["path", "from", "to"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub tool: String,
    #[serde(default)]
    pub args: Map<String, Value>,
    /// Arguments that you will give when the step is reached, each with its bounds ({} for any)
    #[serde(default)]
    fill: BTreeMap<String, Bounds>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Bounds {
    choices: Option<Vec<Value>>,
    /// The folder that a path must be in
    under: Option<String>,
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Bounds {
    fn describe(&self) -> Phrase {
        let choices = self
            .choices
            .as_ref()
            .map(|choices| say!("one of {choices}", choices = Value::from(choices.clone()).to_string()));
        let under = self.under.as_ref().map(|folder| say!("a path under {folder}", folder = format!("{folder:?}")));
        let bounds = Phrase::join([choices, under], say!(" and "));
        "<".phrase().then(if bounds.is_empty() { say!("anything") } else { bounds }).then(">")
    }

    async fn admits(&self, value: &Value, context: &Context<'_>) -> bool {
        let resolve = |path: String, last_link| async move {
            context.at(&path, last_link, |place| Ok(place.path().to_owned())).await.ok()
        };
        if let Some(folder) = &self.under {
            let folder = resolve(folder.clone(), LastLink::Follow).await;
            // Tools differ in whether they follow a last link, so it must hold either way.
            for last_link in [LastLink::Follow, LastLink::Keep] {
                let path = resolve(plain(value), last_link).await;
                if !path.zip(folder.as_ref()).is_some_and(|(path, folder)| path.starts_with(folder) && path != *folder)
                {
                    return false;
                }
            }
        }
        self.choices.as_ref().is_none_or(|choices| choices.contains(value))
    }
}

impl Step {
    pub fn is_assisted(&self) -> bool {
        !self.fill.is_empty()
    }

    /// Fails unless this is a step that could run.
    pub(super) fn check_tool(&self, context: &Context) -> Result<&'static str, ToolError> {
        if crate::mcp::split_name(&self.tool).is_some() {
            return Err(ToolError::Refused(say!("this {tool} call cannot be part of a plan", tool = "MCP")));
        }
        let tool = context.tools.name(&self.tool)?;
        let is_background =
            self.args.get("background") == Some(&Value::Bool(true)) || self.fill.contains_key("background");
        if NOT_STEPS.contains(&tool) || is_background {
            return Err(ToolError::Refused(say!("this {tool} call cannot be part of a plan", tool)));
        }
        let schema: Value = serde_json::from_str(&context.tools.spec(tool)?.schema).unwrap_or_default();
        if let Some(name) =
            self.args.keys().chain(self.fill.keys()).find(|name| schema["properties"].get(name).is_none())
        {
            return Err(ToolError::Arguments(format!("{tool} has no argument `{name}`")));
        }
        if let Some(name) = self.fill.keys().find(|name| self.args.contains_key(*name)) {
            return Err(ToolError::Arguments(format!("`{name}` is in both args and fill")));
        }
        if let Some((name, _)) =
            self.fill.iter().find(|(name, bounds)| bounds.under.is_some() && !PATHS.contains(&name.as_str()))
        {
            return Err(ToolError::Arguments(format!(
                "`under` bounds a path, and `{name}` is none; give it `choices`"
            )));
        }
        let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(name) = required.find(|&name| !self.args.contains_key(name) && !self.fill.contains_key(name)) {
            return Err(ToolError::Arguments(format!("missing field `{name}`")));
        }
        if !self.is_assisted() {
            self.frozen(context.tools)?;
        }
        Ok(tool)
    }

    pub fn frozen(&self, tools: Toolset) -> Result<Parsed, ToolError> {
        tools.check(&self.tool, self.args.clone())
    }

    /// For an assisted step, as far as its bounds tell: it is tried with each choice, or its folder, in place.
    pub(super) fn reach(&self, tools: Toolset) -> Reach {
        let mut whole = Reach::default();
        for choice in
            0..self.fill.values().filter_map(|bounds| Some(bounds.choices.as_ref()?.len())).max().unwrap_or(1).max(1)
        {
            let widest = |bounds: &Bounds| {
                bounds
                    .choices
                    .iter()
                    .flatten()
                    .take(choice + 1)
                    .last()
                    .cloned()
                    .unwrap_or(bounds.under.clone().unwrap_or_default().into())
            };
            let mut arguments = self.args.clone();
            arguments.extend(self.fill.iter().map(|(name, bounds)| (name.clone(), widest(bounds))));
            let reach = tools.check(&self.tool, arguments).map(|parsed| parsed.call.reach()).ok();
            let is_known = |reach: &Reach| reach.paths.iter().all(|(path, _)| !path.is_empty());
            whole.join(reach.filter(is_known).unwrap_or(Reach { writes: true, anywhere: true, ..Reach::default() }));
        }
        whole
    }

    /// Each argument with its value or its bounds.
    pub fn describe_arguments(&self) -> Vec<(String, Phrase)> {
        let fixed = self
            .args
            .iter()
            .map(|(name, value)| (name.clone(), if value == "" { "\"\"".into() } else { plain(value).into() }));
        fixed.chain(self.fill.iter().map(|(name, bounds)| (name.clone(), bounds.describe()))).collect()
    }

    /// The call that a model made for this step, or how it left the bounds.
    pub async fn complete(&self, name: &str, arguments: &str, context: &Context<'_>) -> Result<Parsed, Phrase> {
        let (name, mut given) = context.tools.unwrap(name, arguments).map_err(|error| error.phrase())?;
        if name != self.tool {
            return Err(say!(
                "the model called {called} where the plan has {planned}",
                called = context.tools.name(&name).map_or_else(|_| say!("an unknown tool"), Phrase::from),
                planned = self.tool
            ));
        }
        // Spelling out a default adds nothing, and is dropped.
        let is_default = |value: &Value| *value == false || *value == 0 || value == "";
        given.retain(|name, value| !is_default(value) || self.args.contains_key(name) || self.fill.contains_key(name));
        for (argument, value) in &given {
            match (self.args.get(argument), self.fill.get(argument)) {
                (Some(fixed), _) if fixed == value => {}
                (Some(_), _) => return Err(say!("the model changed the fixed argument `{argument}`", argument)),
                (None, Some(bounds)) if bounds.admits(value, context).await => {}
                (None, Some(_)) => {
                    return Err(say!("the model's `{argument}` is outside the approved bounds", argument));
                }
                (None, None) => return Err(say!("the model added an argument that the plan does not have")),
            }
        }
        // Left out, an argument would take its default, which its bounds may not allow.
        if let Some(argument) = self.fill.keys().find(|argument| !given.contains_key(*argument)) {
            return Err(say!("the model left out `{argument}`", argument));
        }
        given.extend(self.args.clone());
        context.tools.check(&name, given).map_err(|error| error.phrase())
    }
}
