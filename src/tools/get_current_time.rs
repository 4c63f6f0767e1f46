use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Output, Pending, Tool, ToolError, Work, look};
use crate::clock;
use crate::gate::Action;
use crate::say;

/// The date and time now.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCurrentTime {
    /// Such as Asia/Tokyo; default the user's
    timezone: Option<String>,
}

impl Tool for GetCurrentTime {
    const NAME: &'static str = "get_current_time";
}

impl Call for GetCurrentTime {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(say!("Look at the clock"))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            let unknown = |_| ToolError::Arguments("timezone must be a name such as Europe/Oslo".into());
            let zone = match self.timezone.as_deref().filter(|name| !name.is_empty()) {
                Some(name) => jiff::tz::TimeZone::get(name).map_err(unknown)?,
                None => context.config.zone(),
            };
            let now = clock::now();
            Ok(Output::ok(format!(
                "{}; {:.0}",
                clock::describe(now, &zone),
                now.display_with_offset(zone.to_offset(now))
            )))
        })
    }
}
