//! Runs kernelgraph's graphs on wgpu.
