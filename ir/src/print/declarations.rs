//! Types and variables.

use super::{Printer, names};
use crate::{Length, Space, Span, Struct, Type, Variable};

impl Printer<'_> {
    /// A type's name. It has no `@size` or `@align`: a legal kernel's buffers need none, and elsewhere no layout shows.
    pub(super) fn ty(&mut self, ty: &Type) -> String {
        match ty {
            Type::Array(array) => match array.length {
                Length::Fixed(length) => format!("array<{}, {length}>", self.ty(&array.element)),
                _ => format!("array<{}>", self.ty(&array.element)),
            },
            Type::Struct(of) => match self.structs.get(ty) {
                Some(name) => name.clone(),
                None => {
                    let name = self.declare_struct(of);
                    self.structs.insert(ty.clone(), name.clone());
                    name
                }
            },
            _ => {
                self.scalars.extend(ty.scalar());
                ty.to_string()
            }
        }
    }

    fn declare_struct(&mut self, of: &Struct) -> String {
        let members = of.members.iter().enumerate().map(|(index, member)| {
            let name = names::member(&member.name, index);
            format!("{name}: {}", self.ty(&member.ty))
        });
        let members = members.collect::<Vec<_>>().join(", ");
        let name = self.names.like(&of.name);
        let text = format_args!("struct {name} {{ {members} }}");
        self.definitions.line(0, Span::default(), text);
        name
    }

    /// A variable's name. A workgroup variable is declared when it is first named.
    pub(super) fn variable(&mut self, variable: Variable) -> String {
        match &self.variables[variable.index()] {
            Some(name) => name.clone(),
            None => self.declare_global(variable, ""),
        }
    }

    pub(super) fn name_variable(&mut self, variable: Variable) -> String {
        let name = self.names.like(&self.kernel[variable].name);
        self.variables[variable.index()].insert(name).clone()
    }

    pub(super) fn declare_global(&mut self, variable: Variable, binding: &str) -> String {
        let def = &self.kernel[variable];
        let space = match def.space {
            Space::Local => "<function>",
            Space::Workgroup => "<workgroup>",
            Space::Uniform => "<uniform>",
            Space::ReadOnly => "<storage, read>",
            Space::Writable => "<storage, read_write>",
            Space::Handle => "",
        };
        let (name, ty) = (self.name_variable(variable), self.ty(&def.ty));
        let attributes = def.attributes.trim_end();
        let gap = if attributes.is_empty() { "" } else { " " };
        let text = format_args!("{binding}{attributes}{gap}var{space} {name}: {ty};");
        self.globals.line(0, def.span, text);
        name
    }
}
