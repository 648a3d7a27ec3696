//! Having a token at hand, and getting the next one exactly once.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::credentials::answer;
use super::discovery::Terms;
use super::{Account, Challenge, Credentials, Login, OAuth, now, refused, unavailable};
use crate::{Error, ErrorKind};

/// How soon a login that another process has ended or replaced is noticed.
const RECHECK_TIME: Duration = Duration::from_secs(2);
const SAVE_ATTEMPTS: u32 = 5;
const SAVE_PAUSE: Duration = Duration::from_millis(200);

/// What the store had when it was last read.
pub(super) enum Held {
    /// It is read again only when the server asks for a token.
    Nothing,
    Token(HeaderValue, Instant),
}

/// A login that the store could not take, and the access token of the one that it still has.
pub(super) struct Unsaved {
    replaces: String,
    login: Login,
}

#[derive(Deserialize)]
struct Issued {
    access_token: String,
    refresh_token: Option<String>,
    /// Some servers send a string.
    expires_in: Option<Value>,
}

fn bearer(login: &Login) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", login.access_token)).ok()?;
    value.set_sensitive(true);
    Some(value)
}

impl OAuth {
    /// The `Authorization` header for the next request.
    pub(crate) async fn header(&self) -> Option<HeaderValue> {
        let known = match &*self.0.held.lock() {
            Some(Held::Nothing) => return None,
            Some(Held::Token(header, read)) if read.elapsed() < RECHECK_TIME => return Some(header.clone()),
            Some(Held::Token(header, _)) => Some(header.clone()),
            None => None,
        };
        let reread = async {
            // Through an outage of the store or the token endpoint, the server judges the token that there is.
            let Ok(mut login) = self.0.load().await else { return known };
            if let Some(due) = login.as_ref().filter(|login| login.is_due()) {
                login = self.renew(bearer(due)).await.unwrap_or(login);
            }
            self.0.hold(login.as_ref())
        };
        Box::pin(reread).await
    }

    /// Tries to get a better token than `sent`, and tells whether there is one. `attempt` counts from 0.
    pub(crate) async fn recover(
        &self,
        challenge: Challenge,
        sent: Option<HeaderValue>,
        attempt: usize,
        may_ask: bool,
    ) -> Result<bool, Error> {
        let (account, _turn) = (&self.0, self.0.turn.lock().await);
        let is_better = |login: &Option<Login>| account.hold(login.as_ref()).is_some_and(|now| Some(now) != sent);
        let mut login = account.load().await?;
        // Another process may have stored it long ago. Sent as it is, it would use up the one attempt that renews.
        if let Some(due) = login.as_ref().filter(|login| login.is_due() && bearer(login) != sent) {
            login = self.renew(bearer(due)).await?;
        }
        if is_better(&login) {
            return Ok(true);
        }
        let asked = login.as_ref().map_or(&[][..], Login::scopes);
        if challenge.lacks_scope && login.is_some() && challenge.scopes.iter().all(|scope| asked.contains(scope)) {
            // Asking for the same again would get the same. A person may yet sign in as someone else.
            return Ok(false);
        }
        if !challenge.lacks_scope && attempt == 0 && login.is_some() && is_better(&self.renew(sent.clone()).await?) {
            return Ok(true);
        }
        if account.options.acts_for_itself {
            return Ok(attempt < 2 && is_better(&Some(self.sign_in_as_client(&challenge).await?)));
        }
        if let Some(browser) = account.options.browser.as_ref().filter(|_| may_ask) {
            let sign_in = self.begin_for(&browser.redirect_uri(), &challenge).await?;
            let redirect = browser.visit(sign_in.url()).await?;
            return self.finish(sign_in, &redirect).await.map(|_| true);
        }
        if challenge.lacks_scope {
            let note =
                async |_, login: Option<Login>| Ok(login.map(|it| Login { missing_scopes: challenge.scopes, ..it }));
            self.change(note).await?;
        }
        Ok(false)
    }

    /// Replaces the token `stale`, unless another process has. Gives `None` if the login has ended.
    async fn renew(&self, stale: Option<HeaderValue>) -> Result<Option<Login>, Error> {
        self.change(async move |account: Arc<Account>, login: Option<Login>| {
            let Some(login) = login else { return Ok(None) };
            let renewed = match &login.refresh_token {
                _ if bearer(&login) != stale => return Ok(Some(login)),
                _ if account.options.acts_for_itself => account.client_grant(login.terms.clone()).await,
                Some(token) => {
                    let fields = [("grant_type", "refresh_token"), ("refresh_token", token)];
                    account.grant(login.terms.clone(), login.client.clone(), &fields).await
                }
                None => return Ok(Some(login)),
            };
            let Login { missing_scopes, refresh_token, .. } = login.clone();
            Ok(Some(match renewed {
                Ok(new) => Login { missing_scopes, refresh_token: new.refresh_token.clone().or(refresh_token), ..new },
                // The rest of the login stays, since it says which scopes and which issuer the next one needs.
                Err(error) if error.kind() == ErrorKind::Unauthorized && error.message().contains("invalid_grant") => {
                    Login { refresh_token: None, renew_at: None, ..login }
                }
                Err(error) => return Err(error),
            }))
        })
        .await
    }

