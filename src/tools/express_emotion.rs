use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Tool, ToolError, Work, look};
use crate::gate::Action;
use crate::protocol::Event;
use crate::say;
use crate::text;

/// Show a mood to the user.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpressEmotion {
    /// One word, such as happy, curious or worried
    mood: String,
    /// From 0 to 1
    intensity: Option<f64>,
    /// A persona skill whose voice to say it in
    persona: Option<String>,
}

impl Tool for ExpressEmotion {
    const NAME: &'static str = "express_emotion";
}

impl Call for ExpressEmotion {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(say!("Show a mood"))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let (mood, intensity) = (text::visible_line(self.mood.trim(), 32), self.intensity.unwrap_or(0.5));
            if mood.is_empty() || !(0.0..=1.0).contains(&intensity) {
                return Err(ToolError::Arguments("give a mood, and an intensity from 0 to 1".into()));
            }
            let result = match &self.persona {
                Some(name) => {
                    let (_, voice) = context.kit.skills.persona(name, context.runner()).await?;
                    format!("Shown. Now voice feeling {mood} as this persona would:\n{voice}")
                }
                None => "Shown.".to_owned(),
            };
            context.watcher.event(Event::Emotion { mood, intensity, persona: self.persona.clone() });
            Ok(Output::ok(result))
        })
    }
}
