//! Secrets and the key pairs that seal them. The sealed box here is dryoc's, so it checks the
//! product's (crypto_box) and does not merely mirror it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use dryoc::classic::crypto_box::{PublicKey, SecretKey, crypto_box_keypair, crypto_box_seal_open};
use dryoc::constants::CRYPTO_BOX_SEALBYTES;
use jiff::Timestamp;

const MAX_SECRET_BYTES: usize = 48 * 1024;

/// Where a secret is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Repository,
    Environment(String),
}

pub struct Secret {
    value: Vec<u8>,
    pub updated_at: Timestamp,
}

/// One scope's secrets and key pair.
pub struct Vault {
    scope: Scope,
    id: usize,
    public_key: PublicKey,
    secret_key: SecretKey,
    secrets: BTreeMap<String, Secret>,
}

impl Vault {
    fn holds(&self, scope: &Scope) -> bool {
        match (&self.scope, scope) {
            (Scope::Environment(ours), Scope::Environment(theirs)) => {
                ours.eq_ignore_ascii_case(theirs)
            }
            (ours, theirs) => ours == theirs,
        }
    }

    pub fn key_id(&self) -> String {
        format!("568250167242549{:03}", self.id)
    }

    pub fn public_key(&self) -> String {
        BASE64_STANDARD.encode(self.public_key)
    }

    pub fn get(&self, name: &str) -> Option<&Secret> {
        self.secrets.get(&name.to_ascii_uppercase())
    }

    pub fn set(&mut self, name: &str, value: Vec<u8>) {
        self.secrets
            .insert(name.to_ascii_uppercase(), Secret { value, updated_at: Timestamp::now() });
    }

    /// The plain text of a base64 sealed box, or why it is refused.
    pub fn open(&self, key_id: &str, encrypted_value: &str) -> Result<Vec<u8>, &'static str> {
        if key_id != self.key_id() {
            return Err("The key_id is not that of this scope's public key.");
        }
        let sealed = BASE64_STANDARD
            .decode(encrypted_value)
            .map_err(|_| "The encrypted_value is not base64.")?;
        let mut value = vec![0; sealed.len().saturating_sub(CRYPTO_BOX_SEALBYTES)];
        if value.len() > MAX_SECRET_BYTES {
            return Err("The secret is larger than 48 KB.");
        }
        crypto_box_seal_open(&mut value, &sealed, &self.public_key, &self.secret_key)
            .map_err(|_| "The encrypted_value could not be decrypted.")?;
        Ok(value)
    }
}

pub struct Vaults(Vec<Vault>);

impl Vaults {
    pub fn new() -> Self {
        let mut vaults = Self(Vec::new());
        vaults.get_or_create(Scope::Repository);
        vaults
    }

    pub fn get_mut(&mut self, scope: &Scope) -> Option<&mut Vault> {
        self.0.iter_mut().find(|vault| vault.holds(scope))
    }

    pub fn get_or_create(&mut self, scope: Scope) -> &mut Vault {
        let known = self.0.iter().position(|vault| vault.holds(&scope));
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            let (public_key, secret_key) = crypto_box_keypair();
            self.0.push(Vault {
                scope,
                id: index + 1,
                public_key,
                secret_key,
                secrets: BTreeMap::new(),
            });
        }
        &mut self.0[index]
    }

    pub fn value(&self, scope: &Scope, name: &str) -> Option<Vec<u8>> {
        let vault = self.0.iter().find(|vault| vault.holds(scope))?;
        Some(vault.get(name)?.value.clone())
    }

    pub fn environments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|vault| match &vault.scope {
            Scope::Environment(name) => Some(name.as_str()),
            Scope::Repository => None,
        })
    }
}
