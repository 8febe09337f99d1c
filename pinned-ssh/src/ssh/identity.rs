//! Finding the keys to log in with, in files and in the agent, in the order that ssh offers them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::decode_secret_key;
use ssh_key::{Algorithm, Certificate, PrivateKey, PublicKey};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

/// This is five times the largest RSA key.
const MAX_KEY_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    Agent,
    /// An encrypted file, or a public key, selects its key in the agent.
    File(PathBuf),
    Configured(Identities),
}

/// What an ssh config names. Files that do not exist are passed over, as ssh's defaults may not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identities {
    pub files: Vec<PathBuf>,
    pub certificates: Vec<PathBuf>,
    pub agent: Agent,
    /// `IdentitiesOnly`: the agent's other keys are not offered.
    pub only_files: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Agent {
    #[default]
    FromEnvironment,
    Socket(PathBuf),
    None,
}

/// One try at logging in.
#[derive(Clone)]
pub(super) struct Offer {
    pub certificate: Option<Certificate>,
    pub signer: Signer,
}

#[derive(Clone)]
pub(super) enum Signer {
    File(Arc<PrivateKey>),
    Agent(Arc<AgentIdentity>),
}

/// What a file that was named as an identity holds.
enum KeyFile {
    Private(Box<PrivateKey>),
    /// Only the agent can sign for it. The text says why it is of no use if the agent cannot.
    InAgent(PublicKey, &'static str),
}

impl Signer {
    fn certificate(&self) -> Option<Certificate> {
        let Self::Agent(identity) = self else { return None };
        match &**identity {
            AgentIdentity::Certificate { certificate, .. } => Some(certificate.clone()),
            AgentIdentity::PublicKey { .. } => None,
        }
    }

    pub fn public_key(&self) -> PublicKey {
        match self {
            Self::File(key) => key.public_key().clone(),
            Self::Agent(identity) => identity.public_key().into_owned(),
        }
    }
}

impl Agent {
    pub(super) async fn connect(&self) -> Result<AgentClient<UnixStream>, String> {
        let connected = match self {
            Self::FromEnvironment => AgentClient::connect_env().await,
            Self::Socket(path) => AgentClient::connect_uds(path).await,
            Self::None => return Err("the ssh config turns the SSH agent off".into()),
        };
        connected.map_err(|error| {
            format!(
                "cannot reach the SSH agent ({error}); start one with `eval $(ssh-agent)`, then \
                 run `ssh-add`"
            )
        })
    }

