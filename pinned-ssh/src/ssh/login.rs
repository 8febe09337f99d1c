//! Public-key login.

use russh::client::{AuthResult, Handle};
use russh::keys::PrivateKeyWithHashAlg;
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use ssh_key::{HashAlg, PublicKey};
use tokio::net::UnixStream;

use super::Failure;
use super::handshake::Gate;
use super::identity::{Agent, Identity, Offer, Signer};
use crate::known_hosts::fingerprint;

/// An identity that is ready for use. Loading comes before connecting, because sshd penalises
/// a connection that ends without a login.
pub struct Credentials {
    offers: Vec<Offer>,
    agent: Agent,
    /// Why other keys could not be offered. One of them may be the right one.
    complaints: Vec<String>,
}

/// The agent may hold a key without its certificate, so it is asked for what it listed.
struct ListedKey<'a>(AgentClient<UnixStream>, &'a AgentIdentity);

impl russh::Signer for ListedKey<'_> {
    type Error = russh::AgentAuthError;

    async fn auth_sign(
        &mut self,
        _offered: &AgentIdentity,
        hash: Option<HashAlg>,
        message: Vec<u8>,
    ) -> Result<Vec<u8>, Self::Error> {
        self.0.auth_sign(self.1, hash, message).await
    }
}

impl Credentials {
    pub(super) async fn load(identity: &Identity) -> Result<Self, Failure> {
        let settings = identity.settings();
        match settings.offers().await {
            (offers, complaints) if !offers.is_empty() => {
                Ok(Self { offers, agent: settings.agent, complaints })
            }
            (_, complaints) if complaints.is_empty() => {
                Err(Failure::Identity("no `IdentityFile` of the ssh config exists".into()))
            }
            (_, complaints) => Err(Failure::Identity(complaints.join("; "))),
        }
    }

    /// The keys for a further connection after [`Failure::TooManyKeys`], if any is left.
    pub fn without_first(mut self, refused: usize) -> Option<Self> {
        self.offers.drain(..refused.clamp(1, self.offers.len()));
        (!self.offers.is_empty()).then_some(self)
    }

    pub(super) async fn log_in(
        &self,
        handle: &mut Handle<Gate>,
        user: &str,
    ) -> Result<(), Failure> {
        let mut unsigned = None;
        for (refused, offer) in self.offers.iter().enumerate() {
            match self.offer(handle, user, offer).await {
                Ok(AuthResult::Success) => return Ok(()),
                Ok(AuthResult::Failure { partial_success: true, .. }) => {
                    let why = format!("the key is accepted, but {user} needs a second factor");
                    return Err(Failure::LoginRefused(why));
                }
                Ok(AuthResult::Failure { remaining_methods, .. })
                    if !remaining_methods.is_empty() || self.offers.len() == 1 => {}
                Err(failure) if !handle.is_closed() || self.offers.len() == 1 => {
                    unsigned = Some(failure)
                }
                _ => return Err(Failure::TooManyKeys { refused, offered: self.offers.len() }),
            }
        }
        let keys = match &self.offers[..] {
            [only] => format!("the key {}", fingerprint(&only.signer.public_key())),
            all if all.iter().all(|it| matches!(it.signer, Signer::Agent(_))) => {
                format!("any key in the agent ({} offered)", all.len())
            }
            all => format!("any of the {} keys that were offered", all.len()),
        };
        let reasons = [vec![format!("{user} may not log in with {keys}")], self.complaints.clone()];
        Err(unsigned.unwrap_or(Failure::LoginRefused(reasons.concat().join("; "))))
    }

    async fn offer(
        &self,
        handle: &mut Handle<Gate>,
        user: &str,
        offer: &Offer,
    ) -> Result<AuthResult, Failure> {
        let public = offer.signer.public_key();
        let hash = rsa_hash(handle, &public).await;
        match &offer.signer {
            Signer::File(key) => {
                let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                let result = match offer.certificate.clone() {
                    Some(signed) => handle.authenticate_openssh_cert(user, key, signed).await,
                    // Signing without first asking whether the key would do saves a round trip.
                    None => handle.authenticate_publickey_direct(user, key).await,
                };
                result.map_err(|error| Failure::Protocol(error.to_string()))
            }
            Signer::Agent(listed) => {
                let agent = self.agent.connect().await.map_err(Failure::Identity)?;
                let signer = &mut ListedKey(agent, listed);
                let result = match offer.certificate.clone() {
                    Some(signed) => {
                        handle.authenticate_certificate_with(user, signed, hash, signer).await
                    }
                    None => handle.authenticate_publickey_with(user, public, hash, signer).await,
                };
                result.map_err(|error| {
                    Failure::Identity(format!("the SSH agent did not sign: {error}"))
                })
            }
        }
    }
}

async fn rsa_hash(handle: &Handle<Gate>, key: &PublicKey) -> Option<HashAlg> {
    if !key.algorithm().is_rsa() {
        return None;
    }
    match handle.best_supported_rsa_hash().await {
        Ok(Some(Some(hash))) => Some(hash),
        _ => Some(HashAlg::Sha256),
    }
}
