//! Finds the element that each invocation touches at each access, by evaluating the indices.
//!
//! An index may clamp, wrap, mirror or mix bits in any way, so long as it depends on no data and is a sum of one term
//! for each axis. A condition on data makes an access possible for all, and certain for none.

use std::array;

use foldhash::{HashMap, HashSet};

use super::tables::{Known, Set, Sum};
use crate::{
    ArrayView, BuiltIn, Expression, Kernel, Label, Op, Operands, Place, Scalar, Space, Span,
    Statement, Type, Value, Variable,
};

/// The most table entries that are computed for one kernel.
const BUDGET: u64 = 1 << 22;

/// What each invocation of a launch touches.
#[derive(Debug)]
pub struct AccessMap {
    pub(crate) accesses: Vec<ElementAccess>,
    /// Whether each binding is surely stored to at every element, and never read.
    whole: Vec<bool>,
}

/// One load or store in a binding.
#[derive(Debug)]
pub(crate) struct ElementAccess {
    pub binding: usize,
    pub writes: bool,
    span: Span,
    indices: Operands,
    /// `None` if its index was not understood.
    pub elements: Option<Elements>,
}

/// Invocation `id` may touch the element at `first` plus its offset along each axis.
#[derive(Debug)]
pub(crate) struct Elements {
    pub first: i64,
    /// For each axis, the ids that may make the access, each with its offset. The first has none.
    pub offsets: [Vec<(u32, i32)>; 3],
    /// The greatest common divisor of the offsets along each axis.
    pub strides: [u32; 3],
}

pub(crate) fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Elements {
    fn new(index: &Sum, set: &Set, extent: [u32; 3]) -> Self {
        let mut first = index.constant;
        let offsets: [Vec<(u32, i32)>; 3] = array::from_fn(|axis| {
            let term = |id: u32| index.axes[axis].as_ref().map_or(0, |it| it[id as usize]);
            let ids = (0..extent[axis]).filter(|&id| set.marks(axis, id as usize));
            let base = ids.clone().next().map_or(0, term);
            first = first.wrapping_add(base);
            ids.map(|id| (id, term(id).wrapping_sub(base) as i32))
                .collect()
        });
        let stride = |all: &Vec<(u32, i32)>| {
            let common = |common, offset: u32| if common == 1 { 1 } else { gcd(offset, common) };
            all.iter().map(|it| it.1.unsigned_abs()).fold(0, common)
        };
        Self {
            first: first.into(),
            strides: offsets.each_ref().map(stride),
            offsets,
        }
    }
}

/// What holds on one path through the kernel.
#[derive(Clone)]
struct Path {
    set: Set,
    locals: HashMap<Variable, Known>,
    /// The bindings and indices of the elements that every invocation on this path has stored.
    stored: Vec<(usize, Sum)>,
}

impl Path {
    fn join(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let (mut a, b) = match (a, b) {
            (Some(a), Some(b)) => (a, b),
            (one, None) | (None, one) => return one,
        };
        let parting = a.set.parting(&b.set);
        a.locals.retain(|local, ours| {
            let Some(theirs) = b.locals.get(local).filter(|theirs| *theirs != ours) else {
                return b.locals.contains_key(local);
            };
            let both = parting
                .and_then(|(axis, chosen)| ours.integer()?.select(theirs.integer()?, axis, chosen));
            *ours = both.map_or(Known::Nothing, Known::Integer);
            true
        });
        a.stored.retain(|one| b.stored.contains(one));
        a.set = a.set.or(&b.set);
        Some(a)
    }
}

struct Evaluator<'a> {
    kernel: &'a Kernel,
    views: &'a [Option<ArrayView>],
    extent: [u32; 3],
    values: Vec<Known>,
    exits: Vec<(Label, Path)>,
    accesses: Vec<ElementAccess>,
    /// The stores of whole elements that just these invocations make.
    certain: Vec<(usize, Sum, Set)>,
}

