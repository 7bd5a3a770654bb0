//! The optimiser's conditions, each as a case that would go wrong without it, and random kernels.

pub mod batching;
pub mod fusing;
pub mod random_kernels;
mod trial;
