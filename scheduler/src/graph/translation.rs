//! What a subgraph's resources, parameters and nodes become in one instance of it.

use std::sync::Arc;

use slotmap::SecondaryMap;

use super::{
    Amount, Argument, Derivation, GraphData, HostValue, ItemCount, LaidOut, NodeKey, NodeKind,
    ParameterDef, ParameterKey, ResourceDef, ResourceKey, Role, Shape, Slice, TextureShape, Value,
    Workgroups,
    derived::check_assertion,
    formula::{Formula, Outcome, Term},
    op::{BindingSource, Description},
};
use crate::{Result, ensure, error, error::unknown_name};

/// What a subgraph's parameter becomes in an instance.
#[derive(Debug)]
enum ParameterBinding {
    Constant(Value),
    Outer(ParameterKey),
}

/// Translates a subgraph's keys into those of the graph around it.
#[derive(Debug, Default)]
pub(super) struct Translation {
    pub resources: SecondaryMap<ResourceKey, Slice>,
    parameters: SecondaryMap<ParameterKey, ParameterBinding>,
    pub nodes: SecondaryMap<NodeKey, NodeKey>,
    /// Where the instance's own derivations start among the outer graph's.
    pub derivations: usize,
}

impl GraphData {
    pub(super) fn bind_ports(&self, inner: &GraphData, op: &Description) -> Result<Translation> {
        let mut map = Translation::default();
        let ports = || inner.resources.iter().filter(|(_, resource)| resource.port);
        let mut names = foldhash::HashSet::default();
        if let Some((_, port)) = ports().find(|(_, port)| !names.insert(&port.name)) {
            return Err(error!(
                Name,
                "its graph has two ports called `{}`", port.name
            ));
        }
        for (name, source) in &op.bindings {
            let port = ports().find(|(_, port)| port.name == *name);
            let parameter = inner
                .parameters
                .iter()
                .find(|(_, it)| it.name == *name && it.role == Role::Free);
            let in_port = |error: crate::Error| error.context(format_args!("port `{name}`"));
            let twice = match (&source.0, port, parameter) {
                (BindingSource::Region(region), Some((key, _)), _) => {
                    let slice = self.slice(*region).map_err(in_port)?;
                    map.resources.insert(key, slice).is_some()
                }
                (BindingSource::Value(value), _, Some((key, parameter))) => map
                    .parameters
                    .insert(key, self.setting(parameter, value).map_err(in_port)?)
                    .is_some(),
                (_, Some(_), _) => return Err(error!(Binding, "port `{name}` needs a resource")),
                (_, _, Some(_)) => return Err(error!(Binding, "parameter `{name}` needs a value")),
                (_, None, None) => {
                    let parameters = inner
                        .parameters
                        .values()
                        .filter(|it| it.role == Role::Free)
                        .map(|parameter| parameter.name.as_str());
                    return Err(unknown_name(
                        "port",
                        name,
                        ports()
                            .map(|(_, port)| port.name.as_str())
                            .chain(parameters),
                    ));
                }
            };
            ensure!(!twice, Binding, "`{name}` is bound twice");
        }
        Ok(map)
    }

    pub(super) fn check_ports(&self, inner: &GraphData, map: &Translation) -> Result<()> {
        map.resources.iter().try_for_each(|(key, &slice)| {
            let port = &inner.resources[key];
            (self.fit_port(port, slice))
                .map_err(|it| it.context(format_args!("port `{}`", port.name)))
        })
    }

    /// The subgraph with each port as large as what is bound to it, but for those that follow other ports.
    pub(super) fn with_ports_resized(
        &self,
        inner: &GraphData,
        map: &Translation,
    ) -> Result<GraphData> {
        let followers: foldhash::HashSet<_> = inner.followers().collect();
        let ports = map.resources.iter().filter(|it| !followers.contains(&it.0));
        let resized = ports.map(|(key, &slice)| {
            let (port, given) = (&inner.resources[key], &self.resources[slice.resource]);
            if let Some(levels) = self.levels(slice) {
                let (shape, data) = (Shape::Texture(levels), None);
                return Ok((
                    key,
                    ResourceDef {
                        shape,
                        data,
                        ..port.clone()
                    },
                ));
            }
            let mut axes = port.axes();
            if axes.len() > 1 && axes.len() == given.axes().len() && slice.len() == given.extent() {
                axes = given.axes();
            } else if let Some((first, rest)) = axes.split_first_mut() {
                *first = slice.len() / (port.element_size() * rest.iter().product::<u64>()).max(1);
            }
            Ok((key, port.resized(&axes)?))
        });
        inner.resized(resized.collect::<Result<Vec<_>>>()?)
    }

