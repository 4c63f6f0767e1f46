//! Whom TLS trusts.

use std::sync::Arc;

use rustls::{ClientConfig, RootCertStore};

/// The bundled roots, which serve a system without any, and the system's, which hold the owner's own.
pub fn roots() -> RootCertStore {
    let mut system = RootCertStore::empty();
    system.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    system.roots.retain(|root| !webpki_roots::TLS_SERVER_ROOTS.contains(root));
    system.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    system
}

pub fn config(roots: RootCertStore) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
