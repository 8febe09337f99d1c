//! Looking for an image, pulling it, and copying it from one engine to another.

use std::time::Duration;

use bollard::models::{ContainerCreateBody, HostConfig, OciPlatform};
use bollard::query_parameters::{
    CreateContainerOptionsBuilder, RemoveContainerOptions, RemoveImageOptions,
};
use bytes::Bytes;
use http::{HeaderValue, Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use swarmctl_core::cluster::Platform;
use swarmctl_core::problem::Fault;

use super::wire::{self, Container, Distribution, Progress};
use super::{AnyError, Docker, Login, SLOW, body_of, describe};
use crate::files::checksum;

/// This label is on the container that proves an image. Its value is that image.
const CHECK_LABEL: &str = "swarmctl.checks-image";
pub(super) const TRANSFER: Duration = Duration::from_mins(30);

/// Without a tag, a pull takes every tag of the repository.
pub(super) fn with_tag(image: &str) -> String {
    let name = image.rsplit('/').next().unwrap_or(image);
    if name.contains([':', '@']) { image.to_owned() } else { format!("{image}:latest") }
}

/// A pull or a load answers 200 at once, and reports a failure among its lines of progress.
async fn follow(response: Response<Incoming>) -> Result<(), AnyError> {
    let body = body_of(response).await?;
    if body.trim_ascii().is_empty() {
        return Err("it reported nothing".into());
    }
    for line in serde_json::Deserializer::from_slice(&body).into_iter::<Progress>() {
        if let Some(why) = line?.failure() {
            return Err(why.into());
        }
    }
    Ok(())
}

/// The image that this container was made to prove, if it is one of those.
pub(super) fn checked_by(container: &Container) -> Option<&String> {
    container.labels.get(CHECK_LABEL)
}

/// Making it needs every layer unpacked, as a task's start does. It is never started.
fn idle_container(image: &str) -> ContainerCreateBody {
    ContainerCreateBody {
        image: Some(image.into()),
        entrypoint: Some(vec!["/never-started".into()]),
        labels: Some([(CHECK_LABEL.into(), image.into())].into()),
        host_config: Some(HostConfig { network_mode: Some("none".into()), ..Default::default() }),
        ..Default::default()
    }
}

impl Docker {
    /// bollard takes a login only in parts, and Swarm's own pull passes the stored one on as it is.
    async fn send_with(
        &self,
        request: http::request::Builder,
        login: Option<&Login>,
    ) -> Result<Response<Incoming>, AnyError> {
        let mut request = request.body(Full::new(Bytes::new()))?;
        if let Some(login) = login {
            let mut value = HeaderValue::from_str(login.reveal())?;
            value.set_sensitive(true);
            request.headers_mut().insert("x-registry-auth", value);
        }
        Ok(self.send(request).await?)
    }

    /// Uses the engine's own look-up, which is the one that a task's start makes.
    pub async fn has_image(&self, image: &str) -> Result<bool, Fault> {
        Ok(self.find::<wire::Image>(SLOW, &format!("/images/{image}/json")).await?.is_some())
    }

    /// Has this engine fetch the image's manifest. Returns its platforms, or why a pull would fail.
    pub async fn ask_registry(
        &self,
        image: &str,
        login: Option<&Login>,
    ) -> Result<Vec<Platform>, String> {
        let ask = async {
            let request = Request::get(format!("/distribution/{}/json", with_tag(image)));
            let body = body_of(self.send_with(request, login).await?).await?;
            Ok::<Distribution, AnyError>(wire::parse(&body)?)
        };
        let answer = match tokio::time::timeout(SLOW, ask).await {
            Ok(answer) => answer.map_err(describe)?,
            Err(_) => return Err(format!("the registry gave no answer within {SLOW:?}")),
        };
        // An empty part suits every node, as it does for the scheduler.
        let platform = |it: OciPlatform| Platform {
            os: it.os.unwrap_or_default(),
            architecture: it.architecture.unwrap_or_default(),
        };
        Ok(answer.platforms.into_iter().map(platform).collect())
    }

    pub async fn pull(&self, image: &str, login: Option<&Login>) -> Result<(), Fault> {
        let tagged = with_tag(image);
        let path =
            format!("/images/create?fromImage={}", utf8_percent_encode(&tagged, NON_ALPHANUMERIC));
        let pull = async { follow(self.send_with(Request::post(path), login).await?).await };
        self.receive(image, pull).await
    }

    /// Streams through this machine, and keeps nothing here.
    pub async fn load_from(&self, source: &Self, image: &str) -> Result<(), Fault> {
        let save = async {
            let response =
                source.send_with(Request::get(format!("/images/{image}/get")), None).await?;
            match response.status().is_success() {
                true => Ok(response.into_body()),
                false => body_of(response).await.and(Err("it gave no archive".into())),
            }
        };
        let archive = source.call(TRANSFER, save).await?;
        self.receive(image, async {
            let request = Request::post("/images/load?quiet=true").body(archive)?;
            follow(self.transport.upload(request).await?).await
        })
        .await
    }

    /// Runs a transfer, and proves its result. A broken image that it has brought is removed, since
    /// a later look would take it for a whole one.
    async fn receive(
        &self,
        image: &str,
        transfer: impl Future<Output = Result<(), AnyError>>,
    ) -> Result<(), Fault> {
        let (api, name) = (self.api(), format!("swarmctl-check-{:.12}", checksum(image)));
        let whole = RemoveContainerOptions { force: true, v: true, link: false };
        let remove_container =
            || self.unless_absent(SLOW, api.remove_container(&name, Some(whole.clone())));
        let was_unproven = remove_container().await?.is_some();
        let is_ours = was_unproven || !self.has_image(image).await?;
        let received = self.call(TRANSFER, async {
            transfer.await?;
            let options = CreateContainerOptionsBuilder::new().name(&name).build();
            let proof = api.create_container(Some(options), idle_container(image)).await;
            let unusable = |error| format!("it cannot make a container of it: {}", describe(error));
            proof.map(drop).map_err(unusable).map_err(AnyError::from)
        });
        let received = received.await;
        let removed = remove_container().await;
        if received.is_err() && is_ours {
            // Docker refuses this only if a container uses the image, which then works after all.
            drop(self.call(SLOW, api.remove_image(image, None::<RemoveImageOptions>, None)).await);
        }
        received.and(removed.map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_always_names_one_image() {
        assert_eq!(with_tag("registry:5000/web"), "registry:5000/web:latest");
        assert_eq!(with_tag("registry:5000/web:2"), "registry:5000/web:2");
        assert_eq!(with_tag("web@sha256:0a"), "web@sha256:0a");
    }
}
