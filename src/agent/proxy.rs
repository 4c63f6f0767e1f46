//! The SOCKS5 proxy in use: the one that a tool set, else the config's. Its password is never written.

use serde::{Deserialize, Serialize};

use super::Agent;
use crate::config::{Config, Edition, Socks5};
use crate::llm::Reply;
use crate::lock;
use crate::net::{Egress, Socks};
use crate::secret::Secret;
use crate::store::{StoreError, files, off_thread};
use crate::tools::SetProxy;

const CHOICE_FILE: &str = "proxy.json";

/// What `set_proxy` stores.
#[derive(Serialize, Deserialize)]
struct Choice {
    host: String,
    port: u16,
    username: Option<String>,
    password_env: Option<String>,
}

#[derive(Default)]
pub struct Proxy {
    in_use: Option<Socks>,
    /// A password that was typed, or found in `config.json`.
    typed: Option<Secret>,
    /// The one host that it may be sent to, once it has been used.
    typed_for: Option<String>,
}

impl Agent {
    pub fn egress(&self, config: &Config) -> Egress {
        let served = self.addresses.get().map_or(std::slice::from_ref(&config.listen), Vec::as_slice);
        Egress {
            allow: if config.edition == Edition::Open { Vec::new() } else { config.network.allow.clone() },
            own_ports: served.iter().map(|address| address.port()).collect(),
            socks: lock(&self.proxy).in_use.clone(),
            fake_ip: config.network.fake_ip,
            ..Egress::default()
        }
    }

    /// Keeps a password in memory, for a proxy that names no variable.
    pub fn offer_proxy_password(&self, password: Secret) {
        self.kit.secrets.remember(&password);
        let mut proxy = lock(&self.proxy);
        (proxy.typed, proxy.typed_for) = (Some(password), None);
    }

    /// Starts using whichever proxy is chosen now.
    pub fn apply_proxy(&self) {
        let (config, secrets) = (self.config(), &self.kit.secrets);
        let chosen = std::fs::read(self.home.path(CHOICE_FILE))
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Choice>(&bytes).ok());
        let trusted = chosen.is_none() || config.edition == Edition::Full;
        let configured =
            |Socks5 { host, port, username, password_env, .. }| Choice { host, port, username, password_env };
        let mut proxy = lock(&self.proxy);
        let socks = chosen.or(config.proxy.socks5.clone().map(configured)).map(
            |Choice { host, port, username, password_env }| {
                let password = match password_env {
                    Some(name) => secrets.get(&name),
                    None => {
                        proxy.typed.clone().filter(|_| *proxy.typed_for.get_or_insert_with(|| host.clone()) == host)
                    }
                };
                Socks { host, port, username, password, trusted }
            },
        );
        if socks.is_some() || proxy.in_use.is_some() {
            self.models.set_proxy(socks.clone());
            self.kit.mcp.set_proxy(socks.clone());
        }
        proxy.in_use = socks;
    }

    /// An empty host goes back to the config's proxy, if it has one.
    pub(super) async fn choose_proxy(&self, wanted: &SetProxy) -> Result<(), StoreError> {
        let choice = Choice {
            host: wanted.host.clone(),
            port: wanted.port(),
            username: wanted.username.clone(),
            password_env: wanted.password_env.clone(),
        };
        let path = self.home.path(CHOICE_FILE);
        let store = move || match choice.host.is_empty() {
            true => files::if_present(std::fs::remove_file(&path)).map(drop).map_err(StoreError::at(&path)),
            false => {
                files::replace(&path, serde_json::json!(choice).to_string().as_bytes()).map_err(StoreError::at(&path))
            }
        };
        off_thread(store).await.map(|()| self.apply_proxy())
    }

    /// `text` without any secret, a password in a proxy's URL included.
    pub fn scrub(&self, text: String) -> String {
        let (text, password) = crate::secret::without_proxy_password(text);
        password.into_iter().for_each(|password| self.offer_proxy_password(password));
        self.kit.secrets.mask(text)
    }

    /// Takes out a proxy password that the model has passed on, before the reply is stored.
    pub(super) fn scrub_reply(&self, reply: &mut Reply) {
        let before = reply.clone();
        for call in &mut reply.calls {
            if let Some((arguments, password)) = SetProxy::without_password(&call.name, &call.arguments) {
                password.into_iter().for_each(|password| self.offer_proxy_password(password));
                call.arguments = arguments;
            }
        }
        if *reply == before {
            return;
        }
        for text in
            reply.calls.iter_mut().map(|call| &mut call.arguments).chain([&mut reply.text, &mut reply.reasoning])
        {
            *text = self.kit.secrets.mask(crate::secret::without_proxy_password(std::mem::take(text)).0);
        }
        // It holds another copy, under a signature that no longer fits.
        reply.sealed = None;
    }
}
