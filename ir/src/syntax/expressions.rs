//! Reads expressions and types.

use smallvec::SmallVec;

use super::{Instruction, lexer::TokenKind, literal, parser::Parser};
use crate::{Op, Result, Scalar, Span};

/// A binary operator, and how tightly it binds.
///
/// WGSL demands parentheses in mixtures such as `a & b | c`. wgpu reads those as C does, and so do we.
pub(super) fn binary_operator(text: &str) -> Option<(Op, u8)> {
    Some(match text {
        "||" => (Op::Or, 0),
        "&&" => (Op::And, 1),
        "|" => (Op::Or, 2),
        "^" => (Op::Xor, 3),
        "&" => (Op::And, 4),
        "==" => (Op::Equal, 5),
        "!=" => (Op::NotEqual, 5),
        "<" => (Op::Less, 6),
        "<=" => (Op::LessEqual, 6),
        ">" => (Op::Greater, 6),
        ">=" => (Op::GreaterEqual, 6),
        "<<" => (Op::ShiftLeft, 7),
        ">>" => (Op::ShiftRight, 7),
        "+" => (Op::Add, 8),
        "-" | "--" => (Op::Subtract, 8),
        "*" => (Op::Multiply, 9),
        "/" => (Op::Divide, 9),
        "%" => (Op::Remainder, 9),
        _ => return None,
    })
}

/// The operators that bind no more tightly than this may skip their right operand.
const SHORT_CIRCUIT: u8 = 1;

/// An operator that waits for its right operand: what it adds, how tightly it binds, and where its left one starts.
type Pending = (Instruction, u8, Span);

impl Parser<'_> {
    /// Reads an expression whose value is wanted, as opposed to a place or a type.
    pub fn value(&mut self) -> Result<()> {
        let start = self.here();
        self.expression()?;
        self.load(start);
        Ok(())
    }

    /// A later operand may call a function that changes a variable, so each is loaded as soon as it is read.
    fn load(&mut self, start: Span) {
        use Instruction::{Dereference, Global, Index, Local, Member};
        if let Some((Local(_) | Global(..) | Dereference | Index | Member(_), _)) =
            self.syntax.code.last()
        {
            self.emit(Instruction::Load, self.since(start));
        }
    }

    /// Reads an expression, which may stand for a place or a type.
    pub fn expression(&mut self) -> Result<()> {
        let mut pending = SmallVec::<[Pending; 4]>::new();
        loop {
            let mut start = self.here();
            self.unary()?;
            let next = binary_operator(self.peek());
            if next.is_some() || !pending.is_empty() {
                self.load(start);
            }
            while let Some(&(instruction, binding, left)) = pending.last()
                && next.is_none_or(|next| next.1 <= binding)
            {
                pending.pop();
                start = left;
                self.emit(instruction, self.since(start));
            }
            match next {
                Some((op, binding)) => pending.push((self.operator(op, binding), binding, start)),
                None => return Ok(()),
            }
        }
    }

    /// Takes a binary operator, and returns the instruction that follows its right operand.
    fn operator(&mut self, op: Op, binding: u8) -> Instruction {
        let span = match self.peek() {
            "--" => self.split(),
            _ => self.advance(),
        };
        if binding > SHORT_CIRCUIT {
            return Instruction::Binary(op);
        }
        self.emit(Instruction::ShortCircuit(op), span);
        Instruction::EndShortCircuit
    }

    /// Reads an operand, with its prefixes and suffixes.
    pub fn unary(&mut self) -> Result<()> {
        let prefixes = self.prefixes();
        let mut start = self.here();
        self.primary()?;
        self.suffixes(start)?;
        for (instruction, span) in prefixes.into_iter().rev() {
            if !matches!(instruction, Instruction::AddressOf) {
                self.load(start);
            }
            start = span;
            self.emit(instruction, self.since(start));
        }
        Ok(())
    }

    fn prefixes(&mut self) -> Vec<(Instruction, Span)> {
        let mut prefixes = Vec::new();
        loop {
            let instruction = match self.peek() {
                "-" | "--" => Instruction::Unary(Op::Negate),
                "!" => Instruction::Unary(Op::Not),
                "~" => Instruction::Unary(Op::Complement),
                "*" => Instruction::Dereference,
                "&" => Instruction::AddressOf,
                _ => return prefixes,
            };
            let span = match self.peek() {
                "--" => self.split(),
                _ => self.advance(),
            };
            prefixes.push((instruction, span));
        }
    }

    fn suffixes(&mut self, start: Span) -> Result<()> {
        loop {
            let instruction = if self.peek() == "[" {
                self.within(["[", "]"], Self::value)?;
                Instruction::Index
            } else if self.eat(".") {
                Instruction::Member(self.name()?.symbol)
            } else {
                return Ok(());
            };
            self.emit(instruction, self.since(start));
        }
    }

    fn primary(&mut self) -> Result<()> {
        if self.peek() == "(" {
            return self.within(["(", ")"], Self::expression);
        }
        if !self.is_at_name() {
            return self.literal();
        }
        let start = self.here();
        self.elaborated_name()?;
        if self.peek() == "(" {
            let call = Instruction::Call {
                arguments: self.list(["(", ")"], Self::value)?.len() as u32,
                is_statement: false,
            };
            self.emit(call, self.since(start));
        }
        Ok(())
    }

    fn literal(&mut self) -> Result<()> {
        let (scalar, bits) = match self.peek() {
            text @ ("true" | "false") => (Scalar::Bool, u64::from(text == "true")),
            text if self.kind() == TokenKind::Number => literal::number(text, self.here())?,
            _ => return Err(self.unexpected("an expression")),
        };
        let span = self.advance();
        self.emit(Instruction::Literal(scalar, bits), span);
        Ok(())
    }

    /// Reads a name with its template list. That is also how a type is written.
    pub fn elaborated_name(&mut self) -> Result<()> {
        let name = self.name()?;
        let instruction = match self.scopes.find(name.symbol) {
            Some(local) => {
                self.check_not_skipped(name, local)?;
                Instruction::Local(local)
            }
            None => {
                self.mentions.push(name);
                Instruction::Global(name.symbol, self.template(Self::expression)?.len() as u32)
            }
        };
        self.emit(instruction, self.since(name.span));
        Ok(())
    }
}
