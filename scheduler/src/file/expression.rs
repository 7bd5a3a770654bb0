//! The arithmetic that lets a length, a thread count or a value follow an input's size.
//!
//! Every number is an `f64`, which holds all the integers that a size can be.

use super::limits::NESTING;
use crate::error::unknown_name;

type Outcome<T = f64> = Result<T, String>;

/// A name in an expression: `radius`, `x.len` or `x.shape[1]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reference<'a> {
    pub name: &'a str,
    pub property: Option<&'a str>,
    pub axis: Option<usize>,
}

/// Evaluates `text`, asking `look_up` for each name in it.
pub(super) fn evaluate(text: &str, look_up: &dyn Fn(Reference) -> Outcome) -> Outcome {
    // Only what follows `..` can start so.
    if let Some(last) = text.strip_prefix('=') {
        return Err(format!(
            "a range leaves out its end; write `..{} + 1`",
            last.trim()
        ));
    }
    let mut parser = Parser {
        tokens: Tokens(text).peekable(),
        look_up,
        depth: 0,
    };
    let value = parser.binary(0)?;
    match parser.tokens.next() {
        None => Ok(value),
        token => Err(expected("an operator", token)),
    }
}

/// The names that `text` refers to.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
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

/// Splits `start..end`. Either side may be empty.
pub(super) fn split_range(text: &str) -> Option<(&str, &str)> {
    text.split_once("..")
        .map(|(start, end)| (start.trim(), end.trim()))
}

