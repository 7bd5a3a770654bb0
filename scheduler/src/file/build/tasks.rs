//! Host tasks, whose functions the program gives the loader by name.

use std::{fmt, sync::Arc};

use super::{Builder, Scope, Symbol};
use crate::{
    Op, Parameter, Region, Result, TaskResult, Value, error,
    error::unknown_name,
    file::{
        document::Task,
        syntax::{Content, Item, Name},
    },
};

/// What a task is given for one of its `reads` or `writes`. A range comes with its resource's name.
pub enum TaskOperand<'a> {
    /// Bytes to read.
    Read(&'a str, &'a [u8]),
    /// Bytes to write.
    Write(&'a str, &'a mut [u8]),
    /// A value, as it was when the run was queued.
    Value(&'a Value),
}

/// A function that takes a node's `reads`, and then its `writes`.
#[derive(Clone)]
pub struct NamedTask(pub Arc<Function>);

type Function = dyn Fn(Vec<TaskOperand<'_>>) -> TaskResult + Send + Sync;

impl fmt::Debug for NamedTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("closure")
    }
}

enum Read {
    Region(String),
    Parameter,
    Constant(Value),
}

impl Builder<'_, '_> {
    pub(super) fn task(&mut self, scope: &Scope, task: &Task) -> Result<Op> {
        let (tasks, Name { at, text }) = (&self.replacements.tasks, &task.function);
        let Some(NamedTask(function)) = tasks.get(text.as_str()).cloned() else {
            let error = unknown_name("host task", text, tasks.keys().map(String::as_str));
            return Err(scope.locate(
                *at,
                error!(Name, "{error}; only the Python package can give one"),
            ));
        };
        let (mut regions, mut parameters) = (Vec::new(), Vec::new());
        let reads = task
            .reads
            .iter()
            .map(|it| self.read(scope, it, &mut regions, &mut parameters));
        let reads = reads.collect::<Result<Vec<_>>>()?;
        let writes = task.writes.iter().map(|it| self.region(scope, it));
        let writes = writes.collect::<Result<Vec<_>>>()?;
        let written = Vec::from_iter(writes.iter().map(|it| self.name_of(it)));
        Ok(Op::host(
            (regions, parameters),
            writes,
            move |(regions, values), writes, _| {
                let (mut regions, mut values) = (regions.into_iter(), values.into_iter());
                let reads = reads.iter().filter_map(|read| match read {
                    Read::Region(name) => Some(TaskOperand::Read(name, regions.next()?)),
                    Read::Parameter => values.next().map(TaskOperand::Value),
                    Read::Constant(value) => Some(TaskOperand::Value(value)),
                });
                let writes = written
                    .iter()
                    .zip(writes)
                    .map(|it| TaskOperand::Write(it.0, it.1));
                function(reads.chain(writes).collect())
            },
        ))
    }

    fn name_of(&self, region: &Region) -> String {
        self.file.graph.data().resources[region.resource.key]
            .name
            .clone()
    }

    fn read(
        &mut self,
        scope: &Scope,
        name: &Name,
        regions: &mut Vec<Region>,
        parameters: &mut Vec<Parameter>,
    ) -> Result<Read> {
        let item = Item {
            at: name.at,
            content: Content::Text(name.text.clone()),
        };
        if let Symbol::View(_) = self.symbol(scope, &item, None)? {
            let region = self.region(scope, name)?;
            regions.push(region);
            return Ok(Read::Region(self.name_of(&region)));
        }
        match self.value(scope, &item)? {
            Value::Parameter(parameter) => {
                parameters.push(parameter);
                Ok(Read::Parameter)
            }
            value if value.holds(&|_| true) => Err(scope.fault(
                name.at,
                "a task cannot read a constant that holds a parameter",
            )),
            value => Ok(Read::Constant(value)),
        }
    }
}
