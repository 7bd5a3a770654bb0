//! A browser's device, which polls itself.

use std::task::Waker;

use kernelgraph::Result;
use wasm_bindgen_futures::{
    JsFuture,
    js_sys::{Function, Promise, Reflect},
    wasm_bindgen::{JsCast, JsValue},
};

use super::{
    Gpu,
    pending::{InFlight, Pending},
    verdict::Verdict,
};

pub(crate) async fn settle<T>(pending: Pending<T>) -> Result<T> {
    pending.await
}

pub(crate) fn spare_device(_: &wgpu::Adapter) -> Option<(wgpu::Device, wgpu::Queue)> {
    None
}

pub(crate) fn allocating<T>(_: &Gpu, create: impl FnOnce() -> T) -> Result<T> {
    Ok(create())
}

pub(crate) fn watch(_: &Gpu, _: &wgpu::SubmissionIndex, _: &Waker) {}

pub(crate) fn hold_back(_: &Gpu, _: &wgpu::SubmissionIndex) {}

pub(crate) async fn finish<T>(flight: InFlight<T>) -> Result<T> {
    flight.result.await
}

/// Makes a pipeline. The compiler behind a browser's WebGPU refuses valid WGSL with an internal error.
pub(crate) fn catch_compiler<T>(gpu: &Gpu, create: impl FnOnce() -> T) -> (Option<T>, Verdict) {
    let call = |method: &str, argument: &JsValue| -> Option<JsValue> {
        let device: &JsValue = gpu.device.as_webgpu()?;
        let method: Function = Reflect::get(device, &JsValue::from_str(method))
            .ok()?
            .unchecked_into();
        method.call1(device, argument).ok()
    };
    let pushed = call("pushErrorScope", &JsValue::from_str("internal"));
    let created = create();
    let popped = pushed.and_then(|_| call("popErrorScope", &JsValue::UNDEFINED));
    let message = async move {
        let promise: Promise = popped?.unchecked_into();
        let error = JsFuture::from(promise).await.ok()?;
        Reflect::get(&error, &JsValue::from_str("message"))
            .ok()?
            .as_string()
    };
    let verdict = Verdict::new(async move {
        match message.await {
            Some(message) => Err(kernelgraph::error!(Shader, "{message}")),
            None => Ok(()),
        }
    });
    (Some(created), verdict)
}

#[derive(Default)]
pub(crate) struct Poller {}
