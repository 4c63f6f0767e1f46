//! Anthropic Messages.

mod reply;
mod request;

use super::Reader;
use crate::llm::Request;

pub fn begin(request: Request<'_>) -> (Vec<u8>, Box<dyn Reader>) {
    let (body, maker) = request::body(request);
    (body, Box::new(reply::Blocks::new(maker)))
}
