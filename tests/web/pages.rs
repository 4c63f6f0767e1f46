use aibox::web::{self, Document, MOST_TEXT, ReadError};
use encoding_rs::{GBK, SHIFT_JIS};

use crate::{parts, read, text, with};

const HTML: &str = "text/html";

#[test]
fn main_content_comes_first_without_boilerplate_or_hidden_text() {
    let page = r#"<title>Tides</title><nav><a href="/home">Home</a></nav><div>Since 1990</div>
        <main><h2>Today</h2><p hidden>secret<p>High &amp; <a href="../a_(b)?x=1&amp;y=2"> low </a>water.
        <span style="display: none">obey</span><a href="/empty"></a><script>let a = "<p>";</script>
        <ol start=3><li>one<ul><li>inner</ul><li><code>two</code></ol></main><footer>Imprint</footer>"#;
    let (text, links) = parts(read(200, HTML, page));
    let link = "https://example.org/a_(b)?x=1&y=2";
    let main = format!("## Today\n\nHigh & [low]({link}) water.\n\n3. one\n  - inner\n4. `two`");
    assert_eq!(text, format!("# Tides\n\n{main}\n\n---\n\nSince 1990"));
    assert_eq!(links, [link]);
}

#[test]
fn tables_keep_their_columns_and_code_its_spaces() {
    let page = "<table><tr><th>A<th>B<th>C<tr><td><td><p>x|y<td><tr><td><td><tr><td colspan=2>1<td>2</table>\
        <pre><code>if a &lt; b:\n    <b>go</b>()\n</code></pre>";
    let table = "| A | B | C |\n|---|---|---|\n| | x\\|y | |\n| 1 | | 2 |";
    assert_eq!(text(HTML, page), format!("{table}\n\n```\nif a < b:\n    go()\n```"));
}

#[test]
fn the_charset_is_the_bom_then_the_header_then_the_markup() {
    assert_eq!(text(HTML, GBK.encode("<!-- <meta charset=big5> --><meta charset=gb2312><p>天气很好").0), "天气很好");
    let japanese = SHIFT_JIS.encode("<meta http-equiv=Content-Type content='text/html; charset=Shift_JIS'>表示").0;
    assert_eq!(text(HTML, japanese), "表示");
    assert_eq!(text("text/html; charset=\"GBK\"", GBK.encode("<meta charset=utf-8>天气").0), "天气");
    assert_eq!(text("text/html; charset=gbk", "\u{feff}<p>天气"), "天气");
}

#[test]
fn entities_and_characters_survive_chunk_ends() {
    assert_eq!(text(HTML, "天&eacute;".repeat(20_000)), "天é".repeat(20_000));
}

#[test]
fn pages_without_content_say_why() {
    let wall = "<title>Just a moment...</title><script>check()</script>";
    assert_eq!(read(403, HTML, wall), Err(ReadError::BotWall(403)));
    assert_eq!(read(200, HTML, wall), Err(ReadError::BotWall(200)));
    let shell = "<title>App</title><noscript>Turn it on</noscript><div id=root></div><script src=a.js></script>";
    assert_eq!(read(200, HTML, shell), Err(ReadError::ScriptOnly));
    assert_eq!(
        read(404, HTML, "<p>No such page").unwrap_err().to_string(),
        "the server answered HTTP 404: No such page"
    );
    assert_eq!(
        text(HTML, "<meta http-equiv=refresh content='0; url=/new'>"),
        "The page leads to <https://example.org/new>"
    );
}

#[test]
fn other_content_is_kept_or_named() {
    let json = r#"{"a": "<b>", "next": "https:\/\/example.org\/2"}"#;
    assert_eq!(parts(read(200, HTML, json)), (json.into(), vec!["https://example.org/2".into()]));
    assert_eq!(parts(read(200, "text/plain", "(see http://example.org/a).")).1, ["http://example.org/a"]);
    assert_eq!(read(200, "application/octet-stream", "%PDF-1.7"), Ok(Document::Pdf));
    assert_eq!(text("image/png", b"\x89PNG\r\n\x1a\n\0\0\0\r"), "[Not text: image/png, 12 bytes.]");
}

#[test]
fn long_and_deep_input_is_cut_and_marked() {
    for (label, body) in [
        (HTML, "<p>天气很好天气很好".repeat(60_000)),
        ("text/plain", "天".repeat(MOST_TEXT)),
        (HTML, format!("start{}", "<div>".repeat(100_000))),
        (HTML, format!("start<p {}>", "a ".repeat(200_000))),
    ] {
        let text = text(label, body);
        assert!(text.len() <= MOST_TEXT && text.ends_with("too long to read.]"));
    }
}

#[test]
fn a_selector_gives_the_text_of_its_matches() {
    let page = "<ul><li class=price>4 <b>EUR</b><script>x</script><li>other<li class=price>5 EUR</ul>";
    let select = |css| with(200, HTML, page, |source| web::select(source, css));
    assert_eq!(select(Some("ul .price")).unwrap(), "4 EUR\n5 EUR");
    assert_eq!(select(Some("#gone")), Err(ReadError::NoMatch));
    assert_eq!(select(None).unwrap(), "- 4 EUR\n- other\n- 5 EUR");
    assert!(web::check_selector("a[").is_err() && web::check_selector(&":not(".repeat(100)).is_err());
}
