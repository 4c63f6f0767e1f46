//! JSON-RPC, as both transports carry it.

use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use super::McpError;

pub const MOST_BYTES: usize = 4 << 20;

/// Once parsed, a value takes some 70 bytes, however short it was.
const MOST_VALUES: usize = 500_000;

pub type Answer = Result<Value, McpError>;

pub enum Incoming {
    /// An error has no id if the server could not read the request's.
    Answer(Option<u64>, Answer),
    /// An older server asked something, and this is what to send back.
    Asked(Value),
}

pub fn request(id: u64, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

/// The messages in `bytes`, without notifications. What is not JSON holds none: servers do print banners.
pub fn read(bytes: &[u8]) -> Result<Vec<Incoming>, McpError> {
    if bytes.iter().filter(|byte| matches!(byte, b',' | b'[')).count() > MOST_VALUES {
        return Err(McpError::TooLarge);
    }
    Ok(match serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)) {
        Ok(Value::Array(batch)) => batch.into_iter().filter_map(incoming).collect(),
        single => Vec::from_iter(single.ok().and_then(incoming)),
    })
}

fn incoming(mut message: Value) -> Option<Incoming> {
    let fields = message.as_object_mut().filter(|fields| fields.contains_key("jsonrpc"))?;
    if let Some(method) = fields.get("method") {
        let (key, value) = match method.as_str()? {
            "ping" => ("result", json!({})),
            _ => ("error", json!({ "code": ErrorCode::METHOD_NOT_FOUND.0, "message": "Method not found" })),
        };
        return Some(Incoming::Asked(json!({ "jsonrpc": "2.0", "id": fields.get("id")?, key: value })));
    }
    let id = fields.get("id").and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()));
    let answer = match fields.remove("error").filter(|error| !error.is_null()) {
        Some(error) => Err(serde_json::from_value::<ErrorData>(error).map_or(McpError::Garbled, McpError::Rejected)),
        None => fields.remove("result").filter(Value::is_object).ok_or(McpError::Garbled),
    };
    Some(Incoming::Answer(id, answer))
}