    /// Some mip levels of a texture, as a texture of their own.
    fn levels(&self, slice: Slice) -> Option<TextureShape> {
        let shape = self.resources[slice.resource].texture()?;
        let mut levels = shape.mips(slice.len() as u32);
        levels.size = shape.mip_size(slice.start as u32);
        Some(levels)
    }

    fn fit_port(&self, port: &ResourceDef, slice: Slice) -> Result<()> {
        let given = &self.resources[slice.resource];
        let (name, levels) = (&given.name, self.levels(slice));
        ensure!(
            levels.as_ref() == port.texture(),
            Binding,
            "it is a {:?}, and `{name}` is a {:?}",
            port.shape,
            given.shape
        );
        ensure!(
            slice.len() == port.extent(),
            Binding,
            "it has {} bytes, and `{name}` gives {}",
            port.extent(),
            slice.len()
        );
        Ok(())
    }

    fn setting(&self, parameter: &ParameterDef, value: &Value) -> Result<ParameterBinding> {
        let value = &self.with_sizes(value);
        let Value::Parameter(outer) = value else {
            return parameter
                .check(value)
                .map(|()| ParameterBinding::Constant(value.clone()));
        };
        let outer = self.parameter_key(*outer)?;
        if let Some(max) = parameter.max {
            let fits = self.parameters[outer].max.is_some_and(|outer| outer <= max);
            ensure!(
                fits,
                Value,
                "it needs a count whose maximum is at most {max}"
            );
        }
        Ok(ParameterBinding::Outer(outer))
    }

    /// Gives the instance its own copy of each resource that is no port.
    pub(super) fn copy_resources(
        &mut self,
        inner: &GraphData,
        prefix: &str,
        map: &mut Translation,
    ) -> Result<()> {
        for (key, resource) in &inner.resources {
            if !map.resources.contains_key(key) {
                ensure!(
                    !resource.port,
                    Binding,
                    "nothing is bound to port `{}`",
                    resource.name
                );
                let copy = self.resources.insert(ResourceDef {
                    name: format!("{prefix}/{}", resource.name),
                    ..resource.clone()
                });
                map.resources.insert(key, self.whole(copy));
            }
        }
        Ok(())
    }

    /// Unbound parameters become constants, and so does what is derived from constants alone.
    ///
    /// After a resize, what the `earlier` translation added is rewritten in its place.
    pub(super) fn copy_parameters(
        &mut self,
        inner: &GraphData,
        prefix: &str,
        map: &mut Translation,
        earlier: Option<&Translation>,
    ) -> Result<()> {
        let known = |key| earlier.and_then(|it| it.outer(key));
        for (key, def) in &inner.parameters {
            let binding = match def.role {
                Role::Derived(_) => continue,
                _ if map.parameters.contains_key(key) => continue,
                Role::Free | Role::Fixed => ParameterBinding::Constant(def.initial.clone()),
                Role::Run => ParameterBinding::Outer(self.run_parameter()),
                Role::Index => ParameterBinding::Outer(
                    known(key).unwrap_or_else(|| self.parameters.insert(def.clone())),
                ),
            };
            map.parameters.insert(key, binding);
        }
        let mut places = earlier.map(|it| it.derivations..);
        for derivation in &inner.derivations {
            let translated = match *derivation {
                Derivation::Parameter(key, ref formula) if !map.parameters.contains_key(key) => {
                    let (def, formula) = (&inner.parameters[key], map.formula(inner, formula)?);
                    let name = format!("{prefix}/{}", def.name);
                    let def = self.derived_def(&name, &formula, def.max.is_some())?;
                    if def.role == Role::Fixed {
                        inner.parameters[key].check(&def.initial)?;
                        map.parameters
                            .insert(key, ParameterBinding::Constant(def.initial));
                        continue;
                    }
                    let outer = known(key).unwrap_or_else(|| self.parameters.insert(def.clone()));
                    self.parameters[outer] = def;
                    map.parameters.insert(key, ParameterBinding::Outer(outer));
                    Derivation::Parameter(outer, formula)
                }
                Derivation::Assertion(ref condition, ref message) => {
                    let condition = map.formula(inner, condition)?;
                    check_assertion(self.evaluate(&condition), message)?;
                    if condition.parameters().next().is_none() {
                        continue;
                    }
                    Derivation::Assertion(condition, message.clone())
                }
                _ => continue,
            };
            match places.as_mut().and_then(Iterator::next) {
                Some(place) => self.derivations[place] = translated,
                None => self.add_derivation(translated),
            }
        }
        Ok(())
    }

