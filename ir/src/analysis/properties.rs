//! What is true of a kernel whatever it is launched on.

use std::mem::{replace, take};

use crate::{BuiltIn, Expression, Kernel, Op, Place, Space, Span, Statement, Value, walk};

/// What is true of a kernel whatever it is launched on.
#[derive(Clone, Debug, Default)]
pub struct KernelProperties {
    /// Whether it can tell how its invocations are grouped into workgroups or subgroups.
    pub sees_workgroups: bool,
    /// Its first operation on floats that can round, or that can tell how its operands were rounded.
    pub float_operation: Option<Span>,
    /// Bytes of workgroup memory, counted as WebGPU does.
    pub workgroup_bytes: u32,
    /// The positions of the bindings whose contents may decide whether a barrier or a subgroup operation is
    /// reached. Browsers accept that only of bindings that are read-only.
    pub barrier_inputs: Vec<usize>,
    /// The positions of the bindings whose contents any branch or index may depend on.
    pub control_inputs: Vec<usize>,
    /// How many loops it has.
    pub loops: usize,
    /// About how many operations, constants and mentions of global variables its code has.
    pub code_size: usize,
}

impl KernelProperties {
    /// Reads a kernel's properties off its code.
    pub fn of(kernel: &Kernel) -> Self {
        let mut all = Self::default();
        let mut flow = DataFlow::new(kernel);
        let mut is_collective = false;
        walk(&kernel.body, &mut |statement| {
            all.note(kernel, statement);
            flow.note(statement);
            is_collective |= match *statement {
                Statement::Let(value) => matches!(
                    kernel[value].expression,
                    Expression::UniformLoad(_) | Expression::Subgroup(..)
                ),
                _ => matches!(statement, Statement::Barrier(..)),
            };
        });
        for def in kernel
            .used_variables()
            .into_iter()
            .map(|used| &kernel[used])
        {
            if def.space == Space::Workgroup {
                let bytes = u32::try_from(def.ty.size().next_multiple_of(16));
                all.workgroup_bytes = all
                    .workgroup_bytes
                    .saturating_add(bytes.unwrap_or(u32::MAX));
            }
        }
        all.sees_workgroups |= is_collective || all.workgroup_bytes > 0;
        let (tests, indices) = (take(&mut flow.tests), take(&mut flow.indices));
        let tested = flow.trace(tests);
        if is_collective {
            all.barrier_inputs = tested;
        }
        all.control_inputs = flow.trace(indices);
        all
    }

    fn note(&mut self, kernel: &Kernel, statement: &Statement) {
        self.loops += usize::from(matches!(statement, Statement::Loop(..)));
        let operations = operations(kernel, statement) as usize;
        self.code_size += operations;
        for operand in kernel.operands(statement) {
            match kernel[operand].expression {
                Expression::BuiltIn(id) => {
                    self.sees_workgroups |= id != BuiltIn::GlobalInvocationId
                }
                Expression::Constant(_) => self.code_size += usize::from(operations > 0),
                _ => {}
            }
        }
        if kernel
            .accessed(statement)
            .is_some_and(|place| kernel[place.variable].space != Space::Local)
        {
            self.code_size += 1;
        }
        if let Statement::Let(value) = *statement
            && computes_with_floats(kernel, value)
        {
            self.float_operation.get_or_insert(kernel[value].span);
        }
    }
}

/// What a statement itself costs: one for its value and one for each index. To name a part of a value is free.
pub(super) fn operations(kernel: &Kernel, statement: &Statement) -> u64 {
    let own = match *statement {
        Statement::Let(value) => match &kernel[value].expression {
            Expression::Apply(Op::Extract, operands) => kernel.constant(operands[1]).is_none(),
            _ => true,
        },
        _ => false,
    };
    u64::from(own)
        + kernel
            .accessed(statement)
            .map_or(0, |place| place.indices.len() as u64)
}

fn computes_with_floats(kernel: &Kernel, value: Value) -> bool {
    let is_float = |value: Value| kernel[value].ty.scalar().is_some_and(|one| one.is_float());
    match &kernel[value].expression {
        Expression::Apply(
            Op::Construct | Op::Extract | Op::Select | Op::Bitcast | Op::Negate,
            _,
        ) => false,
        Expression::Apply(_, operands)
        | Expression::Subgroup(_, operands)
        | Expression::Atomic(_, _, operands) => {
            is_float(value) || operands.iter().copied().any(is_float)
        }
        _ => false,
    }
}

/// Follows the data back from branches and indices to the bindings.
struct DataFlow<'a> {
    kernel: &'a Kernel,
    /// The values that decide a branch, or that browsers require to be the same for all invocations.
    tests: Vec<Value>,
    indices: Vec<Value>,
    /// The values that are stored to each local variable, with their indices.
    stored: Vec<Vec<Value>>,
    seen_values: Vec<bool>,
    seen_variables: Vec<bool>,
}

impl<'a> DataFlow<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        Self {
            kernel,
            tests: Vec::new(),
            indices: Vec::new(),
            stored: vec![Vec::new(); kernel.variables.len()],
            seen_values: vec![false; kernel.values.len()],
            seen_variables: vec![false; kernel.variables.len()],
        }
    }

    fn note(&mut self, statement: &Statement) {
        let kernel = self.kernel;
        match *statement {
            Statement::If(test, _) | Statement::Switch(test, _) => self.tests.push(test),
            Statement::Declare(variable, _) | Statement::Store(Place { variable, .. }, ..)
                if kernel[variable].space == Space::Local =>
            {
                self.stored[variable.index()].extend(kernel.operands(statement));
            }
            Statement::Let(value) => match &kernel[value].expression {
                Expression::Apply(Op::Extract, operands) => self.indices.push(operands[1]),
                Expression::UniformLoad(place) => self.tests.extend(&place.indices),
                Expression::Subgroup(_, operands) => self.tests.extend(&operands[1..]),
                _ => {}
            },
            _ => {}
        }
        self.indices.extend(
            kernel
                .accessed(statement)
                .iter()
                .flat_map(|place| &place.indices),
        );
    }

    /// The bindings that these values depend on, with those that earlier calls found.
    fn trace(&mut self, mut pending: Vec<Value>) -> Vec<usize> {
        while let Some(value) = pending.pop() {
            if replace(&mut self.seen_values[value.index()], true) {
                continue;
            }
            let expression = &self.kernel[value].expression;
            pending.extend(expression.operands());
            // A binding's size is the same for all invocations, even if it is written.
            if !matches!(expression, Expression::Size(..)) {
                for variable in expression.variables() {
                    self.seen_variables[variable.index()] = true;
                    pending.append(&mut self.stored[variable.index()]);
                }
            }
        }
        let bindings = &self.kernel.bindings;
        (0..bindings.len())
            .filter(|&at| self.seen_variables[bindings[at].index()])
            .collect()
    }
}
