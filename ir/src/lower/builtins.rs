//! Built-in functions, other than those on pointers and textures. Several are written in terms of others.

use super::{
    Lowerer,
    item::{Item, Stage, Term, latest},
};
use crate::{
    AtomicOp, Barrier, Expression, Feature, Op, Operands, Result, Scalar, Span, SubgroupOp, Type,
    diagnostic::{bail, ensure},
    op::Domain,
};

impl Lowerer<'_> {
    /// Calls a built-in function, and returns its result if it has one.
    pub(super) fn built_in(
        &mut self,
        name: &str,
        arguments: Vec<(Item, Span)>,
    ) -> Result<Option<Term>> {
        if let Some(barrier) = Barrier::ALL.into_iter().find(|it| it.name() == name) {
            let span = self.b.span;
            ensure!(arguments.is_empty(), span, "`{name}` takes no arguments");
            if barrier == Barrier::Subgroup {
                self.need(Feature::Subgroups);
                self.need(Feature::SubgroupBarrier);
            }
            self.b.barrier(barrier);
            return Ok(None);
        }
        let takes_pointer = matches!(
            name,
            "arrayLength" | "workgroupUniformLoad" | "atomicLoad" | "atomicStore"
        );
        if takes_pointer || AtomicOp::named(name).is_some() {
            return Ok(self.pointer_function(name, arguments)?.map(Term::from));
        }
        if super::textures::is_function(name) {
            return Ok(self.texture_function(name, arguments)?.map(Term::from));
        }
        let is_derivative = ["dpdx", "dpdy", "fwidth"]
            .iter()
            .any(|it| matches!(name.strip_prefix(it), Some("" | "Coarse" | "Fine")));
        let function = match (name, Op::named(name), SubgroupOp::named(name)) {
            (_, Some(op), _) => Function::Plain(op),
            (_, _, Some(op)) => Function::Subgroup(op),
            ("subgroupElect", ..) => Function::Elect,
            ("modf", ..) => Function::Modf,
            ("frexp", ..) => Function::Frexp,
            ("transpose", ..) => Function::Transpose,
            _ if is_derivative => Function::Derivative,
            _ => bail!(self.b.span, "{}", super::predeclared::misuse(name)),
        };
        let terms = self.all_terms(arguments)?;
        match self.value_function(name, function, terms.clone())? {
            None => Err(self.misfit(name, &terms)),
            result => Ok(result),
        }
    }

    /// It is `None` if the arguments do not fit.
    fn value_function(
        &mut self,
        name: &str,
        function: Function,
        mut terms: Vec<Term>,
    ) -> Result<Option<Term>> {
        match (function, &terms[..]) {
            (Function::Plain(op), _) => {
                if let (Op::Select | Op::Mix, [first, _, last]) = (op, &terms[..]) {
                    let width = self.ty(first).lanes().map_or(1, |lanes| lanes.1);
                    terms[2] = self.splat(last.clone(), width)?;
                }
                if matches!(
                    op,
                    Op::Pack2x16Float | Op::Unpack2x16Float | Op::QuantizeToF16
                ) {
                    self.need(Feature::PackedF16);
                }
                self.try_apply(op, terms)
            }
            // wgpu lets `subgroupBallot` go without its predicate.
            (Function::Subgroup(op @ SubgroupOp::Ballot), []) => {
                let always = self.literal(Scalar::Bool, 1)?;
                self.subgroup(op, vec![always])
            }
            (Function::Subgroup(op), _) => self.subgroup(op, terms),
            (Function::Elect, []) => {
                let [zero, one] = [0, 1].map(|it: u32| Term::Known(it.into(), Stage::Const));
                let before = self.subgroup(SubgroupOp::ExclusiveAdd, vec![one])?;
                self.try_apply(Op::Equal, before.into_iter().chain([zero]).collect())
            }
            (Function::Modf | Function::Frexp, [only]) => self.split_float(function, only),
            (Function::Transpose, [only]) => self.transpose(only),
            (Function::Derivative, [only]) => {
                self.for_fragments(name)?;
                let only = self.prefer(only.clone(), Scalar::F32)?;
                let ty = self.ty(&only).clone();
                let fits = ty.lanes().is_some_and(|lanes| lanes.0.is_float());
                Ok(fits.then(|| self.unknown(ty).into()))
            }
            _ => Ok(None),
        }
    }

    fn subgroup(&mut self, mut op: SubgroupOp, mut terms: Vec<Term>) -> Result<Option<Term>> {
        self.need(Feature::Subgroups);
        if let [_, id] = &mut terms[..] {
            if *self.ty(id) == Type::I32 {
                *id = self.operate(Op::Bitcast, std::slice::from_ref(id), Type::U32)?;
            }
            match op {
                SubgroupOp::QuadBroadcast => drop(self.constant_integer(id)?),
                // A shuffle gives the same result, and its id need not be constant.
                SubgroupOp::Broadcast if id.stage() > Stage::Const => op = SubgroupOp::Shuffle,
                _ => {}
            }
        }
        let signature = op.signature().expect("each has a signature");
        let Some(ty) = self.fit(signature, &mut terms, Stage::Runtime)? else {
            return Ok(None);
        };
        let values = terms.into_iter().map(|term| self.value(term));
        let values: Operands = values.collect::<Result<_>>()?;
        let result = self.b.emit(Expression::Subgroup(op, values), ty);
        Ok(Some(result.into()))
    }

    /// `modf` and `frexp`, whose results are structs.
    fn split_float(&mut self, function: Function, term: &Term) -> Result<Option<Term>> {
        let one = std::slice::from_ref(term);
        let scalar = self.common(one.iter(), Domain::Floats, latest(one));
        let term = self.prefer(term.clone(), scalar)?;
        let ty = self.ty(&term).clone();
        if !ty.lanes().is_some_and(|lanes| lanes.0.is_float()) {
            return Ok(None);
        }
        let (name, second, parts) = if let Function::Modf = function {
            let whole = self.apply(Op::Trunc, vec![term.clone()])?;
            let fraction = self.apply(Op::Subtract, vec![term, whole.clone()])?;
            ("__modf_result", "whole", [fraction, whole])
        } else {
            let exponent = ty.with_scalar(match scalar {
                Scalar::AbstractFloat => Scalar::AbstractInt,
                _ => Scalar::I32,
            });
            let exponent = self.operate(Op::Exponent, std::slice::from_ref(&term), exponent)?;
            let fraction = self.apply(Op::Significand, vec![term])?;
            ("__frexp_result", "exp", [fraction, exponent])
        };
        let members = [("fract", ty), (second, self.ty(&parts[1]).clone())];
        let result = Type::natural_struct(name, members);
        self.operate(Op::Construct, &parts, result).map(Some)
    }

    fn transpose(&mut self, matrix: &Term) -> Result<Option<Term>> {
        let Type::Matrix {
            scalar,
            columns: rows,
            rows: columns,
        } = *self.ty(matrix)
        else {
            return Ok(None);
        };
        let (old, mut new) = (self.parts(matrix)?, Vec::new());
        for at in 0..columns.into() {
            let numbers = old.iter().map(|column| self.part(column, at));
            let numbers: Vec<Term> = numbers.collect::<Result<_>>()?;
            new.push(self.operate(Op::Construct, &numbers, Type::Vector(scalar, rows))?);
        }
        let ty = Type::Matrix {
            scalar,
            columns,
            rows,
        };
        self.operate(Op::Construct, &new, ty).map(Some)
    }
}

/// A built-in function that takes only values.
#[derive(Clone, Copy)]
enum Function {
    Plain(Op),
    Subgroup(SubgroupOp),
    Elect,
    Modf,
    Frexp,
    Transpose,
    Derivative,
}
