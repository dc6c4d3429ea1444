//! Divides the calls in flight among the systems of a ranking.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::ProjectFile;
use crate::engine::Slots;
use crate::systems::SystemConfig;

/// The origins that a system reaches.
fn origins(system: &SystemConfig) -> BTreeSet<String> {
    let needs = &system.definition.needs;
    let of_guests = needs.guests.iter().flat_map(|guest| guest.targets());
    needs.targets.iter().cloned().chain(of_guests).map(|target| target.origin).collect()
}

/// Whether a system reaches a server, or runs outside the sandbox and so may.
pub fn reaches_outside(system: &SystemConfig) -> bool {
    let needs = &system.definition.needs;
    !origins(system).is_empty()
        || !needs.commands.is_empty()
        || needs.guests.iter().any(|guest| guest.code.is_native())
}

/// The slots of each system. Systems that reach the same servers share `concurrency.system`, and
/// none of them gets more than half while another runs, so that one that hangs leaves room.
pub struct SlotSharing {
    pub slots: Vec<Slots>,
    /// For each system, the first one that it shares with, which may be itself.
    groups: Vec<usize>,
    has_ended: Vec<Cell<bool>>,
    /// The slots that a system gets back when it is the last of its group.
    held_back: usize,
}

impl SlotSharing {
    pub fn new(files: &[ProjectFile]) -> Self {
        let concurrency = files[0].config.concurrency;
        let reached = Vec::from_iter(
            files.iter().map(|file| reaches_outside(&file.system).then(|| origins(&file.system))),
        );
        let group = |index: usize| {
            reached
                .iter()
                .position(|other| other.is_some() && *other == reached[index])
                .unwrap_or(index)
        };
        let groups = Vec::from_iter((0..files.len()).map(group));
        let (whole, held_back) = (
            Vec::from_iter(files.iter().map(|_| Slots::new(concurrency))),
            concurrency.system as usize / 2,
        );
        let slots = |&group: &usize| {
            let own = Slots { judge: whole[0].judge.clone(), ..Slots::new(concurrency) };
            if groups.iter().filter(|other| **other == group).count() == 1 {
                return own;
            }
            own.system.forget_permits(held_back);
            Slots { shared: Some(whole[group].system.clone()), ..own }
        };
        Self {
            slots: groups.iter().map(slots).collect(),
            has_ended: vec![Cell::new(false); files.len()],
            groups,
            held_back,
        }
    }

    /// Notes that a system has ended.
    pub fn release(&self, index: usize) {
        self.has_ended[index].set(true);
        let is_left = |other: &usize| {
            self.groups[*other] == self.groups[index] && !self.has_ended[*other].get()
        };
        if let [last] = Vec::from_iter((0..self.groups.len()).filter(is_left))[..] {
            self.slots[last].system.add_permits(self.held_back);
        }
    }
}
