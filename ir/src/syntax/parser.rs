//! The parser's state, and the pieces that all parts of the grammar share: tokens, names, lists and attributes.

use foldhash::{HashMap, HashSet};

use super::{
    Attribute, Attributes, Code, Instruction, Name, Symbol, Syntax,
    lexer::{Token, TokenKind},
    statements::Enclosing,
};
use crate::{
    Diagnostic, Result, Span,
    diagnostic::{bail, ensure},
};

/// The most brackets and braces that are open at once. The parser recurses on nothing else.
const MOST_OPEN: u32 = 192;

/// The words that cannot be names.
pub const KEYWORDS: [&str; 27] = [
    "_",
    "alias",
    "break",
    "case",
    "const",
    "const_assert",
    "continue",
    "continuing",
    "default",
    "diagnostic",
    "discard",
    "else",
    "enable",
    "false",
    "fn",
    "for",
    "if",
    "let",
    "loop",
    "override",
    "requires",
    "return",
    "struct",
    "switch",
    "true",
    "var",
    "while",
];

/// Each attribute, with the fewest and most arguments that it takes, and what it can stand before.
const ATTRIBUTES: [(&str, usize, usize, &[&str]); 20] = [
    ("align", 1, 1, &["member"]),
    ("size", 1, 1, &["member"]),
    ("binding", 1, 1, &["var"]),
    ("group", 1, 1, &["var"]),
    ("coherent", 0, 0, &["var"]),
    ("volatile", 0, 0, &["var"]),
    // wgpu ignores an `@id` that is left on what was once an override.
    ("id", 1, 1, &["override", "const", "var"]),
    ("compute", 0, 0, &["fn"]),
    ("vertex", 0, 0, &["fn"]),
    ("fragment", 0, 0, &["fn"]),
    ("must_use", 0, 0, &["fn"]),
    ("workgroup_size", 1, 3, &["fn"]),
    ("early_depth_test", 0, 1, &["fn"]),
    ("diagnostic", 2, 2, &["fn", "statement"]),
    ("builtin", 1, 2, STAGE_VALUES),
    ("location", 1, 1, STAGE_VALUES),
    ("blend_src", 1, 1, STAGE_VALUES),
    ("interpolate", 1, 2, STAGE_VALUES),
    ("invariant", 0, 0, STAGE_VALUES),
    ("per_primitive", 0, 0, STAGE_VALUES),
];
const STAGE_VALUES: &[&str] = &["member", "parameter", "result"];

pub(super) struct Parser<'a> {
    source: &'a str,
    tokens: Vec<Token>,
    at: usize,
    open: u32,
    pub syntax: Syntax,
    /// The names that are not local in the declaration that is being read.
    pub mentions: Vec<Name>,
    pub scopes: Scopes,
    pub enclosing: Vec<Enclosing>,
    /// The `return` statements in the function that is being read.
    pub returns: u32,
}

/// The local names that are in scope.
#[derive(Default)]
pub(super) struct Scopes {
    /// How many the function has declared, which is the number of the next.
    pub count: u32,
    /// The number of the first that the innermost scope declares.
    first: u32,
    visible: HashMap<u32, u32>,
    /// The numbers of those that `const` declares.
    pub constants: HashSet<u32>,
    /// Each declaration's symbol, and the number of the name that it hides.
    hidden: Vec<(Symbol, Option<u32>)>,
}

