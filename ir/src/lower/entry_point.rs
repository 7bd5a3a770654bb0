//! Turns a compute entry point into a kernel: its overrides, its variables, its built-in values and then its body.

use foldhash::HashMap;

use super::{
    AddressSpace, Global, Lowerer, Meaning, Tables,
    calls::{Frame, Signature},
    item::{Item, Stage, Term},
};
use crate::{
    BuiltIn, Constant, Feature, Kernel, Module, Op, Result, Scalar, Shape, Type, Value, Variable,
    VariableDef,
    diagnostic::{bail, ensure},
    lower::module::EntryPoint,
    op::Domain,
    passes::checked,
    syntax::{Declaration, Field, Function, Initializer, Kind},
};

pub(crate) fn shape(module: &Module, entry: &EntryPoint, given: &[(String, f64)]) -> Result<Shape> {
    Lowerer::new(module, None, Tables::default()).instantiate(entry, given)
}

pub(crate) fn override_values<'a>(
    module: &'a Module,
    entry: &EntryPoint,
    given: &[(String, f64)],
) -> Vec<(&'a str, f64)> {
    let mut lowerer = Lowerer::new(module, None, Tables::default());
    // Those before one that has no value are still known.
    _ = lowerer.instantiate(entry, given);
    let value = |index: &usize| match (&module.checked[*index].meaning, lowerer.globals.get(index)?)
    {
        (Meaning::Override(scalar, _), Item::Term(Term::Known(value, _))) => {
            let name = module.name(&module.syntax.declarations[*index]);
            Some((name, scalar.decode(value.component(0))))
        }
        _ => None,
    };
    entry.globals.iter().filter_map(value).collect()
}

pub(crate) fn kernel(
    module: &Module,
    entry: &EntryPoint,
    given: &[(String, f64)],
    is_for_debugging: bool,
) -> Result<Kernel> {
    if let Some(obstacle) = &entry.interface.obstacle {
        return Err(obstacle.clone());
    }
    let mut lowerer = Lowerer::new(module, None, Tables::default());
    lowerer.is_for_debugging = is_for_debugging;
    lowerer.b.kernel.workgroup_size = lowerer.instantiate(entry, given)?.workgroup_size;
    let bindings = entry
        .bindings
        .iter()
        .map(|index| match lowerer.globals[index] {
            Item::Reference(ref reference) => reference.place.variable,
            Item::Handle(variable) => variable,
            _ => unreachable!("a binding is a variable"),
        });
    lowerer.b.kernel.bindings = bindings.collect();
    let (Kind::Function(function), Meaning::Function(signature)) = (
        &module.syntax.declarations[entry.function].kind,
        &module.checked[entry.function].meaning,
    ) else {
        unreachable!("an entry point is a function");
    };
    let arguments = lowerer.built_in_values(function, signature)?;
    let arguments = lowerer.name_arguments(function, arguments);
    lowerer.run(Frame::new(function, arguments, None))?;
    Ok(checked("lowering", lowerer.b.finish()))
}

