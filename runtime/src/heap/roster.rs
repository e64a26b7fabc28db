//! A list of objects whose deaths must be noticed. A cycle looks through it in slices.

use std::collections::VecDeque;
use std::mem::take;

use crate::heap::header::Header;
use crate::heap::trace::Tracer;

/// What looking at a member costs.
pub(super) const MEMBER_WORK: usize = 64;

/// The order in which it joined, and its address.
type Member = (u64, usize);

#[derive(Default)]
pub(super) struct Roster {
    joined: u64,
    /// Those that joined since the last minor collection.
    recent: Vec<Member>,
    marked: VecDeque<Member>,
    /// During a cycle, those that it has not looked at yet, and those that were white when it did.
    unsure: VecDeque<Member>,
    doubtful: VecDeque<Member>,
}

fn is_marked((_, address): Member, epoch: u32) -> bool {
    // SAFETY: an object leaves its rosters before it is freed.
    unsafe { Header::at(address) }.is_marked(epoch)
}

fn oldest_first(mut members: Vec<Member>) -> Vec<usize> {
    members.sort_unstable();
    members.into_iter().map(|(_, address)| address).collect()
}

impl Roster {
    pub(super) fn push(&mut self, address: usize) {
        self.joined += 1;
        self.recent.push((self.joined, address));
    }

    /// The bytes that its lists may need, beyond what they have, to pass their members on or to grow.
    pub(super) fn reserve(&self) -> usize {
        4 * size_of::<Member>() * (self.recent.len() + self.marked.len() + self.unsure.len() + self.doubtful.len())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        self.marked.iter().map(|&(_, address)| address).chain(self.at_risk(true))
    }

    /// Those that a collection of this kind may find dead.
    pub(super) fn at_risk(&self, is_full: bool) -> impl Iterator<Item = usize> {
        let old = self.unsure.iter().chain(&self.doubtful).take_while(move |_| is_full);
        old.chain(&self.recent).map(|&(_, address)| address)
    }

    /// Oldest first.
    pub(super) fn take_all(&mut self) -> Vec<usize> {
        let Roster { mut recent, marked, unsure, doubtful, .. } = take(self);
        recent.extend(marked.into_iter().chain(unsure).chain(doubtful));
        oldest_first(recent)
    }

    pub(super) fn begin_cycle(&mut self) {
        std::mem::swap(&mut self.marked, &mut self.unsure);
    }

    /// Sets aside members that are marked by now. False if the tracer's budget ends first.
    pub(super) fn sift(&mut self, tracer: &mut Tracer) -> bool {
        while tracer.work() < tracer.budget
            && let Some(member) = self.unsure.pop_front()
        {
            tracer.extra_work += MEMBER_WORK;
            if is_marked(member, tracer.epoch) { &mut self.marked } else { &mut self.doubtful }.push_back(member);
        }
        self.unsure.is_empty()
    }

    /// Removes the dead among the recent, and with `is_full` among all. Oldest first.
    pub(super) fn take_dead(&mut self, is_full: bool, tracer: &mut Tracer) -> Vec<usize> {
        if is_full {
            // This may be the collection that a shortage of memory has forced.
            self.recent.reserve_exact(self.unsure.len() + self.doubtful.len());
            self.recent.extend(take(&mut self.unsure).into_iter().chain(take(&mut self.doubtful)));
        }
        tracer.extra_work += MEMBER_WORK * self.recent.len();
        self.recent.retain(|&member| {
            if is_marked(member, tracer.epoch) {
                self.marked.push_back(member);
            } else if tracer.is_marked(member.1) {
                self.doubtful.push_back(member);
            } else {
                return true;
            }
            false
        });
        self.recent.sort_unstable();
        self.recent.drain(..).map(|(_, address)| address).collect()
    }

    /// Once marking has ended, looks at up to `count` old members, and removes the dead. None if there were none to look at.
    pub(super) fn take_some_dead(&mut self, count: usize, epoch: u32) -> Option<Vec<usize>> {
        self.unsure.append(&mut self.doubtful);
        let members = self.unsure.drain(..count.min(self.unsure.len()));
        let (marked, dead): (Vec<_>, Vec<_>) = members.partition(|&member| is_marked(member, epoch));
        self.marked.extend(&marked);
        (marked.len() + dead.len() > 0).then(|| oldest_first(dead))
    }
}
