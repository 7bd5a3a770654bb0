//! Ways to go through a kernel's statements and their operands.

use crate::{Block, Expression, Kernel, Label, Place, Query, Span, Statement, Value, Variable};

impl Expression {
    /// The place that it reads.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Load(place) | Self::UniformLoad(place) | Self::Atomic(_, place, _) => Some(place),
            _ => None,
        }
    }

    /// The values that it is computed from, indices included.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        let own: &[Value] = match self {
            Self::Apply(_, operands)
            | Self::Atomic(_, _, operands)
            | Self::Subgroup(_, operands) => operands,
            Self::Sample(sample) => &sample.operands,
            Self::Size(_, Query::Dimensions(level)) => level.as_slice(),
            Self::Constant(_)
            | Self::BuiltIn(_)
            | Self::Load(_)
            | Self::UniformLoad(_)
            | Self::Size(..) => &[],
        };
        let indices = self.place().map_or(&[][..], |place| &place.indices);
        indices.iter().chain(own).copied()
    }

    /// The variables that it names.
    pub fn variables(&self) -> impl Iterator<Item = Variable> + use<> {
        let both = match self {
            Self::Sample(sample) => [Some(sample.texture), Some(sample.sampler)],
            Self::Size(variable, _) => [Some(*variable), None],
            _ => [self.place().map(|place| place.variable), None],
        };
        both.into_iter().flatten()
    }

    /// Whether it must be computed even if nothing uses its value.
    pub fn has_effect(&self) -> bool {
        matches!(self, Self::Atomic(..) | Self::UniformLoad(_))
    }

    /// Whether its value is there from the kernel's start, with no statement to compute it.
    pub fn is_ambient(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::BuiltIn(_))
    }
}

impl Statement {
    /// The blocks directly within it.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let (blocks, cases) = match self {
            Self::If(_, blocks) => (&blocks[..], &[][..]),
            Self::Loop(_, body, _) | Self::Block(_, body) => (std::slice::from_ref(body), &[][..]),
            Self::Switch(_, cases) => (&[][..], &cases[..]),
            _ => (&[][..], &[][..]),
        };
        blocks.iter().chain(cases.iter().map(|case| &case.body))
    }

    /// The blocks directly within it, to change.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let (blocks, cases) = match self {
            Self::If(_, blocks) => (&mut blocks[..], &mut [][..]),
            Self::Loop(_, body, _) | Self::Block(_, body) => {
                (std::slice::from_mut(body), &mut [][..])
            }
            Self::Switch(_, cases) => (&mut [][..], &mut cases[..]),
            _ => (&mut [][..], &mut [][..]),
        };
        blocks
            .iter_mut()
            .chain(cases.iter_mut().map(|case| &mut case.body))
    }

    /// The label of a loop or a block.
    pub fn label(&self) -> Option<Label> {
        match *self {
            Self::Loop(label, ..) | Self::Block(label, _) => Some(label),
            _ => None,
        }
    }

    /// Whether it, or any statement within it, passes a test.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.blocks().flatten().any(|inner| inner.any(test))
    }

    /// Whether it is or holds an exit from `label`.
    pub fn exits(&self, label: Label) -> bool {
        self.any(&mut |statement| matches!(*statement, Self::Exit(target) if target == label))
    }

    /// Whether it is or holds an exit from something that encloses it.
    pub fn escapes(&self) -> bool {
        let mut own = foldhash::HashSet::default();
        self.any(&mut |statement| {
            own.extend(statement.label());
            matches!(statement, Self::Exit(target) if !own.contains(target))
        })
    }

    /// Whether it is or holds a loop.
    pub fn has_loop(&self) -> bool {
        self.any(&mut |statement| matches!(statement, Self::Loop(..)))
    }

    /// Whether every path through it plainly ends in an exit.
    pub fn always_exits(&self) -> bool {
        match self {
            Self::Exit(_) => true,
            Self::If(..) | Self::Switch(..) => self
                .blocks()
                .all(|block| block.last().is_some_and(Self::always_exits)),
            _ => false,
        }
    }
}

/// Calls `visit` with each statement of a block, and then with those within that statement.
pub fn walk<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        statement.blocks().for_each(|inner| walk(inner, visit));
    }
}

/// How deep the blocks within a block nest.
pub(crate) fn depth(block: &[Statement]) -> usize {
    let inner = block.iter().flat_map(Statement::blocks);
    inner.map(|inner| depth(inner) + 1).max().unwrap_or(0)
}

