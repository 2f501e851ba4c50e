//! A wgpu device whose failures are values.

use std::sync::{Arc, OnceLock, mpsc};

use pollster::block_on;
use wgpu::{BindGroup, Buffer, BufferUsages, CommandEncoder, ComputePipeline, DeviceType};

use crate::error::{EngineError, Result};

pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub name: String,
    /// The first error. wgpu reports errors and a lost device by callback, and would otherwise panic.
    failure: Arc<OnceLock<String>>,
}

impl Context {
    /// Opens the best adapter, which is a software one only if `allow_software`.
    pub(super) fn open(allow_software: bool) -> Result<Self> {
        let none = || EngineError::Gpu("no adapter was found".into());
        if !allow_software && !may_have_hardware() {
            return Err(none());
        }
        let settings = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
        let backends = settings.backends;
        let adapters = block_on(wgpu::Instance::new(settings).enumerate_adapters(backends));
        let ranked = adapters.into_iter().filter_map(|adapter| {
            let rank = match adapter.get_info().device_type {
                DeviceType::DiscreteGpu => 0,
                DeviceType::IntegratedGpu | DeviceType::VirtualGpu => 1,
                DeviceType::Other | DeviceType::Cpu => allow_software.then_some(2)?,
            };
            Some((rank, adapter))
        });
        let (_, adapter) = ranked.min_by_key(|&(rank, _)| rank).ok_or_else(none)?;
        let wanted = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) =
            block_on(adapter.request_device(&wanted)).map_err(|cause| EngineError::Gpu(cause.to_string()))?;

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| error.to_string());
        }));
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| format!("the device was lost ({reason:?}) {message}"));
        });
        let info = adapter.get_info();
        let software = if info.device_type == DeviceType::Cpu { ", software" } else { "" };
        let name = format!("GPU ({}, {}{software})", info.name, info.backend);
        Ok(Self { device, queue, name, failure })
    }

    pub(super) fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(EngineError::Gpu(failure.trim().into())))
    }

    /// A buffer that can be written to, and used as `usage` says.
    pub(super) fn buffer(&self, bytes: usize, usage: BufferUsages) -> Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes as u64,
            usage: usage | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        })
    }

    pub(super) fn storage(&self, bytes: usize) -> Result<Buffer> {
        let limits = self.device.limits();
        let limit = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        if bytes as u64 > limit {
            let (needed, limit) = (bytes >> 20, limit >> 20);
            let cause = format!("a buffer needs {needed} MiB, and {} allows {limit}", self.name);
            return Err(EngineError::Gpu(cause));
        }
        let buffer = self.buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        self.check().map(|()| buffer)
    }

    pub(super) fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let buffer = self.storage(bytes.len())?;
        self.queue.write_buffer(&buffer, 0, bytes);
        Ok(buffer)
    }

    pub(super) fn pipeline(&self, source: &str, constants: &[(&str, f64)]) -> ComputePipeline {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let module = self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            // Every kernel writes its workgroup's memory before it reads it.
            compilation_options: wgpu::PipelineCompilationOptions {
                constants,
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        })
    }

    pub(super) fn bind(&self, pipeline: &ComputePipeline, buffers: &[&Buffer]) -> BindGroup {
        let entries: Vec<_> = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = &pipeline.get_bind_group_layout(0);
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }

    pub(super) fn encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Submits `commands`, and waits for them and for all earlier writes.
    pub(super) fn finish(&self, commands: CommandEncoder) -> Result<()> {
        self.queue.submit([commands.finish()]);
        let polled = self.device.poll(wgpu::PollType::wait_indefinitely());
        self.check()?;
        polled.map(drop).map_err(|cause| EngineError::Gpu(cause.to_string()))
    }

    /// Submits `commands`, and gives the first `count` words of `source` by way of `staging`.
    pub(super) fn read(
        &self,
        mut commands: CommandEncoder,
        (source, staging): (&Buffer, &Buffer),
        count: usize,
    ) -> Result<Vec<u32>> {
        let bytes = 4 * count as u64;
        let (sender, mapped) = mpsc::channel();
        commands.copy_buffer_to_buffer(source, 0, staging, 0, bytes);
        commands.map_buffer_on_submit(staging, wgpu::MapMode::Read, ..bytes, move |outcome| {
            // Nobody listens if the submit has already failed.
            let _ = sender.send(outcome);
        });
        self.finish(commands)?;
        let view = match mapped.try_recv() {
            Ok(Ok(())) => staging.get_mapped_range(..bytes).ok(),
            _ => None,
        };
        let view = view.ok_or_else(|| EngineError::Gpu("a result could not be read back".into()))?;
        let words = bytemuck::pod_collect_to_vec(&view[..]);
        drop(view);
        staging.unmap();
        Ok(words)
    }
}

/// Loading Vulkan's drivers is slow, and on Linux a GPU has a device file that is quick to look for.
fn may_have_hardware() -> bool {
    let exists = |path: &&str| std::path::Path::new(path).exists();
    !cfg!(target_os = "linux") || ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"].iter().any(exists)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a wgpu adapter"]
    fn a_lost_device_is_an_error() {
        let context = Context::open(true).unwrap();
        let source = context.upload(&7u32.to_le_bytes()).unwrap();
        let staging = context.buffer(4, BufferUsages::MAP_READ);
        let read = || context.read(context.encoder(), (&source, &staging), 1);
        assert_eq!(read().unwrap(), [7]);
        assert!(context.storage(1 << 60).is_err());
        context.device.destroy();
        for _ in 0..2 {
            assert!(matches!(read(), Err(EngineError::Gpu(_))));
        }
    }
}