    /// Changes the stored login under its lock. It runs as a task, since a caller that gave up between the token
    /// endpoint and the store would lose the only refresh token that still works.
    pub(super) async fn change<F>(
        &self,
        change: impl FnOnce(Arc<Account>, Option<Login>) -> F + Send + 'static,
    ) -> Result<Option<Login>, Error>
    where
        F: Future<Output = Result<Option<Login>, Error>> + Send,
    {
        let account = self.0.clone();
        let task = tokio::spawn(async move {
            let store = &account.options.store;
            store.lock().await.map_err(unavailable)?;
            let changing = async {
                let before = account.load().await?;
                let login = change(account.clone(), before.clone()).await?;
                account.hold(login.as_ref());
                let saved = account.save(login.as_ref()).await;
                match (&saved, before, login.clone()) {
                    (Ok(()), ..) => *account.unsaved.lock() = None,
                    (Err(_), Some(before), Some(login)) => OAuth(account.clone()).save_after_outage(before, login),
                    _ => {}
                }
                saved.map(|()| login)
            };
            let changed = changing.await;
            store.unlock().await;
            changed
        });
        task.await.map_err(unavailable)?
    }

    /// The refresh token in `spent` may not work a second time, so `login` stands in for it until the store is back.
    fn save_after_outage(self, spent: Login, login: Login) {
        let mut unsaved = self.0.unsaved.lock();
        if let Some(earlier) = &mut *unsaved {
            return earlier.login = login;
        }
        *unsaved = Some(Unsaved { replaces: spent.access_token, login });
        drop(unsaved);
        let saving: crate::BoxFuture<'static, ()> = Box::pin(async move {
            while self.change(async |_, login| Ok(login)).await.is_err() {
                tokio::time::sleep(SAVE_PAUSE).await;
            }
        });
        tokio::spawn(saving);
    }
}

impl Account {
    pub(super) async fn load(&self) -> Result<Option<Login>, Error> {
        let stored = self.options.store.load().await;
        let stored = stored.map_err(|error| unavailable(format!("the login cannot be read: {error}")))?;
        Ok(stored.map(|stored| match &*self.unsaved.lock() {
            Some(unsaved) if unsaved.replaces == stored.access_token => unsaved.login.clone(),
            _ => stored,
        }))
    }

    async fn save(&self, login: Option<&Login>) -> Result<(), Error> {
        for attempt in 1..SAVE_ATTEMPTS {
            if self.options.store.save(login).await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(SAVE_PAUSE * attempt).await;
        }
        self.options.store.save(login).await.map_err(|error| unavailable(format!("the login cannot be kept: {error}")))
    }

    fn hold(&self, login: Option<&Login>) -> Option<HeaderValue> {
        let header = login.and_then(bearer);
        *self.held.lock() = Some(header.clone().map_or(Held::Nothing, |header| Held::Token(header, Instant::now())));
        header
    }

    pub(super) async fn client_grant(&self, terms: Terms) -> Result<Login, Error> {
        let client = self.options.client.as_ref().ok_or_else(|| refused("client credentials need a client id"))?;
        let scope = terms.scopes.join(" ");
        let fields = [("grant_type", "client_credentials"), ("scope", &scope)];
        self.grant(terms, Credentials::new(&client.id), &fields[..if scope.is_empty() { 1 } else { 2 }]).await
    }

    /// Asks the token endpoint for a token that is good at this server only.
    pub(super) async fn grant(
        &self,
        terms: Terms,
        client: Credentials,
        fields: &[(&str, &str)],
    ) -> Result<Login, Error> {
        let (authority, issuer) = (&terms.authority, &terms.authority.issuer);
        let endpoint =
            authority.token_endpoint.as_ref().ok_or_else(|| refused(format!("{issuer} issues no tokens")))?;
        let fields = [fields, &[("resource", &terms.resource)]].concat();
        let issued: Issued = answer(issuer, &self.post_form(endpoint, authority, &client, &fields).await?)?;
        let lifetime = issued.expires_in.and_then(|time| time.as_i64().or_else(|| time.as_str()?.parse().ok()));
        Ok(Login {
            access_token: issued.access_token,
            refresh_token: issued.refresh_token,
            renew_at: lifetime.filter(|time| *time > 0).map(|time| now().saturating_add(time - (time / 10).min(60))),
            missing_scopes: Vec::new(),
            terms,
            client,
        })
    }
}
