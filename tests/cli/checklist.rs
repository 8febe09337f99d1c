//! The recovery checklist that is kept offline.

use std::fs;

use tempfile::TempDir;

use crate::{CONFIG, swarmctl_in};

const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";

#[test]
fn it_has_the_given_pins_and_commands_for_the_configured_workspace() {
    let dir = TempDir::new().unwrap();
    let terraform = "[terraform]\nworkspace = 'live'\nvar_files = ['/my vars']";
    fs::write(dir.path().join("swarmctl.toml"), CONFIG.replace("[terraform]", terraform)).unwrap();
    fs::write(dir.path().join("pins"), format!("127.0.0.1 {KEY}\r\n")).unwrap();

    let output = swarmctl_in(dir.path()).args(["dr", "--print", "--known-hosts", "pins"]).unwrap();
    let page = String::from_utf8(output.stdout).unwrap();

    for text in [
        "SHA256:",
        "# manager-1, unless it is the survivor:",
        "TF_WORKSPACE=live false apply '-var-file=/my vars' '-replace=key[0]' '-replace=server[0]'",
    ] {
        assert!(page.contains(text), "no {text:?} in:\n{page}");
    }
}
