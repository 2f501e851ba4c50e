//! A wgpu device whose failures are values.

use std::sync::{Arc, OnceLock, mpsc};

use afsmc_shaders::{NO_SUBGROUPS, SUBGROUPS};
use bytemuck::Pod;
use pollster::block_on;
use wgpu::util::StagingBelt;
use wgpu::{BindGroup, Buffer, BufferSize, BufferUsages, CommandEncoder, ComputePipeline, DeviceType, Features};

use afsmc_engine_base::{EngineError, Result};

pub(super) struct GpuContext {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub name: String,
    /// The size of the smallest subgroup, if there are subgroups.
    subgroup: Option<u32>,
    /// The first error. wgpu reports errors and a lost device by callback, and would otherwise panic.
    failure: Arc<OnceLock<String>>,
}

impl GpuContext {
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
        let required_features = adapter.features() & Features::SUBGROUP;
        let wanted =
            wgpu::DeviceDescriptor { required_features, required_limits: adapter.limits(), ..Default::default() };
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
        let subgroup = required_features.contains(Features::SUBGROUP).then_some(info.subgroup_min_size);
        Ok(Self { device, queue, name, subgroup, failure })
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

    /// A buffer with `bytes`, and then zeros up to `least_size`.
    pub(super) fn upload(&self, bytes: &[u8], least_size: usize) -> Result<Buffer> {
        let buffer = self.storage(bytes.len().max(least_size))?;
        self.queue.write_buffer(&buffer, 0, bytes);
        Ok(buffer)
    }

    /// Has `commands` write `bytes` to the start of `target`, by way of `belt`.
    pub(super) fn send(
        &self,
        belt: &mut StagingBelt,
        commands: &mut CommandEncoder,
        bytes: &[u8],
        target: &Buffer,
    ) -> Result<()> {
        let Some(size) = BufferSize::new(bytes.len() as u64) else { return Ok(()) };
        let slice = belt.allocate(size, BufferSize::MIN);
        self.check()?;
        slice.get_mapped_range_mut().map_err(|cause| EngineError::Gpu(cause.to_string()))?.copy_from_slice(bytes);
        commands.copy_buffer_to_buffer(slice.buffer(), slice.offset(), target, 0, size.get());
        Ok(())
    }

    pub(super) fn pipeline(&self, kernel: &str, constants: &[(&str, f64)]) -> ComputePipeline {
        let exchanges = if self.subgroup.is_some() { SUBGROUPS } else { NO_SUBGROUPS };
        let subgroup = self.subgroup.map(|size| ("SUBGROUP", size.into()));
        let constants = &[constants, subgroup.as_slice()].concat();
        let source = wgpu::ShaderSource::Wgsl([exchanges, kernel].concat().into());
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

    /// The bindings of each of `parts` count from the next multiple of ten.
    pub(super) fn bind(&self, pipeline: &ComputePipeline, parts: [&[&Buffer]; 4]) -> BindGroup {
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

/// Loading Vulkan's drivers is slow, and on Linux a GPU has a device file that is quick to look for.
fn may_have_hardware() -> bool {
    let exists = |path: &&str| std::path::Path::new(path).exists();
    !cfg!(target_os = "linux") || ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"].iter().any(exists)
}

#[cfg(test)]
mod tests {
    use bytemuck::cast_slice;

    use super::*;

    #[test]
    #[ignore = "needs a wgpu adapter"]
    fn a_lost_device_is_an_error() {
        let context = GpuContext::open(true).unwrap();
        let staging = context.buffer(4, BufferUsages::MAP_READ);
        let mut belt = StagingBelt::new(context.device.clone(), 64);
        let mut echo = || {
            let mut commands = context.encoder();
            context.send(&mut belt, &mut commands, &7u32.to_le_bytes(), &staging)?;
            belt.finish_and_recall_on_submit(&commands);
            context.read::<u32>(commands, &staging, 4)
        };
        assert_eq!(echo().unwrap(), [7]);
        assert!(context.storage(1 << 60).is_err());
        context.device.destroy();
        for _ in 0..2 {
            assert!(matches!(echo(), Err(EngineError::Gpu(_))));
        }
    }

    #[test]
    #[ignore = "needs a wgpu adapter with subgroups"]
    fn subgroups_change_no_bit() {
        let mut context = GpuContext::open(true).unwrap();
        let rounded = [Some(context.subgroup.unwrap()), None].map(|subgroup| {
            context.subgroup = subgroup;
            let values: Vec<f32> = (0..128).map(|i| (i as f32).sin()).collect();
            let [source, gain] =
                [&values[..], &[1.0; 128]].map(|floats| context.upload(cast_slice(floats), 0).unwrap());
            let (span, target) = (context.buffer(16, BufferUsages::UNIFORM), context.storage(160).unwrap());
            let pipeline = context.pipeline(afsmc_shaders::ENTER, &[("HIDDEN", 128.0)]);
            let mut commands = context.encoder();
            let mut pass = commands.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &context.bind(&pipeline, [&[&span], &[], &[&gain, &target], &[&source]]), &[]);
            pass.dispatch_workgroups(1, 1, 1);
            drop(pass);
            let staging = context.buffer(160, BufferUsages::MAP_READ);
            commands.copy_buffer_to_buffer(&target, 0, &staging, 0, 160);
            context.read::<u32>(commands, &staging, 160).unwrap()
        });
        assert_eq!(rounded[0], rounded[1]);
        let squares: f32 = (64..128).map(|i| (i as f32).sin().powi(2)).sum();
        assert!((f32::from_bits(rounded[1][37]) - squares).abs() < 1e-3);
    }
}
