//! The HTTP client, for what no program of the user's can be asked to send.

use std::{net::IpAddr, sync::Arc, time::Duration};

use ureq::{
    Agent,
    tls::{RootCerts, TlsConfig},
};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Returns a client that trusts this machine's certificates, as git does. An error status is an ordinary reply to it.
pub fn client() -> Agent {
    #[expect(deprecated, reason = "the provider with post-quantum key exchange is a large C library to build")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .build();
    Agent::config_builder()
        .tls_config(tls)
        .http_status_as_error(false)
        .timeout_global(Some(TIMEOUT))
        .user_agent(concat!("git-autopilot/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
}

/// Reports whether a host, as it is written in a URL, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}