/// `value` as a whole number that is not negative.
pub(super) fn whole(value: f64) -> Outcome<u64> {
    if !(0.0..=(1u64 << 53) as f64).contains(&value) {
        Err(format!(
            "expected a whole number from 0 to 2^53, found {value:?}"
        ))
    } else if value.fract() != 0.0 {
        Err(format!(
            "expected a whole number, found {value}; round it with ceil() or floor()"
        ))
    } else {
        Ok(value as u64)
    }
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
        } else if in_name(first) {
            (
                Token::Name,
                text.find(|c| !in_name(c)).unwrap_or(text.len()),
            )
        } else if ["//", "<<", ">>"].iter().any(|pair| text.starts_with(pair)) {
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
    look_up: &'a dyn Fn(Reference) -> Outcome,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Reads operands joined by operators that bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Outcome {
        let mut left = self.operand()?;
        while let Some(&Token::Symbol(operator)) = self.tokens.peek() {
            let strength = match operator {
                "<<" | ">>" => 1,
                "+" | "-" => 2,
                "*" | "/" | "//" | "%" => 3,
                _ => 0,
            };
            if strength <= floor {
                break;
            }
            self.tokens.next();
            left = apply(operator, left, self.binary(strength)?)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Outcome {
        self.depth += 1;
        if self.depth > NESTING {
            return Err(format!("the expression is nested more than {NESTING} deep"));
        }
        let value = match self.tokens.next() {
            Some(Token::Number(digits)) => digits
                .replace('_', "")
                .parse()
                .map_err(|_| format!("`{digits}` is not a number"))?,
            Some(Token::Name("NaN")) => f64::NAN,
            Some(Token::Name("Infinity")) => f64::INFINITY,
            Some(Token::Name(name)) if self.take("(") => call(name, &self.arguments()?)?,
            Some(Token::Name(name)) => self.reference(name)?,
            Some(Token::Symbol("-")) => -self.operand()?,
            Some(Token::Symbol("(")) => self.until(")")?,
            token => return Err(expected("a number or a name", token)),
        };
        self.depth -= 1;
        Ok(value)
    }

    fn reference(&mut self, name: &'a str) -> Outcome {
        let mut reference = Reference {
            name,
            property: None,
            axis: None,
        };
        if self.take(".") {
            match self.tokens.next() {
                Some(Token::Name(property)) => reference.property = Some(property),
                token => return Err(expected("a property such as `len`", token)),
            }
            if self.take("[") {
                reference.axis =
                    Some(usize::try_from(whole(self.until("]")?)?).unwrap_or(usize::MAX));
            }
        }
        (self.look_up)(reference)
    }

    fn arguments(&mut self) -> Outcome<Vec<f64>> {
        let mut arguments = vec![self.binary(0)?];
        while self.take(",") {
            arguments.push(self.binary(0)?);
        }
        self.close(")").map(|()| arguments)
    }

    fn until(&mut self, closer: &'static str) -> Outcome {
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

fn apply(operator: &str, a: f64, b: f64) -> Outcome {
    Ok(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "<<" => a * power_of_two(b)?,
        ">>" => (a / power_of_two(b)?).floor(),
        _ if b == 0.0 => return Err("division by zero".into()),
        "/" => a / b,
        "//" => (a / b).floor(),
        _ => a - b * (a / b).floor(),
    })
}

fn power_of_two(exponent: f64) -> Outcome {
    Ok((whole(exponent)? as f64).exp2())
}

fn call(function: &str, arguments: &[f64]) -> Outcome {
    const FUNCTIONS: [&str; 9] = [
        "abs", "ceil", "floor", "log2", "max", "min", "pow", "round", "sqrt",
    ];
    let value = match (function, arguments) {
        ("abs", [x]) => x.abs(),
        ("ceil", [x]) => x.ceil(),
        ("floor", [x]) => x.floor(),
        ("log2", [x]) => x.log2(),
        ("round", [x]) => x.round(),
        ("sqrt", [x]) => x.sqrt(),
        ("pow", [x, y]) => x.powf(*y),
        ("max", _) => arguments.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        ("min", _) => arguments.iter().copied().fold(f64::INFINITY, f64::min),
        ("pow", _) => return Err("`pow` takes two arguments".into()),
        _ if FUNCTIONS.contains(&function) => {
            return Err(format!("`{function}` takes one argument"));
        }
        _ => return Err(unknown_name("function", function, FUNCTIONS).to_string()),
    };
    if value.is_nan() {
        Err(format!("`{function}` is not defined for {arguments:?}"))
    } else {
        Ok(value)
    }
}

fn expected(wanted: &str, found: Option<Token>) -> String {
    match found {
        Some(Token::Number(text) | Token::Name(text) | Token::Symbol(text)) => {
            format!("expected {wanted}, found `{text}`")
        }
        None => format!("expected {wanted} at the end of the expression"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Outcome {
        evaluate(
            text,
            &|reference| match (reference.name, reference.property, reference.axis) {
                ("x" | "my données", Some("len"), None) => Ok(1000.0),
                ("x", Some("shape"), Some(1)) => Ok(25.0),
                _ => Err("no such name".into()),
            },
        )
    }

    #[test]
    fn follows_the_usual_precedence() {
        for (text, expected) in [
            ("1 + 2 * 3", 7.0),
            ("(1 + 2) * 3", 9.0),
            ("10 - 4 - 3", 3.0),
            ("7 / 2", 3.5),
            ("-7 // 2", -4.0),
            ("-7 % 4", 1.0),
            ("1 << 2 + 1", 8.0),
            ("427 >> 2", 106.0),
            ("1e-3*1_000", 1.0),
            ("ceil(x.len / 256)", 4.0),
            ("max(1, x.shape[1], 3)", 25.0),
            ("`my données`.len", 1000.0),
            ("-Infinity", f64::NEG_INFINITY),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn says_what_is_wrong() {
        for (text, expected) in [
            ("", "at the end"),
            ("1 2", "expected an operator, found `2`"),
            ("(1", "expected `)`"),
            ("1 // 0", "division by zero"),
            ("cell(1)", "did you mean `ceil`"),
            ("sqrt(-1)", "not defined"),
            ("1,5", "found `,`"),
            (&"(".repeat(100_000), "nested"),
            (&"-".repeat(100_000), "nested"),
        ] {
            let message = value(text).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn lists_names_but_not_functions_or_properties() {
        assert_eq!(
            names("max(a.len, b) * `c d`.shape[k]").collect::<Vec<_>>(),
            ["a", "b", "c d", "k"]
        );
    }
}
