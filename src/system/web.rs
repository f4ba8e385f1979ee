//! Whom playgate trusts on the web.

use reqwest::{Certificate, ClientBuilder};

use super::env::Env;

const SYSTEM_STORES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// Proxies come from the usual variables, which reqwest reads itself.
pub fn client(env: &Env) -> ClientBuilder {
    // Built in, because a job image may have no store at all.
    let built_in = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    let mut roots: Vec<Certificate> = built_in.filter_map(|der| Certificate::from_der(der).ok()).collect();
    let named = ["SSL_CERT_FILE", "CI_SERVER_TLS_CA_FILE"].into_iter().filter_map(|name| env.get(name));
    for pem in named.chain(SYSTEM_STORES).filter_map(|file| std::fs::read(file).ok()) {
        roots.extend(Certificate::from_pem_bundle(&pem).unwrap_or_default());
    }
    reqwest::Client::builder()
        .tls_certs_only(roots)
        .user_agent(concat!("playgate/", env!("CARGO_PKG_VERSION")))
        // A redirect would turn a write into a read, or carry the token to another host.
        .redirect(reqwest::redirect::Policy::none())
}

/// The innermost cause, which unlike the others does not repeat the URL.
pub fn no_answer(error: &dyn std::error::Error) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string();
    let advice = if root.contains("certificate") {
        "; for a private CA, name its file in `SSL_CERT_FILE`"
    } else {
        ""
    };
    format!("no answer ({root}{advice})")
}
