//! What a signed-in person can do about signing in: pair, list and sign out devices, and change the password.

use qrcodegen::{QrCode, QrCodeEcc};
use serde_json::json;

use super::register::{Code, Device, Register, sha256};
use super::{CODE_SECONDS, Visitor, hashed};
use crate::app::App;
use crate::protocol::Done;
use crate::secret::random_hex;
use crate::{clock, say};

const MOST_CODES: usize = 8;

impl Device {
    pub(super) fn is_current(&self, token_sha256: Option<&String>) -> bool {
        self.token_sha256.as_ref().is_none_or(|own| Some(own) == token_sha256)
    }
}

impl Register {
    /// A clock that was set back must not make a code last longer.
    pub(super) fn forget_old_codes(&mut self) {
        self.codes.retain(|code| (-60..CODE_SECONDS).contains(&(clock::now().as_second() - code.made)));
    }
}

/// Rows of `0` and `1`, without the margin.
fn qr_code(text: &str) -> Option<Vec<String>> {
    let code = QrCode::encode_text(text, QrCodeEcc::Low).ok()?;
    let row = |y| (0..code.size()).map(|x| if code.get_module(x, y) { '1' } else { '0' }).collect();
    Some((0..code.size()).map(row).collect())
}

impl App {
    /// A link that signs one device in. The code is in its fragment, which no proxy logs and no link preview spends.
    pub(in crate::app) async fn pair(&self, address: Option<url::Url>) -> Done {
        let code = random_hex::<16>();
        let add = |register: &mut Register| {
            register.forget_old_codes();
            register.codes.push(Code { sha256: sha256(&code), made: clock::now().as_second() });
            register.codes.drain(..register.codes.len().saturating_sub(MOST_CODES));
            Ok(())
        };
        let link = format!("{}#pair={code}", address.map_or_else(|| self.page_address(), String::from));
        let made = |()| Done::new(true, &link, json!({ "link": link, "qr": qr_code(&link) }));
        self.with_register(add).await.map_or_else(Done::failed, made)
    }

    pub(in crate::app) async fn devices(&self, visitor: &Visitor) -> Done {
        let token = self.token_sha256();
        let row = |Device { id, browser, address, since, .. }: &Device| {
            let is_this = visitor.device.as_ref() == Some(id);
            json!({ "id": id, "browser": browser, "address": address, "since": clock::from_seconds(*since), "this": is_this })
        };
        let list = |register: &mut Register| {
            Ok(register.devices.iter().filter(|device| device.is_current(token.as_ref())).map(row).collect::<Vec<_>>())
        };
        self.with_register(list).await.map_or_else(Done::failed, |devices| Done::new(true, "", devices))
    }

    pub(in crate::app) async fn sign_out(&self, person: &str, id: &str) -> Done {
        let remove = |register: &mut Register| Ok(register.devices.extract_if(.., |device| device.id == id).count());
        match self.with_register(remove).await {
            Ok(0) => Done::failed(say!("there is no such device")),
            Ok(_) => self.note_setting(person, say!("Signed out device {id}.", id)).await,
            Err(error) => Done::failed(error),
        }
    }

    /// Every other device is signed out: whoever knew the old password may have one.
    pub(in crate::app) async fn change_password(&self, visitor: &Visitor, old: String, new: String) -> Done {
        let change = async {
            self.check_password(old).await?;
            let password = Some(hashed(new).await?);
            self.with_register(|register| {
                register.devices.retain(|device| visitor.device.as_ref() == Some(&device.id));
                (register.password, register.codes) = (password, Vec::new());
                Ok(())
            })
            .await
        };
        match change.await {
            Ok(()) => {
                self.note_setting(visitor.person, say!("The password is changed, and other devices are signed out."))
                    .await
            }
            Err(error) => Done::failed(error),
        }
    }

    /// It reads nothing, so it also mends a damaged register.
    pub(in crate::app) async fn reset_password(&self, person: &str) -> Done {
        let mut loaded = self.sign_in.register.lock().await;
        match self.store_register(Register::default()).await {
            Ok(register) => *loaded = Some(register),
            Err(error) => return Done::failed(error),
        }
        let said =
            say!("The box is unclaimed, and every device is signed out. `aibox pair` prints a link to claim it with.");
        self.note_setting(person, said).await
    }
}
