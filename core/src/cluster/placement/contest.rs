//! Which services find no room. The scheduler takes the tasks of a drain in no fixed order, and
//! breaks ties by chance, so where room is scarce several outcomes are played through.

use std::collections::HashMap;

use super::{Misfit, Room};
use crate::cluster::{Resources, Service};

/// Bounds the work on a node with very many services.
const MOST_PLACED_LAST: usize = 32;

type Reasons = Vec<(String, Vec<Misfit>)>;

struct Mover<'a> {
    service: &'a Service,
    tasks: usize,
    /// Positions of rooms that fit before anything has moved.
    candidates: Vec<usize>,
}

/// One outcome: the rooms that it has changed, by position.
struct Trial<'r, 'a> {
    rooms: &'r [Room<'a>],
    changed: HashMap<usize, Room<'a>>,
}

/// The scheduler prefers the fewest tasks of this service, then the fewest in all.
fn load(room: &Room, service: &Service) -> (usize, usize) {
    (room.replicas_of(service), room.tasks)
}

impl<'a> Trial<'_, 'a> {
    fn room(&self, position: usize) -> &Room<'a> {
        self.changed.get(&position).unwrap_or(&self.rooms[position])
    }

    fn places(&mut self, mover: &Mover<'a>, ties_go_last: bool) -> bool {
        let service = mover.service;
        (0..mover.tasks).all(|_| {
            let candidates = mover.candidates.iter().copied();
            let fitting = candidates.filter(|it| self.room(*it).misfits(service).is_empty());
            let tie = |position: usize| if ties_go_last { usize::MAX - position } else { position };
            let best = fitting.min_by_key(|it| (load(self.room(*it), service), tie(*it)));
            let Some(position) = best else { return false };
            let room = self.changed.entry(position).or_insert_with(|| self.rooms[position].clone());
            room.take(&service.id, &service.reservations, &service.host_ports, true);
            true
        })
    }

    fn reasons(&self, service: &Service) -> Reasons {
        let rooms = (0..self.rooms.len()).map(|position| self.room(position));
        rooms.map(|room| (room.node.hostname.clone(), room.misfits(service))).collect()
    }
}

/// Each service that others could crowd out comes last, after the rest in either direction.
fn orders(movers: &[Mover], total: usize) -> Vec<(Vec<usize>, bool)> {
    let count = movers.len();
    let is_exposed = |position: &usize| {
        let Mover { service, candidates, .. } = &movers[*position];
        service.reservations != Resources::default() && (1..total).contains(&candidates.len())
    };
    let mut orders = vec![((0..count).collect(), false)];
    for last in (0..count).filter(is_exposed).take(MOST_PLACED_LAST) {
        let forward: Vec<_> = (1..=count).map(|step| (last + step) % count).collect();
        let backward: Vec<_> = (1..=count).map(|step| (last + count - step) % count).collect();
        for order in [forward, backward] {
            let reversed = order.iter().rev().copied().collect();
            orders.extend([(order.clone(), false), (order, true), (reversed, false)]);
        }
    }
    orders
}

/// Returns, by ID, each service that is left with a task in any of the outcomes.
pub fn stranded<'a>(
    rooms: &[Room<'a>],
    moving: Vec<(&'a Service, usize)>,
) -> HashMap<&'a str, Reasons> {
    let total = moving.iter().map(|(_, tasks)| tasks).sum();
    let mover = |(service, tasks)| {
        let mut candidates: Vec<_> =
            (0..rooms.len()).filter(|it| rooms[*it].misfits(service).is_empty()).collect();
        // The drain's tasks cannot fill more rooms than this, so the rest are never chosen.
        candidates.sort_by_cached_key(|it| load(&rooms[*it], service));
        candidates.truncate(total);
        Mover { service, tasks, candidates }
    };
    let movers: Vec<_> = moving.into_iter().map(mover).collect();
    let mut losses: Vec<Option<Reasons>> = vec![None; movers.len()];
    let mut has_won = vec![false; movers.len()];
    for (order, ties_go_last) in orders(&movers, total) {
        let mut trial = Trial { rooms, changed: HashMap::new() };
        for position in order {
            if trial.places(&movers[position], ties_go_last) {
                has_won[position] = true;
            } else {
                losses[position].get_or_insert_with(|| trial.reasons(movers[position].service));
            }
        }
    }
    let outcomes = movers.iter().zip(losses).zip(has_won);
    outcomes
        .filter_map(|((mover, reasons), has_won)| {
            let mut reasons = reasons?;
            for position in mover.candidates.iter().filter(|_| has_won) {
                reasons[*position].1.push(Misfit::TakenByOtherTasks);
            }
            Some((mover.service.id.as_str(), reasons))
        })
        .collect()
}