impl AccessMap {
    /// Follows the invocations of a specialised kernel with ids below `extent`. `views` has each binding that is an
    /// array. It gives `None` if that would take too long.
    pub fn of(kernel: &Kernel, extent: [u32; 3], views: &[Option<ArrayView>]) -> Option<Self> {
        let longest = extent.into_iter().max()?;
        if u64::from(longest) * kernel.statement_count() as u64 > BUDGET {
            return None;
        }
        let mut evaluator = Evaluator {
            kernel,
            views,
            extent,
            values: vec![Known::Nothing; kernel.values.len()],
            exits: Vec::new(),
            accesses: Vec::new(),
            certain: Vec::new(),
        };
        for (known, def) in evaluator.values.iter_mut().zip(&kernel.values) {
            *known = match (&def.expression, &def.ty) {
                (Expression::Constant(number), &Type::U32 | &Type::I32) => {
                    Known::Integer(Sum::constant(number.component(0) as u32))
                }
                (Expression::BuiltIn(BuiltIn::LocalInvocationIndex), _) => {
                    let [x, y, _] = kernel.workgroup_size;
                    let term = |axis| id(kernel, extent, BuiltIn::LocalInvocationId, axis);
                    let terms = term(0).zip(term(1)).zip(term(2));
                    let ((a, b), c) = terms.expect("a local id is known");
                    Known::Integer(a.plus(&b, x).plus(&c, x * y))
                }
                _ => continue,
            };
        }
        let start = Path {
            set: Set::all(true),
            locals: HashMap::default(),
            stored: Vec::new(),
        };
        let end = evaluator.labelled(Label::KERNEL, &kernel.body, start);
        let always = end.into_iter().flat_map(|path| path.stored);
        (evaluator.certain).extend(always.map(|(binding, index)| (binding, index, Set::all(true))));
        let whole = (0..views.len()).map(|binding| evaluator.is_whole(binding));
        Some(Self {
            whole: whole.collect(),
            accesses: evaluator.accesses,
        })
    }

    /// Whether the launch stores to every byte of a binding, and reads none.
    pub fn overwrites(&self, binding: usize) -> bool {
        self.whole[binding]
    }

    /// Whether any invocation may use a binding.
    pub fn uses(&self, binding: usize) -> bool {
        self.accesses.iter().any(|it| it.binding == binding)
    }

    /// Whether the kernel that was followed has a load or a store of a binding that no invocation loads or stores.
    pub fn has_unreached_use(&self, kernel: &Kernel) -> bool {
        let is_unreached = &mut |statement: &Statement| {
            let (variables, writes) = match *statement {
                Statement::Let(value) => {
                    (Vec::from_iter(kernel[value].expression.variables()), false)
                }
                Statement::Store(ref place, ..) => (vec![place.variable], true),
                _ => return false,
            };
            let mut bindings = variables.into_iter().filter_map(|it| kernel.position(it));
            bindings.any(|at| {
                !self
                    .accesses
                    .iter()
                    .any(|it| (it.binding, it.writes) == (at, writes))
            })
        };
        kernel.body.iter().any(|it| it.any(is_unreached))
    }

    /// The first access to a binding whose index was not understood, and why not. `kernel` is the one that was followed.
    pub fn unknown_index(&self, kernel: &Kernel, binding: usize) -> Option<(Span, IndexSource)> {
        let varies =
            |it: &ElementAccess| it.indices.iter().any(|&at| kernel.constant(at).is_none());
        let mut own = self.accesses.iter().filter(|it| it.binding == binding);
        let access = own.find(|it| it.elements.is_none() && varies(it))?;
        let (mut pending, mut seen) = (access.indices.to_vec(), HashSet::default());
        let mut source = IndexSource::Other;
        while let Some(value) = pending.pop() {
            let expression = &kernel[value].expression;
            pending.extend(expression.operands().filter(|&it| seen.insert(it)));
            source = source.max(
                match expression.variables().next().map(|it| kernel[it].space) {
                    None | Some(Space::Local) => IndexSource::Other,
                    Some(Space::Uniform) => IndexSource::Parameter,
                    Some(_) => IndexSource::Data,
                },
            );
        }
        Some((access.span, source))
    }
}

/// What an index that was not understood depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IndexSource {
    /// Only ids and constants, but through a loop, or in a way that mixes the axes.
    Other,
    /// A uniform that is not known.
    Parameter,
    /// The contents of a buffer or a texture.
    Data,
}

fn id(kernel: &Kernel, extent: [u32; 3], id: BuiltIn, axis: usize) -> Option<Sum> {
    let (ids, size) = (0..extent[axis], kernel.workgroup_size[axis]);
    Some(match id {
        _ if extent[axis] == 1 && id != BuiltIn::NumWorkgroups => Sum::default(),
        BuiltIn::GlobalInvocationId => Sum::along(axis, ids),
        BuiltIn::WorkgroupId => Sum::along(axis, ids.map(|id| id / size)),
        BuiltIn::LocalInvocationId if size == 1 => Sum::default(),
        BuiltIn::LocalInvocationId => Sum::along(axis, ids.map(|id| id % size)),
        _ => return None,
    })
}

