//! Lays an array's elements out along the axes of the ids, and finds which cells an access reaches along each.

use std::{array, cell::RefCell, rc::Rc};

use foldhash::HashMap;

use super::{Shared, Step};
use crate::analysis::ElementAccess;

/// An array seen as a box of cells, with one side for each axis of the ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    /// The elements from one cell to the next, or 0 along a side of one cell.
    pub strides: [u32; 3],
    pub size: [u32; 3],
}

impl Layout {
    /// Each of `strides` divides what a step along its axis adds to an index.
    pub fn new(mut strides: [u32; 3], len: u32) -> Option<Self> {
        let mut axes = Vec::from_iter((0..3).filter(|&axis| strides[axis] > 0));
        axes.sort_by_key(|&axis| strides[axis]);
        if axes.is_empty() {
            axes.push(0);
        }
        strides[axes[0]] = 1;
        let (mut size, mut end) = ([1; 3], len);
        for &axis in axes.iter().rev() {
            end.is_multiple_of(strides[axis]).then_some(())?;
            (size[axis], end) = (end / strides[axis], strides[axis]);
        }
        Some(Self { strides, size })
    }
}

/// The cells that one access reaches along one axis.
#[derive(Debug)]
pub(super) struct Reach {
    /// Each id that may make the access, with its cell.
    cells: Vec<[u32; 2]>,
    /// The least and the greatest distance from an id to its cell.
    pub straight: [i64; 2],
    /// The same, going round the array's end where that is shorter.
    pub round: [i64; 2],
    blocks: RefCell<HashMap<[u32; 2], u32>>,
}

impl Reach {
    fn new(access: &ElementAccess, layout: Layout, axis: usize) -> Option<Self> {
        let elements = access.elements.as_ref()?;
        let (stride, size) = (
            i64::from(layout.strides[axis].max(1)),
            i64::from(layout.size[axis]),
        );
        let len = layout.size.into_iter().map(i64::from).product();
        let first = Some(elements.first).filter(|it| (0..len).contains(it))? / stride % size;
        let cells = elements.offsets[axis].iter().map(|&(id, offset)| {
            let cell = first + i64::from(offset) / stride;
            (0..size).contains(&cell).then_some([id, cell as u32])
        });
        let cells = cells.collect::<Option<Vec<_>>>()?;
        let distances = cells.iter().map(|it| i64::from(it[1]) - i64::from(it[0]));
        let hull = |[low, high]: [i64; 2], one: i64| [low.min(one), high.max(one)];
        let shortest = |it: i64| {
            if 2 * it.abs() > size {
                it - size * it.signum()
            } else {
                it
            }
        };
        Some(Self {
            straight: distances.clone().fold([i64::MAX, i64::MIN], hull),
            round: distances.map(shortest).fold([i64::MAX, i64::MIN], hull),
            cells,
            blocks: RefCell::default(),
        })
    }

    /// With ids and cells grouped in granules of these sizes, the least power of two of granules that hold each id
    /// together with its cell.
    pub fn block(&self, [ids, cells]: [u32; 2]) -> u32 {
        *self
            .blocks
            .borrow_mut()
            .entry([ids, cells])
            .or_insert_with(|| {
                let differing =
                    (self.cells.iter()).fold(0, |all, it| all | ((it[0] / ids) ^ (it[1] / cells)));
                (differing + 1).next_power_of_two()
            })
    }
}

/// What has been worked out of one launch's accesses, kept as many plans ask for the same.
#[derive(Debug, Default)]
pub struct Reaches(RefCell<HashMap<(usize, Layout), Option<AxisReaches>>>);

type AxisReaches = Rc<[Reach; 3]>;

/// One access of a step to a shared array.
pub(super) struct Touch {
    pub step: usize,
    /// The array's position among the shared ones.
    pub shared: usize,
    pub writes: bool,
    pub reach: Rc<[Reach; 3]>,
}

/// All accesses to the shared arrays, in the steps' order. It is `None` if one leaves its array or its row.
pub(super) fn touches(steps: &[Step<'_>], shared: &[Shared]) -> Option<Vec<Touch>> {
    let mut touches = Vec::new();
    for (number, step) in steps.iter().enumerate() {
        let mut known = step.reaches.0.borrow_mut();
        for (at, access) in step.accesses.accesses.iter().enumerate() {
            let array = step.arrays[access.binding];
            let Some(position) = shared.iter().position(|it| Some(it.array) == array) else {
                continue;
            };
            let layout = shared[position].layout;
            let reach = known.entry((at, layout)).or_insert_with(|| {
                let [x, y, z] = array::from_fn(|axis| Reach::new(access, layout, axis));
                Some(Rc::new([x?, y?, z?]))
            });
            touches.push(Touch {
                step: number,
                shared: position,
                writes: access.writes,
                reach: reach.clone()?,
            });
        }
    }
    Some(touches)
}
