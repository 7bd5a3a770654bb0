//! Tests of the compiler that need no device. Each kernel is interpreted after each stage of compiling it.

mod conformance;
mod invocations;
mod launch;
mod misuse;
mod numbers;
mod random;
mod textures;
