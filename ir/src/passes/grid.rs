//! A kernel apart from its workgroups: what each point of a box does.

use std::array;

use crate::{
    ArrayView, BuiltIn, Expression, Kernel, Op, Space, Statement, Value, VariableDef,
    analysis::Interval,
    builder::Builder,
    passes::{IdRanges, simplify_integers},
    walk,
};

/// A kernel whose invocations know only their global id, and share nothing but its bindings. So they can be laid on
/// threads in any way. Its code may count on every id lying below [`Self::extent`].
#[derive(Clone, Debug)]
pub struct GridKernel {
    /// What an invocation does. Its workgroup size means nothing.
    pub kernel: Kernel,
    /// The invocations along each axis.
    pub extent: [u32; 3],
}

impl GridKernel {
    /// The invocations of so many workgroups of a [specialised](crate::passes::specialize) kernel.
    /// It is `None` if they work together.
    pub fn new(kernel: &Kernel, workgroups: [u32; 3]) -> Option<Self> {
        let size = kernel.workgroup_size;
        let [x, y, z] = array::from_fn(|axis| workgroups[axis].checked_mul(size[axis]));
        let extent = [x?, y?, z?];
        if !Self::suits(kernel) || extent.iter().any(|&it| it == 0 || it > i32::MAX as u32) {
            return None;
        }
        let (mut b, mut copier) = kernel.start_copy();
        let global = b.id(BuiltIn::GlobalInvocationId);
        let [group, local] = [Op::Divide, Op::Remainder]
            .map(|op| array::from_fn::<_, 3, _>(|at| b.apply_number(op, global[at], size[at])));
        let index = (0..2)
            .rev()
            .fold(local[2], |outer, at| b.scaled(outer, size[at], local[at]));
        let [group, local] =
            [group, local].map(|it| b.construct(BuiltIn::WorkgroupId.ty(), &it[..]));
        copier.set_built_in(BuiltIn::WorkgroupId, group);
        copier.set_built_in(BuiltIn::LocalInvocationId, local);
        copier.set_built_in(BuiltIn::LocalInvocationIndex, index);
        copier.statements(&mut b, &mut (), &kernel.body);
        let kernel = b.finish();
        Some(Self { kernel, extent }.simplified())
    }

    /// The same without the invocations at the far ends that do nothing. There are likely fewer than `spare` of those.
    #[must_use]
    pub fn trimmed(self, spare: [u32; 3]) -> Self {
        let extent = array::from_fn(|axis| self.busy_extent(axis, spare[axis]));
        if extent == self.extent {
            return self;
        }
        // The last invocations may be idle by chance. An odd extent is only worth having if a guard goes with it.
        let kernel = self.kernel.clone();
        let trimmed = Self { kernel, extent }.simplified();
        let is_simpler = trimmed.kernel.statement_count() < self.kernel.statement_count();
        if is_simpler { trimmed } else { self }
    }

    /// The same in its own [rows](Self::row_length), without the idle end of each.
    pub fn in_trimmed_rows(&self) -> Option<Self> {
        Some(self.in_rows(self.row_length()?)?.trimmed([1; 3]))
    }

    /// Whether a kernel's invocations never meet at a barrier, in workgroup memory or in a subgroup.
    pub fn suits(kernel: &Kernel) -> bool {
        !works_together(kernel)
    }

    /// A kernel that copies each element of its first binding to its second.
    pub fn copy(view: &ArrayView) -> Self {
        let mut b = Builder::new([1; 3]);
        let [from, to] = [("from", false), ("to", true)]
            .map(|(name, stores)| b.binding(view.declaration(name, stores)));
        let (id, extent) = (b.id(BuiltIn::GlobalInvocationId), view.size());
        let index = (0..2)
            .rev()
            .fold(id[2], |outer, at| b.scaled(outer, extent[at], id[at]));
        let [from, to] = [from, to].map(|variable| view.place(&mut b, variable, index));
        let value = b.load(from);
        b.store(to, value);
        let kernel = b.finish();
        Self { kernel, extent }.simplified()
    }

    /// How many invocations there are.
    pub fn volume(&self) -> u64 {
        self.extent
            .into_iter()
            .map(u64::from)
            .fold(1, u64::saturating_mul)
    }

    /// The declaration of a binding.
    pub fn binding(&self, position: usize) -> &VariableDef {
        &self.kernel[self.kernel.bindings[position]]
    }

    /// The same kernel, with what follows from the extent folded.
    pub(crate) fn simplified(self) -> Self {
        Self {
            kernel: simplify_integers(&self.kernel, &IdRanges::of_grid(self.extent)),
            extent: self.extent,
        }
    }

