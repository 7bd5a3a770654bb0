//! Checks a function by itself, with stand-ins for its arguments.

use super::{
    AddressSpace, Lowerer,
    calls::{Frame, Signature},
    findings::Root,
    item::{Item, Term},
};
use crate::{
    Result, Type, VariableDef,
    diagnostic::{bail, ensure},
    syntax::{Declaration, Function},
};

impl<'a> Lowerer<'a> {
    pub(super) fn signature(&mut self, function: &Function) -> Result<Signature> {
        let parameters = function.parameters.iter().map(|parameter| {
            let item = self.any_type(&parameter.ty)?;
            if let Item::Type(ty) = &item {
                let fits =
                    ty.is_constructible() || matches!(ty, Type::Texture(_) | Type::Sampler { .. });
                ensure!(fits, self.b.span, "{ty} can only be passed by a pointer");
            }
            Ok(item)
        });
        let parameters = parameters.collect::<Result<_>>()?;
        let result = function
            .result
            .as_ref()
            .map(|code| self.evaluate_type(code));
        let result = result.transpose()?;
        if let Some(ty) = result.as_ref().filter(|ty| !ty.is_constructible()) {
            bail!(self.b.span, "a function cannot return {ty}");
        }
        Ok(Signature { parameters, result })
    }

    pub(super) fn check_body(
        &mut self,
        declaration: &Declaration,
        function: &Function,
        signature: &'a Signature,
    ) -> Result<()> {
        if declaration.attributes.get("compute").is_some() {
            let span = declaration.name.span;
            let is_void = signature.result.is_none();
            ensure!(is_void, span, "a compute entry point returns no value");
            self.workgroup_size(declaration)?;
            let arguments = self.built_in_values(function, signature)?;
            return self.run(Frame::new(function, arguments, None));
        }
        let named = function.parameters.iter().zip(&signature.parameters);
        let arguments = named.enumerate().map(|(at, (field, declared))| {
            let (ty, space) = match declared {
                Item::PointerType(pointer) => (pointer.ty.clone(), pointer.space),
                Item::Type(ty) if !ty.is_constructible() => (ty.clone(), AddressSpace::Handle),
                other => {
                    let ty = self.as_type(other.clone())?;
                    return Ok(Term::from(self.unknown(ty)).into());
                }
            };
            let name = &self.module.syntax[field.name.symbol];
            let variable = self
                .b
                .variable(VariableDef::new(name, space.in_kernel(), ty));
            self.set_root(variable, Root::Parameter(at));
            Ok(match self.reference_to(variable, space) {
                Item::Reference(reference) => Item::Pointer(reference),
                handle => handle,
            })
        });
        let arguments = arguments.collect::<Result<_>>()?;
        self.run(Frame::new(function, arguments, signature.result.as_ref()))
    }
}
