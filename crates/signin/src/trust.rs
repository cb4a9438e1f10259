//! Secrets in files, and whose certificates to believe.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::{Error, broken};

/// The text of a file that only its owner can read, without its last line end.
pub fn read_secret(path: &Path) -> Result<String, Error> {
    let unreadable = || broken(format!("read {}", path.display()));
    if path.metadata().map_err(unreadable())?.permissions().mode() & 0o077 != 0 {
        return Err(Error::Broken(format!(
            "others can read {0}; run chmod 600 {0}",
            path.display()
        )));
    }
    let text = site::text::decode(&std::fs::read(path).map_err(unreadable())?)
        .map_err(broken(format!("read {}", path.display())))?;
    Ok(text.trim_end_matches('\n').to_owned())
}

/// Those in `file`, or else the host's.
pub fn authorities(file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, Error> {
    let Some(file) = file else {
        return Ok(rustls_native_certs::load_native_certs().certs);
    };
    let certificates =
        CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match certificates.map_err(broken(format!("read {}", file.display())))? {
        none if none.is_empty() => Err(Error::Broken(format!(
            "{} has no certificate in PEM",
            file.display()
        ))),
        some => Ok(some),
    }
}

/// For an HTTPS client that believes [`authorities`] or, unless it is to `verify`, anyone.
pub fn client(ca_file: Option<&Path>, verify: bool) -> Result<TlsConfig, Error> {
    let owned = |der: &CertificateDer| Certificate::from_der(der).to_owned();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::from(authorities(ca_file)?.iter().map(owned)))
        .disable_verification(!verify)
        .unversioned_rustls_crypto_provider(cryptography());
    Ok(tls.build())
}

/// For all of hpcsite's TLS.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
