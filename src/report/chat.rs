//! The messages that open and close a maintenance window.

use swarmctl_core::config::Config;
use swarmctl_core::plan::jobs;
use swarmctl_core::plan::record::Operation;
use swarmctl_core::problem::Problem;
use swarmctl_core::text::one_line;

use super::outcome;

/// Makes one line in which Slack, Mattermost and Discord find no markup, link or mention. They
/// share no way to escape, so such characters give way to look-alikes. `Webhook` escapes `<`, `>`
/// and `&`.
pub fn inert(text: &str) -> String {
    let line = one_line(text).replace("://", "：//");
    let shown = |(at, c): (usize, char)| {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        let is_inside_a_word = before.ends_with(|c: char| c.is_ascii_alphanumeric())
            && after.starts_with(|c: char| c.is_ascii_alphanumeric());
        // Discord finds these two even inside a word.
        let calls_everyone = after.starts_with("everyone") || after.starts_with("here");
        match c {
            '`' => '\'',
            '*' => '＊',
            '~' => '～',
            '|' => '｜',
            '[' => '［',
            ']' => '］',
            '#' => '＃',
            '$' => '＄',
            '_' if !is_inside_a_word => '＿',
            '@' if !is_inside_a_word || calls_everyone => '＠',
            _ => c,
        }
    };
    line.char_indices().map(shown).collect()
}

fn subject(config: &Config, operation: &Operation) -> String {
    format!("`{}` on {}", inert(&operation.title()), inert(config.cluster_name()))
}

pub fn started(config: &Config, operation: &Operation) -> String {
    if operation.rules().is_emergency {
        return format!(
            "Emergency: {} is running {}. Please hold deploys.",
            inert(&operation.operator),
            subject(config, operation)
        );
    }
    let verb = match operation {
        Operation { is_aborted: true, .. } => "is being undone",
        _ if operation.has_begun() => "resumed",
        _ => "started",
    };
    let reason = operation
        .reason
        .as_ref()
        .map(|reason| format!(" Reason: {}", inert(reason)))
        .unwrap_or_default();
    format!(
        "Maintenance {verb}: {}, by {}. Expected to take up to {:#} for each node, until {:.0}. \
         Please hold deploys.{reason}",
        subject(config, operation),
        inert(&operation.operator),
        config.window.length,
        operation.window_ends_at,
    )
}

pub fn overrun(config: &Config, operation: &Operation) -> String {
    format!(
        "The maintenance window has run out, and {} is still running.",
        subject(config, operation)
    )
}

pub fn ended(config: &Config, operation: &Operation) -> String {
    let subject = subject(config, operation);
    let mut lines = match operation.stopped_by.first() {
        None if operation.is_aborted => vec![format!("Maintenance aborted: {subject}.")],
        None => vec![format!("Maintenance finished: {subject}.")],
        Some(problem) if operation.rules().is_routine => vec![backup_failed(config, problem)],
        Some(problem) => vec![format!(
            "Maintenance stopped: {subject}: {}",
            inert(problem.message.lines().next().unwrap_or_default())
        )],
    };
    if !operation.stopped_by.is_empty() {
        lines.extend(jobs::standing(config, operation).iter().map(|line| inert(&line.text())));
    }
    lines.extend(outcome::seats(operation).map(|line| inert(&line)));
    lines.extend(operation.done.iter().flat_map(outcome::suspect_runs));
    lines.join("\n")
}

pub fn backup_failed(config: &Config, problem: &Problem) -> String {
    let why = problem.message.lines().next().unwrap_or_default();
    format!("The backup of {} needs attention: {}", inert(config.cluster_name()), inert(why))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_links_and_mentions_become_text_and_names_are_kept() {
        assert_eq!(
            inert("*a* _b_ ~c~ `d` ||e||\n# [f](https://x.example) @channel x@everyone"),
            r"＊a＊ ＿b＿ ～c～ 'd' ｜｜e｜｜\n＃ ［f］(https：//x.example) ＠channel x＠everyone"
        );
        let ordinary = "ana@laptop: swarmctl replace db_1.example --dead db_1.example";
        assert_eq!(inert(ordinary), ordinary);
    }
}
