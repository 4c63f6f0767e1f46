//! Finds the charset of a response, and decodes as it is read.

use std::io::{BufRead, BufReader};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Source;

/// Real pages put `<meta>` far later than the 1,024 bytes that the standard allows.
const DECLARED_WITHIN: usize = 64 << 10;

/// A guess is made from this much, counted from the first byte that is not ASCII.
const SAMPLE: usize = 32 << 10;

/// The body as UTF-8, without a second copy of it.
pub fn decoded<'a>(source: &Source<'a>) -> impl BufRead + use<'a> {
    let (encoding, bom) = Encoding::for_bom(source.body).unwrap_or_else(|| (without_bom(source), 0));
    let mut builder = DecodeReaderBytesBuilder::new();
    BufReader::new(builder.encoding(Some(encoding)).bom_sniffing(false).build(&source.body[bom..]))
}

/// Servers call everything UTF-8, so that is believed only as far as the bytes allow.
fn without_bom(source: &Source) -> &'static Encoding {
    if let Some(encoding) = declared(source).filter(|&encoding| encoding != UTF_8) {
        return encoding;
    }
    let rest = &source.body[Encoding::ascii_valid_up_to(source.body)..];
    let sample = &rest[..rest.len().min(SAMPLE)];
    if is_mostly_utf8(sample) {
        return UTF_8;
    }
    in_markup(source).map(Encoding::output_encoding).filter(|&encoding| encoding != UTF_8).unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(sample, false);
        // The detector panics at a label in upper case, which a parsed http(s) URL never has.
        let country = source.url.domain().and_then(|name| name.rsplit('.').next());
        detector.guess(country.map(str::as_bytes), Utf8Detection::Deny)
    })
}

/// A few broken characters do not make text another charset's. Up to half of GBK passes for UTF-8 by chance.
fn is_mostly_utf8(sample: &[u8]) -> bool {
    let (mut whole, mut broken) = (0, 0);
    for chunk in sample.utf8_chunks() {
        whole += chunk.valid().bytes().filter(|byte| !byte.is_ascii()).count();
        broken += chunk.invalid().len();
    }
    broken * 3 <= whole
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
