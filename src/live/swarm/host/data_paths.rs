//! Which of the paths in services' specs hold data on a host.

use swarmctl_core::problem::Fault;

use super::{PATHS_PER_CALL, QUICK};
use crate::live::swarm::shell::Shell;

/// A shell pattern for a mount's source, in which each template stands for any text.
fn pattern(source: &str) -> String {
    let literal = |text: &str| -> String {
        let escape = |character| match character {
            '*' | '?' | '[' => format!("[{character}]"),
            '\\' => "?".into(),
            _ => character.to_string(),
        };
        text.chars().map(escape).collect()
    };
    match source.split_once("{{").and_then(|(start, rest)| Some((start, rest.split_once("}}")?.1)))
    {
        Some((start, end)) => format!("{}*{}", literal(start), pattern(end)),
        None => literal(source),
    }
}

/// The records of data_paths.sh: a source, a verdict and a path. `None` if one is not understood.
fn records<'s, 'a>(sources: &[&'s str], said: &'a str) -> Option<Vec<(&'s str, &'a str, &'a str)>> {
    let record = |record: &'a str| {
        let (index, rest) = record.split_once(' ')?;
        let (verdict, path) = rest.split_once(' ')?;
        Some((*sources.get(index.parse::<usize>().ok()?)?, verdict, path))
    };
    said.split_terminator('\0').map(record).collect()
}

impl Shell<'_> {
    /// Each file, and each folder that is not empty, with the source that it matches. A path that
    /// neither the login nor `sudo -n` may look at counts too.
    pub async fn paths_with_data<'s>(
        &self,
        sources: &[&'s str],
    ) -> Result<Vec<(&'s str, String)>, Fault> {
        let (what, script) = ("look for the services' bind paths", include_str!("data_paths.sh"));
        let mut found = Vec::new();
        for sources in sources.chunks(PATHS_PER_CALL) {
            let patterns: Vec<_> = sources.iter().map(|source| pattern(source)).collect();
            let patterns: Vec<_> = patterns.iter().map(String::as_str).collect();
            let mut said = self.run(what, QUICK, script, &patterns).await?;
            if records(sources, &said)
                .into_iter()
                .flatten()
                .any(|(_, verdict, _)| verdict == "hidden")
            {
                said = self.run_as_root(what, QUICK, script, &patterns).await.unwrap_or(said);
            }
            let records =
                records(sources, &said).ok_or_else(|| self.not_understood(what, &said))?;
            found.extend(records.into_iter().map(|(source, _, path)| (source, path.to_owned())));
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_template_matches_more_than_itself() {
        assert_eq!(pattern("/srv/{{.Service.Name}}/db-{{.Task.Slot}}"), "/srv/*/db-*");
        assert_eq!(pattern("/srv/[a]*/{{"), "/srv/[[]a][*]/{{");
    }
}
