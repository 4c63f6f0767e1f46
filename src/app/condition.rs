//! What the page must say before anything else: safe mode, and a clock that is wrong.

use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::App;
use crate::phrase::Say;
use crate::protocol::Done;
use crate::store::StoreError;
use crate::{clock, say};

const NEAR: SignedDuration = SignedDuration::from_secs(60);

/// The system starts a unit to set the clock, which is slow on a small Pi.
const LOOKS: usize = 50;
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

impl App {
    pub(super) fn is_appliance(&self) -> bool {
        self.agent.kit.secrets.setting("AIBOX_APPLIANCE") == Some("1")
    }

    /// The page compares `now` with its own clock.
    pub(super) fn condition(&self) -> Done {
        let json =
            json!({ "now": clock::now(), "can_set_time": self.is_appliance(), "safe_mode": self.agent.safe_mode() });
        Done::new(true, "", json)
    }

    /// The daemon may not set the clock. It leaves a request for a unit of the appliance that may.
    pub(super) async fn set_time(&self, person: &str, seconds: i64) -> Done {
        let Some(wanted) = Timestamp::from_second(seconds).ok().filter(|_| seconds > 0 && self.is_appliance()) else {
            return Done::failed(say!("the clock cannot be set to that from here"));
        };
        let folder = self.agent.kit.secrets.setting("RUNTIME_DIRECTORY").unwrap_or("/run/aibox");
        let request = Path::new(folder).join("set-time");
        if let Err(error) = std::fs::write(&request, format!("{seconds}\n")) {
            return Done::failed(StoreError::at(&request)(error).phrase());
        }
        for _ in 0..LOOKS {
            if clock::now().duration_since(wanted).abs() < NEAR {
                let time = clock::minute(wanted, &self.agent.config().zone());
                return self.note_setting(person, say!("The clock is set to {time}.", time)).await;
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        Done::failed(say!(
            "the box kept its own time, as it does when a time server has set it. Check this device's clock"
        ))
    }
}
