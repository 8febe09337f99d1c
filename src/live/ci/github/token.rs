//! Finding the token for the configured host as gh does, so that none goes to another host.

use std::env;
use std::time::Duration;

use swarmctl_core::problem::{Cause, Problem, hint, shell};
use swarmctl_core::secrecy;

use crate::live::process::runner::{Limit, Runner};

const LIMIT: Limit = Limit { deadline: Duration::from_secs(15), grace: Duration::ZERO };

/// A GitHub, by the name under which gh keeps its login.
#[derive(Debug, PartialEq, Eq)]
struct Site {
    host: String,
    variables: [&'static str; 2],
}

impl Site {
    fn of(api_url: &str) -> Self {
        let url: http::Uri = api_url.parse().unwrap_or_default();
        let host = url.host().unwrap_or_default().to_ascii_lowercase();
        let site = host.strip_prefix("api.").unwrap_or(&host);
        if site == "github.com" || site.ends_with(".ghe.com") {
            return Self { host: site.to_owned(), variables: ["GH_TOKEN", "GITHUB_TOKEN"] };
        }
        // An Enterprise Server has its API on its own name, whatever that starts with.
        Self { host, variables: ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"] }
    }
}

pub fn find(api_url: &str, runner: &Runner) -> Result<String, Problem> {
    let Site { host, variables } = Site::of(api_url);
    let from_gh = || {
        // Older releases of gh would answer for any host with a variable that is meant for another.
        let gh = duct::cmd!("gh", "auth", "token", "--hostname", &host);
        let names = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
        let output = runner.run(&names.iter().fold(gh, |gh, name| gh.env_remove(name)), &LIMIT);
        output.failure.is_none().then_some(output.stdout)
    };
    let is_given = |token: &String| !token.trim().is_empty();
    let found = variables.iter().filter_map(|name| env::var(name).ok()).find(is_given);
    let token = found.or_else(from_gh).filter(is_given).ok_or_else(|| {
        Cause::Github.problem(
            format!("there is no GitHub token for {host}"),
            hint!("set {}, or run: {}", variables[0], shell!("gh auth login --hostname {host}")),
        )
    })?;
    secrecy::remember(token.trim());
    Ok(token.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_gets_only_the_token_that_gh_would_send_it() {
        for (api_url, host, variable) in [
            ("https://api.github.com", "github.com", "GH_TOKEN"),
            ("https://API.GitHub.com/", "github.com", "GH_TOKEN"),
            ("https://api.acme.ghe.com", "acme.ghe.com", "GH_TOKEN"),
            ("https://acme.ghe.com/api/v3", "acme.ghe.com", "GH_TOKEN"),
            ("https://git.example/api/v3", "git.example", "GH_ENTERPRISE_TOKEN"),
            ("https://api.git.example/api/v3", "api.git.example", "GH_ENTERPRISE_TOKEN"),
            ("https://api.github.com.example", "api.github.com.example", "GH_ENTERPRISE_TOKEN"),
            ("https://notghe.com/api/v3", "notghe.com", "GH_ENTERPRISE_TOKEN"),
            ("http://127.0.0.1:8080/api/v3", "127.0.0.1", "GH_ENTERPRISE_TOKEN"),
        ] {
            let site = Site::of(api_url);
            assert_eq!((site.host.as_str(), site.variables[0]), (host, variable), "{api_url}");
        }
    }
}
