//! Joins tool-call fragments, whose ids and indexes no two servers use alike.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::llm::ToolCall;
use crate::llm::draft::Draft;
use crate::llm::error::Fault;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fragment {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: Option<String>,
    arguments: Value,
}

/// What the wire said of each of the draft's calls.
#[derive(Default)]
pub struct Calls {
    indexes: Vec<Option<i64>>,
    extras: Vec<Value>,
}

impl Calls {
    pub fn push(&mut self, fragment: Fragment, draft: &mut Draft) -> Result<(), Fault> {
        let Function { name, arguments } = fragment.function.unwrap_or_default();
        let (id, name) = (fragment.id.unwrap_or_default(), name.unwrap_or_default());
        let arguments = match arguments {
            Value::Null => String::new(),
            Value::String(text) => text,
            object => object.to_string(),
        };
        if id.is_empty() && name.is_empty() && arguments.is_empty() && fragment.extra_content.is_null() {
            return Ok(());
        }
        let place = match self.continued(&draft.reply().calls, fragment.index, &id, &name) {
            Some(place) => place,
            None => {
                self.indexes.push(fragment.index);
                draft.start_call()?
            }
        };
        draft.extend_call(place, &id, &name, &arguments);
        self.sign(place, fragment.extra_content, draft);
        Ok(())
    }

    /// Takes a signature that came beside the calls instead of inside one.
    pub fn sign_latest(&mut self, extra: Value, draft: &mut Draft) {
        if let Some(place) = self.indexes.len().checked_sub(1) {
            self.sign(place, extra, draft);
        }
    }

    pub fn into_extras(self) -> Vec<Value> {
        self.extras
    }

    fn sign(&mut self, place: usize, extra: Value, draft: &mut Draft) {
        if !extra.is_null() {
            draft.count(extra.to_string().len());
            self.extras.resize(self.indexes.len(), Value::Null);
            self.extras[place] = extra;
        }
    }

    /// The call that a fragment continues. A new id starts one; otherwise go by index, else take the last.
    fn continued(&self, calls: &[ToolCall], index: Option<i64>, id: &str, name: &str) -> Option<usize> {
        let fits_index = |place: &usize| index.is_none() || self.indexes[*place] == index;
        let latest_first = || (0..calls.len()).rev();
        let by_index = latest_first().find(fits_index);
        if !id.is_empty() {
            let by_id = latest_first().find(|place| calls[*place].id == id && (name.is_empty() || fits_index(place)));
            return by_id.or(by_index.filter(|&place| calls[place].id.is_empty() && calls[place].name.is_empty()));
        }
        if name.is_empty() {
            return by_index.or(latest_first().next());
        }
        // With neither id nor index, only a name after whole arguments marks the next call.
        let is_whole = |call: &ToolCall| serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
        by_index.filter(|&place| index.is_some() || !is_whole(&calls[place]))
    }
}
