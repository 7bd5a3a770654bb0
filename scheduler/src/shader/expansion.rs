//! A few declarations that each name the last can stand for a type or a function of any depth and size. Our layouts
//! and the drivers write those out in full, so there are limits on what they come to.

use naga::{Function, Module, Span, Statement, TypeInner};

use super::location;
use crate::analysis::walk::for_each_statement;
use crate::{Result, ensure, error};

/// A type or a function with all that it names written out.
#[derive(Clone, Copy)]
struct Expansion {
    depth: u64,
    size: u64,
}

/// An array's element counts once. WGSL promises a depth of 15, and 1,023 members in a struct.
const TYPE: Expansion = Expansion {
    depth: 64,
    size: 1 << 16,
};
/// In calls and in expressions.
const FUNCTION: Expansion = Expansion {
    depth: 256,
    size: 1 << 24,
};

impl Expansion {
    fn of(size: usize, parts: impl IntoIterator<Item = Self>) -> Self {
        let size = size as u64;
        parts
            .into_iter()
            .fold(Self { depth: 1, size }, |whole, part| Self {
                depth: whole.depth.max(part.depth + 1),
                size: whole.size + part.size,
            })
    }

    fn fits(self, limit: Self) -> bool {
        self.depth <= limit.depth && self.size <= limit.size
    }
}

/// naga's arenas hold each type and function after those that it names, so one pass over each is enough.
pub(super) fn check(name: &str, source: &str, module: &Module) -> Result<()> {
    let refuse = |span: Span, rule: String| {
        // naga gives an array type no span.
        ensure!(span.is_defined(), Shader, "{name}: {rule}");
        let at = location(name, span.location(source));
        Err(error!(Shader, "{at}: {rule}").at(at))
    };
    let mut types: Vec<Expansion> = Vec::with_capacity(module.types.len());
    for (handle, ty) in module.types.iter() {
        let expansion = match &ty.inner {
            TypeInner::Array { base, .. } => Expansion::of(0, [types[base.index()]]),
            TypeInner::Struct { members, .. } => {
                Expansion::of(0, members.iter().map(|member| types[member.ty.index()]))
            }
            _ => Expansion::of(1, []),
        };
        if !expansion.fits(TYPE) {
            let Expansion { depth, size } = TYPE;
            let rule = format!("a type can nest {depth} deep, with {size} members in all");
            return refuse(module.types.get_span(handle), rule);
        }
        types.push(expansion);
    }

    let mut functions: Vec<Expansion> = Vec::with_capacity(module.functions.len());
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    for function in module.functions.iter().map(|it| it.1).chain(entries) {
        let expansion = inlined(function, &functions);
        if !expansion.fits(FUNCTION) {
            let Expansion { depth, size } = FUNCTION;
            let rule = format!(
                "calls can nest {depth} deep, and inline to {size} expressions; those of `{}` go further",
                function.name.as_deref().unwrap_or_default()
            );
            let body = function.body.span_iter().map(|(_, &span)| span);
            return refuse(Span::total_span(body), rule);
        }
        functions.push(expansion);
    }
    Ok(())
}

fn inlined(function: &Function, earlier: &[Expansion]) -> Expansion {
    let mut called = Vec::new();
    for_each_statement(&function.body, &mut |statement| {
        if let Statement::Call { function, .. } = statement {
            called.extend(earlier.get(function.index()).copied());
        }
    });
    Expansion::of(function.expressions.len() + 1, called)
}
