//! Sharing a device, buffers and textures with an application that uses wgpu 30 itself.
//!
//! Nothing is copied. Runs go to the application's queue at the call, so work that the application submits afterwards
//! sees their results; only a graph with a long `while`, host tasks or several devices must be waited for first.
//! The application's error and
//! device-lost callbacks stay its own.

use std::sync::atomic::Ordering::Relaxed;

use kernelgraph::{
    Buffer, ErrorKind, Lifetime, Resource, Result, Texture, ensure, error,
    internal::{ResourceDef, ResourceKey},
};
pub use wgpu;

pub use crate::device::adapter::device_descriptor;
use crate::{
    Compiler, Device, DeviceInfo, Executable,
    engine::EngineContext,
    gpu::{
        Gpu, convert,
        memory::{Object, Usage},
    },
    platform,
};

/// Runs graphs on the application's device and queue, within the limits and features that it was opened with.
pub fn adopt(adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Device {
    Device::new(
        Gpu::new(adapter.clone(), device.clone(), queue.clone(), true),
        DeviceInfo::new(adapter, device.features()),
    )
}

/// The wgpu objects behind a device.
///
/// A device that kernelgraph opened does not validate indirect calls, as it guards its own.
pub fn raw(device: &Device) -> (&wgpu::Adapter, &wgpu::Device, &wgpu::Queue) {
    device.gpu.lent.store(true, Relaxed);
    (&device.gpu.adapter, &device.gpu.device, &device.gpu.queue)
}

/// Makes an [imported](Lifetime::Imported) buffer stand for the application's `buffer` in the calls that follow.
///
/// It needs the usages that the graph puts it to: `STORAGE` or `UNIFORM`, and `COPY_SRC` or `COPY_DST` for
/// reads, writes, copies and clears. It must come from the same `wgpu::Instance`, as wgpu cannot tell.
pub fn import_buffer<T>(
    executable: &mut Executable,
    handle: Buffer<T>,
    buffer: &wgpu::Buffer,
) -> Result<()> {
    let (key, resource) = imported(executable, handle.into())?;
    let (needed, size) = (resource.extent().next_multiple_of(4), buffer.size());
    ensure!(
        size >= needed,
        Binding,
        "`{}` needs {needed} bytes, and the imported buffer has {size}",
        resource.name
    );
    import(executable, key, Object::Buffer(buffer.clone()))
}

/// Makes an [imported](Lifetime::Imported) texture stand for the application's `texture`, as [`import_buffer`] does.
pub fn import_texture(
    executable: &mut Executable,
    handle: Texture,
    texture: &wgpu::Texture,
) -> Result<()> {
    let (key, resource) = imported(executable, handle.into())?;
    let shape = resource.texture().expect("a texture's handle");
    let dimension = convert::view_dimension(shape.dimension).compatible_texture_dimension();
    let needed = (
        convert::extent(shape.size),
        convert::texture_format(shape.format),
        dimension,
        shape.mip_levels,
    );
    let given = (
        texture.size(),
        texture.format(),
        texture.dimension(),
        texture.mip_level_count().min(shape.mip_levels),
    );
    ensure!(
        needed == given,
        Binding,
        "`{}` needs the size, format and levels {needed:?}, and was given {given:?}",
        resource.name
    );
    import(executable, key, Object::Texture(texture.clone()))
}

fn imported(executable: &Executable, resource: Resource) -> Result<(ResourceKey, &ResourceDef)> {
    let key = executable.graph().resource_key(resource)?;
    let resource = &executable.graph().resources[key];
    ensure!(
        resource.lifetime == Lifetime::Imported,
        Usage,
        "`{}` was not declared with `Lifetime::Imported`",
        resource.name
    );
    Ok((key, resource))
}

fn import(executable: &mut Executable, key: ResourceKey, object: Object) -> Result<()> {
    let gpu = &first_device(executable)?.device.gpu;
    // A command that is never submitted is enough for wgpu to compare the devices.
    let probe = || {
        let mut encoder = gpu.encoder();
        let (buffer, texture) = match &object {
            Object::Buffer(buffer) => (
                Some(wgpu::BufferTransition {
                    buffer,
                    state: wgpu::BufferUses::COPY_SRC,
                }),
                None,
            ),
            Object::Texture(texture) => (
                None,
                Some(wgpu::TextureTransition {
                    texture,
                    selector: None,
                    state: wgpu::TextureUses::COPY_SRC,
                }),
            ),
        };
        encoder.transition_resources(buffer.into_iter(), texture.into_iter());
        drop(encoder.finish());
    };
    let verdict = platform::contain(|| gpu.catch(ErrorKind::Handle, probe).1.so_far());
    let verdict =
        verdict.unwrap_or_else(|| Err(error!(Handle, "it comes from another wgpu instance")));
    let name = &executable.graph().resources[key].name;
    verdict.map_err(|error| {
        error.context(format_args!(
            "what was imported as `{name}` is not this device's"
        ))
    })?;
    executable.import(key, object)
}

/// Imports and exports are the first device's.
fn first_device(executable: &Executable) -> Result<&EngineContext> {
    let first = executable.programs().next().map(|part| &part.context);
    first.ok_or_else(|| {
        error!(
            NoDevice,
            "importing and exporting need a device, and the graph is compiled for none"
        )
    })
}

/// Lets a [`Compiler`] make resources that the application can use.
pub trait Export: sealed::Sealed {
    /// Makes `buffer` an output with extra usages, for [`exported_buffer`] to hand to the application.
    #[must_use]
    fn export_buffer<T>(self, buffer: Buffer<T>, usages: wgpu::BufferUsages) -> Self;

    /// Makes `texture` an output with extra usages, for [`exported_texture`] to hand to the application.
    #[must_use]
    fn export_texture(self, texture: Texture, usages: wgpu::TextureUsages) -> Self;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for crate::Compiler<'_> {}
}

impl Export for Compiler<'_> {
    fn export_buffer<T>(mut self, buffer: Buffer<T>, usages: wgpu::BufferUsages) -> Self {
        self.settings
            .exports
            .push((buffer.into(), Usage::ExportedBuffer(usages)));
        self
    }

    fn export_texture(mut self, texture: Texture, usages: wgpu::TextureUsages) -> Self {
        self.settings
            .exports
            .push((texture.into(), Usage::ExportedTexture(usages)));
        self
    }
}

