//! Turns a response's bytes into a dialect's events. The first byte tells what the body is,
//! because servers mislabel it.

use std::num::NonZeroUsize;

use bytes::{Buf, Bytes};
use sse_core::{SseDecoder, SseEvent};

use super::classify;
use super::dialect::Reader;
use super::draft::{Draft, runaway};
use super::error::{ErrorKind, Fault};
use crate::say;

/// A last event may repeat the whole reply, escaped.
const MOST_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(4 << 20).unwrap();
const MOST_PAGE_BYTES: usize = 8 << 10;

pub struct Stream {
    body: Body,
    reader: Box<dyn Reader>,
}

enum Body {
    Unknown,
    Events(SseDecoder),
    /// From a server that ignores `stream`.
    Json(Vec<u8>),
    Page(Vec<u8>),
}

impl Stream {
    pub fn new(reader: Box<dyn Reader>) -> Self {
        Self { body: Body::Unknown, reader }
    }

    pub fn feed(&mut self, mut bytes: Bytes, draft: &mut Draft) -> Result<(), Fault> {
        if let Body::Unknown = self.body {
            bytes.advance(bytes.len() - bytes.trim_ascii_start().len());
            self.body = match bytes.first() {
                None => Body::Unknown,
                Some(b'{' | b'[') => Body::Json(Vec::new()),
                Some(b'<') => Body::Page(Vec::new()),
                Some(_) => Body::Events(SseDecoder::with_limit(MOST_EVENT_BYTES)),
            };
        }
        match &mut self.body {
            Body::Unknown => {}
            Body::Events(decoder) => read_events(decoder, bytes, &mut *self.reader, draft)?,
            Body::Json(json) if json.len() + bytes.len() > MOST_EVENT_BYTES.get() => return Err(oversized()),
            Body::Page(page) if page.len() > MOST_PAGE_BYTES => return Err(web_page(&String::from_utf8_lossy(page))),
            Body::Json(body) | Body::Page(body) => body.extend_from_slice(&bytes),
        }
        Ok(())
    }

    /// Completes the draft once no more bytes will come.
    pub fn end(mut self, draft: &mut Draft) -> Result<(), Fault> {
        match &mut self.body {
            Body::Unknown => {}
            // The last event may lack its blank line. If it is half an event instead, the checks below decide.
            Body::Events(decoder) => {
                match read_events(decoder, Bytes::from_static(b"\n\n"), &mut *self.reader, draft) {
                    Err(fault) if !fault.is_unreadable() => return Err(fault),
                    _ => {}
                }
            }
            Body::Json(json) => {
                self.reader.whole(&String::from_utf8_lossy(json), draft)?;
                draft.closed = true;
            }
            Body::Page(page) => return Err(web_page(&String::from_utf8_lossy(page))),
        }
        if draft.stop.is_none() && !draft.closed && draft.has_started() {
            return Err(Fault::transient(say!("had its reply cut off")));
        }
        let sealed = self.reader.finish(draft);
        draft.seal(sealed);
        if draft.stop.is_none() && !draft.has_started() {
            let advice = say!("Try again, and if it goes on, check the profile's `api_url` and `dialect`.");
            return Err(Fault::transient(say!("sent an empty reply")).advising(advice));
        }
        draft.check_size()
    }
}

fn read_events(
    decoder: &mut SseDecoder,
    mut bytes: Bytes,
    reader: &mut dyn Reader,
    draft: &mut Draft,
) -> Result<(), Fault> {
    while !draft.closed
        && let Some(event) = decoder.next(&mut bytes)
    {
        let SseEvent::Message(event) = event.map_err(|_| oversized())? else { continue };
        match (event.event.as_ref(), event.data.trim()) {
            ("error", data) => return Err(classify::in_stream(data)),
            ("ping", _) | (_, "") => {}
            (_, "[DONE]") => draft.closed = true,
            (_, data) => reader.event(data, draft)?,
        }
        draft.check_size()?;
    }
    Ok(())
}

fn oversized() -> Fault {
    runaway(format!("{} MiB", MOST_EVENT_BYTES.get() >> 20).into())
}

pub fn web_page(page: &str) -> Fault {
    Fault::new(ErrorKind::NotConfigured, say!("got a web page instead of a model's reply"))
        .quoting(classify::title(page).unwrap_or_default())
        .advising(say!("Check the profile's `api_url`, and whether the network wants a sign-in."))
}
