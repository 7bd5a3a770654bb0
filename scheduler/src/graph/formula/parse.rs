//! Reads a formula from text.

use super::{Formula, Operator, Outcome, Selector, whole};
use crate::error::unknown_name;

/// How deeply brackets and signs may nest.
const NESTING: usize = 32;

/// Says what a name stands for, with what follows it: `radius`, `x.len` or `x.shape[1]`.
type LookUp<'a> = &'a dyn Fn(&str, &[Selector]) -> Outcome<Formula>;

pub(crate) fn parse(text: &str, look_up: LookUp) -> Outcome<Formula> {
    // Only what follows `..` can start so.
    if let Some(last) = text.strip_prefix('=') {
        return Err(format!(
            "a range leaves out its end; write `..{} + 1`",
            last.trim()
        ));
    }
    let mut parser = Parser::new(text, look_up);
    let value = parser.binary(0)?;
    match parser.tokens.next() {
        None => Ok(value),
        token => Err(expected("an operator", token)),
    }
}

/// The name and its selectors, if that is all of `text`.
#[cfg(feature = "files")]
pub(crate) fn parse_reference<'a>(
    text: &'a str,
    look_up: LookUp<'a>,
) -> Option<(&'a str, Vec<Selector>)> {
    let mut parser = Parser::new(text, look_up);
    let Token::Name(name) = parser.tokens.next()? else {
        return None;
    };
    let path = parser.selectors().ok()?;
    parser.tokens.next().is_none().then_some((name, path))
}

/// The names that `text` refers to.
#[cfg(feature = "files")]
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    let mut previous = None;
    let mut tokens = Tokens(text).peekable();
    std::iter::from_fn(move || {
        loop {
            let token = tokens.next()?;
            let is_property = previous.replace(token) == Some(Token::Symbol("."));
            match token {
                Token::Name(name) if !is_property && tokens.peek() != Some(&Token::Symbol("(")) => {
                    return Some(name);
                }
                _ => {}
            }
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Number(&'a str),
    Name(&'a str),
    Symbol(&'a str),
}

struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let text = self.0.trim_start();
        let first = text.chars().next()?;
        if let Some((name, rest)) = text.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
            self.0 = rest;
            return Some(Token::Name(name));
        }
        let in_name = |c: char| c.is_alphanumeric() || c == '_';
        let (kind, len): (fn(&'a str) -> Token<'a>, _) = if first.is_ascii_digit() {
            (Token::Number, number_len(text))
        } else if in_name(first) || first == '@' {
            let rest = text[first.len_utf8()..].trim_start_matches(in_name);
            (Token::Name, text.len() - rest.len())
        } else if text.get(..2).and_then(Operator::infix).is_some() {
            (Token::Symbol, 2)
        } else {
            (Token::Symbol, first.len_utf8())
        };
        self.0 = &text[len..];
        Some(kind(&text[..len]))
    }
}

fn number_len(text: &str) -> usize {
    let mut after_exponent = false;
    let ends = |c: char| {
        let signs_exponent =
            std::mem::replace(&mut after_exponent, c == 'e' || c == 'E') && "+-".contains(c);
        !(c.is_ascii_alphanumeric() || c == '.' || c == '_' || signs_exponent)
    };
    text.find(ends).unwrap_or(text.len())
}

struct Parser<'a> {
    tokens: std::iter::Peekable<Tokens<'a>>,
    look_up: LookUp<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, look_up: LookUp<'a>) -> Self {
        Self {
            tokens: Tokens(text).peekable(),
            look_up,
            depth: 0,
        }
    }

    /// Reads operands joined by operators that bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Outcome<Formula> {
        let mut left = self.operand()?;
        while let Some(&Token::Symbol(symbol)) = self.tokens.peek()
            && let Some((operator, strength)) = Operator::infix(symbol)
            && strength > floor
        {
            self.tokens.next();
            left = Formula::apply(operator, [left, self.binary(strength)?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Outcome<Formula> {
        self.depth += 1;
        if self.depth > NESTING {
            return Err(format!("the expression is nested more than {NESTING} deep"));
        }
        let value = match self.tokens.next() {
            Some(Token::Number(digits)) => (digits.replace('_', "").parse::<f64>())
                .map_err(|_| format!("`{digits}` is not a number"))
                .map(|number| Formula::from(number).with_float(digits.contains('.')))?,
            Some(Token::Name("NaN")) => f64::NAN.into(),
            Some(Token::Name("Infinity")) => f64::INFINITY.into(),
            Some(Token::Name(name)) if self.take("(") => call(name, self.arguments()?)?,
            Some(Token::Name(name)) => (self.look_up)(name, &self.selectors()?)?,
            Some(Token::Symbol("-")) => Formula::apply(Operator::Negate, [self.operand()?]),
            Some(Token::Symbol("!")) => Formula::apply(Operator::Not, [self.operand()?]),
            Some(Token::Symbol("(")) => self.until(")")?,
            token => return Err(expected("a number or a name", token)),
        };
        self.depth -= 1;
        Ok(value)
    }

    fn selectors(&mut self) -> Outcome<Vec<Selector>> {
        let mut path = Vec::new();
        loop {
            if self.take(".") {
                match self.tokens.next() {
                    Some(Token::Name(name)) => path.push(Selector::Member(name.into())),
                    token => return Err(expected("a property such as `len`", token)),
                }
            } else if self.take("[") {
                let index = self.until("]")?.as_number();
                let index =
                    whole(index.ok_or("an index must be a constant that follows no size")?)?;
                path.push(Selector::Item(index.try_into().unwrap_or(usize::MAX)));
            } else {
                return Ok(path);
            }
        }
    }

    fn arguments(&mut self) -> Outcome<Vec<Formula>> {
        let mut arguments = vec![self.binary(0)?];
        while self.take(",") {
            arguments.push(self.binary(0)?);
        }
        self.close(")").map(|()| arguments)
    }

    fn until(&mut self, closer: &'static str) -> Outcome<Formula> {
        let value = self.binary(0)?;
        self.close(closer).map(|()| value)
    }

    fn close(&mut self, closer: &'static str) -> Outcome<()> {
        if self.take(closer) {
            Ok(())
        } else {
            Err(expected(&format!("`{closer}`"), self.tokens.next()))
        }
    }

    fn take(&mut self, symbol: &'static str) -> bool {
        self.tokens.next_if_eq(&Token::Symbol(symbol)).is_some()
    }
}

fn call(function: &str, arguments: Vec<Formula>) -> Outcome<Formula> {
    let known = Operator::FUNCTIONS.map(|(name, _)| name);
    let found = Operator::FUNCTIONS.iter().find(|it| it.0 == function);
    let &(_, operator) =
        found.ok_or_else(|| unknown_name("function", function, known).to_string())?;
    if matches!(operator, Operator::Min | Operator::Max) {
        let all = (arguments.into_iter()).reduce(|a, b| Formula::apply(operator, [a, b]));
        return Ok(all.expect("a call has an argument"));
    }
    if arguments.len() != operator.arity() {
        let wanted = ["one argument", "two arguments", "three arguments"][operator.arity() - 1];
        return Err(format!("`{function}` takes {wanted}"));
    }
    Ok(Formula::apply(operator, arguments))
}

fn expected(wanted: &str, found: Option<Token>) -> String {
    match found {
        Some(Token::Number(text) | Token::Name(text) | Token::Symbol(text)) => {
            format!("expected {wanted}, found `{text}`")
        }
        None => format!("expected {wanted} at the end of the expression"),
    }
}
