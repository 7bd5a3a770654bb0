//! A graph's nodes and resources, in the terms that people read.

use super::build::Places;
use super::{Resource, Use};
use crate::graph::{
    Amount, Argument, GraphData, ItemCount, NodeDef, NodeKind, Primitive, ResourceDef, Shape,
    Slice, Workgroups,
};
use crate::shader::ViewDimension;

pub(super) struct Describer<'a> {
    pub graph: &'a GraphData,
    pub places: &'a Places,
}

impl Describer<'_> {
    pub fn summary(&self, node: &NodeDef) -> String {
        let label = self.graph.node_label(&node.kind);
        let name = |slice: &Slice| &self.graph.resources[slice.resource].name;
        match &node.kind {
            NodeKind::Launch(launch) => match &launch.workgroups {
                Workgroups::Direct(axes) => format!("{label} · {}", self.grid(axes)),
                Workgroups::Indirect(_) => format!("{label} · indirect"),
            },
            NodeKind::Clear(target) => format!("{label} {}", name(target)),
            NodeKind::Swap([a, b]) => format!("{label} {}, {}", name(a), name(b)),
            NodeKind::Primitive(primitive) => self.primitive(primitive),
            NodeKind::Block(control) => {
                let times = self.amount(control.times);
                let words = match &control.flag {
                    None => format!("{label} × {times}"),
                    Some(flag) if control.is_loop() => {
                        format!("{label} {} · at most {times}", name(flag))
                    }
                    Some(flag) => format!("{label} {}", name(flag)),
                };
                match control.index {
                    Some(index) => format!("{words} · index {}", self.graph.parameters[index].name),
                    None => words,
                }
            }
            _ => label.to_owned(),
        }
    }

    fn primitive(&self, primitive: &Primitive) -> String {
        let (name, len) = (primitive.kind.name(), primitive.len());
        let count = match primitive.count {
            ItemCount::Host(Amount::Fixed(count)) => count.min(len).to_string(),
            ItemCount::Host(amount) => format!("{} of {len}", self.amount(amount)),
            ItemCount::Device(word) => {
                format!("{} of {len}", self.graph.resources[word.resource].name)
            }
        };
        let function = primitive
            .function
            .iter()
            .map(|it| format!(" · by {}", it.name));
        let bits = (primitive.bits != (0..32)).then(|| format!(" · bits {:?}", primitive.bits));
        format!(
            "{name} · {count} items{}",
            String::from_iter(function.chain(bits))
        )
    }

    fn grid(&self, axes: &[Amount; 3]) -> String {
        let used = axes
            .iter()
            .rposition(|&axis| axis != Amount::Fixed(1))
            .map(|last| &axes[..=last]);
        let Some(used) = used else {
            return "1 group".to_owned();
        };
        used.iter()
            .map(|&axis| self.amount(axis))
            .collect::<Vec<_>>()
            .join("×")
            + " groups"
    }

    fn amount(&self, amount: Amount) -> String {
        match amount {
            Amount::Fixed(number) => number.to_string(),
            Amount::Variable { count, divisor: 1 } => self.graph.parameters[count].name.clone(),
            Amount::Variable { count, divisor } => {
                let name = &self.graph.parameters[count].name;
                match name.contains(' ') {
                    true => format!("({name})/{divisor}"),
                    false => format!("{name}/{divisor}"),
                }
            }
        }
    }

    pub fn uses(&self, node: &NodeDef) -> Vec<Use> {
        let mut uses = Vec::new();
        self.graph.append_uses(node, &mut uses);
        // A node's uses start with its bound slices, in the order of its bindings.
        let bound: Vec<(&str, Option<Slice>)> = match &node.kind {
            NodeKind::Launch(launch) => {
                let names = self.graph.kernels[launch.kernel]
                    .bindings
                    .iter()
                    .map(|it| it.name.as_str());
                names
                    .zip(launch.arguments.iter().map(Argument::slice))
                    .collect()
            }
            NodeKind::Primitive(primitive) => {
                let names = primitive.kind.operands()[..primitive.operands.len()]
                    .iter()
                    .copied();
                names
                    .chain(["count"])
                    .zip(primitive.uses().map(|it| Some(it.slice)))
                    .collect()
            }
            _ => Vec::new(),
        };
        let mut bindings = bound
            .into_iter()
            .filter(|it| it.1.is_some_and(|slice| !slice.is_empty()));
        let describe = |used: crate::graph::Use| {
            let def = &self.graph.resources[used.slice.resource];
            let unit = if let Shape::Buffer { element_size, .. } = def.shape {
                u64::from(element_size.max(1))
            } else {
                1
            };
            Use {
                resource: self.places.resources[used.slice.resource],
                access: used.access,
                binding: bindings.next().map(|(name, _)| name.to_owned()),
                range: (used.slice.len() < def.extent())
                    .then(|| used.slice.start / unit..used.slice.end.div_ceil(unit)),
            }
        };
        uses.into_iter().map(describe).collect()
    }
}

pub(super) fn resource(def: &ResourceDef, output: bool, follows: bool) -> Resource {
    let (format, shape) = match def.shape {
        Shape::Buffer { .. } => {
            let layout = super::outputs::layout(def);
            (
                layout.element.to_string(),
                layout.shape.iter().map(|&axis| axis as u64).collect(),
            )
        }
        Shape::Texture(shape) => {
            let axes = if shape.size[2] > 1 { 3 } else { 2 };
            (
                shape.format.to_string(),
                shape.size[..axes].iter().map(|&axis| axis.into()).collect(),
            )
        }
    };
    let bytes = def.bytes(0..def.extent());
    Resource {
        name: def.name.clone(),
        format,
        shape,
        bytes,
        lifetime: def.lifetime.into(),
        output,
        memory: None,
        offset: None,
        resizable: (!follows).then(|| {
            def.axes()[..def.texture().map_or(def.axes().len(), |it| {
                2 + usize::from(it.dimension != ViewDimension::D2)
            })]
                .into()
        }),
    }
}
