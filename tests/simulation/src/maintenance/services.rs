//! Swarm's orchestrator and scheduler, for a stateless service, one with a volume, and one to
//! rebalance.

use swarmctl_core::plan::protocol::SpecEdit;

use super::swarm::Swarm;
use super::truth::{Record, Service, Spec, Task};

impl Service {
    /// Docker keeps one earlier spec, whatever the update changes.
    pub fn update(&mut self, change: impl FnOnce(&mut Spec)) {
        self.previous = Some(self.spec.clone());
        self.version += 1;
        change(&mut self.spec);
    }

    pub fn edit(&mut self, edit: &SpecEdit) {
        self.update(|spec| {
            spec.replicas = edit.replicas.unwrap_or(spec.replicas);
            spec.most_per_node = edit.max_replicas_per_node.or(spec.most_per_node);
            spec.force_updates = edit.force_updates.unwrap_or(spec.force_updates);
            spec.constraints.retain(|it| {
                !edit.removed_constraints.contains(it) && !edit.added_constraints.contains(it)
            });
            spec.constraints.extend(edit.added_constraints.iter().cloned());
        });
    }
}

impl Swarm {
    fn new_task(&mut self, node: u32, spec: &Spec) -> Task {
        Task { node, runs_at: self.soon(), stops_at: None, spec: spec.clone() }
    }

    /// One start-first replica: an update moves it with an overlap, a drain without.
    pub fn schedule_web(&mut self) {
        let (now, spec) = (self.now, self.web.spec.clone());
        self.tasks.retain(|task| task.stops_at.is_none_or(|at| at > now));
        let keeps_work = |node: &Record| {
            !node.is_removed
                && !node.is_drained
                && !self.is_missed(node)
                && node.described_at <= now
        };
        let wanted = || self.tasks.iter().enumerate().filter(|(_, task)| task.stops_at.is_none());
        let may_stay = |task: &Task| self.record(task.node).is_some_and(keeps_work);
        let is_current = |task: &Task| {
            task.spec.force_updates == spec.force_updates
                && self.record(task.node).is_some_and(|node| spec.allows(node))
        };
        let successor = wanted().find(|(_, task)| may_stay(task) && is_current(task));
        let serving = successor.filter(|(_, task)| task.runs_at <= now).map(|(index, _)| index);
        let stopping: Vec<_> = wanted()
            .filter(|(index, task)| !may_stay(task) || serving.is_some_and(|it| it != *index))
            .map(|(index, _)| index)
            .collect();
        let fits = |node: &&Record| keeps_work(node) && !node.is_paused && spec.allows(node);
        let place = successor.is_none().then(|| self.records.iter().find(fits)).flatten();
        if let Some(node) = place.map(|node| node.id) {
            let task = self.new_task(node, &spec);
            self.tasks.push(task);
        }
        for index in stopping {
            self.tasks[index].stops_at = Some(self.soon());
        }
    }

    /// One stop-first replica. Given the choice, it goes where its data is not.
    pub fn schedule_database(&mut self) {
        let Some(database) = &self.database else { return };
        let (now, spec) = (self.now, database.service.spec.clone());
        let may_stay = |node: &Record| {
            spec.replicas > 0 && !node.is_removed && !node.is_drained && spec.allows(node)
        };
        let mut task = database.task.clone().filter(|it| it.stops_at.is_none_or(|at| at > now));
        if let Some(task) = &mut task {
            let node = self.record(task.node);
            let writer = node.filter(|node| self.is_alive(node)).map(|node| node.name.clone());
            let is_current = task.spec.force_updates == spec.force_updates;
            if task.stops_at.is_none() && !(is_current && node.is_some_and(may_stay)) {
                task.stops_at = Some(self.soon());
            }
            if let Some(name) = writer {
                self.write_on(&name);
            }
        } else {
            let fitting =
                self.records.iter().filter(|it| may_stay(it) && !it.is_paused && self.is_alive(it));
            let node = fitting.min_by_key(|node| self.holds_data(&node.name)).map(|node| node.id);
            task = node.map(|node| self.new_task(node, &spec));
        }
        self.database.as_mut().unwrap().task = task;
    }

    fn write_on(&mut self, name: &str) {
        let has_data = self.holds_data(name) || self.is_volume_given_up();
        let database = self.database.as_mut().unwrap();
        if has_data {
            database.writes += 1;
            let writes = database.writes;
            self.hosts.get_mut(name).unwrap().data = Some(writes);
        } else {
            database.is_corrupt |= !database.is_set_loose;
        }
    }

    /// A deploy of a stack file in which the database has these constraints.
    pub fn deploy_database(&mut self, constraints: Vec<String>) {
        if let Some(database) = &mut self.database {
            database.owners_constraints.clone_from(&constraints);
            database.service.update(|spec| (spec.replicas, spec.constraints) = (1, constraints));
        }
    }

    /// The orchestrator reports the update a moment after it is asked for.
    pub fn roll_pool(&mut self, count: u64) {
        let (starts_at, takes) = (self.soon(), self.soon() - self.now);
        if let Some(pool) = self.pool.as_mut().filter(|pool| pool.rolls != count) {
            (pool.rolls, pool.rolling) = (count, starts_at..starts_at + takes);
        }
    }
}
