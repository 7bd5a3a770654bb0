//! Cuts each group into bodies that fit the device, and puts them in order.

use std::rc::Rc;

use foldhash::HashSet;

use super::assemble::{PackOf, assemble};
use super::batch::can_batch;
use super::body::{CodeKey, FusedSequence};
use super::fuse::{Fusing, fuse};
use super::group::Group;
use super::model::{Limits, Scope, TaskId};
use super::refusal::{Cause, Refusal};
use super::shape::Shape;

/// A group's level, and the place of a body among the group's. Bodies at one step are independent.
pub(super) type Step = (usize, usize);

/// A scope after fusing, before batching.
#[derive(Default)]
pub(super) struct Arrangement {
    pub bodies: Vec<(Step, FusedSequence)>,
    /// The tasks that are not rewritten.
    pub others: Vec<(Step, TaskId)>,
    pub refusals: Vec<Refusal>,
    /// Each form once, so that bodies are compared by pointer.
    forms: HashSet<Rc<CodeKey>>,
}

impl Arrangement {
    /// `could_pack` gives the pack that a resource would go to, if a body needed that to fit.
    pub fn new(scope: Scope<'_>, fusing: Fusing, could_pack: PackOf<'_>) -> Self {
        let mut arrangement = Self::default();
        let mut clusters = fuse(scope, fusing, &mut arrangement.refusals);
        clusters.sort_unstable_by_key(|cluster| (cluster.level, cluster.first));
        for cluster in clusters {
            match cluster.group {
                Some(group) => arrangement.cut(&scope, group, cluster.level, could_pack),
                None => arrangement.others.push(((cluster.level, 0), cluster.first)),
            }
        }
        arrangement.bodies.sort_by_key(|body| body.0);
        arrangement
    }

    /// Any run of consecutive members is a body, since members are in an order that can be run.
    fn cut(&mut self, scope: &Scope<'_>, mut group: Group, level: usize, could_pack: PackOf<'_>) {
        group.members.sort_unstable();
        // Most groups fit whole, and the pieces of one that does not are mostly alike.
        let (mut rest, mut guess) = (&group.members[..], group.members.len());
        for piece in 0.. {
            let Some(&(first, _)) = rest.first() else {
                break;
            };
            let attempt = |count: usize| {
                let body = FusedSequence::new(scope, &rest[..count], &group.shape);
                if !body.turns_fit {
                    return Err("many loop iterations for some drivers");
                }
                assemble(&[&[&body]], could_pack, scope.resources, scope.limits).map(|_| body)
            };
            let (fused, excess) = longest_fit(rest.len(), guess, attempt);
            let mut body = fused.unwrap_or_else(|| {
                FusedSequence::new(scope, &[(first, false)], &Shape::of(scope.launch(first)))
            });
            guess = body.members.len();
            rest = &rest[guess..];
            if let (Some(&(task, _)), Some(excess)) = (rest.first(), excess) {
                self.refusals.push(Refusal {
                    task,
                    other: body.members.last().copied(),
                    reason: Cause::Limit(excess).into(),
                });
            }
            match self.forms.get(&body.form) {
                Some(form) => body.form = form.clone(),
                None => drop(self.forms.insert(body.form.clone())),
            }
            self.bodies.push(((level, piece), body));
        }
    }

    /// About how many dispatches there will be, if `budget` stages can be compiled.
    pub fn dispatches(&self, budget: usize, limits: &Limits) -> usize {
        let fused = self
            .forms
            .iter()
            .map(|form| form.stages())
            .filter(|&stages| stages > 1);
        let stages: usize = fused.sum();
        let batches = self.bodies.iter().map(|(step, body)| {
            let alone = (!can_batch(&body.form, limits)).then_some(body.members[0]);
            (*step, Rc::as_ptr(&body.form), alone)
        });
        let launches: usize = self.bodies.iter().map(|body| body.1.members.len()).sum();
        // The share of the code that is over budget runs as written.
        batches.collect::<HashSet<_>>().len()
            + launches.saturating_mul(stages.saturating_sub(budget)) / stages.max(1)
    }

    /// About what compiling will cost, in small stages.
    pub fn bulk(&self) -> usize {
        self.forms.iter().map(|form| form.bulk).sum()
    }
}

/// The result for as many as can be found to fit, from 2 to `most`, and why more did not.
/// It takes time for `guess` and the count that it finds, not for `most`.
pub(in crate::schedule) fn longest_fit<T, E>(
    most: usize,
    guess: usize,
    mut attempt: impl FnMut(usize) -> Result<T, E>,
) -> (Option<T>, Option<E>) {
    let (mut best, mut excess) = (None, None);
    let (mut fits, mut fails) = (1, most + 1);
    let mut count = guess.max(2).min(most);
    while fits < count && count < fails {
        match attempt(count) {
            Ok(result) => (fits, best) = (count, Some(result)),
            Err(error) => (fails, excess) = (count, Some(error)),
        }
        count = if fits == guess && count == guess {
            guess + 1
        } else if 2 * fits < fails || fails > most {
            (2 * fits).min(most)
        } else {
            fits.midpoint(fails)
        };
    }
    (best, excess)
}
