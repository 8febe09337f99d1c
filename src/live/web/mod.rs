//! HTTP requests, through the proxy that the environment names.

pub mod notify;

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, Response, Uri};
use hyper::body::{Body, Incoming};
use hyper::rt::{Read, Write};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::ClientConfig;
use swarmctl_core::secrecy;
use tower::{BoxError, ServiceExt};

/// Each request has a connection of its own, so none is lost on one that went stale during an
/// apply.
#[derive(Clone)]
pub struct Web {
    tls: Arc<ClientConfig>,
    proxies: Arc<Matcher>,
}

fn tcp() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Only a proxy is sent the whole URL.
fn with_path_only<B>(mut request: Request<B>) -> Request<B> {
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    request
}

async fn exchange<B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static>(
    stream: impl Read + Write + Send + Unpin + 'static,
    request: Request<B>,
) -> Result<Response<Incoming>, BoxError> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?)
}

impl Web {
    /// Obeys `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, in either case.
    pub fn from_env() -> Result<Self, BoxError> {
        Self::new(Matcher::from_env())
    }

    fn new(proxies: Matcher) -> Result<Self, BoxError> {
        let tls = ClientConfig::builder_with_provider(super::tls_provider().into())
            .with_safe_default_protocol_versions()?
            .with_native_roots()?
            .with_no_client_auth();
        Ok(Self { tls: Arc::new(tls), proxies: Arc::new(proxies) })
    }

    /// Adds TLS where the URL asks for it.
    fn secured<C>(&self, connector: C) -> HttpsConnector<C> {
        HttpsConnector::from((connector, self.tls.clone()))
    }

    pub async fn send<B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static>(
        &self,
        mut request: Request<B>,
    ) -> Result<Response<Incoming>, BoxError> {
        let url = request.uri().clone();
        let host = url.authority().and_then(|it| it.as_str().rsplit('@').next());
        request.headers_mut().insert(HOST, host.ok_or("the URL has no host")?.parse()?);
        // A proxy's loopback is not ours.
        let Some(proxy) = self.proxies.intercept(&url).filter(|_| !is_loopback(&url)) else {
            let stream = self.secured(tcp()).oneshot(url).await?;
            return exchange(stream, with_path_only(request)).await;
        };
        self.send_through(&proxy, request).await.map_err(|error| {
            format!("through the proxy {}: {}", proxy.uri(), secrecy::describe(&*error)).into()
        })
    }

    async fn send_through<B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static>(
        &self,
        proxy: &Intercept,
        mut request: Request<B>,
    ) -> Result<Response<Incoming>, BoxError> {
        let (url, address) = (request.uri().clone(), proxy.uri().clone());
        match (proxy.uri().scheme_str(), url.scheme_str() == Some("https")) {
            (Some("socks5" | "socks5h"), _) => {
                let mut socks = SocksV5::new(address, tcp());
                if let Some((user, password)) = proxy.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                exchange(self.secured(socks).oneshot(url).await?, with_path_only(request)).await
            }
            (Some("http" | "https"), true) => {
                let mut tunnel = Tunnel::new(address, self.secured(tcp()));
                if let Some(login) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                exchange(self.secured(tunnel).oneshot(url).await?, with_path_only(request)).await
            }
            // Most proxies tunnel to port 443 only.
            (Some("http" | "https"), false) => {
                if let Some(login) = proxy.basic_auth() {
                    request.headers_mut().insert(PROXY_AUTHORIZATION, login.clone());
                }
                exchange(self.secured(tcp()).oneshot(address).await?, request).await
            }
            _ => Err("only http, https and socks5 proxies can be used".into()),
        }
    }
}

#[cfg(test)]
mod tests;
