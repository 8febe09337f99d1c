//! The hosts and the plan of an emergency command.

use swarmctl_core::plan::emergency::Survey;
use swarmctl_core::problem::listed;
use swarmctl_core::text::one_line;

use super::table;

pub fn text(survey: &Survey) -> String {
    let rows = survey.hosts.iter().map(|host| {
        let runs = host
            .runs
            .as_ref()
            .map_or("?".into(), |runs| if runs.is_empty() { "-".into() } else { listed(runs) });
        [host.name.clone(), host.condition.clone(), runs]
    });
    let hosts = table(["NODE", "STATE", "RUNS"], &rows.collect::<Vec<_>>());
    let notes: String = survey.notes.iter().map(|note| format!("\n{}", one_line(note))).collect();
    let text = format!("{}\n{hosts}{notes}", one_line(&survey.summary));
    if survey.steps.is_empty() || !survey.assessment.problems().is_empty() {
        return text;
    }
    format!("{text}\n{}\n  All other tasks keep running.", steps(&survey.steps))
}

pub fn steps(steps: &[String]) -> String {
    steps.iter().zip(1..).fold("Plan".into(), |text, (step, number)| {
        format!("{text}\n  {number}. {}", one_line(step))
    })
}
