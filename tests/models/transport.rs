//! Time-outs, connections, redirects, proxies and probes.

use std::time::Duration;

use aibox::llm::ErrorKind;
use serde_json::json;

use crate::provider::{Provider, Step};
use crate::rig::{DIALECTS, KEY_A, Rig, assert_says, until};

#[tokio::test]
async fn keep_alives_are_not_progress() {
    for dialect in DIALECTS {
        for step in
            [Step::keep_alive(Duration::from_millis(5)), Step::keep_alive(Duration::ZERO), Step::text_then_stall("a")]
        {
            let provider = Provider::script(vec![step]);
            let error = Rig::lone(&provider, json!({"dialect": dialect, "timeout": 0.1})).hello().await.error();
            assert_says(error, &["timed out after 0.1 s", "`timeout`"]);
            until(|| provider.hangups() == 1).await;
        }
    }
}

#[tokio::test]
async fn a_slow_reply_outlasts_both_limits_while_it_makes_progress() {
    let provider = Provider::script(vec![Step::drip(&["a"; 15], Duration::from_millis(80))]);
    let rig = Rig::lone(&provider, json!({"timeout": 0.8, "timeout_budget": 0.8}));
    assert_eq!(rig.hello().await.answer().reply.text, "a".repeat(15));
}

#[tokio::test]
async fn one_connection_serves_many_calls() {
    let provider = Provider::script(vec![Step::status(503, "busy")]);
    for (before, dialect) in DIALECTS.into_iter().enumerate() {
        let rig = Rig::lone(&provider, json!({"dialect": dialect}));
        for _ in 0..5 {
            rig.hello().await.answer();
        }
        assert_eq!(provider.connections(), before + 1, "{dialect}");
    }
}

#[tokio::test]
async fn a_dead_server_is_named_within_seconds() {
    // Bound but not listening: the port is ours, and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for scheme in ["http", "https"] {
        let origin = format!("{scheme}://{}", socket.local_addr().unwrap());
        let rig = Rig::new(json!({"main": {"api_url": format!("{origin}/v1?token=hidden"), "model": "m"}}));
        let error = rig.hello().await.error().to_string();
        assert_says(&error, &[&format!("cannot reach {origin}: Connection refused")]);
        assert!(rig.timer.elapsed() < Duration::from_secs(5) && !error.contains("hidden"));
    }
}

#[tokio::test]
async fn a_redirect_is_followed_within_the_origin_only() {
    for (dialect, path) in DIALECTS.into_iter().zip(["chat/completions", "messages", "responses"]) {
        let elsewhere = Provider::script(vec![]);
        let redirect = |base: &str| Step::status(307, "").header("location", &format!("{base}/{path}"));
        let provider = Provider::script(vec![redirect(&elsewhere.url()), redirect("/moved")]);
        let rig = Rig::lone(&provider, json!({"dialect": dialect, "api_key_env": "KEY_A"}));
        assert_says(rig.hello().await.error(), &["redirected", "`api_url`"]);
        rig.hello().await.answer();
        assert_eq!((provider.last().path, provider.last().key()), (format!("/moved/{path}"), Some(KEY_A)));
        assert_eq!(elsewhere.connections(), 0);
    }
}

/// The environment is the whole process's, so another test runs in a child.
#[test]
fn loopback_ignores_a_proxy_in_the_environment() {
    let proxy = Provider::script(vec![]);
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "transport::one_connection_serves_many_calls"])
        .env_clear()
        .envs(["http_proxy", "all_proxy"].map(|name| (name, proxy.url().replace("/v1", ""))))
        .output()
        .unwrap();
    assert_says(String::from_utf8_lossy(&child.stdout), &["1 passed"]);
    assert_eq!(proxy.connections(), 0);
}

#[tokio::test]
async fn a_probe_checks_the_key_without_a_model_call() {
    for provider in [Provider::script(vec![]), Provider::script(vec![]).without_model_list()] {
        let provider = provider.require_key(KEY_A);
        for dialect in DIALECTS {
            for (key, expected) in
                [("KEY_A", Ok(())), ("KEY_B", Err(ErrorKind::BadKey)), ("UNSET", Err(ErrorKind::NotConfigured))]
            {
                let rig = Rig::lone(&provider, json!({"dialect": dialect, "api_key_env": key}));
                let probed = rig.models.probe(&rig.models.profile(&rig.config, None).unwrap()).await;
                assert_eq!(probed.map_err(|error| error.kind), expected, "{dialect} {key}");
            }
        }
        assert_eq!(provider.count(), 0);
    }
}
