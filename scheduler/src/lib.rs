//! A task-graph scheduler for WGSL kernels.
