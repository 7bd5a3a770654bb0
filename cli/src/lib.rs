//! The kernelgraph command.
