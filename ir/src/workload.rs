//! Estimates what one invocation of a kernel does, for a cost model. Nothing here is a proof.

use foldhash::HashMap;

use crate::{
    BuiltIn, Expression, Kernel, Label, Op, Space, Statement, Value,
    analysis::{CountedLoop, Dependence, Slopes},
    passes, walk,
};

/// The turns that are taken for a loop with no constant count.
const UNKNOWN_TURNS: f64 = 32.0;
/// What one of several arms counts for. Neighbouring threads often take both.
const ARM: f64 = 0.75;

/// What an access to a binding does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrafficKind {
    /// It loads, or samples.
    Load,
    /// It stores.
    Store,
    /// It is an atomic update.
    Atomic,
}

/// One access to a buffer or a texture in a kernel's code.
#[derive(Clone, Debug)]
pub struct Traffic {
    /// The binding's position.
    pub binding: usize,
    /// What it does.
    pub kind: TrafficKind,
    /// How often an invocation makes it.
    pub times: f64,
    /// The bytes that it moves.
    pub bytes: f64,
    /// A bit for each axis along which invocations cannot share it.
    pub axes: u8,
    /// The bytes that its address moves by for a step along each axis, and then for a turn of its outermost loop.
    pub slope: [f32; 4],
    /// Whether it is in one of the loops that can be split.
    pub is_parallel: bool,
}

/// What one invocation of a kernel does.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    /// Operations on single numbers, by the set of axes along which invocations cannot share them.
    pub operations: [f64; 8],
    /// The part of those that is in the loops that can be split.
    pub parallel_operations: [f64; 8],
    /// The operations that do not depend on what is loaded, such as those for indices.
    pub index_operations: f64,
    /// The values that its code computes, by the same sets of axes: first outside loops, and then inside.
    pub code: [[f64; 8]; 2],
    /// Its accesses to storage buffers and textures.
    pub traffic: Vec<Traffic>,
    /// The turns of its loops, in all.
    pub turns: f64,
    /// Those of the loops that invocations may leave at different turns.
    pub serial_turns: f64,
    /// The most turns of a loop that can be split over threads, or 0.
    pub parallel_turns: f64,
    /// Whether one of those stores to a buffer.
    pub has_parallel_stores: bool,
    /// The numbers that those loops accumulate.
    pub accumulators: u64,
    /// The numbers in its local variables.
    pub variables: u64,
    /// The workgroup memory that it takes to make its atomics private, if that is allowed.
    pub private_bytes: Option<u64>,
}

struct Counter<'k> {
    kernel: &'k Kernel,
    loops: HashMap<Label, CountedLoop<'k>>,
    parallel: Vec<Label>,
    dependence: Dependence,
    slopes: Slopes<'k>,
    is_data: Vec<bool>,
    found: Workload,
}

impl Workload {
    /// Reads it off a simplified kernel's code. Only what follows from the global id is taken to differ between threads.
    pub fn of(kernel: &Kernel) -> Self {
        let (loops, parallel) = (CountedLoop::all(kernel), passes::parallel_loops(kernel));
        let counters: Vec<_> = parallel.iter().map(|it| it.counted.value).collect();
        let accumulators = parallel.iter().flat_map(|it| &it.accumulators);
        let turns = (parallel.iter()).map(|it| it.counted.turns.map_or(UNKNOWN_TURNS, f64::from));
        let mut found = Self {
            accumulators: accumulators.map(|it| kernel[it.0].ty.components()).sum(),
            parallel_turns: turns.fold(0.0, f64::max),
            has_parallel_stores: parallel.iter().any(|it| it.stores),
            private_bytes: passes::privatizable_bytes(kernel),
            ..Self::default()
        };
        walk(&kernel.body, &mut |statement| {
            if let Statement::Declare(variable, _) = *statement
                && !loops.values().any(|it| it.counter == variable)
            {
                found.variables += kernel[variable].ty.components();
            }
        });
        let mut counter = Counter {
            kernel,
            loops,
            parallel: parallel.iter().map(|it| it.counted.label).collect(),
            dependence: Dependence::of(kernel, 0b111),
            slopes: Slopes::of(kernel, BuiltIn::GlobalInvocationId, &counters),
            is_data: vec![false; kernel.values.len()],
            found,
        };
        counter.block(&kernel.body, 1.0, false);
        counter.found
    }

