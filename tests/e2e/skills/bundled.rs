//! The scripted model makes the very calls that each bundled skill's text spells out, with its blanks filled in.

use std::net::Ipv4Addr;

use super::super::site::Site;
use super::*;

/// The calls in a skill's text, as a model was sent it.
struct Recipe(Vec<String>);

impl Recipe {
    fn of(sent: &str) -> Self {
        Self(sent.lines().filter(|line| line.starts_with("{\"tool\"")).map(str::to_owned).collect())
    }

    fn load(chat: &mut Chat, name: &str) -> Self {
        assert_eq!(chat.rig.listed(name)["score"], 100);
        Self::of(&chat.call("use_skill", json!({"name": name})))
    }

    fn step(&self, number: usize, blanks: &[(&str, &str)]) -> Step {
        let line = blanks.iter().fold(self.0[number].clone(), |line, (blank, value)| line.replace(blank, value));
        let call: Value = serde_json::from_str(&line).unwrap();
        Step::call(text(&call["tool"]), call["args"].clone())
    }

    /// Makes one call, approving any card, and returns its result.
    #[track_caller]
    fn make(&self, chat: &mut Chat, number: usize, blanks: &[(&str, &str)]) -> String {
        chat.provider.push(self.step(number, blanks));
        let mut frames = chat.socket.say("Go on");
        while frames.last()["type"] == "card" {
            frames = chat.socket.decide(&frames.card(), true);
        }
        assert!(frames.of("tool_finished").iter().all(|call| call["ok"] == true), "{}", chat.result());
        chat.result()
    }
}

/// A chat that may reach `site`.
fn beside(site: &Site) -> Chat {
    let settings = json!({"network": {"allow": [site.url["http://".len()..]]}, "search": {"searxng_url": site.url}});
    Chat::with(Provider::script(vec![]), |rig| _ = rig.set(settings))
}

fn only_memo(chat: &Chat) -> String {
    text(&chat.memo(&["list"])[0]["id"]).to_owned()
}

