//! What one entry point needs. As in WGSL, it uses whatever it names, even in code that never runs.

use foldhash::{HashMap, HashSet};

use super::Module;
use crate::{
    BindingDef, BindingType, Diagnostic, Feature, Result,
    diagnostic::bail,
    lower::{AddressSpace, Global, Meaning, Root},
    reflect::{Uses, describe},
};

/// What a compute entry point needs from whoever launches it.
#[derive(Clone, Debug)]
pub struct Interface {
    /// The entry point's name.
    pub name: String,
    /// The bindings that it uses, in slot order.
    pub bindings: Vec<BindingDef>,
    /// The features that it uses itself, whatever else its module does.
    pub features: Vec<Feature>,
    /// Why it cannot be lowered, if it uses a variable that no argument can stand for.
    pub obstacle: Option<Diagnostic>,
}

#[derive(Debug)]
pub(crate) struct EntryPoint {
    /// The index of its declaration.
    pub function: usize,
    /// The declarations of its bindings, in slot order.
    pub bindings: Vec<usize>,
    /// The variables, overrides and aliases of override-sized arrays that it uses, in order.
    pub globals: Vec<usize>,
    pub interface: Interface,
}

impl EntryPoint {
    pub(super) fn new(module: &Module, function: usize, reached: &[usize]) -> Result<Self> {
        let variables = reached.iter().filter_map(|&index| {
            let Meaning::Variable(global) = &module.checked[index].meaning else {
                return None;
            };
            Some((index, global))
        });
        let slots = variables
            .clone()
            .filter_map(|(index, global)| Some((global.slot?, index, global)));
        let mut bound: Vec<_> = slots.collect();
        bound.sort_unstable_by_key(|one| (one.0, one.2.def.span));
        let name = module.name(&module.syntax.declarations[function]);
        if let Some([(_, _, first), (_, _, second)]) =
            bound.windows(2).find(|pair| pair[0].0 == pair[1].0)
        {
            bail!(
                second.def.span,
                "`{name}` uses `{}` and `{}`, which have the same `@group` and `@binding`",
                first.def.name,
                second.def.name
            );
        }

        let mut bindings = describe_bound(module, reached, &bound);
        for (binding, _) in bindings.iter_mut().zip(&bound).filter(|it| it.1.2.is_array) {
            (binding.ty, binding.layout) = (BindingType::Unsupported("a binding array"), None);
        }
        let unbindable = bindings.iter().zip(&bound).find_map(|(binding, one)| {
            let BindingType::Unsupported(what) = binding.ty else {
                return None;
            };
            Some((one.2, format!("{what}, which kernelgraph cannot bind")))
        });
        let mut globals = variables.map(|pair| pair.1);
        let immediate = globals.find(|global| global.space == AddressSpace::Immediate);
        let advice = "a `var<immediate>`, which kernelgraph cannot set; make it a uniform";
        let obstacle = unbindable.or(immediate.map(|global| (global, advice.to_owned())));
        let interface = Interface {
            name: name.to_owned(),
            bindings,
            features: module.checked[function].features.to_vec(),
            obstacle: obstacle.map(|(Global { def, .. }, what)| {
                Diagnostic::new(def.span, format_args!("`{}` is {what}", def.name))
            }),
        };
        let is_global =
            |&index: &usize| !matches!(module.checked[index].meaning, Meaning::Function(_));
        Ok(Self {
            function,
            bindings: bound.iter().map(|one| one.1).collect(),
            globals: reached.iter().copied().filter(is_global).collect(),
            interface,
        })
    }
}

/// A function and the declarations that it leads to, in order. Those that are the same in any kernel are left out.
pub(super) fn reached(module: &Module, function: usize) -> Vec<usize> {
    let (mut all, mut seen, mut next) = (vec![function], HashSet::default(), 0);
    while let Some(&index) = all.get(next) {
        let named = module.checked[index].varying.iter();
        all.extend(named.filter(|&&named| seen.insert(named)));
        next += 1;
    }
    all.sort_unstable();
    all
}

fn describe_bound(
    module: &Module,
    reached: &[usize],
    bound: &[([u32; 2], usize, &Global)],
) -> Vec<BindingDef> {
    let numbered = bound.iter().enumerate();
    let positions: HashMap<Root, usize> = numbered
        .map(|(at, one)| (Root::Global(one.1), at))
        .collect();
    let (mut uses, mut samples) = (vec![Uses::default(); bound.len()], Vec::new());
    let position = |root| positions.get(root).copied();
    for effects in reached.iter().map(|&index| &module.checked[index].effects) {
        for (root, &more) in &effects.uses {
            position(root).into_iter().for_each(|at| uses[at] |= more);
        }
        let pairs = effects.samples.iter();
        samples.extend(
            pairs.filter_map(|[texture, sampler]| position(texture).zip(position(sampler))),
        );
    }
    let variables = bound.iter().zip(uses);
    describe(
        variables.map(|(&(slot, _, global), uses)| (&global.def, slot, uses)),
        samples,
    )
}
