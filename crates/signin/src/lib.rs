//! Asking an identity provider who someone is: OpenID Connect, and LDAP.
//!
//! Both end in a login name, and know nothing of the portal or of what that name may do.

mod ldap;
mod oidc;
mod trust;

pub use ldap::Directory;
pub use oidc::{Attempt, Provider};
pub use trust::{authorities, client, cryptography, read_secret};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The person is not who they say, or is nobody here. It is safe to show them.
    #[error("{0}")]
    Refused(String),
    /// The provider or the set-up is at fault. It is for the log.
    #[error("{0}")]
    Broken(String),
}

/// For `map_err`: a fault met while `doing` something.
fn broken<E: std::fmt::Display>(doing: impl std::fmt::Display) -> impl FnOnce(E) -> Error {
    move |error| Error::Broken(format!("cannot {doing}: {error}"))
}