impl Lowerer<'_> {
    /// Gives values to the overrides that an entry point uses, and makes its variables.
    fn instantiate(&mut self, entry: &EntryPoint, given: &[(String, f64)]) -> Result<Shape> {
        let (module, mut shape) = (self.module, Shape::default());
        let given: HashMap<&str, f64> = given.iter().map(|it| (&*it.0, it.1)).collect();
        for &index in &entry.globals {
            let declaration = &module.syntax.declarations[index];
            let item = match (&declaration.kind, &module.checked[index].meaning) {
                (Kind::Alias(code), _) => self.any_type(code)?,
                (Kind::Override(initializer), &Meaning::Override(scalar, _)) => {
                    let given = given.get(module.name(declaration)).copied();
                    let value = self.override_value(declaration, initializer, scalar, given)?;
                    Term::Known(value, Stage::Override).into()
                }
                (Kind::Variable(_, initializer), Meaning::Variable(global)) => {
                    let variable = self.global_variable(global, initializer, &mut shape)?;
                    self.reference_to(variable, global.space)
                }
                _ => continue,
            };
            self.globals.insert(index, item);
        }
        shape.workgroup_size = self.workgroup_size(&module.syntax.declarations[entry.function])?;
        Ok(shape)
    }

    fn override_value(
        &mut self,
        declaration: &Declaration,
        initializer: &Initializer,
        scalar: Scalar,
        given: Option<f64>,
    ) -> Result<Constant> {
        let (name, span) = (self.module.name(declaration), declaration.name.span);
        if let Some(value) = given {
            let bits = scalar.encode(value);
            let fits = match scalar {
                Scalar::Bool => value == 0.0 || value == 1.0,
                _ if scalar.is_float() => scalar.float(bits).is_finite(),
                _ => scalar.decode(bits) == value,
            };
            ensure!(
                fits,
                span,
                "the override `{name}` has the type {scalar}, which {value} does not fit"
            );
            return Ok(Constant::splat(&Type::Scalar(scalar), bits));
        }
        let has_default = initializer.value.is_some();
        ensure!(
            has_default,
            span,
            "override `{name}` has no default, and was given no value"
        );
        let known = self.early_value(initializer)?.known().cloned();
        Ok(known.expect("the overrides that it names have values"))
    }

    fn global_variable(
        &mut self,
        global: &Global,
        initializer: &Initializer,
        shape: &mut Shape,
    ) -> Result<Variable> {
        let def = global.def.clone();
        Ok(match (global.space, &initializer.ty) {
            (AddressSpace::Private, _) => {
                shape.private_memory += def.ty.size();
                let value = self
                    .early_value(initializer)
                    .and_then(|it| self.value(it))?;
                self.b.span = def.span;
                self.b.declare(&def.name, value)
            }
            (AddressSpace::Workgroup, Some(ty)) => {
                let ty = self.evaluate_type(ty)?;
                shape.workgroup_memory += ty.size().next_multiple_of(16);
                self.b.variable(VariableDef { ty, ..def })
            }
            _ => self.b.variable(def),
        })
    }

    /// An axis that is not yet known counts as 1.
    pub(super) fn workgroup_size(&mut self, declaration: &Declaration) -> Result<[u32; 3]> {
        let Some(attribute) = declaration.attributes.get("workgroup_size") else {
            bail!(
                declaration.name.span,
                "a compute entry point needs a `@workgroup_size`"
            );
        };
        let axes = attribute.arguments.iter();
        let axes = axes.map(|code| self.evaluate(code).and_then(|item| self.term(item)));
        let axes: Vec<Term> = axes.collect::<Result<_>>()?;
        let (mut size, span) = ([1; 3], attribute.span);
        for (size, axis) in size.iter_mut().zip(&axes) {
            let scalar = self.common([axis].into_iter(), Domain::Integers, Stage::Const);
            ensure!(
                scalar.is_integer()
                    && *self.ty(axis) == Type::Scalar(scalar)
                    && axis.stage() < Stage::Runtime,
                span,
                "a workgroup's size must be integers that constants and overrides decide"
            );
            let known = axis.known().and_then(Constant::as_integer).unwrap_or(1);
            match u32::try_from(known) {
                Ok(known @ 1..) => *size = known,
                _ => bail!(span, "the workgroup size has a {known}"),
            }
        }
        Ok(size)
    }

    /// The arguments of a compute entry point.
    pub(super) fn built_in_values(
        &mut self,
        function: &Function,
        signature: &Signature,
    ) -> Result<Vec<Item>> {
        let pairs = function.parameters.iter().zip(&signature.parameters);
        let values = pairs.map(|(field, declared)| {
            self.b.span = field.name.span;
            let value = self.built_in_value(field, &self.as_type(declared.clone())?)?;
            Ok(Term::from(value).into())
        });
        values.collect()
    }

    fn built_in_value(&mut self, field: &Field, ty: &Type) -> Result<Value> {
        let (module, span) = (self.module, field.name.span);
        let word = field.attributes.get("builtin").and_then(|it| it.word);
        if let (None, Type::Struct(of)) = (word, ty)
            && let Some(index) = module.find_named(&of.name)
            && let Kind::Struct(fields) = &module.syntax.declarations[index].kind
        {
            let members = fields.iter().zip(&of.members);
            let values = members.map(|(field, member)| self.built_in_value(field, &member.ty));
            let values: Vec<Value> = values.collect::<Result<_>>()?;
            return Ok(self.b.construct(ty.clone(), values));
        }
        let Some(word) = word else {
            bail!(span, "a compute entry point takes only `@builtin` values");
        };
        let name = &module.syntax[word.symbol];
        let value = match (name, BuiltIn::ALL.into_iter().find(|it| it.name() == name)) {
            (_, Some(built_in)) => {
                if built_in.is_of_subgroups() {
                    self.need(Feature::Subgroups);
                }
                self.b.built_in(built_in)
            }
            ("workgroup_index", _) => self.linear_index(BuiltIn::WorkgroupId, [1; 3]),
            ("global_invocation_index", _) => {
                self.linear_index(BuiltIn::GlobalInvocationId, self.b.workgroup_size)
            }
            _ => bail!(
                word.span,
                "`{name}` is not a built-in value of compute shaders"
            ),
        };
        let wanted = &self.b[value].ty;
        let fits = ty == wanted;
        ensure!(fits, span, "`{name}` has the type {wanted}, not {ty}");
        Ok(value)
    }

    /// The place of `id`, in row-major order, in a grid that has `size` cells for each workgroup.
    fn linear_index(&mut self, id: BuiltIn, size: [u32; 3]) -> Value {
        let b = &mut self.b;
        let [id, workgroups] = [id, BuiltIn::NumWorkgroups].map(|it| b.built_in(it));
        let layer = b.part(id, 2);
        [1, 0].into_iter().fold(layer, |outer, axis| {
            let [own, count] = [id, workgroups].map(|it| b.part(it, axis));
            let extent = b.apply_number(Op::Multiply, count, size[axis as usize]);
            let before = b.apply(Op::Multiply, [outer, extent]);
            b.apply(Op::Add, [before, own])
        })
    }
}
