//! Holds each value's numbers for every lane, and computes the operations that need nothing else.

use smallvec::SmallVec;

use super::{LARGEST_STATE, Lane, global_id};
use crate::{
    BuiltIn, Expression, Kernel, Op, Result, Scalar, Span, Statement, Value, diagnostic::ensure,
    eval,
};

/// Where a value's numbers are.
#[derive(Clone, Copy, Default)]
struct RegisterRange {
    start: usize,
    width: usize,
    /// The distance from one lane's numbers to the next's. It is zero for a constant, which they share.
    stride: usize,
}

impl RegisterRange {
    #[inline]
    fn at(self, lane: Lane) -> usize {
        self.start + lane * self.stride
    }
}

/// The values lie as on a stack: each comes after all that are in scope, so after its operands.
pub(crate) struct Registers {
    slots: Vec<RegisterRange>,
    numbers: Vec<u64>,
    built_ins: Vec<(Value, BuiltIn)>,
}

impl Registers {
    pub fn new(kernel: &Kernel) -> Result<Self> {
        let mut this = Self {
            slots: vec![RegisterRange::default(); kernel.values.len()],
            numbers: Vec::new(),
            built_ins: Vec::new(),
        };
        let mut end = 0;
        for (value, def) in (0..).map(Value).zip(&kernel.values) {
            match def.expression {
                Expression::Constant(ref constant) => {
                    end = this.reserve(kernel, value, end)?;
                    let slot = this.get_mut(value, 0).iter_mut();
                    slot.zip(constant.components())
                        .for_each(|(out, bits)| *out = bits);
                }
                Expression::BuiltIn(built_in) => {
                    end = this.reserve(kernel, value, end)?;
                    this.built_ins.push((value, built_in));
                }
                _ => {}
            }
        }
        this.reserve_block(kernel, &kernel.body, end)?;
        Ok(this)
    }

    fn reserve_block(&mut self, kernel: &Kernel, block: &[Statement], mut end: u64) -> Result<()> {
        for statement in block {
            if let Statement::Let(value) = *statement {
                end = self.reserve(kernel, value, end)?;
            }
            for inner in statement.blocks() {
                self.reserve_block(kernel, inner, end)?;
            }
        }
        Ok(())
    }

    /// Gives a value the numbers from `start` on, and returns their end.
    fn reserve(&mut self, kernel: &Kernel, value: Value, start: u64) -> Result<u64> {
        let (width, is_shared) = (
            kernel[value].ty.components(),
            kernel.constant(value).is_some(),
        );
        let copies = if is_shared { 1 } else { kernel.threads() };
        let end = width.saturating_mul(copies.into()).saturating_add(start);
        ensure!(
            end <= LARGEST_STATE / 8,
            Span::default(),
            "one workgroup's values need more than the interpreter's {LARGEST_STATE} bytes"
        );
        self.slots[value.index()] = RegisterRange {
            start: start as usize,
            width: width as usize,
            stride: if is_shared { 0 } else { width as usize },
        };
        self.numbers.resize(self.numbers.len().max(end as usize), 0);
        Ok(end)
    }

    /// Sets the built-in values.
    pub fn start_workgroup(&mut self, kernel: &Kernel, id: [u32; 3], grid: [u32; 3], size: u32) {
        let [width, height, _] = kernel.workgroup_size;
        for &(value, built_in) in &self.built_ins {
            let slot = self.slots[value.index()];
            for lane in 0..kernel.threads() {
                let local = [lane % width, lane / width % height, lane / width / height];
                let axes = match built_in {
                    BuiltIn::GlobalInvocationId => global_id(kernel, id, local),
                    BuiltIn::WorkgroupId => id,
                    BuiltIn::LocalInvocationId => local,
                    BuiltIn::LocalInvocationIndex => [lane; 3],
                    BuiltIn::NumWorkgroups => grid,
                    BuiltIn::SubgroupInvocationId => [lane % size; 3],
                    BuiltIn::SubgroupSize => [size; 3],
                    BuiltIn::SubgroupId => [lane / size; 3],
                    BuiltIn::NumSubgroups => [kernel.threads().div_ceil(size); 3],
                };
                self.numbers[slot.at(lane as Lane)..][..slot.width]
                    .copy_from_slice(&axes.map(u64::from)[..slot.width]);
            }
        }
    }

    /// The bits of each number in a value.
    #[inline]
    pub fn get(&self, value: Value, lane: Lane) -> &[u64] {
        let slot = self.slots[value.index()];
        &self.numbers[slot.at(lane)..][..slot.width]
    }

    #[inline]
    pub fn get_mut(&mut self, value: Value, lane: Lane) -> &mut [u64] {
        let slot = self.slots[value.index()];
        &mut self.numbers[slot.at(lane)..][..slot.width]
    }

