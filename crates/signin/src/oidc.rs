//! OpenID Connect's authorization code flow, with PKCE.

use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use protocol::Digest;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use site::text::quoted;
use site::{Oidc, UserName};

use crate::{Error, broken, trust};

const PATIENCE: Duration = Duration::from_secs(10);

type Claims = Map<String, Value>;

pub struct Provider {
    settings: Oidc,
    secret: Option<String>,
    /// Where the provider sends the browser back.
    callback: String,
    agent: ureq::Agent,
}

/// One try at signing in. All that it must remember derives from one secret, which the browser
/// that began it keeps in a cookie, so nobody else can finish it.
pub struct Attempt<'a>(pub &'a str);

impl Attempt<'_> {
    fn derive(&self, purpose: &str) -> String {
        Digest::of(&[purpose.as_bytes(), self.0.as_bytes()]).to_string()
    }
}

#[derive(Deserialize)]
struct Endpoints {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: Option<String>,
}

#[derive(Deserialize)]
struct Keys {
    /// Parsed one by one, since a provider may list kinds that are of no use here.
    keys: Vec<Value>,
}

fn json<T: DeserializeOwned>(
    url: &str,
    response: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
) -> Result<T, Error> {
    let mut response = response.map_err(broken(format!("reach {url}")))?;
    let text = response
        .body_mut()
        .read_to_string()
        .map_err(broken(format!("read {url}")))?;
    match response.status() {
        status if status.is_success() => {
            serde_json::from_str(&text).map_err(broken(format!("understand {url}")))
        }
        status => Err(Error::Broken(format!(
            "{url} answered {status}: {}",
            quoted(&text)
        ))),
    }
}

impl Provider {
    /// Reads its files, and asks the provider nothing yet.
    pub fn new(settings: &Oidc, callback: String) -> Result<Provider, Error> {
        let tls = trust::client(settings.ca_file.as_deref(), true)?;
        let agent = ureq::Agent::config_builder()
            .tls_config(tls)
            .https_only(settings.issuer.starts_with("https"))
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE));
        Ok(Provider {
            secret: settings
                .secret_file
                .as_deref()
                .map(trust::read_secret)
                .transpose()?,
            settings: settings.clone(),
            callback,
            agent: agent.build().into(),
        })
    }

    /// Sign-ins are rare, so this and the keys are asked for each time, and never go stale.
    fn endpoints(&self) -> Result<Endpoints, Error> {
        let issuer = &self.settings.issuer;
        let url = format!(
            "{}/.well-known/openid-configuration",
            issuer.trim_end_matches('/')
        );
        match json::<Endpoints>(&url, self.agent.get(&url).call())? {
            found if found.issuer == *issuer => Ok(found),
            found => Err(Error::Broken(format!(
                "the provider calls itself {}; set issuer to exactly that",
                quoted(&found.issuer)
            ))),
        }
    }

    /// Where to send the browser.
    pub fn begin(&self, attempt: &Attempt) -> Result<String, Error> {
        let url = self.endpoints()?.authorization_endpoint;
        let challenge =
            URL_SAFE_NO_PAD.encode(Digest::of(&[attempt.derive("verifier").as_bytes()]).0);
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("response_type", "code"),
                (
                    "scope",
                    if self.settings.claim == "email" {
                        "openid email"
                    } else {
                        "openid profile"
                    },
                ),
                ("client_id", &self.settings.client_id),
                ("redirect_uri", &self.callback),
                ("state", &attempt.derive("state")),
                ("nonce", &attempt.derive("nonce")),
                ("code_challenge", &challenge),
                ("code_challenge_method", "S256"),
            ])
            .finish();
        Ok(format!(
            "{url}{}{query}",
            if url.contains('?') { '&' } else { '?' }
        ))
    }

    /// Who the browser's user is, given what the provider sent it back with.
    pub fn finish(&self, attempt: &Attempt, state: &str, code: &str) -> Result<UserName, Error> {
        if state != attempt.derive("state") {
            return Err(Error::Refused(
                "this sign-in was begun in another browser, or too long ago".to_owned(),
            ));
        }
        let endpoints = self.endpoints()?;
        let tokens = self.exchange(&endpoints.token_endpoint, attempt, code)?;
        let keys = json(
            &endpoints.jwks_uri,
            self.agent.get(&endpoints.jwks_uri).call(),
        )?;
        let mut claims = verify(
            &self.settings,
            &tokens.id_token,
            keys,
            &attempt.derive("nonce"),
        )?;
        // Some providers keep the profile out of the token.
        let elsewhere = endpoints.userinfo_endpoint.zip(tokens.access_token);
        if let Some((url, token)) = elsewhere.filter(|_| !claims.contains_key(&self.settings.claim))
        {
            let profile: Claims = json(
                &url,
                self.agent
                    .get(&url)
                    .header("Authorization", format!("Bearer {token}"))
                    .call(),
            )?;
            if profile.get("sub") == claims.get("sub") {
                claims = profile;
            }
        }
        login_name(&self.settings, &claims)
    }

    fn exchange(&self, url: &str, attempt: &Attempt, code: &str) -> Result<Tokens, Error> {
        let (id, verifier) = (&self.settings.client_id, attempt.derive("verifier"));
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.callback),
            ("code_verifier", &verifier),
        ];
        let mut request = self.agent.post(url);
        match &self.secret {
            Some(secret) => {
                let [id, secret] = [id, secret].map(|text| {
                    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()
                });
                request = request.header(
                    "Authorization",
                    format!("Basic {}", STANDARD.encode(format!("{id}:{secret}"))),
                );
            }
            None => form.push(("client_id", id)),
        }
        json(url, request.send_form(form))
    }
}

