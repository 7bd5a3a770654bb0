//! Statements. No loop has a `continuing` block, which several of naga's writers get wrong.

use super::Printer;
use crate::{Barrier, Case, Label, Place, Scalar, Span, Statement, Type, Value};

impl Printer<'_> {
    pub(super) fn block(&mut self, block: &[Statement]) {
        self.indent += 1;
        block.iter().for_each(|statement| self.statement(statement));
        self.indent -= 1;
    }

    fn statement(&mut self, statement: &Statement) {
        let nowhere = Span::default();
        match *statement {
            Statement::Let(value) => self.compute(value),
            Statement::Declare(variable, value) => {
                let (value, name) = (self.value(value), self.name_variable(variable));
                let span = self.kernel[variable].span;
                self.line(span, format_args!("var {name} = {value};"));
            }
            Statement::Store(ref place, value, span) => self.store(place, value, span),
            Statement::Barrier(barrier, span) => {
                self.uses_subgroups |= barrier == Barrier::Subgroup;
                self.line(span, format_args!("{}();", barrier.name()));
            }
            Statement::If(condition, [ref accept, ref reject]) => {
                self.branch(condition, accept, reject);
            }
            Statement::Switch(selector, ref cases) => self.switch(selector, cases),
            Statement::Loop(label, ref body, span) => self.repeat(label, body, span),
            Statement::Block(label, ref body) => self.labelled(label, body),
            Statement::Exit(Label::KERNEL) => self.line(nowhere, "return;"),
            Statement::Exit(_) if self.target.is_some() => self.line(nowhere, "break;"),
            Statement::Exit(label) => {
                let label = self.label(label);
                self.line(nowhere, format_args!("break {label};"));
            }
        }
    }

    fn store(&mut self, place: &Place, value: Value, span: Span) {
        let value = self.value(value);
        let text = match self.kernel[place.variable].ty {
            Type::Texture(_) => format!("textureStore({}, {value});", self.texel(place)),
            _ if self.is_atomic(place) => format!("atomicStore(&{}, {value});", self.place(place)),
            _ => format!("{} = {value};", self.place(place)),
        };
        self.line(span, text);
    }

    fn branch(&mut self, condition: Value, accept: &[Statement], reject: &[Statement]) {
        let (span, condition) = (self.kernel[condition].span, self.value(condition));
        let (not, first, second) = match accept {
            [] => ("!", reject, accept),
            _ => ("", accept, reject),
        };
        self.line(span, format_args!("if {not}{condition} {{"));
        self.block(first);
        if !second.is_empty() {
            self.line(span, "} else {");
            self.block(second);
        }
        self.line(span, '}');
    }

    fn switch(&mut self, selector: Value, cases: &[Case]) {
        let def = &self.kernel[selector];
        let (scalar, selector) = (def.ty.scalar().unwrap_or(Scalar::U32), self.value(selector));
        self.line(def.span, format_args!("switch {selector} {{"));
        self.indent += 1;
        for case in cases {
            let values = case.values.iter().map(|&bits| self.scalar(scalar, bits));
            match values.collect::<Vec<_>>().join(", ").as_str() {
                "" => self.line(def.span, "default {"),
                values => self.line(def.span, format_args!("case {values} {{")),
            }
            self.block(&case.body);
            self.line(def.span, '}');
        }
        self.indent -= 1;
        self.line(def.span, '}');
    }

    fn repeat(&mut self, label: Label, body: &[Statement], span: Span) {
        if self.target.is_none() {
            let label = self.label(label);
            self.line(span, format_args!("{label}: loop {{"));
        } else {
            self.line(span, "loop {");
            // Browsers refuse a loop that shows no way out.
            if !body.iter().any(Statement::escapes) {
                self.line(span, "    if false { break; }");
            }
        }
        self.block(body);
        self.line(span, '}');
    }

    /// WGSL has no labels, but `break` leaves a `switch`.
    fn labelled(&mut self, label: Label, body: &[Statement]) {
        let nowhere = Span::default();
        let (open, close) = match (self.target, body) {
            (None, _) => (format!("{}: {{", self.label(label)), "}"),
            (_, [switch @ Statement::Switch(..)]) => return self.statement(switch),
            _ => ("switch 0u { default {".into(), "} }"),
        };
        self.line(nowhere, open);
        self.block(body);
        self.line(nowhere, close);
    }

    fn label(&mut self, label: Label) -> String {
        let next = self.labels.len() + 1;
        format!("'l{}", self.labels.entry(label).or_insert(next))
    }
}