/// How many statements a block has, with those within them.
pub(crate) fn count(block: &[Statement]) -> usize {
    let mut count = 0;
    walk(block, &mut |_| count += 1);
    count
}

impl Kernel {
    /// How many statements it has, at any depth.
    pub fn statement_count(&self) -> usize {
        count(&self.body)
    }

    /// Whether a statement, or one within it, changes anything but local variables.
    pub fn has_effect(&self, statement: &Statement) -> bool {
        statement.any(&mut |one| {
            self.written(one)
                .is_some_and(|place| self[place.variable].space != crate::Space::Local)
        })
    }

    /// The source of a statement that has no blocks within it.
    pub fn span(&self, statement: &Statement) -> Span {
        match *statement {
            Statement::Let(value) => self[value].span,
            Statement::Declare(variable, _) => self[variable].span,
            Statement::Store(.., span) | Statement::Barrier(_, span) => span,
            _ => Span::default(),
        }
    }

    /// The place that a statement itself reads or changes.
    pub fn accessed<'a>(&'a self, statement: &'a Statement) -> Option<&'a Place> {
        match *statement {
            Statement::Store(ref place, ..) => Some(place),
            Statement::Let(value) => self[value].expression.place(),
            _ => None,
        }
    }

    /// A variable's position among the bindings.
    pub fn position(&self, variable: Variable) -> Option<usize> {
        self.bindings.iter().position(|&one| one == variable)
    }

    /// The built-in id that a value is one component of, and the axis.
    pub(crate) fn id_component(&self, value: Value) -> Option<(crate::BuiltIn, usize)> {
        let Expression::Apply(crate::Op::Extract, of) = &self[value].expression else {
            return None;
        };
        match self[of[0]].expression {
            Expression::BuiltIn(id) => Some((id, self.integer(of[1])? as usize)),
            _ => None,
        }
    }

    /// The values that a statement itself uses, not counting the blocks within it.
    pub fn operands<'a>(&'a self, statement: &'a Statement) -> impl Iterator<Item = Value> + 'a {
        let (expression, indices, last) = match *statement {
            Statement::Let(value) => (Some(&self[value].expression), &[][..], None),
            Statement::Store(ref place, value, _) => (None, &place.indices[..], Some(value)),
            Statement::Declare(_, value)
            | Statement::If(value, _)
            | Statement::Switch(value, _) => (None, &[][..], Some(value)),
            _ => (None, &[][..], None),
        };
        let own = expression.into_iter().flat_map(Expression::operands);
        own.chain(indices.iter().copied()).chain(last)
    }

    /// The place that a statement itself changes.
    pub fn written<'a>(&'a self, statement: &'a Statement) -> Option<&'a Place> {
        match *statement {
            Statement::Store(ref place, ..) => Some(place),
            Statement::Let(value) => match &self[value].expression {
                Expression::Atomic(_, place, _) => Some(place),
                _ => None,
            },
            _ => None,
        }
    }

    /// The variables that some statements change, each once.
    pub fn assigned(&self, block: &[Statement]) -> Vec<Variable> {
        let mut variables = Vec::new();
        walk(block, &mut |statement| {
            variables.extend(self.written(statement).map(|place| place.variable))
        });
        variables.sort_unstable();
        variables.dedup();
        variables
    }

    /// The variables that the kernel's statements name, each once, in order.
    pub fn used_variables(&self) -> Vec<Variable> {
        let mut used = vec![false; self.variables.len()];
        walk(&self.body, &mut |statement| match *statement {
            Statement::Let(value) => self[value]
                .expression
                .variables()
                .for_each(|one| used[one.index()] = true),
            Statement::Declare(variable, _) | Statement::Store(Place { variable, .. }, ..) => {
                used[variable.index()] = true;
            }
            _ => {}
        });
        let all = (0..used.len() as u32).map(Variable);
        all.filter(|variable| used[variable.index()]).collect()
    }

    /// Whether a statement waits for the whole workgroup.
    pub fn is_barrier(&self, statement: &Statement) -> bool {
        match *statement {
            Statement::Barrier(barrier, _) => barrier != crate::Barrier::Subgroup,
            Statement::Let(value) => matches!(self[value].expression, Expression::UniformLoad(_)),
            _ => false,
        }
    }
}
