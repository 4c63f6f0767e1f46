//! What a call to Home Assistant can touch. The tool that turns a lamp off also unlocks a door, so its arguments decide.
//!
//! A name proves nothing: "Hall light" may be a lock. Only `domain` does, since Home Assistant acts on no entity outside it.

use serde_json::Value;

use super::RemoteTool;

const COMFORT_DOMAINS: [&str; 3] = ["light", "fan", "media_player"];

/// They act on any kind of entity.
const SWITCHES: [&str; 3] = ["HassTurnOn", "HassTurnOff", "HassToggle"];
const UNBOUNDED: [&str; 3] = ["HassSetPosition", "HassStopMoving", "call_action"];

/// How the intents of one domain begin.
const COMFORT: [&str; 4] = ["HassLight", "HassFan", "HassMedia", "HassSetVolume"];
const NOT_SENSITIVE: [&str; 7] = [
    "HassList",
    "HassShoppingList",
    "HassClimate",
    "HassHumidifier",
    "HassVacuum",
    "HassBroadcast",
    "HassCancelAllTimers",
];

pub enum Touches {
    /// Lights, fans and media only.
    Comfort,
    NothingSensitive,
    /// Locks, covers and alarms too, or it does not say.
    Anything,
    /// A script, or a tool that is newer than this list.
    Unknown,
}

/// Newer versions put the integration's name first.
fn intent(name: &str) -> &str {
    name.rsplit("__").next().unwrap_or(name)
}

/// A server is known by its tools, so that its locks ask however it was added.
pub fn is_its_tool(name: &str) -> bool {
    SWITCHES.contains(&intent(name)) || name.contains("homeassistant__")
}

/// Older versions give no hints.
pub fn only_reads(name: &str) -> bool {
    name == "GetLiveContext"
}

pub fn advice(tool: &RemoteTool) -> Option<&'static str> {
    SWITCHES.contains(&intent(&tool.name)).then_some("Always give `domain`, or the user is asked each time.")
}

pub fn touches(tool: &RemoteTool, arguments: &Value) -> Touches {
    let intent = intent(&tool.name);
    let starts_with = |starts: &[&str]| starts.iter().any(|start| intent.starts_with(start));
    let domains = match &arguments["domain"] {
        Value::Null => &[],
        Value::Array(domains) => &domains[..],
        one => std::slice::from_ref(one),
    };
    let stays_in_comfort = domains.iter().all(|domain| COMFORT_DOMAINS.iter().any(|known| domain == known));
    let comfort_if = |holds: bool| if holds && stays_in_comfort { Touches::Comfort } else { Touches::Anything };
    match intent {
        _ if SWITCHES.contains(&intent) => comfort_if(!domains.is_empty()),
        _ if UNBOUNDED.contains(&intent) => Touches::Anything,
        _ if starts_with(&COMFORT) || tool.name.ends_with("media_player__search_media") => comfort_if(true),
        _ if tool.name.ends_with("media_player__play_media") => comfort_if(!is_address(&arguments["media_content_id"])),
        _ if tool.is_read_only || starts_with(&NOT_SENSITIVE) => Touches::NothingSensitive,
        _ => Touches::Unknown,
    }
}

/// A player would fetch it, past the egress guard and the rule for outside content.
fn is_address(media: &Value) -> bool {
    let media = media.as_str().unwrap_or_default();
    let leads_out = |url: url::Url| url.is_special() || url.host_str().is_some_and(|host| host.contains(['.', ':']));
    media.matches("://").count() > 1 || url::Url::parse(media).is_ok_and(leads_out)
}
