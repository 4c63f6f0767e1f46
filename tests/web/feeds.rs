use encoding_rs::{GBK, SHIFT_JIS};

use crate::text;

#[test]
fn mislabelled_rss_in_gbk_is_listed_newest_first() {
    let feed = "<?xml version='1.0' encoding='GBK'?><!DOCTYPE rss [<!ENTITY a 'b'>]><rss><channel><title>新闻</title>
        <item><title>旧 & 好</title><link>/1?a=1&amp;b=2</link><pubDate>Sun, 01 Mar 2026 08:00:00 +0800</pubDate></item>
        <item><title>新</title><pubDate>Mon, 02 Mar 2026 08:00:00 GMT</pubDate>
        <description><![CDATA[<p>下雨</p><p>了</p>]]></description></item></channel></rss>";
    assert_eq!(
        text("text/html", GBK.encode(feed).0),
        "# 新闻\n\nFeed entries: 2 of 2, newest first.\n\n## 新\n2026-03-02 09:00\n下雨 了\n\n\
         ## 旧 & 好\n2026-03-01 01:00\n<https://example.org/1?a=1&b=2>"
    );
}

#[test]
fn atom_in_shift_jis_is_read_up_to_its_damage() {
    let feed = "<?xml version='1.0' encoding='Shift_JIS'?><feed><title>日記</title><entry><title>表</title>
        <link rel='edit' href='/edit'/><link href='/1'/><updated>2026-03-01T09:00:00+09:00</updated>
        <content type='xhtml'><div>晴れ</div></content></entry><entry><title>";
    assert_eq!(
        text("text/xml", SHIFT_JIS.encode(feed).0),
        "# 日記\n\nFeed entries: 1 of 1, newest first.\n\n## 表\n2026-03-01 01:00\n<https://example.org/1>\n晴れ\n\n\
         [The rest of the feed is damaged.]"
    );
}
