//! A server that is an HTTP API with an OpenAPI description.

use std::time::SystemTime;

use trunkline_mcp::Error;
use trunkline_openapi::{Api, Options, Source};

use super::log::ServerLog;
use super::{Resolver, Upstream, Way};
use crate::config::ServerEntry;
use crate::{Services, Setup};

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct OpenApi {
    pub source: Source,
    /// When a file was last written. It is part of the fingerprint, so an edit outdates the stored catalog.
    written: Option<SystemTime>,
    pub url: Option<String>,
    headers: Vec<(String, String)>,
}

impl Resolver<'_> {
    pub(super) fn openapi(&mut self, description: &str, entry: &ServerEntry) -> Result<Way, String> {
        if entry.command.is_some() {
            return Err("it has both `command` and `openapi`; remove one".to_owned());
        }
        let description = self.text("", description.trim())?;
        let (source, written) = if description.starts_with("http://") || description.starts_with("https://") {
            self.note_query(&description)?;
            (Source::Url(description), None)
        } else {
            let path = self.surroundings.path(&description);
            let written = path.metadata().and_then(|file| file.modified()).ok();
            (Source::File(path), written.filter(|time| *time >= SystemTime::UNIX_EPOCH))
        };
        let url = entry.url.as_deref().map(|url| self.text("", url.trim())).transpose()?;
        url.as_deref().map(|url| self.note_query(url)).transpose()?;
        Ok(Way::OpenApi(OpenApi { source, written, url, headers: self.headers(entry)? }))
    }
}

impl OpenApi {
    pub(super) async fn load(&self, upstream: &Upstream, setup: &Setup, services: &Services) -> Result<Api, Error> {
        let (url, headers, max_bytes) =
            (self.url.clone(), self.headers.clone(), setup.settings.limits().max_message_bytes);
        let api = Api::load(&self.source, &Options { url, headers, max_bytes, ..Options::default() }).await?;
        let log = ServerLog::open(&services.home, &upstream.label, setup.secrets.clone());
        api.skipped().iter().for_each(|skipped| log.write(&skipped.to_string()));
        Ok(api)
    }
}
