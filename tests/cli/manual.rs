//! Shell completions and man pages.

use std::fs;

use assert_cmd::Command;
use tempfile::TempDir;

#[test]
fn completions_and_man_pages_need_no_config() {
    let dir = TempDir::new().unwrap();
    let script = r#"set -e
        "$0" man man1
        source <("$0" completions bash)
        COMP_WORDS=(swarmctl replace --dry) COMP_CWORD=2
        _swarmctl swarmctl --dry replace
        echo "${COMPREPLY[@]}""#;
    let mut bash = Command::new("bash");
    bash.args(["-c", script, env!("CARGO_BIN_EXE_swarmctl")]).current_dir(&dir);

    bash.assert().success().stdout("--dry-run\n");
    let page = fs::read_to_string(dir.path().join("man1/swarmctl-keys-push.1")).unwrap();
    assert!(page.contains(r"swarmctl keys push \-\-dry\-run"), "{page}");
}
