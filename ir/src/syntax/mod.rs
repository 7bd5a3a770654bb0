//! WGSL's syntax, read into a list of declarations and the postfix code that they refer to.
//!
//! Code is flat, as WebAssembly's is. So lowering needs no recursion, however long an expression or a chain of calls
//! is. The parser resolves local names and checks control flow. It knows nothing of types.

mod declarations;
mod expressions;
mod lexer;
mod literal;
mod parser;
mod statements;

use std::ops::{Index, Range};

use indexmap::IndexSet;

pub(crate) use declarations::parse;
pub use parser::KEYWORDS;

use crate::{Op, Scalar, Span};

/// A module, as it is written.
#[derive(Debug, Default)]
pub(crate) struct Syntax {
    pub symbols: IndexSet<Box<str>, foldhash::fast::RandomState>,
    /// The extensions that its `enable` directives list.
    pub enabled: Vec<Name>,
    pub declarations: Vec<Declaration>,
    /// Each instruction, with the whole expression or statement that it completes.
    pub code: Vec<(Instruction, Span)>,
}

/// The place of an identifier in [`Syntax::symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Symbol(pub u32);

impl Index<Symbol> for Syntax {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.symbols[symbol.0 as usize]
    }
}

/// An identifier in the source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Name {
    pub symbol: Symbol,
    pub span: Span,
}

/// A range of [`Syntax::code`]: an expression, a type or a function's body.
pub(crate) type Code = Range<usize>;

/// A declaration at module scope.
#[derive(Debug)]
pub(crate) struct Declaration {
    /// An assertion has its keyword here.
    pub name: Name,
    pub attributes: Attributes,
    pub kind: Kind,
    /// Each mention of a name that is not local.
    pub mentions: Vec<Name>,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Alias(Code),
    Struct(Vec<Field>),
    Const(Initializer),
    Override(Initializer),
    /// The words in `var<…>`, and the rest.
    Variable(Vec<Name>, Initializer),
    Function(Function),
    Assertion(Code),
}

/// The `: type` and the `= value` after a declared name.
#[derive(Debug)]
pub(crate) struct Initializer {
    pub ty: Option<Code>,
    pub value: Option<Code>,
}

/// A struct's member or a function's parameter.
#[derive(Debug)]
pub(crate) struct Field {
    pub name: Name,
    pub attributes: Attributes,
    pub ty: Code,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub parameters: Vec<Field>,
    pub result: Option<Code>,
    pub body: Code,
    /// How many local names it declares. The parameters are the first.
    pub locals: u32,
    /// Whether it has a `return` that is not its last statement.
    pub returns_early: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Attributes(pub Vec<Attribute>);

#[derive(Debug)]
pub(crate) struct Attribute {
    pub name: &'static str,
    pub span: Span,
    pub arguments: Vec<Code>,
    /// The first argument of an attribute that takes words and not expressions, such as `@builtin`.
    pub word: Option<Name>,
}

impl Attributes {
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().find(|attribute| attribute.name == name)
    }
}

/// One step of postfix code. It takes its operands from a stack, and leaves its result there.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Instruction {
    Literal(Scalar, u64),
    /// The function's local name with this number.
    Local(u32),
    /// Any other name. It takes this many template arguments.
    Global(Symbol, u32),
    /// Turns a reference into the value that is there now.
    Load,
    /// Copies the top of the stack, for a compound assignment.
    Duplicate,
    AddressOf,
    Dereference,
    Index,
    Member(Symbol),
    Unary(Op),
    Binary(Op),
    /// Comes between the operands of `&&` or `||`, with [`Op::And`] or [`Op::Or`].
    ShortCircuit(Op),
    EndShortCircuit,
    /// Takes a callee and then its arguments.
    Call {
        arguments: u32,
        is_statement: bool,
    },

    /// Takes a type and a value, if the declaration has them.
    Declare {
        keyword: Keyword,
        name: Symbol,
        local: u32,
        has_type: bool,
        has_value: bool,
    },
    Assign,
    /// `++` or `--`, with [`Op::Add`] or [`Op::Subtract`].
    Increment(Op),
    /// `_ = value`
    Ignore,
    Assert,

    /// Starts `If (condition Then body Else)+ body EndIf`.
    If,
    Then,
    Else,
    EndIf,
    /// Takes the selector, and starts `Switch (values Case body EndCase)+ EndSwitch`.
    Switch,
    Case {
        values: u32,
        is_default: bool,
    },
    EndCase,
    EndSwitch,
    /// Starts `Loop body Continuing body EndLoop`.
    Loop,
    Continuing,
    EndLoop,
    /// Leaves the loop if the condition that it takes has this value.
    BreakIf(bool),
    Break,
    Continue,
    /// It takes a value if this is true.
    Return(bool),
    Discard,
}

/// What declares a local name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keyword {
    Let,
    Var,
    Const,
}
