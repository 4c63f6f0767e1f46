//! Finds the charset that a response declares, and decodes as it is read.

use std::io::{BufRead, BufReader};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Source;

/// Real pages put `<meta>` far later than the 1,024 bytes that the standard allows.
const DECLARED_WITHIN: usize = 64 << 10;

/// The body as UTF-8, without a second copy of it.
pub fn decoded<'a>(source: &Source<'a>) -> impl BufRead + use<'a> {
    let (encoding, bom) = Encoding::for_bom(source.body).unwrap_or_else(|| (declared(source).unwrap_or(UTF_8), 0));
    let mut builder = DecodeReaderBytesBuilder::new();
    BufReader::new(builder.encoding(Some(encoding)).bom_sniffing(false).build(&source.body[bom..]))
}

fn declared(source: &Source) -> Option<&'static Encoding> {
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    named(&source.content_type.to_ascii_lowercase(), "charset").or_else(|| Some(in_markup(source)?.output_encoding()))
}

fn in_markup(source: &Source) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&source.body[..source.body.len().min(DECLARED_WITHIN)]).to_ascii_lowercase();
    if !start.trim_start().starts_with('<') && !source.content_type.contains("html") {
        return None;
    }
    let uncommented = start.split("<!--").enumerate().map(|(index, part)| match index {
        0 => part,
        _ => part.split_once("-->").map_or("", |(_, after)| after),
    });
    uncommented.flat_map(|part| part.split('<')).filter_map(|tag| tag.split('>').next()).find_map(|tag| {
        match tag.split_ascii_whitespace().next()? {
            "?xml" => named(tag, "encoding"),
            "meta" => named(tag, "charset"),
            _ => None,
        }
    })
}

/// The encoding that `text` gives as `key=label`.
fn named(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', '/', ',']).next()?.as_bytes())
}