    async fn keys(&self) -> Result<Vec<AgentIdentity>, String> {
        match self.connect().await?.request_identities().await {
            Ok(keys) if keys.is_empty() => {
                Err("the SSH agent holds no key; add one with `ssh-add`".into())
            }
            Ok(keys) => Ok(keys),
            Err(error) => Err(format!("the SSH agent did not list its keys: {error}")),
        }
    }
}

impl Identity {
    pub(super) fn settings(&self) -> Identities {
        match self {
            Self::Agent => Identities::default(),
            Self::File(path) => {
                Identities { files: vec![path.clone()], only_files: true, ..Identities::default() }
            }
            Self::Configured(identities) => {
                let files = identities.files.iter().filter(|path| path.exists());
                Identities { files: files.cloned().collect(), ..identities.clone() }
            }
        }
    }
}

impl Identities {
    /// Also returns why each of the other files cannot be offered.
    pub(super) async fn offers(&self) -> (Vec<Offer>, Vec<String>) {
        let (mut files, mut certificates, mut complaints) = (Vec::new(), Vec::new(), Vec::new());
        for path in &self.files {
            // ssh takes a certificate for the key that lies beside it.
            let named = path.to_string_lossy();
            let key_path = named.strip_suffix("-cert.pub").map_or(path.clone(), PathBuf::from);
            match read_key(&key_path).await {
                Ok(file) => files.push((path, file)),
                Err(why) => complaints.push(format!("{}: {why}", key_path.display())),
            }
            let stem = named.trim_end_matches(".pub").trim_end_matches("-cert");
            certificates.extend(read_certificate(format!("{stem}-cert.pub").as_ref()).await);
        }
        for path in &self.certificates {
            certificates.extend(read_certificate(path).await);
        }

        let needs_agent = files.iter().any(|(_, file)| matches!(file, KeyFile::InAgent(..)));
        let held = match needs_agent || !self.only_files {
            true => self.agent.keys().await,
            false => Ok(Vec::new()),
        };
        if let (Err(why), true) = (&held, files.is_empty() && complaints.is_empty()) {
            complaints.push(why.clone());
        }
        let mut unnamed = held.unwrap_or_default();

        let (mut signers, mut only_in_files) = (Vec::new(), Vec::new());
        for (path, file) in files {
            let public = match &file {
                KeyFile::Private(key) => key.public_key(),
                KeyFile::InAgent(key, _) => key,
            };
            let is_it =
                |held: &mut AgentIdentity| held.public_key().key_data() == public.key_data();
            let named: Vec<_> =
                unnamed.extract_if(.., is_it).map(Arc::new).map(Signer::Agent).collect();
            match file {
                _ if !named.is_empty() => signers.extend(named),
                KeyFile::Private(key) => only_in_files.push(Signer::File(key.into())),
                KeyFile::InAgent(_, why) => complaints.push(format!("{}: {why}", path.display())),
            }
        }
        let unnamed = unnamed.into_iter().filter(|_| !self.only_files);
        signers.extend(unnamed.map(Arc::new).map(Signer::Agent));
        signers.extend(only_in_files);

        let certified = certificates.into_iter().filter_map(|certificate| {
            let is_its_key = |it: &&Signer| it.public_key().key_data() == certificate.public_key();
            let signer = signers.iter().find(is_its_key)?.clone();
            Some(Offer { certificate: Some(certificate), signer })
        });
        let plain =
            signers.iter().map(|it| Offer { certificate: it.certificate(), signer: it.clone() });
        (certified.chain(plain).collect(), complaints)
    }
}

async fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    tokio::fs::File::open(path).await?.take(MAX_KEY_BYTES).read_to_string(&mut text).await?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
}

async fn read_certificate(path: &Path) -> Option<Certificate> {
    Certificate::from_openssh(&read_text(path).await.ok()?).ok()
}

async fn read_key(path: &Path) -> Result<KeyFile, String> {
    const ENCRYPTED: &str = "the key is encrypted and not in the SSH agent; add it with `ssh-add`";
    let text = read_text(path).await.map_err(|error| error.to_string())?;
    if let Ok(key) = PrivateKey::from_openssh(&text) {
        if key.is_encrypted() {
            return Ok(KeyFile::InAgent(key.public_key().clone(), ENCRYPTED));
        }
        if matches!(key.algorithm(), Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256) {
            let why = "a security key works only through the SSH agent; add it with `ssh-add`";
            return Ok(KeyFile::InAgent(key.public_key().clone(), why));
        }
    }
    if let Ok(key) = PublicKey::from_openssh(&text) {
        let why = "this is a public key, and the SSH agent lacks its private half; add that with \
                   `ssh-add`, or name it instead";
        return Ok(KeyFile::InAgent(key, why));
    }
    match decode_secret_key(&text, None) {
        Ok(key) => Ok(KeyFile::Private(key.into())),
        Err(_) if text.is_empty() => Err("the file is empty".into()),
        // PEM encrypts the public half too.
        Err(_) if text.contains("ENCRYPTED") => {
            let beside = read_text(&path.with_added_extension("pub")).await.unwrap_or_default();
            let key = PublicKey::from_openssh(&beside)
                .map_err(|_| "the key is encrypted; add it with `ssh-add` and use the agent")?;
            Ok(KeyFile::InAgent(key, ENCRYPTED))
        }
        Err(_) => Err("not a private key in OpenSSH or PEM format".into()),
    }
}
