//! Named tokens. The store has only their hashes.

use std::io;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trunkline_mcp::{Identity, sha256, unguessable};

use crate::Store;
use crate::store::Shelf;

/// Claims that only named tokens have.
pub const PROFILE_CLAIM: &str = "trunkline/profile";
pub const APP_CLAIM: &str = "trunkline/app";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Token {
    pub name: String,
    /// Whose logins, grants and results it reaches. The gateway's owner is the empty name.
    pub person: String,
    pub app: Option<String>,
    pub profile: Option<String>,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
}

fn shelf(store: &Store) -> Shelf<'_> {
    store.shelf("token", "")
}

impl Token {
    /// Stores the token in place of any other of its name, and gives its secret, which cannot be had again.
    pub async fn issue(self, store: &Store) -> io::Result<String> {
        let secret = format!("{}{}", super::PREFIX, unguessable());
        revoke_token(store, &self.name).await?;
        shelf(store).put(&sha256(&secret), &Token { created: Timestamp::now(), ..self }).await.map(|()| secret)
    }

    pub(super) async fn find(store: &Store, secret: &str) -> io::Result<Option<Token>> {
        let found: Option<Token> = shelf(store).get(&sha256(secret)).await?;
        Ok(found.filter(|token| token.expires.is_none_or(|time| time > Timestamp::now())))
    }

    pub(super) fn identity(self) -> Identity {
        // The endpoint keeps state apart by `client_id`, and a token that replaces another may have another profile.
        let client = format!("{}@{}", self.name, self.created.as_millisecond());
        let claims = [
            ("client_id", Some(client)),
            ("trunkline/token", Some(self.name)),
            (APP_CLAIM, self.app),
            (PROFILE_CLAIM, self.profile),
        ];
        let claims = claims.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.into())));
        Identity { subject: self.person, claims: claims.collect() }
    }
}

/// A token for one of the owner's apps, which shares the owner's logins and grants. It replaces any of that name.
pub async fn create_token(store: &Store, name: &str, app: Option<&str>, profile: Option<&str>) -> io::Result<String> {
    let (app, profile) = (app.map(str::to_owned), profile.map(str::to_owned));
    Token { name: name.to_owned(), app, profile, ..Token::default() }.issue(store).await
}

/// By name.
pub async fn list_tokens(store: &Store) -> io::Result<Vec<Token>> {
    let mut tokens: Vec<Token> = shelf(store).all().await?.into_iter().map(|(_, token)| token).collect();
    tokens.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(tokens)
}

/// Tells whether there was such a token.
pub async fn revoke_token(store: &Store, name: &str) -> io::Result<bool> {
    let mut was_there = false;
    for (hash, _) in shelf(store).all::<Token>().await?.iter().filter(|(_, token)| token.name == name) {
        was_there |= shelf(store).take::<Token>(hash).await?.is_some();
    }
    Ok(was_there)
}
