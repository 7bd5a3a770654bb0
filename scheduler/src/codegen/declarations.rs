//! Types, constants and functions at module scope, each declared once whichever module it is from.
//!
//! A name from the user's code always gets a suffix such as `_f3`, and ours never do, so no two
//! names clash and none hides a built-in.

use foldhash::HashMap;
use naga::common::wgsl::{TypeContext, address_space_str};
use naga::{ArraySize, Expression, Handle, Literal, Module, Scalar, StructMember, Type, TypeInner};

use super::{Element, Like};

#[derive(Default)]
pub(super) struct Declarations {
    pub text: String,
    pub uses_f16: bool,
    pub for_opengl: bool,
    names: HashMap<(&'static str, String), String>,
    variables: usize,
}

impl Declarations {
    /// Declares `keyword name rest`, unless the same has been under some name. Returns the name.
    pub fn intern(&mut self, keyword: &'static str, hint: Option<&str>, rest: String) -> String {
        let count = self.names.len();
        let entry = self
            .names
            .entry((keyword, rest))
            .or_insert_with_key(|(_, rest)| {
                let name = format!("{}_{}{count}", hint.unwrap_or("unnamed"), &keyword[..1]);
                self.text.extend([keyword, " ", &name, rest, "\n"]);
                name
            });
        entry.clone()
    }

    /// Declares a new private or workgroup variable. Returns its name.
    pub fn variable(&mut self, like: Like<'_>) -> String {
        let module = like.entry.module;
        let global = &module.global_variables[like.global];
        let name = format!(
            "{}_g{}",
            global.name.as_deref().unwrap_or("unnamed"),
            self.variables
        );
        self.variables += 1;
        let (space, ty) = (
            address_space_str(global.space).0.unwrap_or("private"),
            self.type_of(like),
        );
        self.text += &format!("var<{space}> {name}: {ty};\n\n");
        name
    }

    pub fn type_of(&mut self, like: Like<'_>) -> String {
        self.type_name(
            like.entry.module,
            like.entry.module.global_variables[like.global].ty,
        )
    }

    pub fn element_name(&mut self, element: Element<'_>) -> String {
        let module = element.like.entry.module;
        let TypeInner::Array { base, .. } =
            module.types[module.global_variables[element.like.global].ty].inner
        else {
            unreachable!("only arrays have elements");
        };
        if element.as_bits {
            self.with_scalar(module, &module.types[base].inner, Scalar::U32)
        } else {
            self.type_name(module, base)
        }
    }

    /// The name of a scalar, vector or matrix type with another scalar type in it.
    pub fn with_scalar(&mut self, module: &Module, ty: &TypeInner, scalar: Scalar) -> String {
        let ty = match *ty {
            TypeInner::Vector { size, .. } => TypeInner::Vector { size, scalar },
            TypeInner::Matrix { columns, rows, .. } => TypeInner::Matrix {
                columns,
                rows,
                scalar,
            },
            _ => TypeInner::Scalar(scalar),
        };
        self.inner_name(module, &ty)
    }

    pub fn type_name(&mut self, module: &Module, ty: Handle<Type>) -> String {
        let Type { name, inner } = &module.types[ty];
        match inner {
            TypeInner::Struct { members, span } => {
                let body = self.struct_body(module, members, *span);
                self.intern(
                    "struct",
                    name.as_deref().map(|name| name.trim_start_matches("__")),
                    body,
                )
            }
            _ => self.inner_name(module, inner),
        }
    }

    pub fn inner_name(&mut self, module: &Module, ty: &TypeInner) -> String {
        self.uses_f16 |= ty.scalar() == Some(Scalar::F16);
        match *ty {
            TypeInner::Array {
                base,
                size: ArraySize::Constant(len),
                ..
            } => format!("array<{}, {len}>", self.type_name(module, base)),
            TypeInner::Array { base, .. } => format!("array<{}>", self.type_name(module, base)),
            TypeInner::Pointer { base, space } => {
                format!(
                    "ptr<{}, {}>",
                    address_space_str(space).0.unwrap_or("function"),
                    self.type_name(module, base)
                )
            }
            _ => {
                let mut name = String::new();
                module
                    .to_ctx()
                    .write_type_inner(ty, &mut name)
                    .expect("a string takes any text");
                name
            }
        }
    }

