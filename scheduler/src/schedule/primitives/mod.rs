//! Expands each primitive into launches, now that the device is known.
//!
//! `variant` has the choices, `algorithms` the launches that each primitive takes, and `source` their kernels.

mod algorithms;
mod launches;
mod source;
mod variant;

use std::collections::BTreeSet;

use kernelgraph_ir::Scalar;
pub use variant::PrimitiveVariant;

use self::{
    algorithms::ScanOutput,
    launches::{Expansion, Level},
    source::{Kernels, Operation},
};
use super::{
    Optimize, ScheduleOptions,
    tuning::{Candidate, Choice, SiteKey, SiteKind, Sites},
    work::{Resources, Waves, Work, side_by_side},
};
use crate::{
    Plan, Result,
    device_facts::DeviceFacts,
    graph::{GraphData, NodeKey, NodeKind, Primitive, PrimitiveKind, Slice},
};

/// Rough times, which tell a tuner only where to spend its own.
const NANOSECONDS_TO_START: f64 = 8000.0;
const NANOSECONDS_FOR_AN_ITEM: f64 = 0.004;
const PASSES_OF_A_SORT: f64 = 10.0;

struct Expander<'a> {
    graph: &'a GraphData,
    resources: &'a mut Resources,
    device: &'a DeviceFacts,
    options: &'a ScheduleOptions,
    sites: &'a mut Sites,
    kernels: Kernels,
}

#[tracing::instrument(name = "expand_primitives", level = "debug", skip_all)]
pub(super) fn expand(
    graph: &GraphData,
    waves: &mut Waves,
    resources: &mut Resources,
    device: &DeviceFacts,
    options: &ScheduleOptions,
    sites: &mut Sites,
) -> Result<()> {
    let mut expander = Expander {
        graph,
        resources,
        device,
        options,
        sites,
        kernels: Kernels::default(),
    };
    expander.waves(waves)
}

/// The kinds of primitive that a plan runs.
pub(super) fn names(plan: &Plan) -> impl Iterator<Item = String> {
    let kinds = plan
        .live()
        .filter_map(|node| match &plan.graph().data().nodes[node.key].kind {
            NodeKind::Primitive(primitive) => Some(primitive.kind.name()),
            _ => None,
        });
    BTreeSet::from_iter(kinds).into_iter().map(str::to_owned)
}

impl Expander<'_> {
    fn waves(&mut self, waves: &mut Waves) -> Result<()> {
        let mut has_primitives = false;
        for work in waves.iter_mut().flatten() {
            match work {
                Work::Block { body, .. } => self.waves(body)?,
                Work::Primitive(..) => has_primitives = true,
                _ => {}
            }
        }
        if !has_primitives {
            return Ok(());
        }
        let mut result = Ok(());
        *waves = side_by_side(std::mem::take(waves), |work, sequence| match work {
            Work::Primitive(primitive, node) => match self.primitive(*primitive, node) {
                Ok(work) => sequence.extend(work),
                Err(error) => result = Err(error.in_node(self.graph.node_name(node))),
            },
            other => sequence.push(other),
        });
        result
    }

    fn choose(&mut self, primitive: &Primitive, node: NodeKey) -> PrimitiveVariant {
        let key = SiteKey::new(self.graph, node, SiteKind::Primitive);
        let mut candidates = PrimitiveVariant::candidates(primitive, self.device);
        // Each variant brackets a sum in its own way.
        let is_fixed = self.options.optimize != Optimize::On && primitive.rounds();
        if is_fixed {
            candidates.truncate(1);
        }
        let chosen = match self.options.recipe().get(key) {
            Some(Choice::Primitive(it)) if !is_fixed && it.suits(primitive, self.device) => it,
            _ => candidates[0],
        };
        let passes = match primitive.kind {
            PrimitiveKind::Sort => PASSES_OF_A_SORT,
            _ => 1.0,
        };
        let each = NANOSECONDS_TO_START + NANOSECONDS_FOR_AN_ITEM * f64::from(primitive.len());
        let candidates = candidates.into_iter().map(|it| Candidate {
            choice: Choice::Primitive(it),
            nanoseconds: passes * each,
        });
        self.sites
            .record(key, &[node], Choice::Primitive(chosen), candidates);
        chosen
    }

    fn primitive(&mut self, mut primitive: Primitive, node: NodeKey) -> Result<Vec<Work>> {
        let mut expansion = Expansion {
            variant: self.choose(&primitive, node),
            device: self.device,
            resources: self.resources,
            kernels: &mut self.kernels,
            node,
            node_name: self.graph.node_name(node),
            work: Vec::new(),
        };
        let results = expansion.separate(&mut primitive);
        expansion.algorithm(&primitive)?;
        results
            .into_iter()
            .for_each(|[from, to]| expansion.copy(from, to));
        Ok(expansion.work)
    }
}

impl Expansion<'_> {
    /// WebGPU lets no dispatch write a buffer that it binds twice. So an operand whose buffer another one writes is
    /// replaced by a copy. It returns the copies that take results back.
    fn separate(&mut self, primitive: &mut Primitive) -> Vec<[Slice; 2]> {
        let (mut written, mut results) = (Vec::new(), Vec::new());
        let (writes, reads): (Vec<_>, Vec<_>) = primitive
            .slices_mut()
            .filter(|it| !it.0.is_empty())
            .partition(|it| it.1);
        for (slice, is_written) in writes.into_iter().chain(reads) {
            if written.contains(&slice.resource) {
                let copy = self.temporary("operand", slice.words());
                self.copy(*slice, copy);
                results.extend(is_written.then_some([copy, *slice]));
                *slice = copy;
            } else if is_written {
                written.push(slice.resource);
            }
        }
        results
    }

    fn algorithm(&mut self, primitive: &Primitive) -> Result<()> {
        let &Primitive {
            kind,
            scalar,
            count,
            ref operands,
            ..
        } = primitive;
        let level = Level {
            count,
            most: primitive.len(),
            divisor: 1,
        };
        let operation = match (&primitive.function, kind) {
            (Some(function), _) => Operation::User(function),
            (_, PrimitiveKind::Min) => Operation::Min(scalar),
            (_, PrimitiveKind::Max) => Operation::Max(scalar),
            (_, PrimitiveKind::Compact) => Operation::CountFlags(scalar),
            _ => Operation::Sum(if scalar == Scalar::F32 {
                scalar
            } else {
                Scalar::U32
            }),
        };
        let last = operands[operands.len() - 1];
        if level.most == 0 || kind == PrimitiveKind::Histogram {
            self.fill(last, primitive.empty());
        }
        match kind {
            _ if level.most == 0 || last.is_empty() => Ok(()),
            PrimitiveKind::Sum
            | PrimitiveKind::Min
            | PrimitiveKind::Max
            | PrimitiveKind::Reduce => {
                self.reduce(operation, level, [operands[0], last], primitive.empty())
            }
            PrimitiveKind::Scan => {
                self.scan(operation, level, operands[0], ScanOutput::Prefixes(last))
            }
            PrimitiveKind::Compact => {
                let (values, output) = (operands[0], operands[2]);
                self.scan(
                    operation,
                    level,
                    operands[1],
                    ScanOutput::Compacted {
                        values,
                        output,
                        kept: last,
                    },
                )
            }
            PrimitiveKind::Sort => self.sort(
                scalar,
                level,
                operands[0],
                operands.get(1).copied(),
                primitive.bits.clone(),
            ),
            PrimitiveKind::Histogram => self.histogram(level, [operands[0], last]),
        }
    }
}
