//! Proof that the person who signed in is the one whom the link was made for.
//!
//! Anyone could pass their own link to a colleague, and so gain that colleague's account. A login made at the public
//! URL therefore waits until a code that only that browser saw comes back with the person's own token.

use serde::{Deserialize, Serialize};
use trunkline_mcp::oauth::Login;
use trunkline_mcp::{Error, random_hex, sha256};

use super::invitation::{Whose, shelf};
use crate::{Services, Setup};

const SHELF: &str = "sign-in-claim";

#[derive(Serialize, Deserialize)]
struct Unclaimed {
    whose: Whose,
    login: Login,
}

/// The person is part of it, so a code is of no use to anyone else.
fn place(person: &str, code: &str) -> String {
    let digits: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    sha256(format!("{} {person}", digits.to_ascii_lowercase()))
}

/// Sets a login aside, and gives its code.
pub(super) async fn set_aside(services: &Services, whose: Whose, login: Login) -> Result<String, Error> {
    let digits = random_hex(12);
    let code = [&digits[..4], &digits[4..8], &digits[8..12]].join("-");
    let place = place(&whose.person, &code);
    let sealed = services.vault.close(&Unclaimed { whose, login }, &place).map_err(Error::not_sent)?;
    shelf(services, SHELF).put(&place, &sealed).await.map_err(Error::not_sent)?;
    Ok(code)
}

/// Puts the login that `code` stands for into effect, if it waits for `person`. Gives the server's name.
pub async fn claim(setup: &Setup, services: &Services, person: &str, code: &str) -> Result<String, Error> {
    let place = place(person, code);
    let found = shelf(services, SHELF).take(&place).await.and_then(|sealed| services.vault.open(sealed, &place));
    let Unclaimed { whose, login } = found.map_err(Error::not_sent)?.ok_or_else(|| {
        Error::not_sent("this code belongs to no sign-in of yours; it may be mistyped, used, or over ten minutes old")
    })?;
    whose.account(setup, services)?.keep(login).await.map(|_| whose.server)
}
