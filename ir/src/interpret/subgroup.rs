//! Operations among the active lanes of a subgroup. A subgroup is a run of consecutive lanes.

use super::{Lane, Machine};
use crate::{Op, SubgroupOp, Value, eval};

/// Which lanes' operands are combined into one lane's result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    /// All of them.
    Reduction,
    /// Its own and those before it.
    Inclusive,
    /// Those before it.
    Exclusive,
}

impl Machine<'_> {
    pub(super) fn subgroup(
        &mut self,
        value: Value,
        op: SubgroupOp,
        operands: &[Value],
        active: &[Lane],
    ) {
        use {Extent::*, SubgroupOp as S};
        let size = self.options.subgroup_size as Lane;
        for lanes in active.chunk_by(|a, b| a / size == b / size) {
            let mut combine = |op, extent| self.combine(value, op, extent, operands[0], lanes);
            match op {
                S::AllOf | S::And => combine(Op::And, Reduction),
                S::AnyOf | S::Or => combine(Op::Or, Reduction),
                S::Xor => combine(Op::Xor, Reduction),
                S::Add => combine(Op::Add, Reduction),
                S::Multiply => combine(Op::Multiply, Reduction),
                S::Min => combine(Op::Min, Reduction),
                S::Max => combine(Op::Max, Reduction),
                S::InclusiveAdd => combine(Op::Add, Inclusive),
                S::InclusiveMultiply => combine(Op::Multiply, Inclusive),
                S::ExclusiveAdd => combine(Op::Add, Exclusive),
                S::ExclusiveMultiply => combine(Op::Multiply, Exclusive),
                S::Ballot => self.ballot(value, operands[0], lanes),
                S::BroadcastFirst => {
                    self.fetch(value, operands, lanes, |_, _| (lanes[0] % size) as i64)
                }
                S::Broadcast | S::Shuffle => self.fetch(value, operands, lanes, |_, id| id),
                S::ShuffleXor => self.fetch(value, operands, lanes, |own, mask| own ^ mask),
                S::ShuffleUp => self.fetch(value, operands, lanes, |own, delta| own - delta),
                S::ShuffleDown => self.fetch(value, operands, lanes, |own, delta| own + delta),
                S::QuadBroadcast => self.fetch(value, operands, lanes, |own, id| (own & !3) + id),
                S::QuadSwapX => self.fetch(value, operands, lanes, |own, _| own ^ 1),
                S::QuadSwapY => self.fetch(value, operands, lanes, |own, _| own ^ 2),
                S::QuadSwapDiagonal => self.fetch(value, operands, lanes, |own, _| own ^ 3),
            }
        }
    }

    fn combine(&mut self, value: Value, op: Op, extent: Extent, operand: Value, lanes: &[Lane]) {
        let (scalar, width) = self.kernel[value].ty.lanes().expect("numbers");
        let identity = scalar.encode(f64::from(op == Op::Multiply));
        for at in 0..width.into() {
            let mut total = None;
            for &lane in lanes {
                let (before, own) = (total, self.registers.get(operand, lane)[at]);
                total = Some(before.map_or(own, |before| {
                    eval::scalar(op, scalar, scalar, [before, own, 0, 0])
                }));
                let seen = match extent {
                    Extent::Exclusive => before,
                    Extent::Inclusive | Extent::Reduction => total,
                };
                self.registers.get_mut(value, lane)[at] = seen.unwrap_or(identity);
            }
            if extent == Extent::Reduction {
                for &lane in lanes {
                    self.registers.get_mut(value, lane)[at] = total.unwrap_or(identity);
                }
            }
        }
    }

    fn ballot(&mut self, value: Value, vote: Value, lanes: &[Lane]) {
        let mut words = [0; 4];
        for &lane in lanes {
            let id = lane % self.options.subgroup_size as Lane;
            words[id / 32] |= self.registers.scalar(vote, lane) << (id % 32);
        }
        for &lane in lanes {
            self.registers.set(value, lane, &words);
        }
    }

    /// Gives each lane another's first operand, or zero if that lane is not active.
    ///
    /// `source` gives the other's id in the subgroup, from the lane's own id and its second operand.
    fn fetch(
        &mut self,
        value: Value,
        operands: &[Value],
        lanes: &[Lane],
        source: impl Fn(i64, i64) -> i64,
    ) {
        let id = |lane: Lane| (lane % self.options.subgroup_size as Lane) as i64;
        for &lane in lanes {
            let second = (operands.get(1)).map_or(0, |&it| self.registers.scalar(it, lane));
            let wanted = source(id(lane), second as i64);
            let mut numbers = [0; 4];
            if let Ok(at) = lanes.binary_search_by_key(&wanted, |&other| id(other)) {
                let found = self.registers.get(operands[0], lanes[at]);
                numbers[..found.len()].copy_from_slice(found);
            }
            self.registers.set(value, lane, &numbers);
        }
    }
}
