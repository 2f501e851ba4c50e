//! A wgpu device whose failures are values.

use std::sync::{Arc, OnceLock, mpsc};

use afsmc_shaders::WORKGROUP_BYTES;
use bytemuck::Pod;
use pollster::block_on;
use wgpu::{Adapter, BindGroup, Buffer, BufferUsages, CommandEncoder, ComputePipeline, DeviceType};

use afsmc_engine_base::{EngineError, Result};

pub(crate) struct GpuAdapter(Adapter);

pub(crate) struct GpuContext {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub name: String,
    /// Whether it is a card of its own, with far more arithmetic than a few rows can use.
    pub is_discrete: bool,
    /// The first error. wgpu reports errors and a lost device by callback, and would otherwise panic.
    failure: Arc<OnceLock<String>>,
}

impl GpuAdapter {
    /// The best adapter, which is a software one only if `allow_software`.
    pub(crate) fn find(allow_software: bool) -> Option<Self> {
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
        ranked.min_by_key(|&(rank, _)| rank).map(|(_, adapter)| Self(adapter))
    }

    /// Loading Vulkan's drivers is slow, and on Linux a GPU has a device file that is quick to look for.
    pub(crate) fn may_be_real() -> bool {
        let exists = |path: &&str| std::path::Path::new(path).exists();
        !cfg!(target_os = "linux") || ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"].iter().any(exists)
    }

    /// Changes with the card and with its driver.
    pub(crate) fn identity(&self) -> String {
        let info = self.0.get_info();
        format!("{} {} {} {}", info.name, info.backend, info.driver, info.driver_info)
    }

    pub(crate) fn open(&self) -> Result<GpuContext> {
        let (info, required_limits) = (self.0.get_info(), self.0.limits());
        let software = if info.device_type == DeviceType::Cpu { ", software" } else { "" };
        let name = format!("GPU ({}, {}{software})", info.name, info.backend);
        let bytes = required_limits.max_compute_workgroup_storage_size;
        let threads = required_limits.max_compute_invocations_per_workgroup;
        if bytes < WORKGROUP_BYTES || threads < 256 {
            let has = format!("{name} gives a workgroup {threads} threads and {bytes} bytes");
            return Err(EngineError::Gpu(format!("{has}, and it needs 256 and {WORKGROUP_BYTES}")));
        }
        let wanted = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
        let (device, queue) =
            block_on(self.0.request_device(&wanted)).map_err(|cause| EngineError::Gpu(cause.to_string()))?;

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| error.to_string());
        }));
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| format!("the device was lost ({reason:?}) {message}"));
        });
        Ok(GpuContext { device, queue, name, is_discrete: info.device_type == DeviceType::DiscreteGpu, failure })
    }
}

impl GpuContext {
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

    pub(super) fn largest_buffer(&self) -> usize {
        let limits = self.device.limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into()) as usize / 256 * 256
    }

    pub(super) fn storage(&self, bytes: usize) -> Result<Buffer> {
        if bytes > self.largest_buffer() {
            let (needed, limit) = (bytes.div_ceil(1 << 20), self.largest_buffer() >> 20);
            return Err(EngineError::Gpu(format!("a buffer needs {needed} MiB, and {} allows {limit}", self.name)));
        }
        let buffer = self.buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        self.check().map(|()| buffer)
    }

    /// A buffer with `bytes`, and then zeros up to `least_size`.
    pub(crate) fn upload(&self, bytes: &[u8], least_size: usize) -> Result<Buffer> {
        let buffer = self.storage(bytes.len().max(least_size))?;
        self.queue.write_buffer(&buffer, 0, bytes);
        Ok(buffer)
    }

    pub(super) fn pipeline(&self, source: String) -> ComputePipeline {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let module = self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            // Every kernel writes its workgroup's memory before it reads it.
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        })
    }

    /// The bindings of each of `parts` count from the next multiple of ten.
    pub(super) fn bind(&self, pipeline: &ComputePipeline, parts: [&[&Buffer]; 3]) -> BindGroup {
        let entries: Vec<_> = (0..)
            .zip(parts)
            .flat_map(|(part, buffers)| (10 * part..).zip(buffers))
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

    /// Submits `commands`, and gives the `bytes` that they leave in `staging`.
    pub(super) fn read<T: Pod>(&self, commands: CommandEncoder, staging: &Buffer, bytes: u64) -> Result<Vec<T>> {
        if bytes == 0 {
            return self.finish(commands).map(|()| Vec::new());
        }
        let (sender, mapped) = mpsc::channel();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a wgpu adapter"]
    fn a_lost_device_is_an_error() {
        let context = GpuAdapter::find(true).unwrap().open().unwrap();
        let staging = context.buffer(4, BufferUsages::MAP_READ);
        let echo = || {
            context.queue.write_buffer(&staging, 0, &7u32.to_le_bytes());
            context.read::<u32>(context.encoder(), &staging, 4)
        };
        assert_eq!(echo().unwrap(), [7]);
        assert!(context.storage(1 << 60).is_err());
        context.device.destroy();
        for _ in 0..2 {
            assert!(matches!(echo(), Err(EngineError::Gpu(_))));
        }
    }
}
