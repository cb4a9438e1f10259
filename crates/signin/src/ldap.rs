//! LDAP: find the person's entry, and then bind as it with their password.

use std::sync::Arc;
use std::time::Duration;

use ldap3::{LdapConn, LdapConnSettings, Scope, SearchEntry, ldap_escape};
use site::{Ldap, UserName};

use crate::{Error, broken, trust};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Directory {
    settings: Ldap,
    /// The name and the password to search with.
    searcher: Option<(String, String)>,
    tls: Arc<rustls::ClientConfig>,
}

impl Directory {
    /// Reads its files, and asks the directory nothing yet.
    pub fn new(settings: &Ldap) -> Result<Directory, Error> {
        let searcher = settings
            .searcher
            .as_ref()
            .map(|(name, file)| Ok((name.clone(), trust::read_secret(file)?)));
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(trust::authorities(settings.ca_file.as_deref())?);
        let tls = rustls::ClientConfig::builder_with_provider(trust::cryptography())
            .with_safe_default_protocol_versions();
        Ok(Directory {
            settings: settings.clone(),
            searcher: searcher.transpose()?,
            tls: Arc::new(
                tls.map_err(broken("set up TLS"))?
                    .with_root_certificates(roots)
                    .with_no_client_auth(),
            ),
        })
    }

    /// The login name as the directory spells it, if the password is that person's.
    pub fn verify(&self, name: &str, password: &str) -> Result<UserName, Error> {
        let wrong = || Error::Refused("the name or the password is wrong".to_owned());
        // A bind with no password is anonymous, and succeeds.
        if password.is_empty() || name.parse::<UserName>().is_err() {
            return Err(wrong());
        }
        let Ldap {
            url,
            base,
            attribute,
            filter,
            start_tls,
            ..
        } = &self.settings;
        let settings = LdapConnSettings::new()
            .set_conn_timeout(PATIENCE)
            .set_starttls(*start_tls)
            .set_config(self.tls.clone());
        let mut directory =
            LdapConn::with_settings(settings, url).map_err(broken(format!("reach {url}")))?;
        if let Some((searcher, password)) = &self.searcher {
            let bound = directory
                .with_timeout(PATIENCE)
                .simple_bind(searcher, password)
                .and_then(|result| result.success());
            bound.map_err(broken(format!("bind to {url} as {searcher}")))?;
        }
        let filter = format!("(&{filter}({attribute}={}))", ldap_escape(name));
        let found = directory
            .with_timeout(PATIENCE)
            .search(base, Scope::Subtree, &filter, [attribute])
            .and_then(|result| result.success());
        let (mut entries, _) = found.map_err(broken(format!("search {base}")))?;
        entries.retain(|entry| !entry.is_ref() && !entry.is_intermediate());
        let [entry] = entries.try_into().map_err(|_| wrong())?;
        let entry = SearchEntry::construct(entry);
        let bound = directory
            .with_timeout(PATIENCE)
            .simple_bind(&entry.dn, password)
            .map_err(broken(format!("bind to {url}")))?;
        bound.success().map_err(|_| wrong())?;
        let _ = directory.unbind();
        let spelt = entry
            .attrs
            .values()
            .flatten()
            .find(|value| value.to_lowercase() == name.to_lowercase());
        spelt.and_then(|name| name.parse().ok()).ok_or_else(wrong)
    }
}