    /// The least extent along an axis beyond which no invocation plainly does anything.
    fn busy_extent(&self, axis: usize, likely_spare: u32) -> u32 {
        let end = self.extent[axis];
        let is_idle_from = |first: u32| {
            let mut ranges = IdRanges::of_grid(self.extent);
            ranges.global[axis] = Interval::new(first.into(), i128::from(end) - 1);
            let rest = simplify_integers(&self.kernel, &ranges);
            !rest
                .body
                .iter()
                .any(|it| rest.has_effect(it) || it.has_loop())
        };
        let is_bound = |value: Value| match &self.kernel[value].expression {
            Expression::Apply(Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual, of) => {
                of.iter().any(|&it| self.kernel.constant(it).is_some())
            }
            _ => false,
        };
        let is_test = &mut |it: &Statement| matches!(*it, Statement::Let(value) if is_bound(value));
        // A guard such as `id.x == 0` leaves only the first invocation busy.
        let likely = if self.kernel.body.iter().any(|it| it.any(is_test)) {
            end - 1
        } else {
            1
        };
        if end == 1 || !is_idle_from(likely) {
            return end;
        }
        let (mut busy, mut idle) = (0, likely);
        let mut guess = end.saturating_sub(likely_spare).clamp(1, idle);
        while idle - busy > 1 {
            *(if is_idle_from(guess) {
                &mut idle
            } else {
                &mut busy
            }) = guess;
            guess = busy.midpoint(idle);
        }
        idle
    }

    /// The same invocations under other ids, from which `old_id` computes the present ones.
    fn renumbered(
        &self,
        extent: [u32; 3],
        old_id: impl FnOnce(&mut Builder, [Value; 3]) -> [Value; 3],
    ) -> Self {
        let (mut b, mut copier) = self.kernel.start_copy();
        let id = b.id(BuiltIn::GlobalInvocationId);
        let old = old_id(&mut b, id);
        copier.set_id(&mut b, old);
        copier.statements(&mut b, &mut (), &self.kernel.body);
        let kernel = b.finish();
        Self { kernel, extent }.simplified()
    }

    /// The last axis that is in use, if one is free after it.
    fn last_axis(&self) -> Option<usize> {
        (self.extent[2] == 1).then_some(usize::from(self.extent[1] > 1))
    }

    /// The least number that the kernel divides the id of its last axis by, as if that were rows of this length.
    pub fn row_length(&self) -> Option<u32> {
        let (kernel, axis) = (&self.kernel, self.last_axis()?);
        let mut divisors = Vec::new();
        walk(&kernel.body, &mut |statement| {
            if let Statement::Let(value) = *statement
                && let Expression::Apply(Op::Divide | Op::Remainder, of) = &kernel[value].expression
                && kernel.id_component(of[0]) == Some((BuiltIn::GlobalInvocationId, axis))
            {
                divisors.extend(kernel.integer(of[1]).map(|it| it as u32));
            }
        });
        let len = self.extent[axis];
        let divisors = divisors.into_iter();
        divisors
            .filter(|&it| 1 < it && it < len && len.is_multiple_of(it))
            .min()
    }

    /// The same invocations, with the last axis cut into rows of this length, if it can be.
    pub fn in_rows(&self, length: u32) -> Option<Self> {
        let axis = self.last_axis()?;
        let mut extent = self.extent;
        (length < extent[axis] && extent[axis].is_multiple_of(length)).then(|| {
            (extent[axis], extent[axis + 1]) = (length, extent[axis] / length);
            self.renumbered(extent, |b, mut id| {
                id[axis] = b.scaled(id[axis + 1], length, id[axis]);
                id[axis + 1] = b.literal(0_u32);
                id
            })
        })
    }

    /// The same invocations, with x and another axis exchanged.
    #[must_use]
    pub fn transposed(&self, axis: usize) -> Self {
        let mut extent = self.extent;
        extent.swap(0, axis);
        self.renumbered(extent, |_, mut id| {
            id.swap(0, axis);
            id
        })
    }
}

fn works_together(kernel: &Kernel) -> bool {
    let mut found =
        (kernel.used_variables().iter()).any(|&it| kernel[it].space == Space::Workgroup);
    walk(&kernel.body, &mut |statement| {
        let is_collective = |value: Value| match kernel[value].expression {
            Expression::BuiltIn(id) => id.is_of_subgroups(),
            Expression::Subgroup(..) => true,
            _ => false,
        };
        found |= kernel.operands(statement).any(is_collective)
            || matches!(statement, Statement::Barrier(..))
            || matches!(*statement, Statement::Let(value) if is_collective(value));
    });
    found
}