    /// The numbers of a value that is not a constant, lane after lane, and how many each lane has.
    #[inline]
    pub fn lanes_mut(&mut self, value: Value) -> (&mut [u64], usize) {
        let slot = self.slots[value.index()];
        (&mut self.numbers[slot.start..], slot.width)
    }

    /// The bits of a scalar.
    #[inline]
    pub fn scalar(&self, value: Value, lane: Lane) -> u64 {
        self.numbers[self.slots[value.index()].at(lane)]
    }

    /// Sets a value to the first of `numbers`.
    pub fn set(&mut self, value: Value, lane: Lane, numbers: &[u64]) {
        let out = self.get_mut(value, lane);
        out.copy_from_slice(&numbers[..out.len()]);
    }

    pub fn apply(&mut self, kernel: &Kernel, value: Value, op: Op, of: &[Value], active: &[Lane]) {
        let (result, ty) = (self.slots[value.index()], &kernel[value].ty);
        let (below, above) = self.numbers.split_at_mut(result.start);
        let slot = |at: usize| self.slots[of[at.min(of.len() - 1)].index()];
        let moved = match op {
            Op::Copy | Op::Construct => Some(0),
            Op::Extract => {
                (kernel.integer(of[1])).map(|at| kernel[of[0]].ty.first_component(at as u32))
            }
            _ => None,
        };
        if let Some(skipped) = moved {
            let mut operands = of.iter().map(|it| self.slots[it.index()]);
            let mut filled = 0;
            while let Some(from) = operands.next().filter(|_| filled < result.width) {
                let count = from.width.min(result.width);
                for at in 0..count {
                    for &lane in active {
                        above[lane * result.width + filled + at] =
                            below[from.at(lane) + skipped as usize + at];
                    }
                }
                filled += count;
            }
            return;
        }
        if eval::is_componentwise(op) {
            let [from, to] = [&kernel[of[0]].ty, ty].map(|ty| ty.scalar().expect("numbers"));
            let lanes = Componentwise {
                operands: [0, 1, 2, 3].map(slot),
                width: result.width,
                below,
                active,
            };
            return lanes.apply(op, from, to, above);
        }
        let mut operands: SmallVec<[eval::Operand<'_>; 4]> =
            of.iter().map(|&one| (&kernel[one].ty, &[][..])).collect();
        for &lane in active {
            for (operand, one) in operands.iter_mut().zip(of) {
                let slot = self.slots[one.index()];
                operand.1 = &below[slot.at(lane)..][..slot.width];
            }
            let out = &mut above[lane * result.width..][..result.width];
            eval::apply(op, &operands, ty, out);
        }
    }
}

/// An operation that works on each component by itself, as most do, for all the active lanes.
struct Componentwise<'a> {
    /// The last operand is repeated to make four.
    operands: [RegisterRange; 4],
    width: usize,
    below: &'a [u64],
    active: &'a [Lane],
}

impl Componentwise<'_> {
    /// The common operations each get a loop of their own, in which the compiler knows the operation and its types.
    fn apply(&self, op: Op, from: Scalar, to: Scalar, out: &mut [u64]) {
        macro_rules! specialize {
            ($($from:ident $to:ident: $($op:ident)*;)*) => {
                match (op, from, to) {
                    $($((Op::$op, Scalar::$from, Scalar::$to) => {
                        self.each(out, |bits| eval::scalar(Op::$op, Scalar::$from, Scalar::$to, bits))
                    })*)*
                    _ => self.each(out, |bits| eval::scalar(op, from, to, bits)),
                }
            };
        }
        specialize! {
            F32 F32: Add Subtract Multiply Divide Min Max Negate Select;
            U32 U32: Add Subtract Multiply Divide Remainder And Xor ShiftLeft ShiftRight Min Select;
            I32 I32: Add Subtract Multiply Clamp;
            U32 Bool: Less GreaterEqual Equal;
            I32 Bool: Less LessEqual;
            F32 Bool: Less Greater;
            U32 I32: Convert;
            I32 U32: Convert;
            U32 F32: Convert;
            I32 F32: Convert;
        }
    }

    #[inline]
    fn each(&self, out: &mut [u64], compute: impl Fn([u64; 4]) -> u64) {
        for at in 0..self.width {
            // The offset and count of `extractBits` are scalars, and serve every component.
            let [a, b, c, d] = self.operands.map(|slot| RegisterRange {
                start: slot.start + at.min(slot.width - 1),
                ..slot
            });
            // An operand that the operation ignores costs nothing once its load cannot panic.
            let get =
                |slot: RegisterRange, lane| self.below.get(slot.at(lane)).copied().unwrap_or(0);
            for &lane in self.active {
                out[lane * self.width + at] =
                    compute([get(a, lane), get(b, lane), get(c, lane), get(d, lane)]);
            }
        }
    }
}
