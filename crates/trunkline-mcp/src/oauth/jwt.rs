//! Signed JSON Web Tokens, with public-key algorithms only.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    self, EcdsaKeyPair, RsaKeyPair, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm,
};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// A token that nothing has vouched for yet.
pub(super) struct Unverified<'a> {
    header: Header,
    pub claims: Map<String, Value>,
    signed: &'a str,
    signature: Vec<u8>,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<Value>,
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

impl<'a> Unverified<'a> {
    pub fn parse(token: &'a str) -> Option<Unverified<'a>> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let header = serde_json::from_slice::<Header>(&decode(header)?).ok().filter(|header| header.crit.is_none())?;
        let claims = serde_json::from_slice(&decode(claims)?).ok()?;
        Some(Unverified { header, claims, signed, signature: decode(signature)? })
    }

    /// `key` is a JSON Web Key.
    pub fn is_signed_by(&self, key: &Value) -> bool {
        let allows = |member: &str, wanted: &str| key[member].as_str().is_none_or(|given| given == wanted);
        self.header.kid.as_ref().is_none_or(|id| allows("kid", id))
            && allows("alg", &self.header.alg)
            && allows("use", "sig")
            && self.verify(key).is_some()
    }

    fn verify(&self, key: &Value) -> Option<()> {
        let (message, part) = (self.signed.as_bytes(), |name: &str| decode(key[name].as_str()?));
        let rsa = |padding| {
            let mut modulus = part("n")?;
            // Some providers write it with a sign byte.
            modulus.drain(..modulus.iter().take_while(|byte| **byte == 0).count());
            RsaPublicKeyComponents { n: modulus, e: part("e")? }.verify(padding, message, &self.signature).ok()
        };
        let curve = |algorithm: &'static dyn VerificationAlgorithm, point: Vec<u8>| {
            UnparsedPublicKey::new(algorithm, point).verify(message, &self.signature).ok()
        };
        let point = || Some([vec![4], part("x")?, part("y")?].concat());
        match (self.header.alg.as_str(), key["crv"].as_str().or(key["kty"].as_str())?) {
            ("RS256", "RSA") => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            ("RS384", "RSA") => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            ("RS512", "RSA") => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            ("PS256", "RSA") => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            ("PS384", "RSA") => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            ("PS512", "RSA") => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            ("ES256", "P-256") => curve(&signature::ECDSA_P256_SHA256_FIXED, point()?),
            ("ES384", "P-384") => curve(&signature::ECDSA_P384_SHA384_FIXED, point()?),
            ("EdDSA" | "Ed25519", "Ed25519") => curve(&signature::ED25519, part("x")?),
            _ => None,
        }
    }
}

/// Signs with ES256 or RS256, whichever the PKCS #8 key is for.
pub(super) fn sign(claims: &Value, pem: &str) -> Option<String> {
    let lines = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
    let (key, random) = (BASE64_STANDARD.decode(lines.collect::<String>()).ok()?, SystemRandom::new());
    let curve = EcdsaKeyPair::from_pkcs8(&signature::ECDSA_P256_SHA256_FIXED_SIGNING, &key);
    let header = json!({ "typ": "JWT", "alg": if curve.is_ok() { "ES256" } else { "RS256" } });
    let signed = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = match curve {
        Ok(pair) => pair.sign(&random, signed.as_bytes()).ok()?.as_ref().to_vec(),
        Err(_) => {
            let pair = RsaKeyPair::from_pkcs8(&key).ok()?;
            let mut bytes = vec![0; pair.public_modulus_len()];
            pair.sign(&signature::RSA_PKCS1_SHA256, &random, signed.as_bytes(), &mut bytes).ok()?;
            bytes
        }
    };
    Some(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
