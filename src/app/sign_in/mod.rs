//! Who is let in: by the token, by the password, by a one-time code, and afterwards by a device's cookie.

mod devices;
mod register;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use self::register::{Device, Password, Register, sha256};
use super::App;
use super::health::seconds_since_boot;
use super::limit::RateLimit;
use crate::gate::audit::{Actor, Kind};
use crate::phrase::{Phrase, Say};
use crate::protocol::OWNER;
use crate::secret::{self, ExposeSecret, Secret, random_hex};
use crate::store::{StoreError, off_thread};
use crate::{clock, lock, say, text};

const FILE: &str = "sign-in.json";
const SHORTEST_PASSWORD: usize = 8;
const MOST_DEVICES: usize = 64;
const CLAIM_SECONDS: i64 = 30 * 60;
const CODE_SECONDS: i64 = 10 * 60;

/// In a minute.
const FAILED_LOGINS: u32 = 30;
const WRONG_PASSWORDS: u32 = 10;
const SLOW_SIGN_IN: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct SignIn {
    /// Read on first use.
    register: tokio::sync::Mutex<Option<Register>>,
    /// For each device that has called, what ends its sockets.
    endings: Mutex<HashMap<String, CancellationToken>>,
    failed_logins: Mutex<RateLimit>,
    slow_lane: tokio::sync::Mutex<()>,
    /// Held while a password is tried, so that guesses take turns.
    wrong_passwords: tokio::sync::Mutex<RateLimit>,
}

/// What a request shows for itself.
pub struct Visit {
    pub tokens: Vec<String>,
    pub cookie: Option<String>,
    pub address: IpAddr,
    /// Whether a proxy passed it on, so that `address` is not the sender's.
    pub is_relayed: bool,
    pub browser: String,
}

/// Someone who has been let in.
#[derive(Clone)]
pub struct Visitor {
    pub person: &'static str,
    pub device: Option<String>,
    /// Fires when the device is signed out.
    pub signed_out: CancellationToken,
}

/// Whether, for one visit, the box can be claimed.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    Open,
    Claimed,
    NeedsLink,
    NeedsPowerCycle,
    NeedsOwnNetwork,
    /// The open edition has none.
    Never,
}

#[derive(Debug, thiserror::Error)]
#[error("{}", self.phrase())]
pub enum SignInError {
    Wrong,
    StaleCode,
    TooManyTries,
    ShortPassword,
    Unclaimable,
    Store(#[from] StoreError),
}

impl Say for SignInError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Wrong => say!("the password is wrong"),
            Self::StaleCode => say!("this link has been used or is more than ten minutes old; make a new one"),
            Self::TooManyTries => say!("too many wrong passwords; wait a minute"),
            Self::ShortPassword => say!("a password needs at least {least} characters", least = SHORTEST_PASSWORD),
            Self::Unclaimable => say!("this box cannot be claimed now, or not from here"),
            Self::Store(error) => say!("{error}. `aibox reset-password` starts sign-in afresh", error),
        }
    }
}

impl Visitor {
    /// Whoever has the token, or the home's own socket.
    pub fn owner() -> Self {
        Self { person: OWNER, device: None, signed_out: CancellationToken::new() }
    }
}

async fn hashed(password: String) -> Result<Password, SignInError> {
    if password.chars().count() < SHORTEST_PASSWORD {
        return Err(SignInError::ShortPassword);
    }
    Ok(off_thread(move || Password::new(&password)).await)
}

impl App {
    /// Looks at the register, and stores what `work` makes of it unless that fails.
    async fn with_register<T>(
        &self,
        work: impl FnOnce(&mut Register) -> Result<T, SignInError>,
    ) -> Result<T, SignInError> {
        let (mut loaded, path) = (self.sign_in.register.lock().await, self.agent.home.path(FILE));
        let before = match loaded.take() {
            Some(register) => register,
            None => {
                let path = path.clone();
                off_thread(move || Register::load(&path)).await?
            }
        };
        let mut after = loaded.insert(before).clone();
        let value = work(&mut after)?;
        if loaded.as_ref() != Some(&after) {
            *loaded = Some(self.store_register(after).await?);
        }
        Ok(value)
    }

    /// Also ends the sockets of the devices that are gone.
    async fn store_register(&self, register: Register) -> Result<Register, StoreError> {
        let path = self.agent.home.path(FILE);
        let register = off_thread(move || register.save(&path).map(|()| register)).await?;
        let is_gone = |id: &String, _: &mut _| !register.devices.iter().any(|device| device.id == *id);
        lock(&self.sign_in.endings).extract_if(is_gone).for_each(|(_, ending)| ending.cancel());
        self.agent.kit.changed(OWNER, "device", "");
        Ok(register)
    }

    fn token_sha256(&self) -> Option<String> {
        lock(&self.token).as_ref().map(|token| sha256(token.expose_secret()))
    }

    fn has_token(&self, visit: &Visit) -> bool {
        let is_offered = |token: Secret| visit.tokens.iter().any(|offered| secret::matches(&token, offered));
        lock(&self.token).clone().is_some_and(is_offered)
    }

    /// A wrong token is recorded. A cookie that is out of date is no sign of an attack, and is not.
    pub async fn authenticate(&self, visit: &Visit) -> Option<Visitor> {
        if lock(&self.sign_in.failed_logins).is_full(Instant::now(), FAILED_LOGINS) {
            // Right attempts take turns too: else the wait would tell them apart.
            let _turn = self.sign_in.slow_lane.lock().await;
            tokio::time::sleep(SLOW_SIGN_IN).await;
        }
        let visitor = match self.known_device(visit).await {
            None => self.has_token(visit).then(Visitor::owner),
            known => known,
        };
        if visitor.is_none() && !visit.tokens.is_empty() {
            self.refuse_login(say!("a wrong or missing token"), visit.address).await;
        }
        visitor
    }

