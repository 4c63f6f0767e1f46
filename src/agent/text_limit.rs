//! Stops listening to a model that has written enough. A provider's own output limit will not do,
//! since it counts reasoning too.

use std::sync::Mutex;

use tokio::sync::Notify;

use crate::llm::{Answer, ModelError, Profile, Reply, Stop, estimate_tokens};
use crate::lock;

pub struct TextLimit {
    tokens: u64,
    text: Mutex<String>,
    passed: Notify,
}

impl TextLimit {
    pub fn new(tokens: u64) -> Self {
        Self { tokens, text: Mutex::default(), passed: Notify::new() }
    }

    pub fn push(&self, delta: &str) {
        let mut text = lock(&self.text);
        text.push_str(delta);
        if estimate_tokens(&text) > self.tokens {
            self.passed.notify_one();
        }
    }

    /// The outcome of `asking`, or the text so far once that is over the limit.
    pub async fn cut_off(
        &self,
        asking: impl Future<Output = Result<Answer, ModelError>>,
        profile: &Profile,
    ) -> Result<Answer, ModelError> {
        tokio::select! {
            biased;
            outcome = asking => outcome,
            () = self.passed.notified() => Ok(Answer {
                reply: Reply { text: lock(&self.text).clone(), ..Reply::default() },
                stop: Stop::Length,
                usage: None,
                profile: profile.name.clone(),
                model: profile.model.clone(),
            }),
        }
    }
}