impl Evaluator<'_> {
    fn block(&mut self, block: &[Statement], path: Path) -> Option<Path> {
        if path.set.is_empty() {
            return None;
        }
        block.iter().try_fold(path, |path, statement| {
            let before = statement.blocks().next().map(|_| path.set.clone());
            let mut after = self.statement(statement, path)?;
            if let Some(before) = before.filter(|_| !statement.escapes()) {
                after.set = before;
            }
            Some(after)
        })
    }

    fn labelled(&mut self, label: Label, body: &[Statement], path: Path) -> Option<Path> {
        let end = self.block(body, path);
        let own = self.exits.extract_if(.., |exit| exit.0 == label);
        own.fold(end, |all, exit| Path::join(all, Some(exit.1)))
    }

    fn statement(&mut self, statement: &Statement, mut path: Path) -> Option<Path> {
        let kernel = self.kernel;
        match *statement {
            Statement::Let(value) => self.values[value.index()] = self.value(value, &mut path),
            Statement::Declare(local, value) => {
                path.locals
                    .insert(local, self.values[value.index()].clone());
            }
            Statement::Store(ref place, value, span) => {
                match path.locals.get_mut(&place.variable) {
                    Some(held) if place.indices.is_empty() => {
                        *held = self.values[value.index()].clone()
                    }
                    Some(held) => *held = Known::Nothing,
                    None => self.access(place, true, span, &mut path),
                }
            }
            Statement::Barrier(..) => {}
            Statement::If(condition, [ref accept, ref reject]) => {
                let [no, yes] = self.values[condition.index()].truth();
                let [a, b] = [(accept, yes), (reject, no)].map(|(arm, set)| {
                    let set = path.set.and(&set);
                    self.block(
                        arm,
                        Path {
                            set,
                            ..path.clone()
                        },
                    )
                });
                return Path::join(a, b);
            }
            Statement::Switch(..) => {
                path.set.exact = false;
                let ends = statement.blocks().map(|arm| self.block(arm, path.clone()));
                return ends.fold(None, Path::join);
            }
            Statement::Block(label, ref body) => return self.labelled(label, body, path),
            Statement::Loop(label, ref body, _) => {
                for local in kernel.assigned(body) {
                    path.locals
                        .entry(local)
                        .and_modify(|it| *it = Known::Nothing);
                }
                path.set.exact = false;
                self.labelled(label, body, path.clone());
            }
            Statement::Exit(label) => {
                self.exits.push((label, path));
                return None;
            }
        }
        Some(path)
    }

    fn value(&mut self, value: Value, path: &mut Path) -> Known {
        let (kernel, def) = (self.kernel, &self.kernel[value]);
        if let Some((built_in, axis)) = kernel.id_component(value) {
            return id(kernel, self.extent, built_in, axis).map_or(Known::Nothing, Known::Integer);
        }
        match &def.expression {
            Expression::Apply(op, operands) => {
                let (Type::Scalar(from), Type::Scalar(to)) = (&kernel[operands[0]].ty, &def.ty)
                else {
                    return Known::Nothing;
                };
                let operands = Vec::from_iter(operands.iter().map(|it| &self.values[it.index()]));
                let is_known = matches!(to, Scalar::U32 | Scalar::I32 | Scalar::Bool);
                let known = is_known.then(|| Known::apply(*op, [*from, *to], &operands, &path.set));
                return known.flatten().unwrap_or_default();
            }
            Expression::Load(place) if kernel[place.variable].space == Space::Local => {
                let held = path.locals.get(&place.variable);
                let held = held.filter(|_| place.indices.is_empty());
                return held.cloned().unwrap_or_default();
            }
            Expression::Load(place) => self.access(place, false, def.span, path),
            other => {
                let bindings = other.variables().filter_map(|it| kernel.position(it));
                self.accesses.extend(bindings.map(|binding| ElementAccess {
                    binding,
                    writes: false,
                    span: def.span,
                    indices: other.operands().collect(),
                    elements: None,
                }));
            }
        }
        Known::Nothing
    }

    fn access(&mut self, place: &Place, writes: bool, span: Span, path: &mut Path) {
        let Some(binding) = self.kernel.position(place.variable) else {
            return;
        };
        let view = self.views[binding].as_ref();
        let found = view.and_then(|view| self.index(view, place, &path.set));
        // A store past a texture's edge does nothing, but a load there gives what the device likes.
        let found = found.filter(|(_, within)| writes || within.axes == path.set.axes);
        if let (Some((index, within)), Some(view)) = (&found, view)
            && writes
            && view.rest(place).is_empty()
        {
            if within.exact {
                self.certain.push((binding, index.clone(), within.clone()));
            }
            if within.axes == path.set.axes {
                path.stored.push((binding, index.clone()));
            }
        }
        let found = found.filter(|(_, within)| within.axes == path.set.axes);
        self.accesses.push(ElementAccess {
            binding,
            writes,
            span,
            indices: place.indices.clone(),
            elements: found.map(|(index, set)| Elements::new(&index, &set, self.extent)),
        });
    }

    /// The element at a place, and those of `set` for which no coordinate is past a texture's edge.
    fn index(&self, view: &ArrayView, place: &Place, set: &Set) -> Option<(Sum, Set)> {
        let kernel = self.kernel;
        if !view.is_texture() {
            let index = *place.indices.get(view.prefix())?;
            return Some((self.values[index.index()].integer()?.clone(), set.clone()));
        }
        let (&first, rest) = view.texel(kernel, place)?.split_first()?;
        let sum = |value: &Value| self.values[value.index()].integer().cloned();
        let mut axes: Vec<Sum> = match &kernel[first].expression {
            Expression::Apply(Op::Construct, parts) => {
                parts.iter().map(sum).collect::<Option<_>>()?
            }
            Expression::Constant(all) => all
                .components()
                .map(|it| Sum::constant(it as u32))
                .collect(),
            _ => return None,
        };
        for layer in rest {
            axes.push(sum(layer)?);
        }
        let (mut index, mut within, mut pitch) = (Sum::default(), set.clone(), 1_u32);
        for (coordinate, size) in axes.iter().zip(view.size()) {
            let mut varying = coordinate.varying();
            let axis = varying.next().unwrap_or(0);
            varying.next().is_none().then_some(())?;
            let inside = |id: usize| !set.marks(axis, id) || coordinate.at(axis, id) < size;
            within = within.and(&Set::along(
                axis,
                (0..self.extent[axis] as usize).map(inside),
            ));
            (index, pitch) = (index.plus(coordinate, pitch), pitch.wrapping_mul(size));
        }
        Some((index, within))
    }

    fn is_whole(&self, binding: usize) -> bool {
        let is_read = (self.accesses.iter()).any(|it| it.binding == binding && !it.writes);
        let view = self.views[binding]
            .as_ref()
            .filter(|it| it.is_dense() && !is_read);
        view.is_some_and(|view| {
            let own = self
                .certain
                .iter()
                .filter(|it| it.0 == binding && !it.2.is_empty());
            let stores = Vec::from_iter(own.map(|it| Elements::new(&it.1, &it.2, self.extent)));
            covers(&stores, view.len())
        })
    }
}

