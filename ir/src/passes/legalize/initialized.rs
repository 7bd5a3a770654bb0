//! Finds the workgroup variables whose first zeros a kernel might see.
//!
//! A variable needs none if, on every path to a read, the invocations have between them stored to all of it and then
//! met at a barrier. The indices and conditions that decide this are evaluated for each invocation.

use std::rc::Rc;

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;

use crate::{
    Barrier, Block, BuiltIn, Expression, Kernel, Op, Place, Space, Statement, Type, Value,
    Variable, analysis::divergent_barriers, eval,
};

/// No device runs a workgroup of more invocations than this.
const MOST: u32 = 1 << 16;

/// The longest chain of operations that is evaluated.
const DEEPEST: u32 = 16;

/// The most stores that are kept in mind at once. Each barrier looks at them all.
const MOST_STORES: usize = 256;

pub(super) fn read_before_written(kernel: &Kernel) -> Vec<Variable> {
    let mut variables = kernel.used_variables();
    variables.retain(|&variable| kernel[variable].space == Space::Workgroup);
    // Native devices run a kernel with a divergent barrier, and the invocations that miss it may have stored nothing.
    if variables.is_empty() || kernel.threads() > MOST || !divergent_barriers(kernel).is_empty() {
        return variables;
    }
    let mut search = Search {
        kernel,
        known: HashMap::default(),
        stores: Vec::new(),
        filled: IndexSet::default(),
        found: HashSet::default(),
    };
    search.block(&kernel.body, &vec![true; kernel.threads() as usize]);
    variables.retain(|variable| search.found.contains(variable));
    variables
}

/// A value's bits in each invocation.
type Lanes = Rc<[u64]>;

/// A variable, and the element that each invocation stores to.
type Store = (Variable, Vec<Option<u64>>);

struct Search<'a> {
    kernel: &'a Kernel,
    known: HashMap<Value, Option<Lanes>>,
    /// The stores that every path to here has made.
    stores: Vec<Store>,
    /// The variables that every path to here has filled before a barrier.
    filled: IndexSet<Variable, RandomState>,
    found: HashSet<Variable>,
}

