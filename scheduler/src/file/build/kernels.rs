//! Kernels: loading each shader once, and choosing the entry point.

use foldhash::HashMap;
use kernelgraph_ir::Source;

use super::{Builder, Scope, qualify};
use crate::error::unknown_name;
use crate::file::document::{self, Shader};
use crate::file::syntax::Name;
use crate::{Kernel, Module, Result, error, error::quoted, shader};

/// Kernels by their declaration and the bits of their overrides, so that instances of a subgraph share them.
pub(super) type Specialized = HashMap<(*const document::Kernel, Vec<u64>), Kernel>;

impl<'a> Builder<'a, '_> {
    pub(super) fn declare_kernels(
        &mut self,
        scope: &mut Scope<'a, '_>,
        prefix: &str,
    ) -> Result<()> {
        for (name, declared) in &scope.document.kernels {
            let kernel = self
                .kernel(scope, prefix, name, declared)
                .map_err(|error| scope.locate(declared.at, error))?;
            scope.kernels.insert(name, kernel);
        }
        Ok(())
    }

    fn kernel(
        &mut self,
        scope: &Scope,
        prefix: &str,
        name: &str,
        declared: &document::Kernel,
    ) -> Result<Kernel> {
        let values = declared
            .overrides
            .iter()
            .map(|(_, value)| scope.number(value))
            .collect::<Result<Vec<_>>>()?;
        let key = (
            std::ptr::from_ref(declared),
            values.iter().map(|value| value.to_bits()).collect(),
        );
        if let Some(&kernel) = self.kernels.get(&key) {
            return Ok(kernel);
        }
        let module = match &declared.shader {
            Shader::File(path) => self.module_from_file(scope, path)?,
            Shader::Inline(source) => match self.inline_modules.get(&key.0) {
                Some(module) => module.clone(),
                None => {
                    let module = self.inline_module(scope, name, source)?;
                    self.inline_modules.insert(key.0, module.clone());
                    module
                }
            },
        };
        let (entry, mut kernel) = entry_point(scope, &module, name, declared)?;
        let is_taken = self.file.kernels.contains_key(name);
        let name = qualify(scope, declared.at, if is_taken { prefix } else { "" }, name)?;
        if entry != name || !values.is_empty() {
            let overrides = declared
                .overrides
                .iter()
                .map(|(name, _)| name.text.as_str())
                .zip(values);
            kernel = self.file.graph.specialize(kernel, &name, overrides)?;
        }
        for warning in module.warnings() {
            if !self.file.warnings.contains(warning) {
                self.file.warnings.push(warning.clone());
            }
        }
        self.file.kernels.insert(name, kernel);
        self.kernels.insert(key, kernel);
        Ok(kernel)
    }

    fn module_from_file(&mut self, scope: &Scope, name: &Name) -> Result<Module> {
        let path = scope.source.resolve(name);
        if let Some(module) = self.modules.get(&path) {
            return Ok(module.clone());
        }
        let source = self.reader.text(&path);
        let module = source.and_then(|source| {
            self.file
                .graph
                .named_module(&path.display().to_string(), &source)
        });
        let module = module.map_err(|error| scope.source.locate_path(name, error))?;
        self.modules.insert(path, module.clone());
        Ok(module)
    }

    fn inline_module(&mut self, scope: &Scope, kernel: &str, source: &Name) -> Result<Module> {
        let (text, name) = (&scope.source.text, format!("kernels.{kernel}"));
        let shader = match text.start_of_string(source) {
            Some(start) => shader::Shader::new(&name, Source::new(&source.text, start))?,
            None => shader::Shader::named(&name, &source.text)
                .map_err(|error| text.locate(source.at, error!(Shader, "{error}")))?,
        };
        Ok(self.file.graph.add_module(shader))
    }
}

fn entry_point<'m>(
    scope: &Scope,
    module: &'m Module,
    name: &str,
    declared: &'m document::Kernel,
) -> Result<(&'m str, Kernel)> {
    if let Some(entry) = &declared.entry {
        return Ok((
            &entry.text,
            module
                .kernel(&entry.text)
                .map_err(|error| scope.locate(entry.at, error))?,
        ));
    }
    let only = module
        .kernels()
        .next()
        .filter(|_| module.kernels().len() == 1);
    only.or_else(|| module.kernels().find(|&(entry, _)| entry == name))
        .ok_or_else(|| match module.kernels().len() {
            0 => error!(
                Shader,
                "kernel `{name}`: the shader has no compute entry point"
            ),
            _ => error!(
                Name,
                "kernel `{name}` needs an `entry`: one of {}",
                quoted(module.kernels().map(|(entry, _)| entry))
            ),
        })
}

impl Scope<'_, '_> {
    pub fn kernel(&self, name: &Name) -> Result<Kernel> {
        self.chain()
            .find_map(|scope| scope.kernels.get(name.text.as_str()))
            .copied()
            .ok_or_else(|| {
                self.fault(
                    name.at,
                    unknown_name(
                        "kernel",
                        &name.text,
                        self.chain().flat_map(|scope| scope.kernels.keys().copied()),
                    ),
                )
            })
    }
}
