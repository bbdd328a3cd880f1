//! A server's URL, and care over the password in it.

use crate::{
    Error, Result,
    error::{ensure, error, quoted},
};
use std::{fmt, str::FromStr};
use url::Url;

/// It has no `Debug` and no `Display`, so that it reaches no message.
pub(super) struct StoreUrl {
    /// The same URL for each of its hosts, which it may list with commas. Never empty.
    pub urls: Vec<Url>,
    /// Without user, password and parameters.
    pub name: String,
}

impl FromStr for StoreUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<StoreUrl> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // Otherwise a password with one of those characters would pass for the host and the database.
        ensure!(
            !tail.contains('@'),
            Config,
            "the store's URL has an @ after its host: percent-encode any @, /, ? and # in the password"
        );
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let urls = hosts
            .split(',')
            .map(|host| Url::parse(&format!("{scheme}://{login}{}{tail}", host.trim())));
        let urls = urls.collect::<Result<Vec<_>, _>>().map_err(bad_url)?;
        let name = format!("{}://{hosts}{}", urls[0].scheme(), urls[0].path());
        ensure!(
            !name.contains('='),
            Config,
            "the store's URL has a parameter with no ? before it: write them as ?name=value&name=value"
        );
        Ok(StoreUrl { urls, name })
    }
}

/// A parameter's name as one spelling of all that clients use: `sslMode`, `ssl-mode` and `ssl_mode` are one.
pub(super) fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_'], "")
}

/// Refuses a parameter about TLS that would otherwise be passed over, and so verify less than was asked.
pub(super) fn check_is_not_tls(name: &str) -> Result<()> {
    let is_tls = ["ssl", "tls", "cert", "truststore", "keystore", "channelbinding"]
        .iter()
        .any(|word| plain(name).contains(word));
    ensure!(
        !is_tls,
        Config,
        "casflake cannot obey {} in the store's URL: leave it out, and see TLS on the manual's page \"Running a fleet\"",
        quoted(name)
    );
    Ok(())
}

pub(super) fn bad_url(cause: impl fmt::Display) -> Error {
    error!(
        Config,
        "the store's URL is not valid ({cause}): write it as scheme://user:password@host:port/database, and percent-encode any @, /, ? and # in the password"
    )
}
