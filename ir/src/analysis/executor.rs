//! Runs a kernel once for all its invocations, on what is known of each value.

use std::rc::Rc;

use super::Facts;
use super::condition::Condition;
use super::linear::Interval;
use super::memory::Access;
use super::path::{Origin, Path, Unknowns};
use super::properties::operations;
use super::symbolic::Symbolic;
use crate::{Block, Case, Kernel, Label, Span, Statement, Stray, Value};

/// A kernel that takes more steps than this, or whose blocks nest more deeply, is not followed.
const MOST_STEPS: usize = 500_000;
const MOST_DEPTH: u32 = 128;

/// What a walk has found so far.
#[derive(Default)]
pub(super) struct Findings {
    /// The accesses to each binding.
    pub accesses: Vec<Vec<Access>>,
    pub endless_loop: Option<Span>,
    pub strays: Vec<(Span, Stray)>,
    pub turns: u64,
    pub cost: u64,
}

pub(super) struct SymbolicExecutor<'a> {
    pub kernel: &'a Kernel,
    pub facts: &'a Facts,
    pub unknowns: Unknowns,
    pub findings: Findings,
    /// What each value was when it was last computed.
    pub values: Vec<Option<Symbolic>>,
    /// The paths that have reached an exit, and wait for the end of the block or loop that it names.
    pub exits: Vec<(Label, Path)>,
    /// How often one invocation may run the current statement.
    pub weight: u64,
    /// Whether this walk only looks for a loop's counters, and records nothing.
    pub probing: bool,
    pub steps: usize,
    depth: u32,
}

impl<'a> SymbolicExecutor<'a> {
    /// Returns `None` for a kernel that is too large to follow.
    pub fn run(kernel: &'a Kernel, facts: &'a Facts) -> Option<Findings> {
        let mut this = Self {
            kernel,
            facts,
            unknowns: Unknowns::default(),
            findings: Findings {
                accesses: kernel.bindings.iter().map(|_| Vec::new()).collect(),
                ..Findings::default()
            },
            values: vec![None; kernel.values.len()],
            exits: Vec::new(),
            weight: 1,
            probing: false,
            steps: 0,
            depth: 0,
        };
        let size = kernel.workgroup_size.map(i128::from);
        let most = facts.workgroups.map(|count| i128::from(count.most.max(1)));
        let threads = [0, 1, 2].map(|axis| (size[axis] * most[axis]).min(1 << 32));
        for extent in [threads, most, size].into_iter().flatten() {
            this.unknowns.add(Origin::Id, Interval::new(0, extent - 1));
        }
        let mut counts = facts.workgroups.iter();
        let path = Path {
            certain: counts.all(|count| count.least == count.most && count.least > 0),
            ..Path::default()
        };
        this.block(&kernel.body, path);
        this.can_go_on().then_some(this.findings)
    }

    fn can_go_on(&self) -> bool {
        self.steps.max(self.unknowns.count()) < MOST_STEPS
    }

    /// Returns the path that reaches the block's end, if one does.
    pub fn block(&mut self, block: &[Statement], path: Path) -> Option<Path> {
        if self.depth >= MOST_DEPTH {
            self.steps = MOST_STEPS;
        }
        self.depth += 1;
        let end = block.iter().try_fold(path, |path, statement| {
            self.steps += 1;
            self.can_go_on().then(|| self.statement(statement, path))?
        });
        self.depth -= 1;
        end
    }