/// Exports a buffer or a texture with no further usages, for [`pass_on`].
#[doc(hidden)]
pub fn export(mut compiler: Compiler<'_>, resource: Resource) -> Compiler<'_> {
    let usage = Usage::ExportedBuffer(wgpu::BufferUsages::empty());
    compiler.settings.exports.push((resource, usage));
    compiler
}

/// Imports into one executable what another of its device has exported.
#[doc(hidden)]
pub fn pass_on(
    from: &Executable,
    source: Resource,
    to: &mut Executable,
    target: Resource,
) -> Result<()> {
    let (key, _) = imported(to, target)?;
    to.import(key, exported(from, source)?)
}

/// The buffer behind a resource that was [exported](Export::export_buffer). Ask again after a swap or a resize.
pub fn exported_buffer<T>(executable: &Executable, buffer: Buffer<T>) -> Result<wgpu::Buffer> {
    Ok(exported(executable, buffer.into())?.buffer().clone())
}

/// The texture behind a resource that was [exported](Export::export_texture). Ask again after a swap or a resize.
pub fn exported_texture(executable: &Executable, texture: Texture) -> Result<wgpu::Texture> {
    Ok(exported(executable, texture.into())?.texture().clone())
}

fn exported(executable: &Executable, resource: Resource) -> Result<Object> {
    let (key, context) = (
        executable.graph().resource_key(resource)?,
        first_device(executable)?,
    );
    let scratch = context.lasting_scratch.lock().get(key).cloned();
    let object =
        scratch.or_else(|| Some(context.contents.lock().residents.get(key)?.object.clone()));
    let (name, usage) = (
        &executable.graph().resources[key].name,
        context.exports.get(key),
    );
    let (object, usage) = object.zip(usage).ok_or_else(|| {
        error!(
            Usage,
            "`{name}` was not exported; tell the compiler to export it"
        )
    })?;
    ensure!(
        object.allows(*usage),
        Usage,
        "`{name}` was swapped with a resource that lacks its usages; export both"
    );
    Ok(Object::clone(&object))
}
