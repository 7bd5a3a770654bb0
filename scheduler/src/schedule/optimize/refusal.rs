//! Why a rewrite was not made.

use kernelgraph_ir::Span;

use super::model::TaskId;

/// A `usize` is a resource.
#[derive(Clone, Copy, Debug)]
pub(in crate::schedule) enum Cause {
    Refused,
    TooLarge,
    Indirect,
    Ordered,
    Grids,
    WorkgroupSizes,
    Shared(usize),
    Overlap(usize),
    Types(usize),
    Texture(usize),
    Steering(usize),
    Floats,
    Serial,
    Limit(&'static str),
    Budget,
    Batched,
    Boundary,
}

/// A cause, and the place in some task's kernel that shows it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reason {
    pub cause: Cause,
    pub place: Option<(TaskId, Span)>,
}

impl From<Cause> for Reason {
    fn from(cause: Cause) -> Self {
        Self { cause, place: None }
    }
}

/// `task` was not fused with `other`, or not rewritten at all.
#[derive(Clone, Copy)]
pub(super) struct Refusal {
    pub task: TaskId,
    pub other: Option<TaskId>,
    pub reason: Reason,
}

impl Cause {
    pub fn describe<'n>(self, name: impl Fn(usize) -> &'n str) -> String {
        match self {
            Self::Refused => "the device refused the kernel that was made for it".to_owned(),
            Self::TooLarge => "its kernel is too large to analyse".to_owned(),
            Self::Indirect => "its workgroups are counted on the device".to_owned(),
            Self::Ordered => "an explicit edge parts them".to_owned(),
            Self::Grids => "their grids differ too much, or follow different counts".to_owned(),
            Self::WorkgroupSizes => "they depend on workgroups of different sizes".to_owned(),
            Self::Shared(resource) => {
                format!(
                    "an invocation uses elements of `{}` that others write",
                    name(resource)
                )
            }
            Self::Overlap(resource) => format!(
                "they bind ranges of `{}` that cannot share a binding",
                name(resource)
            ),
            Self::Types(resource) => format!(
                "they see `{}` as types that differ by more than a bitcast",
                name(resource)
            ),
            Self::Texture(resource) => format!(
                "texture `{}` is written by one and used by the other",
                name(resource)
            ),
            Self::Steering(resource) => {
                format!(
                    "a barrier may depend on `{}`, which browsers then require to be read-only",
                    name(resource)
                )
            }
            Self::Boundary => {
                "it must wait for a block, or for work that is no launch with a fixed grid"
                    .to_owned()
            }
            Self::Floats => "exact mode is on, and fusing may change how floats round".to_owned(),
            Self::Serial => {
                "work that can run side by side would run in turn, and take longer".to_owned()
            }
            Self::Limit(what) => format!("the fused kernel would have too {what}"),
            Self::Batched => {
                "fusing would take longer to compile than the dispatches saved repay".to_owned()
            }
            Self::Budget => {
                "it would save too few dispatches for the time that compiling takes".to_owned()
            }
        }
    }
}
