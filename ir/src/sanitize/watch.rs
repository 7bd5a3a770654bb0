//! Records the values that one thread computes.

use super::describe;
use crate::{
    Expression, Kernel, Op, Place, Source, Space, Span, Statement, Value, Variable,
    interpret::{Lane, Machine},
    walk,
};

/// The most values that are recorded.
pub const MOST_WATCHED: usize = 100_000;

/// A value that the watched thread computed or stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchedValue {
    /// The code that gave it.
    pub span: Span,
    /// Its name, the place that it was stored in, or else its expression.
    pub name: String,
    /// The value, as text.
    pub value: String,
}

pub(super) struct Watch<'a> {
    source: &'a Source,
    workgroup: [u32; 3],
    lane: Lane,
    /// By value, whether it is worth a row of its own.
    is_shown: Vec<bool>,
    pub values: Vec<WatchedValue>,
}

impl<'a> Watch<'a> {
    pub fn new(kernel: &Kernel, source: &'a Source, id: [u32; 3]) -> Self {
        let size = kernel.workgroup_size;
        let [x, y, z] = [0, 1, 2].map(|axis| id[axis] % size[axis]);
        let mut watch = Self {
            source,
            workgroup: [0, 1, 2].map(|axis| id[axis] / size[axis]),
            lane: (x + size[0] * (y + size[1] * z)) as Lane,
            is_shown: vec![false; kernel.values.len()],
            values: Vec::new(),
        };
        walk(&kernel.body, &mut |statement| {
            watch.choose(kernel, statement)
        });
        watch
    }

    /// Whether the user declared a variable, as opposed to the lowering.
    fn is_declared(&self, kernel: &Kernel, variable: Variable) -> bool {
        let def = &kernel[variable];
        def.space != Space::Local || self.source.quote(def.span) == *def.name
    }

    /// Shows each named value, and each expression that does more than repeat a value which has a row already.
    fn choose(&mut self, kernel: &Kernel, statement: &Statement) {
        let has_row = match *statement {
            Statement::Declare(variable, _) | Statement::Store(Place { variable, .. }, ..) => {
                self.is_declared(kernel, variable)
            }
            _ => false,
        };
        let mut hide = |value: Value| self.is_shown[value.index()] &= kernel[value].name.is_some();
        match *statement {
            Statement::Let(value) => {
                let def = &kernel[value];
                // One expression may be lowered to several values, of which the last is its own.
                let operands = def.expression.operands();
                operands
                    .filter(|&it| def.name.is_some() || kernel[it].span == def.span)
                    .for_each(hide);
                self.is_shown[value.index()] = match &def.expression {
                    Expression::Apply(Op::Extract, of) => kernel.constant(of[1]).is_none(),
                    Expression::Apply(op, _) => *op != Op::Construct,
                    Expression::Load(place) if kernel[place.variable].space == Space::Local => {
                        place
                            .indices
                            .iter()
                            .any(|&it| kernel.constant(it).is_none())
                    }
                    _ => true,
                };
            }
            Statement::Declare(_, value) | Statement::Store(_, value, _)
                if has_row && !matches!(kernel[value].expression, Expression::Load(_)) =>
            {
                hide(value)
            }
            _ => {}
        }
    }

    pub fn record(&mut self, machine: &Machine<'_>, statement: &Statement, active: &[Lane]) {
        let (kernel, lane) = (machine.kernel, self.lane);
        if machine.workgroup_id != self.workgroup
            || self.values.len() > MOST_WATCHED
            || active.binary_search(&lane).is_err()
        {
            return;
        }
        let (name, value) = match *statement {
            Statement::Let(value) if self.is_shown[value.index()] => {
                let name = match (&kernel[value].name, &kernel[value].expression) {
                    (Some(name), _) => name.to_string(),
                    (None, Expression::Load(place)) => describe::place(machine, place, lane),
                    _ => self.source.quote(kernel[value].span),
                };
                (name, value)
            }
            Statement::Declare(variable, value) if self.is_declared(kernel, variable) => {
                (kernel[variable].name.to_string(), value)
            }
            Statement::Store(ref place, value, _) if self.is_declared(kernel, place.variable) => {
                (describe::place(machine, place, lane), value)
            }
            _ => return,
        };
        self.values.push(WatchedValue {
            span: kernel.span(statement),
            name,
            value: describe::value(machine, value, lane),
        });
    }
}
