use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Call, Context, Output, Pending, Tool, ToolError, Work, look};
use crate::config::Edition;
use crate::gate::Action;
use crate::net::{Socks, Target};
use crate::say;
use crate::secret::Secret;

/// The only variables that a tool may name, so that no model's key can be sent as a password.
const VARIABLES: &str = "AIBOX_PROXY_";

/// Send connections through a SOCKS5 proxy; an empty host stops that. Never ask for the password: the user gives it when approving.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetProxy {
    #[serde(default)]
    pub host: String,
    #[schemars(with = "Option<u32>")]
    port: Option<u16>,
    pub username: Option<String>,
    /// The name of a variable that starts with AIBOX_PROXY_
    pub password_env: Option<String>,
}

/// Show the SOCKS5 proxy in use.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetProxy {}

impl Tool for SetProxy {
    const NAME: &'static str = "set_proxy";
}

impl Tool for GetProxy {
    const NAME: &'static str = "get_proxy";
}

fn describe(socks: Option<Socks>) -> Output {
    Output::ok(match socks {
        None => "No proxy is in use.".to_owned(),
        Some(Socks { host, port, username: None, .. }) => format!("SOCKS5 proxy {host}:{port}."),
        Some(Socks { host, port, username: Some(user), password, .. }) => {
            format!(
                "SOCKS5 proxy {host}:{port} as {user}, {} a password.",
                if password.is_some() { "with" } else { "still without" }
            )
        }
    })
}

impl SetProxy {
    pub fn port(&self) -> u16 {
        self.port.unwrap_or(1080)
    }

    /// If this is a call that may hold a password anywhere, its arguments without that, and the password.
    pub fn without_password(name: &str, arguments: &str) -> Option<(String, Option<Secret>)> {
        if name != Self::NAME && !(name == "call_tool" && arguments.contains(Self::NAME)) {
            return None;
        }
        // Broken JSON cannot be searched, and would not have run.
        let Ok(mut parsed) = serde_json::from_str::<Value>(arguments) else { return Some(("{".to_owned(), None)) };
        let own = if name == Self::NAME { &mut parsed } else { parsed.get_mut("args")? };
        if let Some(inner) = own.as_str().and_then(|quoted| serde_json::from_str(quoted).ok()) {
            *own = inner;
        }
        let fields = own.as_object_mut()?;
        let before = fields.clone();
        fields.retain(|name, _| ["host", "port", "username", "password_env"].contains(&name.as_str()));
        let mut password = before
            .iter()
            .find(|(name, _)| !fields.contains_key(*name) && name.contains("pass"))
            .map(|(_, value)| value.as_str().map_or(value.to_string(), str::to_owned));
        if let Some((user, host)) = before.get("host").and_then(Value::as_str).and_then(|host| host.rsplit_once('@')) {
            password = user.rsplit_once(':').map(|(_, password)| password.to_owned()).or(password);
            fields.insert("host".into(), host.into());
        }
        if let Some(Value::String(variable)) =
            fields.get_mut("password_env").filter(|name| !name.as_str().is_some_and(|name| name.starts_with(VARIABLES)))
        {
            *variable = "refused".into();
        }
        (*fields != before).then(|| (parsed.to_string(), password.map(Secret::from)))
    }
}

impl Call for SetProxy {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        Box::pin(async move {
            if self.password_env.as_ref().is_some_and(|name| !name.starts_with(VARIABLES)) {
                return Err(ToolError::Arguments(format!("password_env must start with {VARIABLES}")));
            }
            let target = (!self.host.is_empty()).then(|| Target::new(&self.host, self.port())).transpose()?;
            Ok(Action::Proxy {
                address: target.map(|target| target.to_string()),
                username: self.username.clone(),
                wants_password: self.password_env.is_none() && self.username.is_some(),
            })
        })
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move {
            if context.config.edition == Edition::Open && !self.host.is_empty() {
                let socks = Socks {
                    host: self.host.clone(),
                    port: self.port(),
                    username: None,
                    password: None,
                    trusted: false,
                };
                socks.locate(&context.host.egress()).await?;
            }
            context.host.choose_proxy(self).await?;
            Ok(describe(context.host.egress().socks))
        })
    }
}

impl Call for GetProxy {
    fn action<'a>(&'a self, _: &'a Context) -> Pending<'a, Action> {
        look(say!("Look at the proxy"))
    }

    fn work<'a>(&'a self, context: &'a Context) -> Work<'a> {
        Work::run(async move { Ok(describe(context.host.egress().socks)) })
    }
}
