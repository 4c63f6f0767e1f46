//! Judges an element by its tag alone: hidden, boilerplate or main content.

use crate::web::markup::Tag;

pub fn is_never_text(tag: &Tag) -> bool {
    matches!(tag.name, "script" | "style" | "template" | "svg" | "iframe" | "select" | "datalist" | "rp" | "rt")
}

pub fn is_hidden(tag: &Tag) -> bool {
    // Pages hide these until their scripts have run.
    if matches!(tag.name, "html" | "body") {
        return false;
    }
    let is_shown_when_wide = || tag.get("class").is_some_and(|class| class.contains(':'));
    tag.get("hidden").is_some_and(|value| value != "until-found")
        || tag.has("aria-hidden", &["true"])
        || tag.get("style").is_some_and(|style| hides(&style))
        || tag.has("class", &["sr-only", "visually-hidden", "screen-reader-text"])
        || (tag.has("class", &["hidden"]) && !is_shown_when_wide())
        || (tag.name == "dialog" && tag.get("open").is_none())
}

fn hides(style: &str) -> bool {
    style.to_ascii_lowercase().split(';').filter_map(|rule| rule.split_once(':')).any(|(name, value)| {
        matches!(
            (name.trim(), value.trim().trim_end_matches("!important").trim()),
            ("display", "none") | ("visibility", "hidden") | ("opacity", "0") | ("font-size", "0" | "0px")
        )
    })
}

pub fn is_boilerplate(tag: &Tag) -> bool {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "nav", "navbar", "navigation", "sidebar", "footer", "site-footer", "site-header", "breadcrumb", "breadcrumbs",
        "cookie-banner", "cookie-notice", "cookie-consent", "ad", "ads", "advert", "advertisement", "share",
        "social-share", "skip-link", "navbox", "mw-editsection", "headerlink",
    ];
    matches!(tag.name, "nav" | "footer" | "aside" | "button")
        || tag.has("role", &["navigation", "banner", "contentinfo", "complementary", "search", "dialog", "menu"])
        || (!matches!(tag.name, "html" | "body" | "main") && (tag.has("class", NAMES) || tag.has("id", NAMES)))
}

pub fn is_main(tag: &Tag) -> bool {
    const NAMES: &[&str] = &["content", "main", "main-content", "article", "entry-content", "post-content"];
    matches!(tag.name, "main" | "article")
        || tag.has("role", &["main"])
        || (matches!(tag.name, "div" | "section") && (tag.has("id", NAMES) || tag.has("class", NAMES)))
}