    /// The values that its code computes.
    pub fn code_size(&self) -> f64 {
        self.code.as_flattened().iter().sum()
    }

    /// All its operations.
    pub fn total_operations(&self) -> f64 {
        self.operations.iter().sum()
    }
}

impl Counter<'_> {
    fn block(&mut self, block: &[Statement], times: f64, is_parallel: bool) {
        for statement in block {
            match *statement {
                Statement::Let(value) => self.value(value, times, is_parallel),
                Statement::Loop(label, ref body, _) => {
                    let turns = self.loops.get(&label).and_then(|it| it.turns);
                    let times = times * turns.map_or(UNKNOWN_TURNS, f64::from);
                    self.found.turns += times;
                    let is_serial = self.dependence.is_serial(label)
                        || self.dependence.is_serial(Label::KERNEL);
                    self.found.serial_turns += if is_serial { times } else { 0.0 };
                    self.block(body, times, is_parallel || self.parallel.contains(&label));
                }
                _ => {
                    let arms = statement.blocks().filter(|it| !it.is_empty()).count();
                    let share = if arms > 1 { ARM } else { 1.0 };
                    for arm in statement.blocks() {
                        self.block(arm, times * share, is_parallel);
                    }
                }
            }
            self.traffic(statement, times, is_parallel);
        }
    }

    fn value(&mut self, value: Value, times: f64, is_parallel: bool) {
        let (kernel, axes) = (self.kernel, usize::from(self.dependence.value(value)));
        let is_free = matches!(
            kernel[value].expression,
            Expression::Apply(Op::Construct | Op::Extract | Op::Convert, _)
        );
        self.found.code[usize::from(times > 1.0)][axes] += f64::from(!is_free);
        let Expression::Apply(op, ref operands) = kernel[value].expression else {
            self.is_data[value.index()] = true;
            return;
        };
        let is_data = operands.iter().any(|it| self.is_data[it.index()]);
        self.is_data[value.index()] = is_data;
        let ty = &kernel[operands[0]].ty;
        let is_float = ty.scalar().is_some_and(|it| it.is_float());
        let is_by_constant = operands
            .last()
            .is_some_and(|&it| kernel.constant(it).is_some());
        let each = match op {
            Op::Construct | Op::Extract | Op::Bitcast => 0.0,
            Op::Convert if !is_float => 0.25,
            // Most of these pair up into one instruction.
            Op::Add | Op::Subtract | Op::Multiply => 0.6,
            Op::Divide | Op::Remainder if is_by_constant => 2.0,
            Op::Divide | Op::Remainder if !is_float => 16.0,
            _ if is_transcendental(op) => 5.0,
            _ => 1.0,
        };
        let operations = times * each * ty.components().min(16) as f64;
        self.found.operations[axes] += operations;
        self.found.parallel_operations[axes] += if is_parallel { operations } else { 0.0 };
        self.found.index_operations += if is_data { 0.0 } else { operations };
    }

    fn traffic(&mut self, statement: &Statement, times: f64, is_parallel: bool) {
        let kernel = self.kernel;
        let (variable, kind, value) = match *statement {
            Statement::Store(ref place, value, _) => (place.variable, TrafficKind::Store, value),
            Statement::Let(value) => match &kernel[value].expression {
                Expression::Load(place) => (place.variable, TrafficKind::Load, value),
                Expression::Sample(sample) => (sample.texture, TrafficKind::Load, value),
                Expression::Atomic(_, place, _) => (place.variable, TrafficKind::Atomic, value),
                _ => return,
            },
            _ => return,
        };
        let Some(binding) = kernel.position(variable) else {
            return;
        };
        let axes = match kind {
            TrafficKind::Load => self.dependence.value(value),
            _ => 0b111,
        };
        if kernel[variable].space != Space::Uniform || axes != 0 {
            let slope = kernel.accessed(statement).map(|it| self.slopes.address(it));
            self.found.traffic.push(Traffic {
                binding,
                kind,
                times,
                bytes: kernel[value].ty.size() as f64,
                axes,
                slope: slope.unwrap_or([8.0, 8192.0, 0.0, 0.0]),
                is_parallel,
            });
        }
    }
}

fn is_transcendental(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Sin | Cos | Tan | Sinh | Cosh | Tanh | Asin | Acos | Atan | Atan2
    ) || matches!(
        op,
        Exp | Exp2 | Log | Log2 | Pow | Sqrt | InverseSqrt | Divide | Remainder
    )
}
