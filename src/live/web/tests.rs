//! Each test plays the proxy on loopback, so the names under `.test` are never looked up.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::*;
use crate::live::{runtime, tls_provider};

const OK: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";
/// `ann:s3cret` in base64.
const LOGIN: &str = "Basic YW5uOnMzY3JldA==";

fn read<const N: usize>(stream: &mut impl Read) -> [u8; N] {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

fn answer(stream: &mut (impl Read + Write), reply: &[u8]) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(read::<1>(stream));
    }
    stream.write_all(reply).unwrap();
    String::from_utf8(head).unwrap()
}

/// Gets `url` while `serve` answers at `{here}`.
fn get(proxy: &str, url: &str, serve: fn(&mut TcpStream)) -> Result<u16, String> {
    get_trusting(None, proxy, url, serve)
}

/// The same, with `tls` in place of the system's roots.
fn get_trusting(
    tls: Option<Arc<ClientConfig>>,
    proxy: &str,
    url: &str,
    serve: impl FnOnce(&mut TcpStream) + Send + 'static,
) -> Result<u16, String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let here = listener.local_addr().unwrap().to_string();
    let server = thread::spawn(move || serve(&mut listener.accept().unwrap().0));
    let web = Web::new(Matcher::builder().all(proxy.replace("{here}", &here)).build()).unwrap();
    let web = Web { tls: tls.unwrap_or(web.tls), ..web };
    let request = Request::get(url.replace("{here}", &here)).body(String::new()).unwrap();
    let response = runtime().unwrap().block_on(web.send(request));
    server.join().unwrap();
    response.map(|it| it.status().as_u16()).map_err(|error| error.to_string())
}

/// A server with a new certificate, and a client that trusts it.
fn tls_pair() -> (Arc<ServerConfig>, Arc<ClientConfig>) {
    let arguments = "req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=test -addext \
                     basicConstraints=CA:FALSE -addext subjectAltName=DNS:github.test,IP:127.0.0.1";
    let pem = duct::cmd("openssl", arguments.split(' ')).stderr_null().read().unwrap();
    let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let client = ClientConfig::builder_with_provider(tls_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let server = ServerConfig::builder_with_provider(tls_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate],
            PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap(),
        );
    (server.unwrap().into(), client.into())
}

#[test]
fn https_goes_through_a_tunnel_and_the_site_never_sees_the_proxys_login() {
    let (server, client) = tls_pair();
    let proxy = "http://ann:s3cret@{here}";
    let status = get_trusting(Some(client), proxy, "https://github.test/user", |stream| {
        let head = answer(stream, b"HTTP/1.1 200 Connection established\r\n\r\n");
        assert!(head.starts_with("CONNECT github.test:443 ") && head.contains(LOGIN), "{head}");
        let mut site = StreamOwned::new(ServerConnection::new(server).unwrap(), stream);
        assert_eq!(answer(&mut site, OK), "GET /user HTTP/1.1\r\nhost: github.test\r\n\r\n");
    });
    assert_eq!(status, Ok(200));
}

#[test]
fn https_needs_a_trusted_certificate() {
    let (server, client) = tls_pair();
    let mut connection = ServerConnection::new(server.clone()).unwrap();
    let refusal = get_trusting(None, "", "https://{here}/", move |stream| {
        assert!(connection.complete_io(stream).is_err());
    });
    assert!(refusal.unwrap_err().contains("certificate"));
    let status = get_trusting(Some(client), "", "https://{here}/", |stream| {
        answer(&mut StreamOwned::new(ServerConnection::new(server).unwrap(), stream), OK);
    });
    assert_eq!(status, Ok(200));
}

#[test]
fn a_refusal_names_the_proxy_and_not_its_password() {
    let refusal = get("http://ann:s3cret@{here}", "https://github.test/", |stream| {
        answer(stream, b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    });
    let why = refusal.unwrap_err();
    assert!(why.starts_with("through the proxy http://127.0.0.1:"), "{why}");
    assert!(why.contains("authorization required") && !why.contains("s3cret"), "{why}");
}

#[test]
fn plain_http_is_handed_to_the_proxy_whole() {
    let status = get("ann:s3cret@{here}", "http://chat.test/hook", |stream| {
        let head = answer(stream, OK);
        assert!(head.starts_with("GET http://chat.test/hook ") && head.contains(LOGIN), "{head}");
    });
    assert_eq!(status, Ok(200));
}

#[test]
fn a_socks_proxy_is_given_the_name() {
    let status = get("socks5://{here}", "http://chat.test:81/hook", |stream| {
        assert_eq!(read(stream), [5, 1, 0]);
        stream.write_all(&[5, 0]).unwrap();
        assert_eq!(&read(stream), b"\x05\x01\x00\x03\x09chat.test\x00\x51");
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        assert!(answer(stream, OK).starts_with("GET /hook "));
    });
    assert_eq!(status, Ok(200));
}

#[test]
fn loopback_is_reached_directly() {
    let status = get("http://{here}", "http://{here}/hook?a=b", |stream| {
        assert!(answer(stream, OK).starts_with("GET /hook?a=b "));
    });
    assert_eq!(status, Ok(200));
}
