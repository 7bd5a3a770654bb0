//! A checked module, and what can be told of its entry points without lowering them.

mod interface;
mod names;
mod order;
#[cfg(test)]
mod tests;

pub(crate) use interface::EntryPoint;
pub use interface::Interface;

use foldhash::HashSet;

use crate::{
    Feature, Kernel, Result, Scalar,
    diagnostic::{bail, ensure},
    lower::{self, Checked, Meaning},
    reflect::Features,
    syntax::{self, Declaration, Kind, Symbol, Syntax},
};

/// Each entry point lists what it uses, so many that share many declarations need far more room than their source.
const MOST_USES: usize = 1 << 22;

/// A WGSL module whose every declaration has been checked.
#[derive(Debug)]
pub struct Module {
    /// Each of its declarations comes after those that it names.
    pub(crate) syntax: Syntax,
    /// The index of the declaration of each symbol.
    scope: Vec<Option<usize>>,
    /// What checking found in each declaration.
    pub(crate) checked: Vec<Checked>,
    /// What its `enable` directives ask for.
    pub(crate) enabled: Features,
    features: Vec<Feature>,
    overrides: Vec<Override>,
    entry_points: Vec<EntryPoint>,
}

/// An `override` declaration.
#[derive(Clone, Debug)]
pub struct Override {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Scalar,
    /// Whether it can be left without a value.
    pub has_default: bool,
}

/// What is known of a kernel only once its overrides have values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// Invocations along each axis of a workgroup.
    pub workgroup_size: [u32; 3],
    /// Bytes of `var<workgroup>`, each variable rounded up to 16 as WebGPU counts it.
    pub workgroup_memory: u64,
    /// Bytes of `var<private>`.
    pub private_memory: u64,
}

impl Module {
    /// Parses and checks WGSL. It stops at the first error.
    #[tracing::instrument(level = "debug", skip_all)]
    pub fn parse(source: &str) -> Result<Self> {
        let mut syntax = syntax::parse(source)?;
        let mut module = Self {
            scope: order::sort(&mut syntax)?,
            checked: Vec::with_capacity(syntax.declarations.len()),
            syntax,
            enabled: Features::default(),
            features: Vec::new(),
            overrides: Vec::new(),
            entry_points: Vec::new(),
        };
        for name in &module.syntax.enabled {
            let text = &module.syntax[name.symbol];
            match Features::enabled_by(text) {
                Some(features) => module.enabled |= features,
                None => bail!(name.span, "kernelgraph lacks the extension `{text}`"),
            }
        }
        let (mut features, mut tables) = (module.enabled, lower::Tables::default());
        for declaration in &module.syntax.declarations {
            let checked = lower::check(&module, declaration, &mut tables)?;
            features |= checked.features;
            module.checked.push(checked);
        }
        module.features = features.to_vec();
        module.list_in_source_order()?;
        Ok(module)
    }

    fn list_in_source_order(&mut self) -> Result<()> {
        let mut order: Vec<usize> = (0..self.checked.len()).collect();
        order.sort_unstable_by_key(|&index| self.syntax.declarations[index].name.span);
        let (mut ids, mut uses) = (HashSet::default(), 0);
        for index in order {
            let declaration = &self.syntax.declarations[index];
            if let (&Meaning::Override(ty, id), Kind::Override(initializer)) =
                (&self.checked[index].meaning, &declaration.kind)
            {
                let is_new = id.is_none_or(|id| ids.insert(id));
                let span = declaration.name.span;
                ensure!(is_new, span, "another override has the same `@id`");
                self.overrides.push(Override {
                    name: self.name(declaration).to_owned(),
                    ty,
                    has_default: initializer.value.is_some(),
                });
            } else if declaration.attributes.get("compute").is_some() {
                let reached = interface::reached(self, index);
                uses += reached.len();
                ensure!(
                    uses <= MOST_USES,
                    declaration.name.span,
                    "the entry points use more than {MOST_USES} declarations, counted for each of them"
                );
                self.entry_points
                    .push(EntryPoint::new(self, index, &reached)?);
            }
        }
        Ok(())
    }

    /// The index of the declaration that has this name, unless WGSL or nothing declares it.
    pub(crate) fn find(&self, symbol: Symbol) -> Option<usize> {
        self.scope[symbol.0 as usize]
    }

    pub(crate) fn find_named(&self, name: &str) -> Option<usize> {
        self.scope[self.syntax.symbols.get_index_of(name)?]
    }

    pub(crate) fn name(&self, declaration: &Declaration) -> &str {
        &self.syntax[declaration.name.symbol]
    }

    /// The features that the module enables, or uses anywhere.
    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// Its overrides, in the order of the source.
    pub fn overrides(&self) -> &[Override] {
        &self.overrides
    }

    /// The override with this name.
    pub fn find_override(&self, name: &str) -> Option<Scalar> {
        match self.checked[self.find_named(name)?].meaning {
            Meaning::Override(ty, _) => Some(ty),
            _ => None,
        }
    }

    /// Its structs, and the aliases of those, with their names.
    pub fn structs(&self) -> impl Iterator<Item = (&str, &crate::Type)> {
        let all = self.syntax.declarations.iter().zip(&self.checked);
        all.filter_map(|(declaration, checked)| match &checked.meaning {
            Meaning::Item(super::Item::Type(ty @ crate::Type::Struct(_))) => {
                Some((self.name(declaration), ty))
            }
            _ => None,
        })
    }

    /// The names of all its bindings, whether or not an entry point uses them.
    pub fn declared_bindings(&self) -> impl Iterator<Item = &str> {
        let all = self.syntax.declarations.iter();
        all.filter(|declaration| declaration.attributes.get("binding").is_some())
            .map(|declaration| self.name(declaration))
    }

    /// Whether one of [those](Self::declared_bindings) has this name.
    pub fn declares_binding(&self, name: &str) -> bool {
        let declaration = self
            .find_named(name)
            .map(|at| &self.syntax.declarations[at]);
        declaration.is_some_and(|it| it.attributes.get("binding").is_some())
    }

    /// What each compute entry point needs, in the order of the source. The methods below take a place in this list.
    pub fn entry_points(&self) -> impl ExactSizeIterator<Item = &Interface> {
        self.entry_points.iter().map(|entry| &entry.interface)
    }

    /// What an entry point needs.
    pub fn interface(&self, entry_point: usize) -> &Interface {
        &self.entry_points[entry_point].interface
    }

    /// An entry point's sizes, with these values for overrides. It has them even if it cannot be lowered.
    pub fn shape(&self, entry_point: usize, overrides: &[(String, f64)]) -> Result<Shape> {
        lower::shape(self, &self.entry_points[entry_point], overrides)
    }

    /// The value of each override that an entry point uses, with these values in place of the defaults.
    pub fn override_values(
        &self,
        entry_point: usize,
        overrides: &[(String, f64)],
    ) -> Vec<(&str, f64)> {
        lower::override_values(self, &self.entry_points[entry_point], overrides)
    }

    /// An entry point in the IR, with these values for overrides. Its bindings are those of its [`Interface`].
    #[tracing::instrument(level = "debug", skip_all)]
    pub fn lower(&self, entry_point: usize, overrides: &[(String, f64)]) -> Result<Kernel> {
        lower::kernel(self, &self.entry_points[entry_point], overrides, false)
    }

    /// The same, with a value of its own for each name in the source, so that folding hides neither a value nor a bug.
    pub fn lower_for_debugging(
        &self,
        entry_point: usize,
        overrides: &[(String, f64)],
    ) -> Result<Kernel> {
        lower::kernel(self, &self.entry_points[entry_point], overrides, true)
    }
}
