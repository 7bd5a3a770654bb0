//! Changing a resource's size, with all that follows it.
//!
//! The graph's derivations are worked out again, in order. Then each node is resolved again from its description, if
//! that has a formula or a range that could follow a size. Most nodes keep none, and only their whole resources change.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use slotmap::SecondaryMap;

use super::{
    Argument, Assignments, Coverage, Derivation, Graph, GraphData, NodeKey, NodeKind, Region,
    Resource, ResourceDef, ResourceKey, Slice,
    derived::check_assertion,
    handle::Edge,
    op::{BindingSource, Description, ExtentKind, OpKind},
};
use crate::{Result, ensure, error};

/// Counts the resizes of all graphs, so that two copies of one can tell which is behind.
static RESIZES: AtomicU64 = AtomicU64::new(0);

impl Graph {
    /// Changes the size of a buffer or texture, and of all that [follows](Self::follow) it. On an error nothing changes.
    ///
    /// `size` is a buffer's length, or its shape if a graph file gave it one. For a texture it is the width and height,
    /// and perhaps the depth or layers. Data keeps its coordinates, and new elements are zeros.
    ///
    /// All handles stay valid. A node that binds all of a resource, or a range with no end, still does. Other ranges
    /// and plain numbers stay as they are, so give a launch a [derived](Self::derived_count) grid.
    pub fn resize(&mut self, resource: impl Into<Resource>, size: &[usize]) -> Result<()> {
        let key = self.data.resource_key(resource.into())?;
        let def = &self.data.resources[key];
        ensure!(
            !self.data.followers().any(|it| it == key),
            Usage,
            "the size of `{}` follows another resource, so resize that one",
            def.name
        );
        let axes = Vec::from_iter(size.iter().map(|&axis| axis as u64));
        let resized = def
            .resized(&axes)
            .and_then(|new| self.data.resized([(key, new)]));
        let context = format_args!("cannot resize `{}` to {size:?}", def.name);
        let mut resized = resized.map_err(|error| error.context(context))?;
        resized
            .resize_times
            .insert(key, RESIZES.fetch_add(1, Relaxed));
        self.data = Arc::new(resized);
        Ok(())
    }

    /// The same. If the new size rules out the parameters' initial values, those that were `set` take their place.
    #[doc(hidden)]
    pub fn resize_with(
        &mut self,
        resource: Resource,
        size: &[usize],
        set: Assignments,
    ) -> Result<()> {
        self.resize(resource, size).or_else(|error| {
            let mut graph = self.snapshot();
            for (key, value) in set {
                graph.edit().parameters[key].initial = value;
            }
            graph.resize(resource, size).map_err(|_| error)?;
            self.data = graph.data;
            Ok(())
        })
    }
}

impl GraphData {
    /// Fails if `other`, a copy of this graph, would undo a resize that it has not heard of.
    pub fn check_not_behind(&self, other: &Self) -> Result<()> {
        for (key, time) in &self.resize_times {
            let def = &self.resources[key];
            ensure!(
                other.resize_times.get(key) >= Some(time)
                    || other
                        .resources
                        .get(key)
                        .is_some_and(|it| it.has_size_of(def)),
                Usage,
                "`{}` was resized to {:?}, and this graph has an earlier size; call `Graph::resize` on it too",
                def.name,
                def.axes()
            );
        }
        Ok(())
    }

    /// The resources whose sizes follow from others.
    pub fn followers(&self) -> impl Iterator<Item = ResourceKey> {
        self.derivations.iter().flat_map(|derivation| {
            let (own, instance) = match derivation {
                Derivation::Size(key, _) | Derivation::Twin(key, _) => (Some(*key), None),
                Derivation::Instance(instance) => (None, Some(instance.own_resources())),
                _ => (None, None),
            };
            own.into_iter().chain(instance.into_iter().flatten())
        })
    }

    /// A copy with the same handles, in which some resources have been replaced by others of a new size.
    pub(super) fn resized(
        &self,
        new: impl IntoIterator<Item = (ResourceKey, ResourceDef)>,
    ) -> Result<Self> {
        let (mut data, mut inlined) = (self.clone(), SecondaryMap::new());
        for (key, def) in new {
            data.resources[key] = def;
        }
        for at in 0..data.derivations.len() {
            data.rederive(data.derivations[at].clone(), &mut inlined)?;
        }
        for (key, node) in self
            .program_order()
            .filter(|it| !inlined.contains_key(it.0))
        {
            let kind = match self.descriptions.get(key) {
                Some(op) => data.resolve_kind(op),
                None => data.follow_wholes(self, node.kind.clone()),
            };
            data.replace_kind(key, kind)?;
        }
        data.drop_unused_variants();
        Ok(data)
    }

