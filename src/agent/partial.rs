//! What has been streamed and is not in the journal yet, for a client that joins in the middle.

use crate::protocol::Event;

/// Of a running call's output, about this much of the end is kept.
const OUTPUT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Partial {
    pub text: String,
    reasoning: String,
    /// By call.
    outputs: Vec<(String, String)>,
}

impl Partial {
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Chunk { content } => self.text += content,
            Event::Reasoning { content } => self.reasoning += content,
            Event::Line { call, content, .. } => {
                let at = self.outputs.iter().position(|(known, _)| known == call).unwrap_or(self.outputs.len());
                if at == self.outputs.len() {
                    self.outputs.push((call.clone(), String::new()));
                }
                let output = &mut self.outputs[at].1;
                *output += content;
                if output.len() > 2 * OUTPUT_BYTES {
                    output.drain(..output.floor_char_boundary(output.len() - OUTPUT_BYTES));
                }
            }
            Event::ToolFinished { call, .. } => self.outputs.retain(|(known, _)| known != call),
            _ => {}
        }
    }

    /// The reply so far has been stored.
    pub fn end_reply(&mut self) {
        (self.text, self.reasoning) = Default::default();
    }

    pub fn replay(&self) -> impl Iterator<Item = Event> {
        let some = |text: &String| (!text.is_empty()).then(|| text.clone());
        let lines = self.outputs.iter().cloned().map(|(call, content)| Event::Line { call, content, stderr: false });
        lines
            .chain(some(&self.reasoning).map(|content| Event::Reasoning { content }))
            .chain(some(&self.text).map(|content| Event::Chunk { content }))
    }
}
