//! Reads statements, and checks where control can go.

use std::ops::Range;

use super::{Instruction, Keyword, Name, expressions::binary_operator, parser::Parser};
use crate::{
    Op, Result,
    diagnostic::{bail, ensure},
};

/// Something that a `break` or a `continue` within it refers to.
pub(super) enum Enclosing {
    /// A loop's body, with the number of the first local name after its first `continue`.
    Loop(Option<u32>),
    /// A `continuing` block, with the local names whose declarations a `continue` skips.
    Continuing(Range<u32>),
    Switch,
}

/// The ways in which a statement can end, other than by returning.
#[derive(Clone, Copy, Default)]
pub(super) struct Behavior {
    pub goes_on: bool,
    breaks: bool,
    continues: bool,
}

impl Behavior {
    const GOES_ON: Self = Self {
        goes_on: true,
        breaks: false,
        continues: false,
    };

    fn or(self, other: Self) -> Self {
        Self {
            goes_on: self.goes_on || other.goes_on,
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
        }
    }

    fn then(self, next: Self) -> Self {
        match self.goes_on {
            true => Self {
                goes_on: next.goes_on,
                ..self.or(next)
            },
            false => self,
        }
    }
}

const BRACES: [&str; 2] = ["{", "}"];

impl Parser<'_> {
    /// Reads statements in braces, in the scope that is open.
    pub fn braces(&mut self) -> Result<Behavior> {
        self.attributes(Some("statement"))?;
        self.within(BRACES, Self::statements)
    }

    fn block(&mut self) -> Result<Behavior> {
        self.scoped(Self::braces)
    }

    fn statements(&mut self) -> Result<Behavior> {
        let mut behavior = Behavior::GOES_ON;
        while !matches!(self.peek(), "}" | "continuing") && !self.is_at_break_if() {
            behavior = behavior.then(self.statement()?);
        }
        Ok(behavior)
    }

    fn is_at_break_if(&self) -> bool {
        self.peek() == "break"
            && self.peek_past(1) == "if"
            && matches!(self.enclosing.last(), Some(Enclosing::Continuing(_)))
    }

    fn statement(&mut self) -> Result<Behavior> {
        self.attributes(Some("statement"))?;
        match self.peek() {
            "{" => self.block(),
            "if" => self.branch(),
            "switch" => self.switch(),
            "loop" => self.scoped(Self::bare_loop),
            "for" | "while" => self.scoped(Self::tested_loop),
            _ => {
                let behavior = self.jump_or_simple()?;
                self.expect(";").map(|()| behavior)
            }
        }
    }

    fn jump_or_simple(&mut self) -> Result<Behavior> {
        let (start, mut behavior) = (self.here(), Behavior::default());
        let instruction = if self.eat("return") {
            let is_continuing = |it: &Enclosing| matches!(it, Enclosing::Continuing(_));
            let is_allowed = !self.enclosing.iter().any(is_continuing);
            ensure!(is_allowed, start, "a `continuing` block cannot return");
            let has_value = self.peek() != ";";
            has_value.then(|| self.value()).transpose()?;
            self.returns += 1;
            Instruction::Return(has_value)
        } else if self.eat("break") {
            match self.enclosing.last() {
                None => bail!(start, "`break` must be in a loop or a `switch`"),
                Some(Enclosing::Continuing(_)) => {
                    bail!(
                        start,
                        "only a last `break if` can leave a `continuing` block"
                    )
                }
                Some(_) => behavior.breaks = true,
            }
            Instruction::Break
        } else if self.eat("continue") {
            let mut around = self.enclosing.iter_mut().rev();
            match around.find(|it| !matches!(it, Enclosing::Switch)) {
                Some(Enclosing::Loop(first)) => first.get_or_insert(self.scopes.count),
                _ => bail!(start, "`continue` must be in the body of a loop"),
            };
            behavior.continues = true;
            Instruction::Continue
        } else if self.eat("discard") {
            // wgpu lets a function end in `discard` with no `return`.
            Instruction::Discard
        } else if self.eat("const_assert") {
            self.value()?;
            behavior.goes_on = true;
            Instruction::Assert
        } else {
            return self.simple(";").map(|()| Behavior::GOES_ON);
        };
        self.emit(instruction, self.since(start));
        Ok(behavior)
    }

    /// Reads a declaration, an assignment or a call, unless `end` is next.
    fn simple(&mut self, end: &str) -> Result<()> {
        match self.peek() {
            next if next == end => Ok(()),
            "let" => self.local(Keyword::Let),
            "var" => self.local(Keyword::Var),
            "const" => self.local(Keyword::Const),
            "_" => {
                let start = self.advance();
                self.expect("=")?;
                self.expression()?;
                self.emit(Instruction::Ignore, self.since(start));
                Ok(())
            }
            "(" | "*" | "&" => self.assignment_or_call(),
            _ if self.is_at_name() => self.assignment_or_call(),
            _ => Err(self.unexpected("a statement")),
        }
    }

    fn local(&mut self, keyword: Keyword) -> Result<()> {
        self.advance();
        for (at, word) in self.template(Self::name)?.into_iter().enumerate() {
            let fits = at == 0 && &self.syntax[word.symbol] == "function";
            ensure!(fits, word.span, "a local variable is `var<function>`");
        }
        let name = self.new_name()?;
        let initializer = self.initializer(keyword != Keyword::Var)?;
        let local = self.declare(name)?;
        if keyword == Keyword::Const {
            self.scopes.constants.insert(local);
        }
        let declare = Instruction::Declare {
            keyword,
            name: name.symbol,
            local,
            has_type: initializer.ty.is_some(),
            has_value: initializer.value.is_some(),
        };
        self.emit(declare, name.span);
        Ok(())
    }

    fn assignment_or_call(&mut self) -> Result<()> {
        let start = self.here();
        self.unary()?;
        let (target, text) = (self.since(start), self.peek());
        if let Some((Instruction::Call { is_statement, .. }, _)) = self.syntax.code.last_mut() {
            *is_statement = true;
            return Ok(());
        }
        if let Some(op) = [("++", Op::Add), ("--", Op::Subtract)]
            .into_iter()
            .find_map(|(spelling, op)| self.eat(spelling).then_some(op))
        {
            self.emit(Instruction::Increment(op), self.since(start));
            return Ok(());
        }
        let compound = text.strip_suffix('=').and_then(binary_operator);
        match compound.filter(|(op, _)| !op.is_comparison()) {
            Some((op, _)) => {
                self.advance();
                self.emit(Instruction::Duplicate, target);
                self.emit(Instruction::Load, target);
                self.value()?;
                self.emit(Instruction::Binary(op), self.since(start));
            }
            None => self.expect("=").and_then(|()| self.value())?,
        }
        self.emit(Instruction::Assign, self.since(start));
        Ok(())
    }

    fn branch(&mut self) -> Result<Behavior> {
        let (start, mut behavior) = (self.here(), Behavior::default());
        self.emit(Instruction::If, start);
        let mut has_else = true;
        while has_else && self.eat("if") {
            let condition = self.here();
            self.value()?;
            self.emit(Instruction::Then, self.since(condition));
            behavior = behavior.or(self.block()?);
            self.emit(Instruction::Else, start);
            has_else = self.eat("else");
        }
        let last = has_else.then(|| self.block()).transpose()?;
        self.emit(Instruction::EndIf, start);
        Ok(behavior.or(last.unwrap_or(Behavior::GOES_ON)))
    }

    fn switch(&mut self) -> Result<Behavior> {
        let start = self.advance();
        self.value()?;
        self.emit(Instruction::Switch, start);
        self.attributes(Some("statement"))?;
        self.enclosing.push(Enclosing::Switch);
        let (mut behavior, mut defaults) = (Behavior::default(), 0);
        self.within(BRACES, |parser| {
            while parser.peek() != "}" {
                defaults += parser.case_values()?;
                behavior = behavior.or(parser.block()?);
                parser.emit(Instruction::EndCase, start);
            }
            Ok(())
        })?;
        self.enclosing.pop();
        ensure!(defaults == 1, start, "a `switch` must have one `default`");
        self.emit(Instruction::EndSwitch, start);
        Ok(Behavior {
            goes_on: behavior.goes_on || behavior.breaks,
            breaks: false,
            ..behavior
        })
    }

    /// Reads the head of a case, and returns how often it says `default`.
    fn case_values(&mut self) -> Result<u32> {
        let (start, mut values, mut defaults) = (self.here(), 0, 0);
        if self.peek() != "default" && !self.eat("case") {
            return Err(self.unexpected("`case` or `default`"));
        }
        loop {
            match self.eat("default") {
                true => defaults += 1,
                false => self.value().map(|()| values += 1)?,
            }
            if !self.eat(",") || matches!(self.peek(), ":" | "{") {
                break;
            }
        }
        self.eat(":");
        let is_default = defaults > 0;
        self.emit(Instruction::Case { values, is_default }, start);
        Ok(defaults)
    }

    fn bare_loop(&mut self) -> Result<Behavior> {
        let start = self.advance();
        self.emit(Instruction::Loop, start);
        self.attributes(Some("statement"))?;
        self.enclosing.push(Enclosing::Loop(None));
        let goes_on = self.within(BRACES, |parser| {
            let body = parser.statements()?;
            parser.emit(Instruction::Continuing, start);
            let has_break_if = parser.eat("continuing") && parser.scoped(Self::continuing)?;
            Ok(body.breaks || (has_break_if && (body.goes_on || body.continues)))
        })?;
        self.enclosing.pop();
        self.emit(Instruction::EndLoop, start);
        Ok(Behavior {
            goes_on,
            ..Behavior::default()
        })
    }

    /// Reads a `continuing` block, and returns whether it ends in `break if`.
    fn continuing(&mut self) -> Result<bool> {
        let end = self.scopes.count;
        if let Some(Enclosing::Loop(first)) = self.enclosing.pop() {
            let skipped = first.unwrap_or(end)..end;
            self.enclosing.push(Enclosing::Continuing(skipped));
        }
        self.attributes(Some("statement"))?;
        self.within(BRACES, |parser| {
            parser.statements()?;
            let start = parser.here();
            if !(parser.eat("break") && parser.eat("if")) {
                return Ok(false);
            }
            parser.value()?;
            parser.emit(Instruction::BreakIf(true), parser.since(start));
            parser.expect(";").map(|()| true)
        })
    }

    pub fn check_not_skipped(&self, name: Name, local: u32) -> Result<()> {
        let skips =
            |it: &Enclosing| matches!(it, Enclosing::Continuing(all) if all.contains(&local));
        ensure!(
            !self.enclosing.iter().any(skips) || self.scopes.constants.contains(&local),
            name.span,
            "a `continue` skips the declaration of `{}`, so `continuing` cannot use it",
            &self.syntax[name.symbol]
        );
        Ok(())
    }

    /// Reads a `for` or a `while`.
    fn tested_loop(&mut self) -> Result<Behavior> {
        let (is_for, start) = (self.peek() == "for", self.advance());
        let (has_test, update) = match is_for {
            true => self.within(["(", ")"], |parser| {
                parser.simple(";")?;
                parser.expect(";")?;
                parser.emit(Instruction::Loop, start);
                let has_test = parser.peek() != ";";
                has_test.then(|| parser.loop_test()).transpose()?;
                parser.expect(";")?;
                if matches!(parser.peek(), "let" | "var" | "const") {
                    return Err(parser.unexpected("an assignment or a call"));
                }
                let update = parser.code(|parser| parser.simple(")"))?;
                Ok((has_test, parser.syntax.code.split_off(update.start)))
            })?,
            false => {
                self.emit(Instruction::Loop, start);
                self.loop_test().map(|()| (true, Vec::new()))?
            }
        };
        self.enclosing.push(Enclosing::Loop(None));
        let body = self.block()?;
        self.enclosing.pop();
        self.emit(Instruction::Continuing, start);
        self.syntax.code.extend(update);
        self.emit(Instruction::EndLoop, start);
        Ok(Behavior {
            goes_on: has_test || body.breaks,
            ..Behavior::default()
        })
    }

    fn loop_test(&mut self) -> Result<()> {
        let start = self.here();
        self.value()?;
        self.emit(Instruction::BreakIf(false), self.since(start));
        Ok(())
    }
}
