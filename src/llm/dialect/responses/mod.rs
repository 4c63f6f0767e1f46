//! OpenAI Responses, with nothing stored on the server.

mod reply;
mod request;

use super::Reader;
use crate::llm::Request;

pub fn begin(request: Request<'_>) -> (Vec<u8>, Box<dyn Reader>) {
    let maker = request.profile.maker();
    (request::body(request, &maker), Box::new(reply::Items::new(maker)))
}