    async fn known_device(&self, visit: &Visit) -> Option<Visitor> {
        let (cookie, token) = (sha256(visit.cookie.as_ref()?), self.token_sha256());
        let is_it = |device: &&Device| device.cookie_sha256 == cookie && device.is_current(token.as_ref());
        let find = |register: &mut Register| {
            Ok(register.devices.iter().find(is_it).map(|device| {
                let signed_out = lock(&self.sign_in.endings).entry(device.id.clone()).or_default().clone();
                Visitor { person: OWNER, device: Some(device.id.clone()), signed_out }
            }))
        };
        self.with_register(find).await.ok()?
    }

    pub async fn refuse_login(&self, why: impl Say, address: IpAddr) {
        lock(&self.sign_in.failed_logins).admit(Instant::now(), FAILED_LOGINS);
        self.agent.refused(Kind::Login, Actor::default(), say!("{why}, from {address}", why, address)).await;
    }

    pub async fn claim_for(&self, visit: &Visit, is_signed_in: bool) -> Result<Claim, SignInError> {
        if self.is_open_edition() {
            return Ok(Claim::Never);
        }
        let is_near = || !visit.is_relayed && crate::net::is_neighbour(visit.address);
        Ok(match self.with_register(|register| Ok(register.password.is_some())).await? {
            true => Claim::Claimed,
            false if is_signed_in => Claim::Open,
            false if !self.is_appliance() => Claim::NeedsLink,
            false if !is_near() => Claim::NeedsOwnNetwork,
            false if seconds_since_boot() > CLAIM_SECONDS => Claim::NeedsPowerCycle,
            false => Claim::Open,
        })
    }

    /// Sets the first password. Like the three ways in below, it returns the device's new cookie.
    pub async fn claim(&self, visit: &Visit, password: String) -> Result<String, SignInError> {
        let visitor = self.authenticate(visit).await;
        if self.claim_for(visit, visitor.is_some()).await? != Claim::Open {
            self.refuse_login(SignInError::Unclaimable, visit.address).await;
            return Err(SignInError::Unclaimable);
        }
        let (password, device) = (hashed(password).await?, visitor.and_then(|visitor| visitor.device));
        let set = |register: &mut Register| {
            register.devices.retain(|known| Some(&known.id) != device.as_ref());
            register.password.replace(password).map_or(Ok(None), |_| Err(SignInError::Unclaimable))
        };
        self.admit(visit, say!("Claimed the box"), set).await
    }

    pub async fn sign_in_by_password(&self, visit: &Visit, password: String) -> Result<String, SignInError> {
        if let Err(error) = self.check_password(password).await {
            self.refuse_login(&error, visit.address).await;
            return Err(error);
        }
        self.admit(visit, say!("Signed in with the password"), |_| Ok(None)).await
    }

    pub async fn sign_in_by_code(&self, visit: &Visit, code: &str) -> Result<String, SignInError> {
        let spend = |register: &mut Register| {
            register.forget_old_codes();
            let at = register.codes.iter().position(|known| known.sha256 == sha256(code));
            register.codes.remove(at.ok_or(SignInError::StaleCode)?);
            Ok(None)
        };
        let admitted = self.admit(visit, say!("Signed in with a one-time link"), spend).await;
        if let Err(error) = &admitted {
            self.refuse_login(error, visit.address).await;
        }
        admitted
    }

    /// Trades the token for a cookie, so that the browser need not keep the token.
    pub async fn sign_in_by_token(&self, visit: &Visit) -> Result<String, SignInError> {
        let token = self.token_sha256().filter(|_| self.has_token(visit));
        self.admit(visit, say!("Signed in with the token"), |_| token.map(Some).ok_or(SignInError::Wrong)).await
    }

    async fn check_password(&self, offered: String) -> Result<(), SignInError> {
        let mut wrong = self.sign_in.wrong_passwords.lock().await;
        if wrong.is_full(Instant::now(), WRONG_PASSWORDS) {
            return Err(SignInError::TooManyTries);
        }
        let password = self.with_register(|register| Ok(register.password.clone())).await?;
        if off_thread(move || password.is_some_and(|password| password.matches(&offered))).await {
            return Ok(());
        }
        wrong.admit(Instant::now(), WRONG_PASSWORDS);
        Err(SignInError::Wrong)
    }

    /// Adds a device if `check` passes. That gives the digest of any token that the device depends on.
    async fn admit(
        &self,
        visit: &Visit,
        how: Phrase,
        check: impl FnOnce(&mut Register) -> Result<Option<String>, SignInError>,
    ) -> Result<String, SignInError> {
        let (cookie, address) = (random_hex::<24>(), visit.address.to_canonical().to_string());
        let add = |register: &mut Register| {
            let device = Device {
                id: random_hex::<4>(),
                cookie_sha256: sha256(&cookie),
                browser: text::visible_line(&visit.browser, 200),
                address: address.clone(),
                since: clock::now().as_second(),
                token_sha256: check(register)?,
            };
            register.devices.push(device);
            register.devices.drain(..register.devices.len().saturating_sub(MOST_DEVICES));
            Ok(())
        };
        self.with_register(add).await?;
        self.note_setting(OWNER, say!("{why}, from {address}", why = how, address)).await;
        Ok(cookie)
    }
}
