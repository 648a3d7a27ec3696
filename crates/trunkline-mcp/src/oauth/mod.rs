//! OAuth 2.1 as MCP uses it: [`OAuth`] signs a client in to a server, and [`ResourceServer`] checks those who come to
//! one.
//!
//! ```no_run
//! use trunkline_mcp::oauth::{Credentials, OAuth, Options};
//! use trunkline_mcp::{Client, Remote};
//!
//! # async fn example() -> Result<(), trunkline_mcp::Error> {
//! let url = "https://api.example.com/mcp";
//! let client = Credentials { secret: Some("its secret".into()), ..Credentials::new("reports") };
//! let oauth = OAuth::new(url, Options { client: Some(client), acts_for_itself: true, ..Options::default() })?;
//! let client = Client::connect(Remote::new(url)?.oauth(oauth)).await?;
//! # Ok(()) }
//! ```

mod challenge;
mod credentials;
mod discovery;
mod jwt;
mod login;
mod reach;
mod renewal;
mod resource;
mod sign_in;

use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;
use url::Url;

pub(crate) use self::challenge::Challenge;
pub use self::credentials::Credentials;
pub use self::login::{Login, LoginStore, MemoryStore};
use self::reach::Reach;
pub use self::reach::Zone;
pub use self::resource::ResourceServer;
pub use self::sign_in::{Browser, SignIn};
pub use crate::web::{Resolver, SystemResolver};
use crate::{Error, ErrorKind};

/// How to sign in to one server.
#[derive(Clone)]
pub struct Options {
    /// A client that was registered beforehand.
    pub client: Option<Credentials>,
    /// The only authorization server to use. Without it, `client` stays with the first one that it signs in at.
    pub issuer: Option<String>,
    /// The URL of a client metadata document, which is the client's id where the authorization server takes those.
    pub client_metadata_url: Option<String>,
    /// What the client is called if it has to register itself.
    pub client_name: String,
    /// Scopes to ask for, in place of all that the server lists.
    pub scopes: Vec<String>,
    /// Uses the client credentials grant, which needs `client` and no person.
    pub acts_for_itself: bool,
    /// Asked whenever a person has to sign in. Without one, such requests fail as [`ErrorKind::Unauthorized`].
    pub browser: Option<Arc<dyn Browser>>,
    /// Where the login is kept; in memory by default.
    pub store: Arc<dyn LoginStore>,
    /// Finds the addresses of the server, and of the hosts that discovery leads to.
    pub resolver: Arc<dyn Resolver>,
    /// Lets a public server name an authorization server on a private network.
    pub allows_private_addresses: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            client: None,
            issuer: None,
            client_metadata_url: None,
            client_name: "Trunkline".to_owned(),
            scopes: Vec::new(),
            acts_for_itself: false,
            browser: None,
            store: Arc::new(MemoryStore::default()),
            resolver: Arc::new(SystemResolver),
            allows_private_addresses: false,
        }
    }
}

/// One account at one server. Give it to [`Remote::oauth`](crate::Remote::oauth). Clones share their login.
#[derive(Clone)]
pub struct OAuth(Arc<Account>);

struct Account {
    reach: Reach,
    options: Options,
    held: Mutex<Option<renewal::Held>>,
    unsaved: Mutex<Option<renewal::Unsaved>>,
    /// Requests that are refused together wait for one renewal, or one browser window.
    turn: tokio::sync::Mutex<()>,
}

impl OAuth {
    /// An account at the MCP server at `url`. Nothing is sent or read before it is needed.
    pub fn new(url: &str, options: Options) -> Result<OAuth, Error> {
        let reach = Reach::new(parse_url(url)?, options.resolver.clone(), options.allows_private_addresses);
        let (held, unsaved, turn) = Default::default();
        Ok(OAuth(Arc::new(Account { reach, options, held, unsaved, turn })))
    }

    /// What connections to the server must find it by.
    pub(crate) fn resolver(&self) -> Arc<dyn Resolver> {
        self.0.reach.names.clone()
    }
}

fn parse_url(text: &str) -> Result<Url, Error> {
    Url::parse(text).map_err(|error| refused(format!("{text:?} is not a URL: {error}")))
}

/// A failure that trying again will not mend.
fn refused(why: impl Display) -> Error {
    Error::local(ErrorKind::Unauthorized, why)
}

/// A failure that may pass, and must cost nobody their login.
fn unavailable(why: impl Display) -> Error {
    Error::not_sent(why)
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
