//! The registry login that `--with-registry-auth` stored with a service.
//!
//! Docker's API never shows it, and it is the only one that Swarm pulls with. The manager's own
//! control socket does show it, to root. That socket speaks gRPC over TLS.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use h2::client::SendRequest;
use http::{Request, header};
use prost::Message;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use swarmctl_core::problem::Fault;
use swarmctl_core::secrecy;
use tokio_rustls::TlsConnector;

use super::{AnyError, Docker, SLOW, wire};
use crate::live::tls_provider;

const DIAL: &str = "exec docker -H unix:///var/run/docker/swarm/control.sock system dial-stdio";
/// Every manager's certificate carries this name.
const SERVER_NAME: &str = "swarm-manager";
const GET_SERVICE: &str = "https://swarm-manager/docker.swarmkit.v1.Control/GetService";
/// A gRPC message follows a flag byte and its length.
const PREFIX_BYTES: usize = 5;

/// It must never be printed, so it derives no `Debug`.
pub struct Login(String);

impl Login {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

/// Each is a message of swarmkit's API, with only the field that leads to the login.
macro_rules! message {
    ($name:ident { $field:ident: $kind:ty = $($attribute:tt)+ }) => {
        #[derive(Message)]
        struct $name {
            #[prost($($attribute)+)]
            $field: $kind,
        }
    };
}

message!(GetServiceRequest { service_id: String = string, tag = "1" });
message!(GetServiceResponse { service: Service = message, required, tag = "1" });
message!(Service { spec: ServiceSpec = message, required, tag = "3" });
message!(ServiceSpec { task: TaskSpec = message, required, tag = "2" });
message!(TaskSpec { container: ContainerSpec = message, required, tag = "1" });
message!(ContainerSpec { pull_options: PullOptions = message, required, tag = "10" });
message!(PullOptions { registry_auth: String = string, tag = "64" });

async fn stored_login(client: SendRequest<Bytes>, service_id: &str) -> Result<String, AnyError> {
    let message = GetServiceRequest { service_id: service_id.to_owned() };
    let mut body = vec![0];
    body.put_u32(message.encoded_len().try_into()?);
    message.encode(&mut body)?;
    let request = Request::post(GET_SERVICE)
        .header(header::CONTENT_TYPE, "application/grpc")
        .header(header::TE, "trailers")
        .body(())?;
    let (response, mut sender) = client.ready().await?.send_request(request, false)?;
    sender.send_data(body.into(), true)?;

    let (head, mut stream) = response.await?.into_parts();
    let mut reply = Vec::new();
    while let Some(chunk) = stream.data().await.transpose()? {
        stream.flow_control().release_capacity(chunk.len())?;
        reply.extend(chunk);
    }
    let Some(message) = reply.get(PREFIX_BYTES..) else {
        let why = head.headers.get("grpc-message").and_then(|why| why.to_str().ok());
        return Err(why.unwrap_or("the control socket gave no answer").into());
    };
    Ok(GetServiceResponse::decode(message)?.service.spec.task.container.pull_options.registry_auth)
}

impl Docker {
    /// The logins of the services that have one, by service ID. Only a manager can answer.
    pub async fn stored_logins(
        &self,
        service_ids: &BTreeSet<&String>,
    ) -> Result<BTreeMap<String, Login>, Fault> {
        // The stream below would only break, and not say why.
        self.shell().run_as_root("act as root", SLOW, "true", &[]).await?;
        let swarm: wire::Swarm = self.read(self.quick, "/swarm").await?;
        let read = async {
            let client = self.control_client(&swarm.tls.trust_root).await?;
            let mut logins = BTreeMap::new();
            for id in service_ids {
                let login = stored_login(client.clone(), id).await?;
                if !login.is_empty() {
                    secrecy::remember(&login);
                    logins.insert((*id).clone(), Login(login));
                }
            }
            Ok::<_, AnyError>(logins)
        };
        self.call(SLOW, read).await
    }

    async fn control_client(&self, swarm_ca: &str) -> Result<SendRequest<Bytes>, AnyError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(swarm_ca.as_bytes()).flatten(),
        );
        let mut tls = ClientConfig::builder_with_provider(tls_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"h2".into()];
        let stream = self.shell().dial_as_root(DIAL).await?;
        let stream = TlsConnector::from(Arc::new(tls))
            .connect(ServerName::try_from(SERVER_NAME)?, stream)
            .await?;
        let (client, connection) = h2::client::handshake(stream).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}
