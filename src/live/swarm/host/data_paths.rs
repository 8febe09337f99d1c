//! Which of the paths in services' specs hold data on a host.

use std::ops::Range;
use std::time::Duration;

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

/// `None` unless each path of the batch has an answer that is understood.
pub(super) fn one_for_each<T>(
    batch: Range<usize>,
    answers: impl Iterator<Item = Option<T>>,
) -> Option<Vec<T>> {
    answers.collect::<Option<Vec<_>>>().filter(|all| all.len() == batch.len())
}

impl Shell<'_> {
    /// Runs a script as root, or else as the login, which sees less. `parse` gets the positions of
    /// each batch of paths, and what the script has said of them.
    pub(super) async fn ask_about_paths<T>(
        &self,
        what: &str,
        deadline: Duration,
        script: &str,
        paths: impl IntoIterator<Item = &String>,
        parse: impl Fn(Range<usize>, &str) -> Option<Vec<T>>,
    ) -> Result<Vec<T>, Fault> {
        let (paths, mut answers) =
            (Vec::from_iter(paths.into_iter().map(String::as_str)), Vec::new());
        for (batch, start) in paths.chunks(PATHS_PER_CALL).zip((0..).step_by(PATHS_PER_CALL)) {
            let said = match self.run_as_root(what, deadline, script, batch).await {
                Ok(said) => said,
                Err(_) => self.run(what, deadline, script, batch).await?,
            };
            let parsed = parse(start..start + batch.len(), &said);
            answers.extend(parsed.ok_or_else(|| self.not_understood(what, &said))?);
        }
        Ok(answers)
    }

    /// Each file, and each folder that is not empty, with the source that it matches. A path that
    /// neither the login nor `sudo -n` may look at counts too.
    pub async fn paths_with_data<'s>(
        &self,
        sources: &[&'s str],
    ) -> Result<Vec<(&'s str, String)>, Fault> {
        let (what, script) = ("look for the services' bind paths", include_str!("data_paths.sh"));
        let patterns: Vec<_> = sources.iter().map(|source| pattern(source)).collect();
        let records = |batch: Range<usize>, said: &str| {
            let record = |record: &str| {
                let (index, rest) = record.split_once(' ')?;
                let (_verdict, path) = rest.split_once(' ')?;
                Some((*sources[batch.clone()].get(index.parse::<usize>().ok()?)?, path.to_owned()))
            };
            said.split_terminator('\0').map(record).collect()
        };
        self.ask_about_paths(what, QUICK, script, &patterns, records).await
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
