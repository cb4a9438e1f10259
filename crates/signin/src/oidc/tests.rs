use jsonwebtoken::{EncodingKey, Header, encode, get_current_timestamp};
use ring::rand::SystemRandom;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

use super::*;

const ISSUER: &str = "https://id.example.org";

fn settings() -> Oidc {
    Oidc {
        label: String::new(),
        issuer: ISSUER.to_owned(),
        client_id: "portal".to_owned(),
        secret_file: None,
        claim: "email".to_owned(),
        suffix: "@example.org".to_owned(),
        ca_file: None,
    }
}

/// Those of a good token, with some changed. A null takes one out.
fn claims(changes: &Value) -> Claims {
    let expires = get_current_timestamp() + 600;
    let good =
        json!({ "iss": ISSUER, "aud": "portal", "sub": "1", "exp": expires, "nonce": "ours" });
    let both = [&good, changes].into_iter().filter_map(Value::as_object);
    let mut claims: Claims = both.flat_map(Map::clone).collect();
    claims.retain(|_, value| !value.is_null());
    claims
}

struct Signer {
    private: EncodingKey,
    public: Vec<u8>,
}

impl Signer {
    fn new() -> Signer {
        let der = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).unwrap();
        let pair = Ed25519KeyPair::from_pkcs8(der.as_ref()).unwrap();
        Signer {
            private: EncodingKey::from_ed_der(der.as_ref()),
            public: pair.public_key().as_ref().to_vec(),
        }
    }

    fn sign(&self, changes: &Value) -> String {
        encode(
            &Header::new(Algorithm::EdDSA),
            &claims(changes),
            &self.private,
        )
        .unwrap()
    }

    /// As the provider whose key this is.
    fn vouches_for(&self, token: &str) -> Result<Claims, Error> {
        let key =
            json!({ "kty": "OKP", "crv": "Ed25519", "x": URL_SAFE_NO_PAD.encode(&self.public) });
        let keys = vec![json!({ "kty": "of no use here" }), key];
        verify(&settings(), token, Keys { keys }, "ours")
    }
}

#[test]
fn an_id_token_counts_only_for_this_issuer_client_attempt_and_time() {
    let (signer, now) = (Signer::new(), get_current_timestamp());
    for (changes, counts) in [
        (json!({}), true),
        (json!({ "aud": ["portal", "wiki"], "azp": "portal" }), true),
        (json!({ "aud": ["portal", "wiki"], "azp": "wiki" }), false),
        (json!({ "aud": "wiki" }), false),
        (json!({ "aud": null }), false),
        (json!({ "iss": "https://other.example.org" }), false),
        (json!({ "iss": null }), false),
        (json!({ "nonce": "theirs" }), false),
        (json!({ "nonce": null }), false),
        (json!({ "exp": now - 600 }), false),
        (json!({ "exp": null }), false),
        (json!({ "nbf": now + 600 }), false),
        (json!({ "sub": null }), false),
    ] {
        let outcome = signer.vouches_for(&signer.sign(&changes));
        assert_eq!(outcome.is_ok(), counts, "{changes}: {outcome:?}");
    }
}

#[test]
fn an_id_token_counts_only_with_the_providers_signature() {
    let (signer, good) = (Signer::new(), json!({}));
    let part = |value: Value| URL_SAFE_NO_PAD.encode(value.to_string());
    let public_as_secret = EncodingKey::from_secret(&signer.public);
    for token in [
        Signer::new().sign(&good),
        encode(
            &Header::new(Algorithm::HS256),
            &claims(&good),
            &public_as_secret,
        )
        .unwrap(),
        format!(
            "{}.{}.",
            part(json!({ "alg": "none" })),
            part(claims(&good).into())
        ),
    ] {
        assert!(signer.vouches_for(&token).is_err(), "{token}");
    }
}

#[test]
fn a_login_name_is_a_verified_claim_less_its_suffix() {
    for (given, name) in [
        (
            json!({ "email": "ann@example.org", "email_verified": true }),
            Some("ann"),
        ),
        (
            json!({ "email": "ann@example.org", "email_verified": false }),
            None,
        ),
        (json!({ "email": "ann@other.example.org" }), None),
        (json!({ "email": "ann bob@example.org" }), None),
        (json!({ "email": "@example.org" }), None),
        (json!({}), None),
    ] {
        let found = login_name(&settings(), &claims(&given)).ok();
        assert_eq!(found.as_ref().map(UserName::as_str), name, "{given}");
    }
}
