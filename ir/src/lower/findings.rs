//! What checking notes of a declaration: the features that it needs, and what it does with variables.

use foldhash::{HashMap, HashSet};

use super::{Lowerer, item::Item};
use crate::{
    Diagnostic, Feature, Result, Variable,
    reflect::{Features, Uses},
};

/// A variable, as a function sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    /// The one with this declaration.
    Global(usize),
    /// The one that is passed, or pointed to, as this parameter.
    Parameter(usize),
}

/// What a function does with variables, itself or by passing them on.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    pub uses: HashMap<Root, Uses>,
    /// Each texture that it samples, with the sampler.
    pub samples: HashSet<[Root; 2]>,
}

#[derive(Default)]
pub(super) struct Findings {
    pub features: Features,
    pub effects: Effects,
    pub fragments_only: Option<Diagnostic>,
    roots: HashMap<Variable, Root>,
}

impl Lowerer<'_> {
    fn find(&mut self, note: impl FnOnce(&mut Findings)) {
        if let Some(findings) = &mut self.findings {
            note(findings);
        }
    }

    pub(super) fn need(&mut self, feature: Feature) {
        self.find(|findings| findings.features.insert(feature));
    }

    /// Notes something that a kernel may not do. Other stages can share its module.
    pub(super) fn for_fragments(&mut self, name: &str) -> Result<()> {
        let advice = match name {
            "textureSample" | "textureSampleBias" => "; a kernel uses `textureSampleLevel`",
            _ => "",
        };
        let message = format_args!("`{name}` is only for fragment shaders{advice}");
        let error = Diagnostic::new(self.b.span, message);
        self.find(|findings| {
            findings.fragments_only.get_or_insert(error);
        });
        Ok(())
    }

    pub(super) fn set_root(&mut self, variable: Variable, root: Root) {
        self.find(|findings| findings.roots.extend([(variable, root)]));
    }

    pub(super) fn note(&mut self, variable: Variable, uses: Uses) {
        self.find(|findings| {
            if let Some(&root) = findings.roots.get(&variable) {
                *findings.effects.uses.entry(root).or_default() |= uses;
            }
        });
    }

    pub(super) fn note_sampling(&mut self, texture: Variable, sampler: Variable) {
        self.note(texture, Uses::READ);
        self.find(|findings| {
            let pair = [texture, sampler].map(|one| findings.roots[&one]);
            findings.effects.samples.insert(pair);
        });
    }

    /// Notes what the function with this declaration does with the variables that it is given.
    pub(super) fn note_call(&mut self, callee: usize, arguments: &[Item]) {
        let effects = &self.module.checked[callee].effects;
        let given = |at: usize| match arguments[at] {
            Item::Pointer(ref pointer) => Some(pointer.place.variable),
            Item::Handle(variable) => Some(variable),
            _ => None,
        };
        for at in 0..arguments.len() {
            if let Some((variable, &uses)) = given(at).zip(effects.uses.get(&Root::Parameter(at))) {
                self.note(variable, uses);
            }
        }
        self.find(|findings| {
            let passed = |pair: &&[Root; 2]| pair.iter().any(|it| matches!(it, Root::Parameter(_)));
            let own = |root| match root {
                Root::Parameter(at) => given(at).map_or(root, |it| findings.roots[&it]),
                Root::Global(_) => root,
            };
            let pairs = effects.samples.iter().filter(passed);
            findings
                .effects
                .samples
                .extend(pairs.map(|pair| pair.map(own)));
        });
    }
}
