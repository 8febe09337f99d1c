//! Which services find no room. The scheduler takes the tasks of a drain in no fixed order, and
//! breaks ties by chance, so where room is scarce several outcomes are played through.

use std::collections::HashMap;

use super::{Misfit, Room};
use crate::cluster::{Node, Resources, Service};

/// Bounds the work on a node with very many services.
const MOST_PLACED_LAST: usize = 32;

pub type Reasons = Vec<(String, Vec<Misfit>)>;

/// How many of a service's tasks find a node, over all the orders that were played through.
#[derive(Clone, Debug)]
pub struct Placed {
    pub fewest: usize,
    pub most: usize,
    /// Why each node turned a task away, in the first order that left one over.
    pub reasons: Option<Reasons>,
}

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

    /// Returns how many of the tasks found a room.
    fn place(&mut self, mover: &Mover<'a>, ties_go_last: bool) -> usize {
        let service = mover.service;
        let placed = (0..mover.tasks).take_while(|_| {
            let candidates = mover.candidates.iter().copied();
            let fitting = candidates.filter(|it| self.room(*it).misfits(service).is_empty());
            let tie = |position: usize| if ties_go_last { usize::MAX - position } else { position };
            let best = fitting.min_by_key(|it| (load(self.room(*it), service), tie(*it)));
            let Some(position) = best else { return false };
            let room = self.changed.entry(position).or_insert_with(|| self.rooms[position].clone());
            room.take(&service.id, &service.reservations, &service.host_ports, true);
            true
        });
        placed.count()
    }

    fn reasons(&self, service: &Service) -> Reasons {
        let rooms = (0..self.rooms.len()).map(|position| self.room(position));
        rooms.map(|room| (room.node.hostname.clone(), room.misfits(service))).collect()
    }
}

/// Whether the room's resources would do even if every task went there.
fn has_room_for_all<'a>(room: &Room<'a>, movers: &[Mover<'a>]) -> bool {
    let mut room = room.clone();
    for Mover { service, tasks, .. } in movers {
        (0..*tasks).for_each(|_| room.take(&service.id, &service.reservations, &[], false));
    }
    let Resources { nano_cpus, memory_bytes, generic } = room.free;
    generic.into_values().chain([nano_cpus, memory_bytes]).all(|free| free >= 0)
}

/// Each service that others could crowd out comes last, after the rest in either direction.
fn orders<'a>(rooms: &[Room<'a>], movers: &[Mover<'a>], total: usize) -> Vec<(Vec<usize>, bool)> {
    let count = movers.len();
    let mut is_ample = HashMap::new();
    let mut claims = HashMap::<_, usize>::new();
    for port in movers.iter().flat_map(|mover| &mover.service.host_ports) {
        *claims.entry(port).or_default() += 1;
    }
    let is_exposed = |position: &usize| {
        let Mover { service, candidates, .. } = &movers[*position];
        let mut is_tight = |room: &usize| {
            !*is_ample.entry(*room).or_insert_with(|| has_room_for_all(&rooms[*room], movers))
        };
        let shares_port = service.host_ports.iter().any(|port| claims[port] > 1);
        let reserves = service.reservations != Resources::default();
        (1..total).contains(&candidates.len())
            && (shares_port || (reserves && candidates.iter().any(&mut is_tight)))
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

/// Returns, by ID, how each service fares. Its tasks go only to the nodes that `may_use` accepts.
pub fn play<'a>(
    rooms: &[Room<'a>],
    moving: Vec<(&'a Service, usize)>,
    may_use: impl Fn(&Service, &Node) -> bool,
) -> HashMap<&'a str, Placed> {
    let total = moving.iter().map(|(_, tasks)| tasks).sum();
    let mover = |(service, tasks)| {
        let fits = |room: &Room| room.misfits(service).is_empty() && may_use(service, room.node);
        let mut candidates: Vec<_> = (0..rooms.len()).filter(|it| fits(&rooms[*it])).collect();
        // The moving tasks cannot fill more rooms than this, so the rest are never chosen.
        candidates.sort_by_cached_key(|it| load(&rooms[*it], service));
        candidates.truncate(total);
        Mover { service, tasks, candidates }
    };
    let movers: Vec<_> = moving.into_iter().map(mover).collect();
    let mut outcomes: Vec<_> =
        movers.iter().map(|it| Placed { fewest: it.tasks, most: 0, reasons: None }).collect();
    for (order, ties_go_last) in orders(rooms, &movers, total) {
        let mut trial = Trial { rooms, changed: HashMap::new() };
        for position in order {
            let (mover, placed) = (&movers[position], &mut outcomes[position]);
            let count = trial.place(mover, ties_go_last);
            (placed.fewest, placed.most) = (placed.fewest.min(count), placed.most.max(count));
            if count < mover.tasks {
                placed.reasons.get_or_insert_with(|| trial.reasons(mover.service));
            }
        }
    }
    for (mover, placed) in movers.iter().zip(&mut outcomes) {
        if let Some(reasons) = placed.reasons.as_mut().filter(|_| placed.most == mover.tasks) {
            mover.candidates.iter().for_each(|it| reasons[*it].1.push(Misfit::TakenByOtherTasks));
        }
    }
    movers.iter().map(|mover| mover.service.id.as_str()).zip(outcomes).collect()
}