    /// Each member gets the size that puts the next where it was.
    fn struct_body(&mut self, module: &Module, members: &[StructMember], span: u32) -> String {
        let ends = members
            .iter()
            .skip(1)
            .map(|member| member.offset)
            .chain([span]);
        let mut body = String::from(" {\n");
        for (member, end) in members.iter().zip(ends) {
            let inner = &module.types[member.ty].inner;
            let size = end - member.offset;
            let padded =
                !inner.is_dynamically_sized(&module.types) && inner.size(module.to_ctx()) < size;
            let attribute = if padded {
                format!("@size({size}) ")
            } else {
                String::new()
            };
            let name = member.name.as_deref().unwrap_or("unnamed");
            body += &format!(
                "    {attribute}{name}: {},\n",
                self.type_name(module, member.ty)
            );
        }
        body + "}\n"
    }

    pub fn literal(&mut self, literal: Literal) -> String {
        self.uses_f16 |= matches!(literal, Literal::F16(_));
        let text = match literal {
            Literal::Bool(value) => value.to_string(),
            Literal::U32(value) => format!("{value}u"),
            Literal::I32(i32::MIN) => format!("i32({})", i32::MIN),
            Literal::I32(value) => format!("{value}i"),
            // Read back through `f64`, the shortest `f32` digits could round twice.
            Literal::F32(value)
                if format!("{value:?}")
                    .parse::<f64>()
                    .is_ok_and(|read| read as f32 == value) =>
            {
                format!("{value:?}f")
            }
            Literal::F32(value) => format!("{:?}f", f64::from(value)),
            Literal::F16(value) => format!("{:?}h", value.to_f64()),
            Literal::U16(value) => format!("u16({value})"),
            Literal::I16(value) => format!("i16({value})"),
            Literal::U64(value) => format!("{value}lu"),
            Literal::I64(value) | Literal::AbstractInt(value) => format!("{value}li"),
            Literal::F64(value) | Literal::AbstractFloat(value) => format!("{value:?}lf"),
        };
        if text.starts_with('-') {
            format!("({text})")
        } else {
            text
        }
    }

    /// One of a module's constant expressions, which naga has folded down to constructors.
    pub fn constant(&mut self, module: &Module, handle: Handle<Expression>) -> String {
        match module.global_expressions[handle] {
            Expression::Literal(literal) => self.literal(literal),
            Expression::Constant(constant) => self.named_constant(module, constant),
            Expression::ZeroValue(ty) => format!("{}()", self.type_name(module, ty)),
            Expression::Splat { size, value } => {
                format!("vec{}({})", size as u8, self.constant(module, value))
            }
            Expression::Compose { ty, ref components } => {
                let parts: Vec<_> = components
                    .iter()
                    .map(|&part| self.constant(module, part))
                    .collect();
                format!("{}({})", self.type_name(module, ty), parts.join(", "))
            }
            // No WGSL, so the kernel is refused and its nodes run as written.
            _ => "?".to_owned(),
        }
    }

    pub fn named_constant(&mut self, module: &Module, constant: Handle<naga::Constant>) -> String {
        let constant = &module.constants[constant];
        let value = self.constant(module, constant.init);
        self.intern("const", constant.name.as_deref(), format!(" = {value};\n"))
    }
}

/// Text that is equal for two types, of any modules, exactly if the generated code takes them as one.
pub(crate) fn type_signature(module: &Module, ty: Handle<Type>) -> String {
    let mut declarations = Declarations::default();
    let name = declarations.type_name(module, ty);
    declarations.text + &name
}
