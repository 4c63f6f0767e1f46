//! The page's files, which `build.rs` compresses into the binary. They hold nothing private.

use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH, VARY};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::access::header;

/// Each path, with its content in gzip.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));

pub fn serve(path: &str, headers: &HeaderMap) -> Response {
    let Some(&(_, packed)) = FILES.iter().find(|(known, _)| *known == path) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/json",
    };
    let version = format!("W/\"{:08x}\"", crc32fast::hash(packed));
    let has = |name, wanted: &str| header(headers, name).is_some_and(|value| value.contains(wanted));
    let about = [(CONTENT_TYPE, kind), (ETAG, &version), (VARY, "accept-encoding")];
    if has(IF_NONE_MATCH, &version) {
        (StatusCode::NOT_MODIFIED, about).into_response()
    } else if has(ACCEPT_ENCODING, "gzip") {
        (about, [(CONTENT_ENCODING, "gzip")], packed).into_response()
    } else {
        (about, std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap_or_default()).into_response()
    }
}
