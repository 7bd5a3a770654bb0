//! Small walks over naga's IR.

use naga::{Block, Expression, Function, Handle, Statement};

/// Visits each statement of a block and of the blocks inside it.
pub(crate) fn for_each_statement<'a>(block: &'a Block, visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        match statement {
            Statement::Block(inner) => for_each_statement(inner, visit),
            Statement::If {
                accept: first,
                reject: second,
                ..
            }
            | Statement::Loop {
                body: first,
                continuing: second,
                ..
            } => {
                for_each_statement(first, visit);
                for_each_statement(second, visit);
            }
            Statement::Switch { cases, .. } => {
                cases
                    .iter()
                    .for_each(|case| for_each_statement(&case.body, visit));
            }
            _ => {}
        }
    }
}

/// What a chain of indices and members starts from.
pub(crate) fn root_of(function: &Function, mut handle: Handle<Expression>) -> &Expression {
    while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } =
        function.expressions[handle]
    {
        handle = base;
    }
    &function.expressions[handle]
}

/// The expressions that one is computed from.
pub(crate) fn operands(expression: &Expression) -> smallvec::SmallVec<[Handle<Expression>; 4]> {
    use Expression as E;
    let listed = |all: &[Option<Handle<Expression>>]| all.iter().copied().flatten().collect();
    match *expression {
        E::Compose { ref components, .. } => components.iter().copied().collect(),
        E::AccessIndex { base: one, .. }
        | E::Splat { value: one, .. }
        | E::Swizzle { vector: one, .. }
        | E::Load { pointer: one }
        | E::Unary { expr: one, .. }
        | E::As { expr: one, .. }
        | E::Relational { argument: one, .. }
        | E::ArrayLength(one) => listed(&[Some(one)]),
        E::Access { base: a, index: b }
        | E::Binary {
            left: a, right: b, ..
        } => listed(&[Some(a), Some(b)]),
        E::Select {
            condition,
            accept,
            reject,
        } => listed(&[Some(reject), Some(accept), Some(condition)]),
        E::Math {
            arg,
            arg1,
            arg2,
            arg3,
            ..
        } => listed(&[Some(arg), arg1, arg2, arg3]),
        E::ImageLoad {
            image,
            coordinate,
            array_index,
            sample,
            level,
        } => listed(&[Some(image), Some(coordinate), array_index, sample.or(level)]),
        E::ImageQuery {
            image,
            query: naga::ImageQuery::Size { level },
        } => listed(&[Some(image), level]),
        E::ImageQuery { image, .. } => listed(&[Some(image)]),
        E::ImageSample {
            image,
            sampler,
            coordinate,
            array_index,
            level,
            ..
        } => {
            let level = if let naga::SampleLevel::Exact(level) = level {
                Some(level)
            } else {
                None
            };
            listed(&[
                Some(image),
                Some(sampler),
                Some(coordinate),
                array_index,
                level,
            ])
        }
        _ => listed(&[]),
    }
}