#[test]
fn the_morning_briefing_reads_weather_a_calendar_and_a_feed_now_and_as_a_job() {
    let site = Site::at(Ipv4Addr::LOCALHOST);
    site.respond("/v1/forecast", "200 OK\r\nContent-Type: application/json", r#"{"daily":{"weather_code":[61]}}"#);
    let event =
        "BEGIN:VEVENT\r\nUID:1\r\nDTSTART:20200101T090000Z\r\nRRULE:FREQ=DAILY\r\nSUMMARY:Walk the dog\r\nEND:VEVENT";
    let calendar = site.respond("/home.ics", "200 OK", format!("BEGIN:VCALENDAR\r\n{event}\r\nEND:VCALENDAR\r\n"));
    let feed =
        "<rss version='2.0'><channel><title>News</title><item><title>Bridge reopens</title></item></channel></rss>";
    let feed = site.respond("/feed", "200 OK\r\nContent-Type: application/rss+xml", feed);
    let blanks = [
        ("https://api.open-meteo.com", &*site.url),
        ("LATITUDE", "59.9"),
        ("LONGITUDE", "10.7"),
        ("CALENDAR_URL", &calendar),
        ("FEED_URL", &feed),
    ];
    let mut chat = beside(&site);
    let recipe = Recipe::load(&mut chat, "morning-briefing");
    recipe.make(&mut chat, 1, &blanks);
    has(recipe.make(&mut chat, 0, &blanks), &calendar);
    recipe.make(&mut chat, 5, &blanks);
    let wanted = ["61", "Walk the dog", "Bridge reopens"];
    (2..5).zip(wanted).for_each(|(number, part)| has(recipe.make(&mut chat, number, &blanks), part));
    has(&site.visits()[0], "/v1/forecast?latitude=59.9&longitude=10.7&daily=");

    (2..5).for_each(|number| chat.provider.push(recipe.step(number, &blanks)));
    chat.provider.push(Step::text("Rain; the dog; the bridge."));
    chat.run_memo(&only_memo(&chat));
    has(chat.provider.last().last_user(), "# Morning briefing");
    chat.provider.last().results().iter().zip(wanted).for_each(|(result, part)| has(result, part));
    has(chat.notification(), "Rain; the dog; the bridge.");
}

#[test]
fn watching_a_page_keeps_quiet_until_the_price_falls() {
    let site = Site::at(Ipv4Addr::LOCALHOST);
    let url = site.page("/kettle", "<h1>Kettle 2000</h1><p>Price: <b>€ 49.90</b></p>");
    let mut chat = beside(&site);
    let recipe = Recipe::load(&mut chat, "watch-page");
    let blanks = [("PAGE_URL", &*url), ("TITLE", "Kettle"), ("LABEL", "Price"), ("LIMIT", "40")];
    has(recipe.make(&mut chat, 0, &blanks), "49.90");
    recipe.make(&mut chat, 1, &blanks);
    let id = only_memo(&chat);
    recipe.make(&mut chat, 2, &[("MEMO_ID", &id)]);
    wait_until("it has checked", || site.visits().len() > 1 && chat.memo(&["history", &id])[0]["status"].is_string());
    has(recipe.make(&mut chat, 3, &[("MEMO_ID", &id)]), "NothingToSay");
    site.page("/kettle", "<h1>Kettle 2000</h1><p>Price: <b>€ 39.90</b></p>");
    chat.run_memo(&id);
    has(chat.notification(), "39.90");
}

#[test]
fn checking_the_homelab_says_what_broke_and_then_keeps_watch() {
    let site = Site::at(Ipv4Addr::LOCALHOST);
    let (nas, media) = (site.page("/nas", "fine"), site.respond("/media", "503 Unavailable", ""));
    let mut chat = Chat::new(vec![]);
    let recipe = Recipe::load(&mut chat, "check-homelab");
    recipe.make(&mut chat, 0, &[]);
    let services = recipe.make(&mut chat, 1, &[("SERVICE_URLS", &format!("{nas} {media}"))]);
    ["/nas 200", "/media 503"].iter().for_each(|part| has(&services, part));
    let this_box = recipe.make(&mut chat, 2, &[]);
    ["Use%", "MemAvailable", "cores"].iter().for_each(|part| has(&this_box, part));

    recipe.make(
        &mut chat,
        3,
        &[("SERVICE_NAME", "NAS"), ("SERVICE_URL", &nas), ("SERVICE_HOST", &site.url["http://".len()..])],
    );
    chat.run_memo(&only_memo(&chat));
    site.respond("/nas", "500 Broken", "");
    chat.run_memo(&only_memo(&chat));
    has(chat.notification(), "500");
}

#[test]
fn the_shopping_list_is_added_to_and_ticked_off() {
    let mut chat = Chat::new(vec![]);
    let recipe = Recipe::load(&mut chat, "shopping-list");
    recipe.make(&mut chat, 1, &[("ITEM", "Milk")]);
    let milk = only_memo(&chat);
    recipe.make(&mut chat, 1, &[("ITEM", "Six eggs")]);
    chat.memo(&["add", "Not for the shop"]);
    recipe.make(&mut chat, 2, &[("MEMO_ID", &milk)]);
    let list = recipe.make(&mut chat, 0, &[]);
    assert!(list.contains("Six eggs") && !list.contains("Milk") && !list.contains("Not for"), "{list}");
}

#[test]
fn each_persona_can_do_what_its_text_says() {
    let site = Site::at(Ipv4Addr::LOCALHOST);
    let page = site.page("/tides", "<p>The moon pulls the sea.</p>");
    let found = json!({"results": [{"title": "Tides", "url": page, "content": "Why tides happen"}]});
    site.respond("/search", "200 OK\r\nContent-Type: application/json", found.to_string());
    let provider = Provider::with(move |request| {
        let (recipe, done) = (Recipe::of(&request.system()), request.results());
        match done.len() < recipe.0.len() {
            true => recipe.step(done.len(), &[("WORDS", "tides"), ("RESULT_URL", &page), ("PATH", "letter.txt")]),
            false => Step::text(done.join("\n")),
        }
    });
    let settings = beside(&site).rig.config;
    let mut chat = Chat::with(provider, |rig| {
        rig.set(json!({"network": settings["network"], "search": settings["search"]})).write("letter.txt", "Deer Sir")
    });
    let answer = chat.call("create_subagent", json!({"task": "Why tides?", "persona": "researcher"}));
    ["Why tides happen", "The moon pulls the sea."].iter().for_each(|part| has(&answer, part));
    has(chat.call("create_subagent", json!({"task": "Check letter.txt", "persona": "proofreader"})), "Deer Sir");
    assert_eq!(chat.rig.listed("proofreader")["record"]["verdict"], "works");
}
