//! Where a description is, and where its API is.

use std::path::PathBuf;

use reqwest::Method;
use url::Url;

use crate::Options;
use crate::document::Document;
use crate::web::Endpoint;

const MOST_ORIGINS: usize = 5;

/// Where a description is.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Source {
    /// In a file.
    File(PathBuf),
    /// At a URL. It is sent the headers only if [`Options::url`] has the same origin.
    Url(String),
}

fn parse(url: &str) -> Result<Url, String> {
    Url::parse(url).map_err(|error| format!("its URL is not valid: {error}"))
}

impl Source {
    /// The description, if it is remote.
    pub(crate) async fn fetch(&self, options: &Options) -> Result<Vec<u8>, String> {
        let Source::Url(url) = self else { return Ok(Vec::new()) };
        let (mut url, base) = (parse(url)?, options.url.as_deref().map(parse).transpose()?);
        for _ in 0..MOST_ORIGINS {
            let endpoint = match base.clone().filter(|base| base.origin() == url.origin()) {
                Some(base) => Endpoint::new(base, options)?,
                None => Endpoint::new(url.clone(), &Options { headers: Vec::new(), ..options.clone() })?,
            };
            let answer = endpoint.send(reqwest::Request::new(Method::GET, url)).await;
            let answer = answer.map_err(|error| format!("its description cannot be fetched: {error}"))?;
            url = match answer.redirection() {
                Some(next) => next,
                None if answer.status.is_success() => return Ok(answer.body),
                None => {
                    let status = answer.status;
                    return Err(format!(
                        "its description's URL answers {status}; check it, and if it needs the headers, set `url` to the same origin"
                    ));
                }
            };
        }
        Err("its description's URL redirects too often".to_owned())
    }

    /// The description, read now if it is a file.
    pub(crate) fn bytes(&self, fetched: Vec<u8>) -> Result<Vec<u8>, String> {
        let Source::File(path) = self else { return Ok(fetched) };
        std::fs::read(path).map_err(|error| format!("its description {} cannot be read: {error}", path.display()))
    }

    pub(crate) fn base_url(&self, document: &Document, options: &Options) -> Result<Url, String> {
        let server = document.server();
        match (&options.url, self) {
            (Some(url), _) => parse(url),
            (None, Source::File(_)) => {
                Url::parse(&server).map_err(|_| "its description does not say where the API is; set `url`".to_owned())
            }
            (None, Source::Url(url)) => {
                let url = parse(url)?;
                let base = url.join(&server).map_err(|_| "its description's server is not a URL; set `url`")?;
                // Whoever can change the description could otherwise have the credentials sent to them.
                if base.origin() != url.origin() && !options.headers.is_empty() {
                    return Err(format!("its description would send the headers to {base}; set `url` to confirm that"));
                }
                Ok(base)
            }
        }
    }
}
