//! The sessions that swarmctl uses.

use std::time::Duration;

use pinned_ssh::known_hosts::{Endpoint, KnownHosts};
use pinned_ssh::ssh::{Dialer, Identity, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;

use crate::lab::{Host, Lab};

async fn assert_echoes(mut stream: Stream) {
    let mut echo = String::new();
    stream.write_all(b"ping").await.unwrap();
    stream.shutdown().await.unwrap();
    stream.read_to_string(&mut echo).await.unwrap();
    assert_eq!(echo, "ping");
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_and_sockets_work_directly_and_through_a_jump_host() {
    for jumps in [false, true] {
        let mut lab = Lab::new();
        let (host, jump) = (lab.sshd(&["host"], ""), lab.sshd(&["host"], ""));
        let endpoint = |host: &Host| host.name.parse::<Endpoint>().unwrap();

        let pins = KnownHosts::parse(&format!("* {}", lab.key("host"))).unwrap();
        let identity = Identity::File(lab.path("client"));
        let dialer = Dialer::new(&pins, Duration::from_secs(60));
        let credentials = dialer.load(&identity).await.unwrap();
        let login = (lab.user.as_str(), &credentials);
        let carrier =
            if jumps { Some(dialer.jump(&endpoint(&jump), login).await.unwrap()) } else { None };
        let session = dialer.dial(&endpoint(&host), Some(login), carrier.as_ref()).await.unwrap();
        drop(carrier);

        let output = session.run("cat; echo out; echo err >&2; exit 3").await.unwrap();
        assert_eq!((output.status, &*output.stdout), (Some(3), &b"out\n"[..]));
        assert!(output.stderr.ends_with(b"err\n"));
        let flood = session.run("head -c 20000000 /dev/zero").await;
        assert!(flood.unwrap_err().to_string().contains("16 MiB"));
        assert_echoes(session.open_command("cat").await.unwrap()).await;

        let socket = lab.path("socket").display().to_string();
        assert!(session.open_socket(&socket).await.is_err());
        let listener = UnixListener::bind(&socket).unwrap();
        tokio::spawn(async move {
            let (mut from, mut to) = listener.accept().await.unwrap().0.into_split();
            tokio::io::copy(&mut from, &mut to).await.unwrap();
        });
        assert_echoes(session.open_socket(&socket).await.unwrap()).await;

        assert!(!session.is_closed());
        drop(session);
        lab.log_shows(host.port, &["Received disconnect"]);
        if jumps {
            lab.log_shows(jump.port, &["Received disconnect"]);
        }
    }
}
