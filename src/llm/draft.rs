//! A reply while it arrives: passes its text on, and bounds its size.

use super::error::Fault;
use super::{Answer, Event, Listener, Reply, Request, Sealed, Stop, ToolCall, Usage, portable};
use crate::phrase::Phrase;
use crate::say;

const MOST_BYTES: usize = 2 << 20;
const MOST_CALLS: usize = 128;

pub struct Draft<'a> {
    reply: Reply,
    /// Set once the server has said why the reply ends.
    pub stop: Option<Stop>,
    pub usage: Option<Usage>,
    /// Whether the stream's last event has come.
    pub closed: bool,
    size: usize,
    on: Listener<'a>,
}

impl<'a> Draft<'a> {
    pub fn new(on: Listener<'a>) -> Self {
        Self { reply: Reply::default(), stop: None, usage: None, closed: false, size: 0, on }
    }

    pub fn text(&mut self, delta: &str) {
        if !delta.is_empty() {
            self.count(delta.len());
            self.reply.text.push_str(delta);
            (self.on)(Event::Text(delta));
        }
    }

    pub fn reasoning(&mut self, delta: &str) {
        if !delta.is_empty() {
            self.count(delta.len());
            self.reply.reasoning.push_str(delta);
            (self.on)(Event::Reasoning(delta));
        }
    }

    /// Adds a blank call, and returns its place.
    pub fn start_call(&mut self) -> Result<usize, Fault> {
        if self.reply.calls.len() == MOST_CALLS {
            return Err(runaway(say!("{count} tool call[s]", count = MOST_CALLS)));
        }
        self.count(1);
        self.reply.calls.push(ToolCall { id: String::new(), name: String::new(), arguments: String::new() });
        Ok(self.reply.calls.len() - 1)
    }

    /// Sets the id and name once, since some servers repeat them, and appends the arguments.
    pub fn extend_call(&mut self, place: usize, id: &str, name: &str, arguments: &str) {
        let call = &mut self.reply.calls[place];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
                self.size += value.len();
            }
        }
        call.arguments.push_str(arguments);
        self.size += arguments.len();
        (self.on)(Event::Arguments(arguments));
    }

    /// Counts bytes that a dialect keeps on its own.
    pub fn count(&mut self, bytes: usize) {
        self.size += bytes;
    }

    pub fn seal(&mut self, sealed: Option<Sealed>) {
        self.reply.sealed = sealed;
    }

    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    /// Grows with real progress only: not with comments, pings or empty deltas.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn has_started(&self) -> bool {
        self.size > 0
    }

    pub fn check_size(&self) -> Result<(), Fault> {
        if self.size > MOST_BYTES { Err(runaway(format!("{} MiB", MOST_BYTES >> 20).into())) } else { Ok(()) }
    }

    pub fn into_answer(self, request: Request<'_>) -> Answer {
        let Self { mut reply, stop, usage, .. } = self;
        let stop = stop.unwrap_or(Stop::Done);
        if stop == Stop::Refused {
            reply.calls.clear();
        }
        portable::assign_ids(&mut reply.calls, request.messages);
        Answer { reply, stop, usage, profile: request.profile.name.clone(), model: request.profile.model.clone() }
    }
}

pub fn runaway(limit: Phrase) -> Fault {
    Fault::transient(say!("sent a reply of more than {limit}", limit))
        .advising(say!("Ask for less at once, or set the profile's `max_output_tokens`."))
        .without_retry()
}