/// Whether some stores reach each of `len` elements.
fn covers(stores: &[Elements], len: u32) -> bool {
    /// The marks of a row take a word for each store.
    const MOST_STORES: usize = 128;
    // Each store covers a product of rows and columns, if the greatest stride is taken as a row's length.
    let pitch = stores
        .iter()
        .map(|store| store.strides.into_iter().max().unwrap_or(0));
    let pitch = pitch.fold(0, gcd);
    let volume = |store: &Elements| {
        store
            .offsets
            .iter()
            .map(|it| it.len() as u64)
            .product::<u64>()
    };
    if stores.len() > MOST_STORES || stores.iter().map(volume).sum::<u64>() < len.into() {
        return false;
    }
    [pitch, len].into_iter().any(|pitch| {
        let is_cheap = pitch > 0 && u64::from(pitch.max(len / pitch)) <= BUDGET / 8;
        is_cheap && len.is_multiple_of(pitch) && covers_rows(stores, pitch, len / pitch)
    })
}

fn covers_rows(stores: &[Elements], pitch: u32, rows: u32) -> bool {
    let mut marks = [pitch, rows].map(|len| vec![0_u128; len as usize]);
    let pitch = i64::from(pitch);
    for (number, store) in stores.iter().enumerate() {
        let mut cells = [store.first % pitch, store.first / pitch].map(|first| vec![first]);
        for (offsets, &stride) in store
            .offsets
            .iter()
            .zip(&store.strides)
            .filter(|it| *it.1 > 0)
        {
            let is_across = i64::from(stride) % pitch == 0;
            let (cells, unit) = (
                &mut cells[usize::from(is_across)],
                if is_across { pitch } else { 1 },
            );
            if (cells.len() * offsets.len()) as u64 > BUDGET / 8 {
                return false;
            }
            let moved = |&cell: &i64| offsets.iter().map(move |it| cell + i64::from(it.1) / unit);
            *cells = cells.iter().flat_map(moved).collect();
        }
        for (marks, cells) in marks.iter_mut().zip(cells) {
            for cell in cells
                .into_iter()
                .filter_map(|cell| usize::try_from(cell).ok())
            {
                marks
                    .get_mut(cell)
                    .into_iter()
                    .for_each(|it| *it |= 1 << number);
            }
        }
    }
    let [columns, rows] = marks.map(HashSet::from_iter);
    (rows.iter()).all(|row| columns.iter().all(|column| row & column != 0))
}