    pub(super) fn translate(
        &mut self,
        inner: &GraphData,
        kind: &NodeKind,
        map: &Translation,
    ) -> Result<NodeKind> {
        let mut kind = kind.clone();
        kind.each_slice(|slice| map.slice(slice));
        match &mut kind {
            NodeKind::Launch(launch) => {
                launch.kernel = self.insert_kernel(&inner.kernels[launch.kernel]);
                if let Workgroups::Direct(axes) = &mut launch.workgroups {
                    axes.iter_mut().for_each(|axis| map.amount(axis));
                }
                for argument in &mut launch.arguments {
                    if let Argument::Value(value) = argument
                        && !value.patches.is_empty()
                    {
                        map.value(self, Arc::make_mut(value))?;
                    }
                }
            }
            NodeKind::Host(task) => {
                let values = task.values.iter_mut();
                values.for_each(|value| map.host_value(value));
            }
            NodeKind::Primitive(primitive) => {
                if let ItemCount::Host(amount) = &mut primitive.count {
                    map.amount(amount);
                }
            }
            NodeKind::Block(control) => {
                map.amount(&mut control.times);
                control.index = control.index.and_then(|index| map.outer(index));
            }
            NodeKind::Clear(_) | NodeKind::Copy { .. } | NodeKind::Swap(_) | NodeKind::Marker => {}
        }
        Ok(kind)
    }
}

impl Translation {
    fn outer(&self, inner: ParameterKey) -> Option<ParameterKey> {
        match self.parameters[inner] {
            ParameterBinding::Outer(outer) => Some(outer),
            ParameterBinding::Constant(_) => None,
        }
    }

    /// The formula over the outer graph's parameters. The subgraph's sizes and constants become numbers.
    fn formula(&self, inner: &GraphData, formula: &Formula) -> Result<Formula> {
        let leaf = |term: &Term| match term {
            Term::Parameter(key, path) => match &self.parameters[*key] {
                ParameterBinding::Outer(outer) => Ok(Term::Parameter(*outer, path.clone()).into()),
                ParameterBinding::Constant(value) => {
                    value.select(path)?.0.to_number().map(Formula::from)
                }
            },
            _ => inner.evaluate(&term.clone().into()).map(Formula::from),
        };
        let translated = formula.fold(leaf, |operator, operands| {
            let operands: Outcome<Vec<_>> = operands.into_iter().collect();
            Ok(Formula::apply(operator, operands?))
        });
        translated.map_err(|cause| error!(Value, "{cause}"))
    }

    fn slice(&self, slice: &mut Slice) {
        let outer = self.resources[slice.resource];
        *slice = Slice {
            resource: outer.resource,
            start: outer.start + slice.start,
            end: outer.start + slice.end,
        };
    }

    fn host_value(&self, value: &mut HostValue) {
        if let HostValue::Parameter(inner) = *value {
            *value = match &self.parameters[inner] {
                ParameterBinding::Outer(outer) => HostValue::Parameter(*outer),
                ParameterBinding::Constant(constant) => HostValue::Constant(constant.clone()),
            };
        }
    }

    fn amount(&self, amount: &mut Amount) {
        if let Amount::Variable { count, divisor } = *amount {
            *amount = match &self.parameters[count] {
                ParameterBinding::Outer(count) => Amount::Variable {
                    count: *count,
                    divisor,
                },
                ParameterBinding::Constant(value) => {
                    Amount::Fixed(amount.resolve(|_| value.as_count().unwrap_or(0)))
                }
            };
        }
    }

    fn value(&self, outer: &GraphData, value: &mut LaidOut) -> Result<()> {
        for mut patch in std::mem::take(&mut value.patches) {
            let bytes = &mut value.bytes[patch.offset..];
            match &self.parameters[patch.parameter] {
                ParameterBinding::Constant(constant) => patch.write(constant, bytes)?,
                ParameterBinding::Outer(parameter) => {
                    patch.parameter = *parameter;
                    patch.write(&outer.parameters[*parameter].initial, bytes)?;
                    value.patches.push(patch);
                }
            }
        }
        Ok(())
    }
}
