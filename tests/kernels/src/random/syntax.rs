//! Spells expressions with no more parentheses than WGSL's grammar needs.

use std::fmt;

/// How loosely an expression's outermost operator binds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Primary,
    Unary,
    Product,
    Sum,
    Shift,
    Relation,
    /// A logical or bitwise operator, which chains only with itself.
    Chain(&'static str),
}

#[derive(Clone)]
pub struct Expression {
    text: String,
    level: Level,
    /// Whether it is a const-expression or an override-expression, in which a division by zero is an error.
    pub known: bool,
}

impl Expression {
    pub fn primary(text: impl fmt::Display, known: bool) -> Self {
        Self {
            text: text.to_string(),
            level: Level::Primary,
            known,
        }
    }

    pub fn literal(number: i64, suffix: &str) -> Self {
        let size = Self::primary(format!("{}{suffix}", number.abs()), true);
        if number < 0 { size.unary("-") } else { size }
    }

    /// A call of a built-in function or a constructor.
    pub fn call(name: impl fmt::Display, arguments: impl AsRef<[Self]>) -> Self {
        // In `f(a < b, c > d)`, the brackets would be read as a template list.
        let spell = |it: &Self| match it.text.contains(" < ") {
            true => it.within(Level::Shift),
            false => it.text.clone(),
        };
        let all: Vec<String> = arguments.as_ref().iter().map(spell).collect();
        let known = arguments.as_ref().iter().all(|it| it.known);
        Self::primary(format!("{name}({})", all.join(", ")), known)
    }

    fn within(&self, level: Level) -> String {
        match self.level > level {
            true => format!("({self})"),
            false => self.text.clone(),
        }
    }

    pub fn member(self, name: &str) -> Self {
        let text = format!("{}.{name}", self.within(Level::Primary));
        Self::primary(text, self.known)
    }

    pub fn index(self, index: &Self) -> Self {
        let text = format!("{}[{index}]", self.within(Level::Primary));
        Self::primary(text, self.known && index.known)
    }

    pub fn unary(self, op: &str) -> Self {
        let space = if self.text.starts_with(op) { " " } else { "" };
        Self {
            text: format!("{op}{space}{}", self.within(Level::Unary)),
            level: Level::Unary,
            ..self
        }
    }

    pub fn binary(self, op: &'static str, right: Self) -> Self {
        use Level::*;
        let (level, on_left, on_right) = match op {
            "*" | "/" | "%" => (Product, Product, Unary),
            "+" | "-" => (Sum, Sum, Product),
            "<<" | ">>" => (Shift, Unary, Unary),
            "&" | "|" | "^" => (Chain(op), Unary, Unary),
            "&&" | "||" => (Chain(op), Relation, Relation),
            // `a < b >> c` would be read as a template list too.
            "<" => (Relation, Shift, Sum),
            _ => (Relation, Shift, Shift),
        };
        let chains = self.level == Chain(op);
        let left = self.within(if chains { level } else { on_left });
        Self {
            text: format!("{left} {op} {}", right.within(on_right)),
            level,
            known: self.known && right.known,
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