    fn statement(&mut self, statement: &Statement, mut path: Path) -> Option<Path> {
        if !self.probing {
            let cost = self
                .weight
                .saturating_mul(operations(self.kernel, statement));
            self.findings.cost = self.findings.cost.saturating_add(cost);
            self.find_stray(statement, &path);
        }
        match *statement {
            Statement::Let(value) => self.compute(value, &path),
            Statement::Declare(local, value) => {
                path.locals.insert(local.index(), self.value(value))
            }
            Statement::Store(ref place, value, span) => self.store(place, value, span, &mut path),
            Statement::Barrier(..) => {}
            Statement::If(test, ref blocks) => {
                return self.region(path, |this, path| this.branch(test, blocks, path));
            }
            Statement::Switch(selector, ref cases) => {
                return self.region(path, |this, path| this.switch(selector, cases, path));
            }
            Statement::Block(label, ref body) => {
                return self.region(path, |this, path| this.labelled(label, body, path));
            }
            Statement::Loop(label, ref body, span) => {
                return self.region(path, |this, path| {
                    Some(this.repeat(label, body, span, path))
                });
            }
            Statement::Exit(label) => {
                // Nothing follows a return, so its path is not kept.
                let kept = (label != Label::KERNEL).then_some(path);
                self.exits.push((label, kept.unwrap_or_default()));
                return None;
            }
        }
        Some(path)
    }

    /// Walks a statement that holds blocks. If nothing escapes from it, all that came to it go on after it.
    fn region(
        &mut self,
        before: Path,
        walk: impl FnOnce(&mut Self, &Path) -> Option<Path>,
    ) -> Option<Path> {
        let waiting = self.exits.len();
        let after = walk(self, &before)?;
        Some(match self.exits.len() == waiting {
            true => Path {
                locals: after.locals,
                ..before
            },
            false => after,
        })
    }

    fn branch(&mut self, test: Value, blocks: &[Block; 2], before: &Path) -> Option<Path> {
        let test = self.value(test).condition();
        let ends = [(true, &blocks[0]), (false, &blocks[1])].map(|(holds, block)| {
            let path = self.unknowns.assume(&test, holds, before.clone())?;
            self.block(block, path)
        });
        let ends = ends.into_iter().flatten();
        ends.reduce(|then, otherwise| self.merge(then, &otherwise, Some(&test)))
    }

    fn switch(&mut self, selector: Value, cases: &[Case], before: &Path) -> Option<Path> {
        if let Some(known) = self.integer(selector, before).as_constant()
            && let Some(scalar) = self.kernel[selector].ty.scalar()
        {
            let bits = scalar.wrap(known);
            let listed = cases.iter().find(|case| case.values.contains(&bits));
            return self.block(&listed.or(cases.last())?.body, before.clone());
        }
        let start = Path {
            certain: false,
            ..before.clone()
        };
        let ends = cases
            .iter()
            .map(|case| self.block(&case.body, start.clone()));
        let ends = ends.flatten().collect();
        self.merge_all(ends)
    }

    fn labelled(&mut self, label: Label, body: &[Statement], before: &Path) -> Option<Path> {
        let waiting = self.exits.len();
        let end = self.block(body, before.clone());
        let own = self.exits.extract_if(waiting.., |exit| exit.0 == label);
        let ends = own.map(|exit| exit.1).chain(end).collect();
        self.merge_all(ends)
    }

    /// Merges halves, since neighbours differ little: many exits from one block then cost little more than the block.
    fn merge_all(&mut self, mut paths: Vec<Path>) -> Option<Path> {
        if paths.len() < 2 {
            return paths.pop();
        }
        let later = paths.split_off(paths.len() / 2);
        let (earlier, later) = (self.merge_all(paths)?, self.merge_all(later)?);
        self.can_go_on().then(|| self.merge(earlier, &later, None))
    }

    /// What holds after two paths meet. `test` is the condition that chose `a`, if one did.
    fn merge(&mut self, mut a: Path, b: &Path, test: Option<&Rc<Condition>>) -> Path {
        for local in a.locals.differences(&b.locals) {
            // A variable that only one path has declared is out of scope.
            if let (Some(x), Some(y)) = (a.locals.get(local), b.locals.get(local)) {
                self.steps += 1;
                let either = self.unknowns.either([x, y], [&a, b], test);
                a.locals.insert(local, either);
            }
        }
        self.unknowns.widen(&mut a, b);
        a
    }
}
