//! HTTPS with the owner's certificate.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::config;
use crate::lock;

#[derive(Debug, thiserror::Error)]
#[error("cannot use `tls` in config.json: {0}")]
pub struct TlsError(String);

pub struct Tls {
    files: config::Tls,
    loaded: Mutex<(Option<SystemTime>, TlsAcceptor)>,
}

fn written(files: &config::Tls) -> Option<SystemTime> {
    [&files.certificate, &files.key].iter().filter_map(|path| path.metadata().ok()?.modified().ok()).max()
}

fn load(files: &config::Tls) -> Result<TlsAcceptor, TlsError> {
    let in_file = |path: &std::path::Path, error| TlsError(format!("{}: {error}", path.display()));
    let chain = CertificateDer::pem_file_iter(&files.certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| in_file(&files.certificate, error))?;
    let key = PrivateKeyDer::from_pem_file(&files.key).map_err(|error| in_file(&files.key, error))?;
    let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let config = builder
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    config.map(|config| Arc::new(config).into()).map_err(|error| TlsError(error.to_string()))
}

impl Tls {
    pub fn new(files: config::Tls) -> Result<Self, TlsError> {
        Ok(Self { loaded: Mutex::new((written(&files), load(&files)?)), files })
    }

    /// A renewed certificate is picked up by the next connection. While it is unusable, the old one serves.
    pub fn acceptor(&self) -> TlsAcceptor {
        let (mut loaded, now) = (lock(&self.loaded), written(&self.files));
        if std::mem::replace(&mut loaded.0, now) != now {
            match load(&self.files) {
                Ok(acceptor) => loaded.1 = acceptor,
                Err(error) => tracing::warn!("{error}"),
            }
        }
        loaded.1.clone()
    }
}
