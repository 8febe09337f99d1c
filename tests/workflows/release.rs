//! The action and the GitLab recipe, on a runner that has no ci-check, with a release on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::{fs, thread};

use tempfile::TempDir;

use crate::repository::{PROJECT, Ran, Repository, ci_check};

const RELEASE: &str = "example/swarmctl/releases/download/v0.2.0";
const COMPILED: &str = "cargo was called";

/// Serves a folder's files until the test ends.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = request[0].split(' ').nth(1).unwrap().trim_start_matches('/');
            let (status, body) =
                fs::read(folder.join(path)).map_or((404, Vec::new()), |body| (200, body));
            write!(stream, "HTTP/1.0 {status} -\r\nContent-Length: {}\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

struct Setting {
    repository: Repository,
    site: TempDir,
    url: String,
    checksum: String,
}

impl Setting {
    fn new() -> Self {
        let (mut repository, site) = (Repository::new(), TempDir::new().unwrap());
        let publish = format!(
            r#"rm -r .github/swarmctl .github/workflows/*
            cd '{site}' && mkdir -p bin action/ci-check {RELEASE}
            printf '#!/bin/sh\necho {COMPILED}; exit 1\n' >bin/cargo && chmod +x bin/cargo
            cp -r "$PROJECT/workflows" "$PROJECT/Cargo.lock" action && cp "$PROJECT/ci-check/Cargo.toml" action/ci-check
            cd {RELEASE} && archive=ci-check-linux-$(uname -m).tar.gz
            tar -c -C '{binaries}' ci-check | gzip -1 >$archive
            sha256sum $archive | tee SHA256SUMS"#,
            site = site.path().display(),
            binaries = ci_check().with_file_name("").display(),
        );
        let checksum = repository.sh(&publish).green().log[..64].to_owned();
        let url = serve(site.path().into());
        repository.binaries = site.path().join("bin");
        repository.act_arguments = vec![
            format!("--env=GITHUB_SERVER_URL={url}"),
            format!("--local-repository=example/swarmctl@v0.2.0={}/action", site.path().display()),
        ];
        Self { repository, site, url, checksum }
    }

    fn run(&self, inputs: &str) -> Ran {
        let step =
            format!("{{uses: example/swarmctl/workflows/action@v0.2.0, with: {{{inputs}}}}}");
        let workflow = format!(
            "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: \
             actions/checkout@v5\n      - {step}\n"
        );
        self.repository.write(".github/workflows/own.yml", &workflow);
        self.repository.run("own.yml", "push")
    }
}

#[test]
fn one_line_runs_the_released_binary_if_its_checksum_is_right() {
    let setting = Setting::new();
    setting.run("").green().says("0 findings").never_says(COMPILED);
    setting.repository.write("a.sh", "ssh -o StrictHostKeyChecking=no \"$1\"\n");
    setting
        .run(&format!("sha256: '{}'", setting.checksum))
        .red()
        .says("strict-off")
        .never_says(COMPILED);

    let wrong = "0".repeat(64);
    let refused = |ran: Ran| {
        drop(ran.red().says("wrong checksum").never_says("strict-off").never_says(COMPILED))
    };
    refused(setting.run(&format!("sha256: '{wrong}'")));
    let sums = setting.site.path().join(RELEASE).join("SHA256SUMS");
    fs::write(&sums, fs::read_to_string(&sums).unwrap().replace(&setting.checksum, &wrong))
        .unwrap();
    refused(setting.run(""));

    let none = format!("release-url: '{}/none'", setting.url);
    setting.run(&none).red().says("built from source").says(COMPILED);
    setting
        .run(&format!("{none}, sha256: '{wrong}'"))
        .red()
        .says("has no ci-check-linux")
        .never_says(COMPILED);
}

#[test]
fn the_gitlab_recipe_runs_the_released_binary_if_its_checksum_is_right() {
    let Setting { repository, url, checksum, site: _site } = Setting::new();
    let recipe = fs::read_to_string(format!("{PROJECT}/workflows/gitlab/ci-check.yml")).unwrap();
    let lines = recipe.split_once("\n  script:\n").unwrap().1.lines();
    let script: Vec<_> =
        lines.map(|line| line.trim_start_matches([' ', '-']).trim_matches('\'')).collect();
    let run = |checksum: &str| {
        repository.sh(&format!(
            "export TMPDIR=$HOME CI_CHECK_RELEASE={url}/{RELEASE} CI_CHECK_SHA256={checksum}\n{}",
            script.join("\n")
        ))
    };
    repository.write("a.sh", "ssh \"$1\"\n");
    run(&checksum).green().says("0 findings");
    run(&"0".repeat(64)).red().never_says("findings");
}

#[test]
fn the_formula_has_the_archive_and_the_checksum_of_every_platform() {
    let repository = Repository::new();
    let systems = ["apple-darwin", "unknown-linux-gnu"];
    let archives = systems
        .map(|it| ["aarch64", "x86_64"].map(|cpu| format!("swarmctl-0.2.0-{cpu}-{it}.tar.gz")))
        .concat();
    repository.sh("mkdir dist").green();
    archives.iter().for_each(|name| repository.write(&format!("dist/{name}"), name));

    let index = r#""$PROJECT/packaging/index.sh" dist https://example.com; cat dist/swarmctl.rb"#;
    let formula = repository.sh(index).green().log;
    for name in archives {
        let sum = &repository.sh(&format!("sha256sum dist/{name}")).green().log[..64];
        let block = format!("url \"https://example.com/{name}\"\n      sha256 \"{sum}\"");
        assert!(formula.contains(&block), "no {block} in\n{formula}");
    }
}
