//! Seeded random kernels that have exactly one right result.
//!
//! - Every loop has a counter that only its own header changes, and every index is in bounds.
//! - Every float is a whole number from -64 to 64, so that no rounding shows.
//! - An invocation writes only its own part of shared memory, and reads another's only between other barriers.
//! - Each atomic has one commutative operation, whose result is not used.

mod expressions;
mod module;
mod places;
mod statements;
mod syntax;
mod types;

use std::{fmt, ops::RangeInclusive};

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use self::{syntax::Expression, types::Type};
use crate::Program;

/// The kernel for a seed, with its inputs.
pub fn program(seed: u64) -> Program {
    let generator = Generator {
        rng: SmallRng::seed_from_u64(seed),
        source: String::new(),
        indent: 0,
        serial: 0,
        structs: Vec::new(),
        helpers: Vec::new(),
        names: Vec::new(),
        context: Context::default(),
        cost: 0,
    };
    generator.module()
}

struct Generator {
    rng: SmallRng,
    source: String,
    indent: usize,
    /// Counts the names that have been made.
    serial: u32,
    structs: Vec<Type>,
    helpers: Vec<Helper>,
    /// What is in scope.
    names: Vec<Name>,
    context: Context,
    /// The most statements that the present function runs, so far.
    cost: u32,
}

/// A value or a variable that code may use.
#[derive(Clone)]
struct Name {
    expression: Expression,
    ty: Type,
    access: Access,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    /// Stores, too. Helpers may name it, so a pointer to it would be an alias.
    Write,
    /// Stores, and pointers of this address space.
    Pointer(&'static str),
}

#[derive(Clone)]
struct Helper {
    name: String,
    /// The address space and the type of its first parameter, if that is a pointer.
    pointer: Option<(&'static str, Type)>,
    parameters: Vec<Type>,
    result: Option<Type>,
    cost: u32,
}

/// What the statements around the present one allow.
#[derive(Clone, Default)]
struct Context {
    may_break: bool,
    may_continue: bool,
    may_return: bool,
    /// Whether no invocation reads the workgroup's atomic before the next barrier.
    may_count: bool,
    /// The type that the function returns.
    result: Option<Type>,
    /// The most times that the present statement runs in one call.
    turns: u32,
}

impl Generator {
    fn number(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.rng.random_range(range)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.random_ratio(percent, 100)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).expect("a choice").clone()
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}_{}", self.serial)
    }

    /// Adds a line, indented by the braces at the ends of the lines before it.
    fn line(&mut self, text: impl fmt::Display) {
        let text = text.to_string();
        self.indent -= usize::from(text.starts_with('}'));
        self.source += &format!("{}{text}\n", "    ".repeat(self.indent));
        self.indent += usize::from(text.ends_with('{'));
    }

    fn bring(&mut self, text: impl fmt::Display, ty: Type, access: Access) {
        self.names.push(Name {
            expression: Expression::primary(text, false),
            ty,
            access,
        });
    }

    fn bring_known(&mut self, text: impl fmt::Display, ty: Type) {
        self.names.push(Name {
            expression: Expression::primary(text, true),
            ty,
            access: Access::Read,
        });
    }
}
