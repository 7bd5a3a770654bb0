//! Kernels: loading each shader once, and choosing the entry point.

use std::{path::PathBuf, sync::Arc};

use foldhash::HashMap;
use kernelgraph_ir::{Position, SourceFile, Type};

use super::{Builder, Scope, Symbol, qualify};
use crate::error::unknown_name;
use crate::file::document::{self, Expression, Shader};
use crate::file::files::simplify;
use crate::file::shaders::{Part, ShaderOptions, compose};
use crate::file::syntax::{Content, Item, Name};
use crate::{
    Kernel, KernelRef, Module, Result, Value, error, error::quoted, graph::formula, shader,
};

/// What has been loaded, so that kernels and the instances of a subgraph share it.
#[derive(Default)]
pub(super) struct Loaded {
    modules: HashMap<(Origin, ShaderOptions), Module>,
    /// By their declaration, their module and the bits of their overrides.
    kernels: HashMap<(*const document::Kernel, *const shader::Shader, Vec<u64>), Kernel>,
}

#[derive(PartialEq, Eq, Hash)]
enum Origin {
    Files(Vec<PathBuf>),
    Inline(*const document::Kernel),
}

#[derive(Clone)]
pub(super) struct DeclaredKernel {
    pub kernel: Kernel,
    /// Its overrides that follow sizes. Each launch gives them again, so that a resize changes them.
    pub following: Vec<(Name, Value)>,
}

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
    ) -> Result<DeclaredKernel> {
        let (mut values, mut following) = (Vec::new(), Vec::new());
        for (name, expression) in &declared.overrides {
            let now = self
                .file
                .graph
                .data()
                .evaluate_fixed(&scope.formula(expression)?);
            values.push(now.map_err(|cause| scope.fault(expression.at(), cause))?);
            let value = self.number(scope, expression)?;
            following.extend(matches!(value, Value::Parameter(_)).then(|| (name.clone(), value)));
        }
        let module = self.module(scope, name, declared)?;
        let bits = values.iter().map(|value| value.to_bits()).collect();
        let key = (
            std::ptr::from_ref(declared),
            Arc::as_ptr(module.shader()),
            bits,
        );
        if let Some(&kernel) = self.kernels.kernels.get(&key) {
            return Ok(DeclaredKernel { kernel, following });
        }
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
        self.kernels.kernels.insert(key, kernel);
        Ok(DeclaredKernel { kernel, following })
    }

    fn module(&mut self, scope: &Scope, name: &str, declared: &document::Kernel) -> Result<Module> {
        let origin = match &declared.shader {
            Shader::Files(files) => Origin::Files(
                files
                    .iter()
                    .map(|it| simplify(&scope.source.resolve(it)))
                    .collect(),
            ),
            Shader::Inline(_) => Origin::Inline(declared),
        };
        let key = (origin, self.shader_options(scope, declared)?);
        if let Some(module) = self.kernels.modules.get(&key) {
            return Ok(module.clone());
        }
        let shader = match &declared.shader {
            Shader::Files(files) => self.shader_from_files(scope, files, &key.1)?,
            Shader::Inline(source) => self.inline_shader(scope, name, source, &key.1)?,
        };
        let module = self.file.graph.add_module(shader);
        self.kernels.modules.insert(key, module.clone());
        Ok(module)
    }

    /// The kernel's own folders come first, and the caller's definitions win.
    fn shader_options(
        &mut self,
        scope: &Scope,
        declared: &document::Kernel,
    ) -> Result<ShaderOptions> {
        let mut options = self.replacements.shaders.clone();
        (options.include).splice(
            ..0,
            declared.include.iter().map(|it| scope.source.resolve(it)),
        );
        for (name, item) in &declared.defines {
            if !options.defines.contains_key(name.text.as_str())
                && !matches!(item.content, Content::Bool(false))
            {
                options
                    .defines
                    .insert(name.text.to_string(), self.defined_text(scope, item)?);
            }
        }
        Ok(options)
    }

    /// A string is WGSL, unless it names one of the file's numbers or a resource's size.
    fn defined_text(&mut self, scope: &Scope, item: &Item) -> Result<Option<String>> {
        let is_expression = |text: &str| {
            formula::names(text).any(|name| match scope.find(name) {
                Some(Symbol::View(_)) => text.contains('.'),
                found => found.is_some(),
            })
        };
        Ok(Some(match &item.content {
            Content::Bool(_) => return Ok(None),
            Content::Integer(number) => number.to_string(),
            Content::Float(number) => format!("{number:?}"),
            Content::Text(text) if is_expression(text) => {
                let written = Expression::Text(item.at, text.clone());
                let formula = scope.formula(&written)?;
                match (formula.is_float, self.pin(scope, &written, formula)?) {
                    (false, number) if number.abs() < i64::MAX as f64 => number.to_string(),
                    (_, number) => format!("{number:?}"),
                }
            }
            Content::Text(text) => text.to_string(),
            _ => {
                return Err(scope
                    .source
                    .text
                    .fault(item.expected("a number, a string, true or false")));
            }
        }))
    }

    fn shader_from_files(
        &mut self,
        scope: &Scope,
        files: &[Name],
        options: &ShaderOptions,
    ) -> Result<shader::Shader> {
        let parts = files.iter().map(|name| {
            (self.reader.shader(&scope.source.resolve(name)))
                .map_err(|error| scope.source.locate_path(name, error))
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let name = parts[parts.len() - 1].file.start().file.clone();
        shader::Shader::new(&name, compose(self.reader, &parts, options)?)
    }

    fn inline_shader(
        &mut self,
        scope: &Scope,
        kernel: &str,
        source: &Name,
        options: &ShaderOptions,
    ) -> Result<shader::Shader> {
        let (text, name) = (&scope.source.text, format!("kernels.{kernel}"));
        let start = text.start_of_string(source);
        let has_place = start.is_some() || text.is_structure;
        let file = SourceFile::new(
            &source.text,
            start.unwrap_or_else(|| Position::start_of(&name)),
        );
        let shader = compose(
            self.reader,
            &[Part {
                path: text.path.clone(),
                file,
            }],
            options,
        )
        .and_then(|source| shader::Shader::new(&name, source));
        shader.map_err(|error| match has_place {
            true => error,
            false => text.locate(source.at, error!(Shader, "{error}")),
        })
    }

    /// A struct of a kernel's module. That is loaded now if the kernel is yet to be declared.
    pub(super) fn struct_type(
        &mut self,
        scope: &Scope,
        [kernel, name]: &[Name; 2],
    ) -> Result<Type> {
        let shader = match scope.document.kernels.get(&kernel.text) {
            Some(declared) => self.module(scope, &kernel.text, declared)?.shader().clone(),
            None => scope
                .kernel(kernel)?
                .kernel
                .find(self.file.graph.data())?
                .shader
                .clone(),
        };
        let found = shader.module.structs().find(|it| it.0 == name.text);
        found.map(|it| it.1.clone()).ok_or_else(|| {
            let error = unknown_name("struct", &name.text, shader.module.structs().map(|it| it.0));
            scope.locate(name.at, error.context(&shader.name))
        })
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
    pub fn kernel(&self, name: &Name) -> Result<&DeclaredKernel> {
        self.chain()
            .find_map(|scope| scope.kernels.get(name.text.as_str()))
            .ok_or_else(|| {
                self.fault(
                    name.at,
                    unknown_name(
                        "kernel",
                        &name.text,
                        self.chain()
                            .flat_map(|scope| scope.document.kernels.keys().map(|it| it.as_str())),
                    ),
                )
            })
    }
}