impl Scopes {
    pub fn find(&self, symbol: Symbol) -> Option<u32> {
        self.visible.get(&symbol.0).copied()
    }
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str, tokens: Vec<Token>) -> Self {
        Self {
            source,
            tokens,
            at: 0,
            open: 0,
            syntax: Syntax::default(),
            mentions: Vec::new(),
            scopes: Scopes::default(),
            enclosing: Vec::new(),
            returns: 0,
        }
    }

    pub fn kind(&self) -> TokenKind {
        self.tokens[self.at].kind
    }

    /// The next token's span.
    pub fn here(&self) -> Span {
        self.tokens[self.at].span
    }

    /// From `start` to the end of the last token that was taken.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at - 1].span)
    }

    /// The next token's text. The brackets of a template list have none, as they are not operators.
    pub fn peek(&self) -> &'a str {
        self.peek_past(0)
    }

    pub fn peek_past(&self, tokens: usize) -> &'a str {
        match self.tokens.get(self.at + tokens) {
            Some(Token {
                kind: TokenKind::Word | TokenKind::Number | TokenKind::Punctuation,
                span,
            }) => &self.source[span.range()],
            _ => "",
        }
    }

    pub fn advance(&mut self) -> Span {
        let span = self.here();
        self.at += usize::from(self.kind() != TokenKind::End);
        span
    }

    /// Takes only the first character of the next token, as the `-` of `a--b`.
    pub fn split(&mut self) -> Span {
        let span = &mut self.tokens[self.at].span;
        span.start += 1;
        Span {
            start: span.start - 1,
            end: span.start,
        }
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek() == text;
        self.at += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        match self.eat(text) {
            true => Ok(()),
            false => Err(self.unexpected(&format!("`{text}`"))),
        }
    }

    #[cold]
    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let found = match self.kind() {
            TokenKind::End => "the end of the source".to_owned(),
            _ => format!("`{:.80}`", &self.source[self.here().range()]),
        };
        Diagnostic::new(
            self.here(),
            format_args!("expected {wanted}, found {found}"),
        )
    }

    pub fn emit(&mut self, instruction: Instruction, span: Span) {
        self.syntax.code.push((instruction, span));
    }

    /// The code that `read` adds.
    pub fn code(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<Code> {
        let start = self.syntax.code.len();
        read(self)?;
        Ok(start..self.syntax.code.len())
    }

    pub fn is_at_name(&self) -> bool {
        self.kind() == TokenKind::Word && !KEYWORDS.contains(&self.peek())
    }

    pub fn name(&mut self) -> Result<Name> {
        match self.is_at_name() {
            true => Ok(self.word()),
            false => Err(self.unexpected("a name")),
        }
    }

    /// Takes the next token as a name, even if it is a keyword.
    pub fn word(&mut self) -> Name {
        let (text, symbols) = (self.peek(), &mut self.syntax.symbols);
        let index = symbols
            .get_index_of(text)
            .unwrap_or_else(|| symbols.insert_full(text.into()).0);
        Name {
            symbol: Symbol(index as u32),
            span: self.advance(),
        }
    }

    /// A name that a declaration introduces.
    pub fn new_name(&mut self) -> Result<Name> {
        let is_reserved = self.peek().starts_with("__");
        ensure!(!is_reserved, self.here(), "a name cannot start with `__`");
        self.name()
    }

    /// Brings a local name into scope, and returns its number.
    pub fn declare(&mut self, name: Name) -> Result<u32> {
        let scopes = &mut self.scopes;
        let hidden = scopes.visible.insert(name.symbol.0, scopes.count);
        let (is_new, text) = (hidden < Some(scopes.first), &self.syntax[name.symbol]);
        ensure!(is_new, name.span, "`{text}` is already declared here");
        scopes.hidden.push((name.symbol, hidden));
        scopes.count += 1;
        Ok(scopes.count - 1)
    }

    pub fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (first, known) = (self.scopes.first, self.scopes.hidden.len());
        self.scopes.first = self.scopes.count;
        let result = read(self);
        let scopes = &mut self.scopes;
        for (symbol, hidden) in scopes.hidden.drain(known..).rev() {
            match hidden {
                Some(number) => scopes.visible.insert(symbol.0, number),
                None => scopes.visible.remove(&symbol.0),
            };
        }
        scopes.first = first;
        result
    }

    /// Reads what is between two brackets. The empty text stands for those of a template list.
    pub fn within<T>(
        &mut self,
        [open, close]: [&str; 2],
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.open_bracket(open)?;
        let result = read(self)?;
        self.open -= 1;
        if close.is_empty() && self.kind() != TokenKind::TemplateEnd {
            return Err(self.unexpected("`>`"));
        }
        self.expect(close).map(|()| result)
    }

    fn open_bracket(&mut self, open: &str) -> Result<()> {
        self.open += 1;
        let fits = self.open <= MOST_OPEN;
        ensure!(
            fits,
            self.here(),
            "brackets are nested more than {MOST_OPEN} deep"
        );
        self.expect(open)
    }

    /// Reads items that commas part, and one may follow, between two brackets.
    pub fn list<T>(
        &mut self,
        brackets: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.within(brackets, |parser| {
            let mut items = Vec::new();
            while parser.peek() != brackets[1] {
                items.push(item(parser)?);
                if !parser.eat(",") {
                    break;
                }
            }
            Ok(items)
        })
    }

    /// Reads a template list, if one is next.
    pub fn template<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        match self.kind() {
            TokenKind::TemplateStart => self.list(["", ""], item),
            _ => Ok(Vec::new()),
        }
    }

    /// Reads attributes. What they stand before is `place`, or else is named by the keyword after them.
    pub fn attributes(&mut self, place: Option<&str>) -> Result<Attributes> {
        let mut all = Attributes::default();
        while self.peek() == "@" {
            let attribute = self.attribute()?;
            let (name, span) = (attribute.name, attribute.span);
            if name != "diagnostic" || all.get(name).is_none() {
                ensure!(all.get(name).is_none(), span, "`@{name}` is given twice");
                all.0.push(attribute);
            }
        }
        let place = place.unwrap_or(self.peek());
        for &Attribute { name, span, .. } in &all.0 {
            let fits = |row: &(_, _, _, &[&str])| row.0 == name && row.3.contains(&place);
            ensure!(
                ATTRIBUTES.iter().any(fits),
                span,
                "`@{name}` does not belong here"
            );
        }
        Ok(all)
    }

    fn attribute(&mut self) -> Result<Attribute> {
        let (start, text) = (self.advance(), self.peek());
        let Some(&(name, fewest, most, _)) = ATTRIBUTES.iter().find(|row| row.0 == text) else {
            return Err(self.unexpected("an attribute that kernelgraph knows"));
        };
        self.advance();
        let (arguments, words) = match name {
            _ if self.peek() != "(" => Default::default(),
            "builtin" | "interpolate" | "diagnostic" | "early_depth_test" => {
                (Vec::new(), self.words()?)
            }
            _ => {
                let argument = |parser: &mut Self| parser.code(Self::value);
                (self.list(["(", ")"], argument)?, Vec::new())
            }
        };
        let span = self.since(start);
        if !(fewest..=most).contains(&(arguments.len() + words.len())) {
            bail!(span, "`@{name}` has the wrong number of arguments");
        }
        Ok(Attribute {
            name,
            span,
            arguments,
            word: words.first().copied(),
        })
    }

    /// Reads words in parentheses. A diagnostic's name may have two parts.
    pub fn words(&mut self) -> Result<Vec<Name>> {
        self.list(["(", ")"], |parser| {
            let first = parser.name()?;
            match parser.eat(".") {
                true => parser.name(),
                false => Ok(first),
            }
        })
    }
}
