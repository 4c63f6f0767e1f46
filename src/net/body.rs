//! Reads a fetched body within a fixed amount of memory.

use std::io::{self, ErrorKind, Write};

use flate2::write::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::Body;
use hyper::header::CONTENT_ENCODING;

use super::EgressError;
use super::exchange::Reply;

const MOST_MIB: usize = 10;
const MOST_BYTES: usize = MOST_MIB << 20;

/// Refuses to grow past the limit, which stops a decompressor in mid-chunk.
struct Capped(Vec<u8>);

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_BYTES { Err(ErrorKind::FileTooLarge.into()) } else { self.0.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn read(response: Response<Reply>) -> Result<Vec<u8>, EgressError> {
    let (head, reply) = response.into_parts();
    if reply.size_hint().lower() > MOST_BYTES as u64 {
        return Err(EgressError::TooLarge(MOST_MIB));
    }
    // Pages cost nothing until they are written, whereas growing would hold two copies at once.
    let mut body = Capped(Vec::with_capacity(MOST_BYTES));
    let encoding = head.headers.get(CONTENT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    match encoding.to_ascii_lowercase().as_str() {
        "gzip" | "x-gzip" => {
            let mut decoder = MultiGzDecoder::new(&mut body);
            if copy(reply, &mut decoder).await? > 0 {
                decoder.try_finish().map_err(explain)?;
            }
        }
        name @ ("br" | "zstd" | "deflate" | "compress") => {
            return Err(EgressError::Encoding(format!("it is in `{name}`, which was not asked for")));
        }
        // Some servers put a charset or "none" here.
        _ => drop(copy(reply, &mut body).await?),
    }
    body.0.shrink_to_fit();
    Ok(body.0)
}

/// Counts what arrives as well: endless gzip can decompress to nothing.
async fn copy(mut reply: Reply, sink: &mut (dyn Write + Send)) -> Result<usize, EgressError> {
    let mut received = 0;
    while let Some(frame) = reply.frame().await {
        let bytes = frame?.into_data().unwrap_or_default();
        received += bytes.len();
        if received > MOST_BYTES {
            return Err(EgressError::TooLarge(MOST_MIB));
        }
        // Small pieces, so that decompressing never holds the runtime's one thread for long.
        for piece in bytes.chunks(4096) {
            sink.write_all(piece).map_err(explain)?;
            tokio::task::yield_now().await;
        }
    }
    Ok(received)
}

fn explain(error: io::Error) -> EgressError {
    match error.kind() {
        ErrorKind::FileTooLarge => EgressError::TooLarge(MOST_MIB),
        _ => EgressError::Encoding(error.to_string()),
    }
}