impl Search<'_> {
    fn is_in_doubt(&self, variable: Variable) -> bool {
        self.kernel[variable].space == Space::Workgroup
            && !self.found.contains(&variable)
            && !self.filled.contains(&variable)
    }

    /// `active` says which invocations run the block, if the workgroup gets here.
    fn block(&mut self, block: &Block, active: &[bool]) {
        for statement in block {
            match *statement {
                Statement::Store(ref place, ..) => {
                    let store = self.elements(place, active);
                    self.stores.extend(store);
                }
                Statement::Barrier(Barrier::Workgroup, _) => self.meet(),
                Statement::Let(value) => {
                    let expression = &self.kernel[value].expression;
                    if matches!(expression, Expression::UniformLoad(_)) {
                        self.meet();
                    }
                    let read = expression.place().map(|place| place.variable);
                    self.found
                        .extend(read.filter(|&read| self.is_in_doubt(read)));
                }
                Statement::If(condition, ref branches) => self.branch(condition, branches, active),
                _ => statement
                    .blocks()
                    .for_each(|inner| _ = self.inner(inner, active)),
            }
        }
    }

    /// Searches a block that may not run to its end, and gives the stores that it makes if it does.
    fn inner(&mut self, block: &Block, active: &[bool]) -> Vec<Store> {
        let (stores, filled) = (self.stores.len(), self.filled.len());
        self.block(block, active);
        self.filled.truncate(filled);
        self.stores.split_off(stores)
    }

    fn branch(&mut self, condition: Value, branches: &[Block; 2], active: &[bool]) {
        // To evaluate every condition for every invocation would take long.
        let stores = branches.iter().flatten().any(|statement| {
            statement.any(&mut |inner| {
                matches!(inner, Statement::Store(place, ..) if self.is_in_doubt(place.variable))
            })
        });
        let Some(holds) = stores.then(|| self.lanes(condition, DEEPEST)).flatten() else {
            let [accept, reject] = branches.each_ref().map(|one| self.inner(one, active));
            let both = accept.into_iter().filter(|store| reject.contains(store));
            return self.stores.extend(both);
        };
        let stores = [0, 1].map(|side| {
            let pairs = active.iter().zip(&*holds);
            let takes = pairs.map(|(&active, &holds)| active && holds != side as u64);
            self.inner(&branches[side], &takes.collect::<Vec<_>>())
        });
        self.stores.extend(stores.into_iter().flatten());
    }

    fn meet(&mut self) {
        let mut stored = HashMap::<Variable, HashSet<u64>>::default();
        let stores = self.stores.iter();
        for (variable, elements) in stores.filter(|store| self.is_in_doubt(store.0)) {
            let all = stored.entry(*variable).or_default();
            all.extend(elements.iter().flatten());
        }
        stored
            .retain(|&variable, all| all.len() as u64 == element_count(&self.kernel[variable].ty));
        self.filled.extend(stored.into_keys());
    }

    /// What each invocation stores to, if that is a whole element of a variable that is still in doubt.
    fn elements(&mut self, place: &Place, active: &[bool]) -> Option<Store> {
        let (kernel, variable) = (self.kernel, place.variable);
        if !self.is_in_doubt(variable)
            || self.stores.len() >= MOST_STORES
            || matches!(kernel.place_type(place), Type::Array(_))
        {
            return None;
        }
        let mut elements: Vec<_> = active.iter().map(|active| active.then_some(0)).collect();
        for (whole, index) in kernel.steps(place) {
            matches!(whole, Type::Array(_)).then_some(())?;
            let (count, indices) = (u64::from(whole.part_count()?), self.lanes(index, DEEPEST)?);
            for (element, &index) in elements.iter_mut().zip(&*indices) {
                *element = element
                    .filter(|_| index < count)
                    .map(|at| at * count + index);
            }
        }
        Some((variable, elements))
    }

    /// A scalar in each invocation, if it follows from local ids and constants alone.
    fn lanes(&mut self, value: Value, depth: u32) -> Option<Lanes> {
        if !self.known.contains_key(&value) {
            let lanes = self.evaluate(value, depth.checked_sub(1)?);
            self.known.insert(value, lanes);
        }
        self.known[&value].clone()
    }

    fn evaluate(&mut self, value: Value, depth: u32) -> Option<Lanes> {
        let kernel = self.kernel;
        let (all, size) = (
            0..u64::from(kernel.threads()),
            kernel.workgroup_size.map(u64::from),
        );
        let to = kernel[value]
            .ty
            .lanes()
            .filter(|&(to, width)| width == 1 && !to.is_float())?
            .0;
        Some(match &kernel[value].expression {
            Expression::Constant(constant) => all.map(|_| constant.component(0)).collect(),
            Expression::BuiltIn(BuiltIn::LocalInvocationIndex) => all.collect(),
            Expression::Apply(Op::Extract, of)
                if kernel[of[0]].expression == Expression::BuiltIn(BuiltIn::LocalInvocationId) =>
            {
                let axis = kernel.integer(of[1])? as usize;
                let below: u64 = size[..axis].iter().product();
                all.map(|index| index / below % size[axis]).collect()
            }
            Expression::Apply(op, operands) if eval::is_componentwise(*op) => {
                let from = kernel[operands[0]].ty.scalar()?;
                let operands = operands.iter().map(|&operand| self.lanes(operand, depth));
                let operands: Vec<_> = operands.collect::<Option<_>>()?;
                let bits =
                    |lane| [0, 1, 2, 3].map(|at| operands.get(at).map_or(0, |one| one[lane]));
                all.map(|lane| eval::scalar(*op, from, to, bits(lane as usize)))
                    .collect()
            }
            _ => return None,
        })
    }
}

/// The elements of an array, through any arrays within it. Any other type is one element.
fn element_count(ty: &Type) -> u64 {
    match (ty, ty.part_count()) {
        (Type::Array(array), Some(count)) => {
            element_count(&array.element).saturating_mul(count.into())
        }
        _ => 1,
    }
}
