//! Which reader a file needs.

use std::path::Path;

use super::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// YAML that a CI system runs, which must parse.
    CiYaml,
    Yaml,
    PackageJson,
    Shell,
    Makefile,
    Dockerfile,
    /// One setting a line: ssh configs, INI files, inventories and env files.
    Settings,
    /// A script or config with Terraform's or Jinja's placeholders in it.
    Template,
    /// A language whose scripts are in its strings: HCL, Groovy, TOML.
    Strings,
    /// PowerShell, expect or lftp, for which there is no parser.
    ForeignScript,
    /// The same, but a semicolon ends no command.
    Batch,
}

const TEMPLATES: [&str; 8] = ["tpl", "tftpl", "tmpl", "template", "j2", "jinja", "jinja2", "erb"];
const PROSE: [&str; 6] = ["md", "mdx", "rst", "adoc", "html", "txt"];

fn extension(name: &str) -> &str {
    name.rsplit_once('.')
        .filter(|(stem, _)| !stem.is_empty())
        .map_or("", |(_, extension)| extension)
}

/// Source code, pages and images, which no name or first line turns into a script.
fn is_other_format(extension: &str) -> bool {
    pattern!(r"^(rs|go|py|rb|[cm]?[jt]sx?|java|json|php|c|h|cpp|cs|css|md|html|png|jpe?g|svg|lock|vim|snap|dockerignore)$").is_match(extension)
}

impl Kind {
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let folders: Vec<_> =
            path.parent()?.iter().map(|folder| folder.to_string_lossy().to_lowercase()).collect();
        let is_in = |names: &[&str]| folders.iter().any(|folder| names.contains(&folder.as_str()));
        let is_named =
            |stems: &[&str]| name.split(['.', '-', '_']).any(|part| stems.contains(&part));
        let extension = extension(&name);
        // Dockerfile.go builds a Go program, while dockerfile.go is one.
        let is_built_for_language =
            path.file_name()?.to_string_lossy().starts_with(char::is_uppercase)
                && pattern!(r"^(rs|go|py|rb|js|ts|php|c|cpp)$").is_match(extension);
        Some(match extension {
            "yml" | "yaml" => {
                let is_ci = is_in(&["workflows", ".circleci", ".buildkite", ".woodpecker"]) || is_named(&["action", "ci", "travis", "drone", "pipelines", "woodpecker"]);
                if is_ci { Self::CiYaml } else { Self::Yaml }
            }
            _ if name == "package.json" || name == "composer.json" => Self::PackageJson,
            "json" if is_named(&["devcontainer", "ecosystem"]) => Self::Strings,
            "sh" | "bash" | "zsh" | "ksh" => Self::Shell,
            "mk" | "make" | "just" => Self::Makefile,
            "tf" | "tofu" | "tfvars" | "hcl" | "toml" | "groovy" | "gradle" | "pipeline" => Self::Strings,
            "bat" | "cmd" => Self::Batch,
            "ps1" | "exp" | "expect" | "lftp" => Self::ForeignScript,
            "cfg" | "conf" | "config" | "ini" | "env" | "sshconfig" | "gitconfig" | "service" => Self::Settings,
            _ if TEMPLATES.contains(&extension) && !is_named(&PROSE) => Self::Template,
            _ if is_built_for_language && name.starts_with("dockerfile.") => Self::Dockerfile,
            _ if is_built_for_language && name.starts_with("makefile.") => Self::Makefile,
            // Source files and documents that only have such a word in their name.
            _ if PROSE.contains(&extension) || is_other_format(extension) => return None,
            _ if is_named(&["makefile", "gnumakefile", "justfile"]) => Self::Makefile,
            _ if is_named(&["dockerfile", "containerfile", "earthfile"]) => Self::Dockerfile,
            _ if is_named(&["jenkinsfile", "vagrantfile"]) => Self::Strings,
            _ if is_named(&["bashrc", "zshrc", "envrc"]) => Self::Shell,
            _ if name == ".env" || name.starts_with(".env.") => Self::Settings,
            "" if is_in(&["group_vars", "host_vars"]) => Self::Yaml,
            _ if name == "known_hosts" => return None,
            _ if pattern!(r"^\.?((.*[._-])?ssh[._-]?config([._-].*)?|config([._-]ssh)?|gitconfig|lftprc|(hosts|inventory)([._-].*)?)$").is_match(&name) => Self::Settings,
            "" if is_in(&["inventory", "inventories", ".ssh", "config.d", "ssh_config.d"]) => Self::Settings,
            _ => return None,
        })
    }

    pub fn may_have_header(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !is_other_format(extension(&name))
    }

    pub fn of_header(head: &[u8]) -> Option<Self> {
        let head = String::from_utf8_lossy(head);
        let line = head.lines().next()?;
        if line.trim_end() == "#cloud-config" {
            return Some(Self::Yaml);
        }
        line.strip_prefix("#!")?.split(['/', ' ', '\t']).find_map(|word| match word {
            "sh" | "bash" | "dash" | "ash" | "ksh" | "zsh" => Some(Self::Shell),
            "make" | "just" => Some(Self::Makefile),
            "expect" | "lftp" | "pwsh" | "fish" => Some(Self::ForeignScript),
            _ => None,
        })
    }
}