/// The claims of an ID token that the provider has signed for this client and this attempt.
fn verify(settings: &Oidc, token: &str, keys: Keys, nonce: &str) -> Result<Claims, Error> {
    let header = jsonwebtoken::decode_header(token).map_err(broken("read the ID token"))?;
    if matches!(
        header.alg,
        Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512
    ) {
        return Err(Error::Broken(
            "the ID token is signed with a shared secret; have the provider use RS256 or ES256"
                .to_owned(),
        ));
    }
    let mut rules = Validation::new(header.alg);
    rules.validate_nbf = true;
    rules.set_issuer(&[&settings.issuer]);
    rules.set_audience(&[&settings.client_id]);
    rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
    let mut outcome = Err(Error::Broken(
        "the provider lists no key for its ID token".to_owned(),
    ));
    let keys = keys
        .keys
        .into_iter()
        .filter_map(|key| serde_json::from_value::<Jwk>(key).ok());
    for key in keys.filter(|key| header.kid.is_none() || key.common.key_id == header.kid) {
        let decoded = DecodingKey::from_jwk(&key)
            .and_then(|key| jsonwebtoken::decode::<Claims>(token, &key, &rules));
        outcome = outcome.or(decoded.map_err(broken("accept the ID token")));
    }
    let claims = outcome?.claims;
    let is_ours = claims
        .get("azp")
        .is_none_or(|party| *party == *settings.client_id);
    match is_ours && claims.get("nonce").is_some_and(|given| given == nonce) {
        true => Ok(claims),
        false => Err(Error::Broken(
            "the ID token was made for another sign-in".to_owned(),
        )),
    }
}

fn login_name(Oidc { claim, suffix, .. }: &Oidc, claims: &Claims) -> Result<UserName, Error> {
    let Some(value) = claims.get(claim).and_then(Value::as_str) else {
        let has: Vec<_> = claims.keys().map(String::as_str).collect();
        return Err(Error::Broken(format!(
            "the provider gives no claim {claim}; set claim to one of {}",
            has.join(", ")
        )));
    };
    if claim == "email"
        && claims
            .get("email_verified")
            .is_some_and(|verified| *verified != true && verified != "true")
    {
        return Err(Error::Refused(format!(
            "the provider has not verified the address {}",
            quoted(value)
        )));
    }
    let name = value
        .strip_suffix(suffix.as_str())
        .and_then(|name| name.parse().ok());
    name.ok_or_else(|| Error::Refused(format!("{} is not a name of this centre's", quoted(value))))
}

#[cfg(test)]
mod tests;