    pub(super) fn replace_kind(&mut self, key: NodeKey, kind: Result<NodeKind>) -> Result<()> {
        let kind = kind.and_then(|mut kind| self.check(&mut kind).map(|()| kind));
        let kind = kind.map_err(|it| it.in_node(self.node_name(key)))?;
        self.nodes[key].kind = kind;
        Ok(())
    }

    /// An instance replaces its own nodes, and notes them in `inlined`.
    fn rederive(
        &mut self,
        derivation: Derivation,
        inlined: &mut SecondaryMap<NodeKey, ()>,
    ) -> Result<()> {
        match derivation {
            Derivation::Parameter(key, formula) => {
                let old = &self.parameters[key];
                self.parameters[key] = self.derived_def(&old.name, &formula, old.max.is_some())?;
            }
            Derivation::Max(key, formula, wanted) => {
                let max = self.axes_from(&[formula]).and_then(|it| {
                    u32::try_from(it[0])
                        .map_err(|_| error!(Value, "{} does not fit in 32 bits", it[0]))
                });
                let def = &mut self.parameters[key];
                let max = max.map_err(|it| it.context(format_args!("count `{}`", def.name)))?;
                def.max = Some(max);
                def.initial = wanted.min(max).into();
            }
            Derivation::Initial(key, value) => {
                self.parameters[key].initial = self.with_sizes(&value);
                self.parameters[key].check(&self.parameters[key].initial)?;
            }
            Derivation::Size(key, formulas) => {
                let (def, axes) = (&self.resources[key], self.axes_from(&formulas));
                let axes = axes.map_err(|it| it.context(format_args!("`{}`", def.name)))?;
                self.resources[key] = def.resized(&axes)?;
            }
            Derivation::Twin(twin, original) => {
                let ResourceDef {
                    shape, declared, ..
                } = self.resources[original].clone();
                (self.resources[twin].shape, self.resources[twin].declared) = (shape, declared);
            }
            Derivation::Assertion(condition, message) => {
                check_assertion(self.evaluate(&condition), &message)?;
            }
            Derivation::Instance(instance) => self.inline_again(&instance, inlined)?,
        }
        Ok(())
    }

    /// In a node with no description, a slice that starts at 0 is all of its resource.
    fn follow_wholes(&self, old: &Self, mut kind: NodeKind) -> Result<NodeKind> {
        if let NodeKind::Launch(launch) = &mut kind {
            for argument in &mut launch.arguments {
                // A promise to overwrite was made for the old size.
                if let Argument::Slice(Slice { resource, .. }, coverage) = argument
                    && !self.resources[*resource].has_size_of(&old.resources[*resource])
                {
                    *coverage = Coverage::Partial;
                }
            }
        }
        let mut fits = Ok(());
        kind.each_slice(|slice| match slice.start {
            0 => *slice = self.whole(slice.resource),
            _ => {
                let range = self.resource(slice.resource).region(slice.range());
                fits = fits.clone().and(self.slice(range).map(drop));
            }
        });
        fits.map(|()| kind)
    }

    /// Whether a resize needs a node's description, as [`follow_wholes`](Self::follow_wholes) would not do.
    pub(super) fn needs_description(&self, op: &Description) -> bool {
        let region = |region: &Region| {
            !matches!(
                (region.start, region.end),
                (Edge::At(0), Edge::End) | (Edge::At(1..), Edge::At(_))
            )
        };
        let extent = |extent: &super::Extent| matches!(extent.0, ExtentKind::Variable(count) if self.fixed(count.0).is_some());
        let own = match &op.kind {
            OpKind::Threads(_, grid) | OpKind::Workgroups(_, grid) => grid.0.iter().any(extent),
            OpKind::Repeat(times, _) => extent(times),
            OpKind::Clear(target) => region(target),
            OpKind::Copy(sides) | OpKind::Swap(sides) => sides.iter().any(region),
            OpKind::Host(draft) => {
                draft.regions().any(region) || draft.parameters().any(|it| self.fixed(it).is_some())
            }
            OpKind::Indirect(..) | OpKind::Primitive(_) | OpKind::While(..) | OpKind::If(..) => {
                true
            }
            OpKind::Instance(_) => false,
        };
        own || op.overrides.iter().any(|it| self.follows_sizes(&it.1))
            || op.bindings.iter().any(|(_, binding)| match &binding.0 {
                BindingSource::Region(bound) => region(bound),
                BindingSource::Value(value) => self.follows_sizes(value),
                BindingSource::Sampler(_) => false,
            })
    }
}
