//! Runs statements. Each takes the active lanes in rising order, and leaves those that reach its end.

use super::{Lane, Machine, Observer, RunningLoop, Stop, unravel};
use crate::{Label, Span, Statement, Value};

type Result = std::result::Result<(), Stop>;

impl Machine<'_> {
    /// Runs the workgroup with this number, counting along x first.
    pub fn workgroup(&mut self, number: u64, observer: &mut dyn Observer) -> Result {
        let (id, grid) = (unravel(number, self.grid), self.grid);
        (self.workgroup_id, self.steps) = (id, 0);
        self.memory.start_workgroup();
        self.registers
            .start_workgroup(self.kernel, id, grid, self.options.subgroup_size);
        let mut active = self.spare_lists.pop().unwrap_or_default();
        active.extend(0..self.kernel.threads() as Lane);
        self.block(&self.kernel.body, &mut active, observer)?;
        self.waiting[Label::KERNEL.index()].clear();
        active.clear();
        self.spare_lists.push(active);
        Ok(())
    }

    fn block(
        &mut self,
        block: &[Statement],
        active: &mut Vec<Lane>,
        observer: &mut dyn Observer,
    ) -> Result {
        for statement in block {
            if active.is_empty() {
                break;
            }
            self.steps += active.len() as u64;
            self.statement(statement, active, observer)?;
        }
        Ok(())
    }

    fn statement(
        &mut self,
        statement: &Statement,
        active: &mut Vec<Lane>,
        observer: &mut dyn Observer,
    ) -> Result {
        match *statement {
            Statement::Let(value) => self.compute(value, active)?,
            Statement::Declare(variable, value) => {
                self.store(&variable.into(), value, active, self.kernel[variable].span)?;
            }
            Statement::Store(ref place, value, span) => self.store(place, value, active, span)?,
            Statement::Barrier(..) => {}
            Statement::If(condition, [ref accept, ref reject]) => {
                let arms = [(&[1][..], &accept[..]), (&[], reject)];
                return self.branch(condition, arms.into_iter(), active, observer);
            }
            Statement::Switch(selector, ref cases) => {
                let arms = cases.iter().map(|case| (&case.values[..], &case.body[..]));
                return self.branch(selector, arms, active, observer);
            }
            Statement::Loop(label, ref body, span) => {
                self.repeat(body, span, active, observer)?;
                return self.join(label, active);
            }
            Statement::Block(label, ref body) => {
                self.block(body, active, observer)?;
                return self.join(label, active);
            }
            Statement::Exit(label) => {
                self.waiting[label.index()].append(active);
                return Ok(());
            }
        }
        observer.ran(self, statement, active);
        Ok(())
    }

    /// Runs each arm for the lanes whose selector it lists. An arm that lists nothing takes the rest.
    fn branch<'k>(
        &mut self,
        selector: Value,
        mut arms: impl Iterator<Item = (&'k [u64], &'k [Statement])>,
        active: &mut Vec<Lane>,
        observer: &mut dyn Observer,
    ) -> Result {
        let first = self.registers.scalar(selector, active[0]);
        if active
            .iter()
            .all(|&lane| self.registers.scalar(selector, lane) == first)
        {
            let taken = arms.find(|(values, _)| values.is_empty() || values.contains(&first));
            return taken.map_or(Ok(()), |(_, body)| self.block(body, active, observer));
        }
        let [mut rest, mut taken] = [(); 2].map(|()| self.spare_lists.pop().unwrap_or_default());
        rest.append(active);
        for (values, body) in arms {
            taken.extend(rest.extract_if(.., |&mut lane| {
                values.is_empty() || values.contains(&self.registers.scalar(selector, lane))
            }));
            self.block(body, &mut taken, observer)?;
            active.append(&mut taken);
        }
        active.sort_unstable();
        self.spare_lists.extend([rest, taken]);
        Ok(())
    }

    fn repeat(
        &mut self,
        body: &[Statement],
        span: Span,
        active: &mut Vec<Lane>,
        observer: &mut dyn Observer,
    ) -> Result {
        let depth = self.loops.len();
        self.loops.push(RunningLoop {
            span,
            turns: 0,
            first_step: self.steps,
        });
        while !active.is_empty() {
            self.steps += active.len() as u64;
            if observer.is_interrupted() {
                return Err(Stop::Interrupted);
            }
            if self.steps > self.options.step_limit {
                // An endless loop may hold short ones, so the error is at the innermost that has taken most of the steps.
                let is_long = |it: &&RunningLoop| it.first_step <= self.steps / 2;
                let RunningLoop { span, turns, .. } =
                    *self.loops.iter().rfind(is_long).unwrap_or(&self.loops[0]);
                let lane = active[0];
                return Err(Stop::StepLimit { span, turns, lane });
            }
            self.block(body, active, observer)?;
            self.loops[depth].turns += 1;
        }
        self.loops.pop();
        Ok(())
    }

    fn join(&mut self, label: Label, active: &mut Vec<Lane>) -> Result {
        active.append(&mut self.waiting[label.index()]);
        active.sort_unstable();
        Ok(())
    }
}
