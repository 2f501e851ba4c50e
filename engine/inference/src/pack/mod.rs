//! Turning a model's weights into int8.
//!
//! A few inputs of each matrix are far larger than the rest, and would take most of a row's 255
//! levels. So the model is packed twice: the first form reads a short text, which shows the size of
//! every input, and the second moves part of that size from the activations into the weights.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use bytemuck::cast_slice;
use half::f16;
use half::vec::HalfFloatVecExt;

use crate::backend::Row;
use crate::checkpoint::{Checkpoint, Tensor};
use crate::config::{DecoderConfig, Family};
use crate::cpu::{Cpu, pack};
use crate::packed_file::{HEADER, PackedFile};
use crate::pool::CpuPool;
use crate::tokenizer::Tokenizer;
use crate::transformer::Projection;
use crate::weights::{PANEL, Weights};
use afsmc_engine_base::Progress;
use afsmc_engine_base::{EngineError, Result};

pub(crate) const CALIBRATION_TEXT: &str = include_str!("calibration.txt");

/// Writes the model in `folder`, but for the header, to `file`, which is to become `path`.
pub(crate) fn write(
    (folder, cache): (&Path, &Path),
    config: &DecoderConfig,
    (mut file, path): (&File, &Path),
    pool: &Arc<CpuPool>,
    progress: &mut dyn FnMut(Progress),
) -> Result<()> {
    let failed = EngineError::writing(path);
    let tokens = Tokenizer::read(folder, config.vocabulary, cache)?.text(CALIBRATION_TEXT)?;
    let source = Checkpoint::open(folder)?;
    let places = (0..config.layers).flat_map(|layer| Projection::ALL.map(|part| (layer, part)));
    let matrices = places.map(|(layer, part)| Unpacked::layer(&source, config, layer, part));
    let matrices = matrices.collect::<Result<Vec<_>>>()?;
    let table = |name| source.tensor(name, &[config.vocabulary, config.hidden]);
    let mut tables = vec![table("model.embed_tokens.weight")?];
    if !config.tied {
        tables.push(table("lm_head.weight")?);
    }
    let head = Unpacked {
        norm: Some(source.tensor("model.norm.weight", &[config.hidden])?),
        rows: (0..config.vocabulary).map(|row| (tables[tables.len() - 1], row)).collect(),
        inputs: config.hidden,
        extras: Vec::new(),
    };

    write_matrices(file, &matrices, None, pool, progress)
        .and_then(|()| head.write(file, pool, None))
        .map_err(failed)?;
    for table in tables {
        let mut rows = vec![0.0; 256 * config.hidden];
        for first in (0..config.vocabulary).step_by(256) {
            rows.truncate((config.vocabulary - first) * config.hidden);
            for (offset, row) in rows.chunks_mut(config.hidden).enumerate() {
                table.read_row(first + offset, row);
            }
            file.write_all(cast_slice(&Vec::<f16>::from_f32_slice(&rows))).map_err(failed)?;
        }
    }
    let plain =
        file.try_clone().and_then(|file| PackedFile::unchecked(file, path)).map(|packed| Weights::new(packed, config));
    let energies = measure(Cpu::new(plain.map_err(failed)?, pool.clone()), config, &tokens)?;
    write_matrices(file, &matrices, Some(&energies), pool, progress).map_err(failed)
}

/// Writes the matrices after the header: first as they are, and then once more with the energies of their inputs.
pub(crate) fn write_matrices(
    mut file: &File,
    matrices: &[Unpacked<'_>],
    energies: Option<&[Vec<f32>]>,
    pool: &CpuPool,
    progress: &mut dyn FnMut(Progress),
) -> std::io::Result<()> {
    file.seek(SeekFrom::Start(HEADER as u64))?;
    let (first, total) = (if energies.is_some() { matrices.len() } else { 0 }, 2 * matrices.len() as u64);
    for (index, matrix) in matrices.iter().enumerate() {
        progress(Progress::Packing { done: (first + index) as u64, total });
        matrix.write(file, pool, energies.map(|all| all[index].as_slice()))?;
    }
    Ok(())
}

/// The summed square of each input of each matrix, over `tokens`. Takes `cpu`, and so unmaps its file.
fn measure(cpu: Cpu, config: &DecoderConfig, tokens: &[u32]) -> Result<Vec<Vec<f32>>> {
    let rows = tokens.iter().take(config.context.min(512)).enumerate();
    let rows: Vec<Row> = rows.map(|(slot, &token)| Row::plain(token, slot)).collect();
    let mut energies = vec![Vec::new(); config.layers * Projection::ALL.len()];
    cpu.observe(&rows, |layer, projection, inputs| {
        let sums = &mut energies[layer * Projection::ALL.len() + projection as usize];
        sums.resize(inputs.len(), 0.0);
        sums.iter_mut().zip(inputs).for_each(|(sum, input)| *sum += input * input);
    })?;
    Ok(energies)
}

/// A matrix as the source holds it.
pub(crate) struct Unpacked<'a> {
    /// The weight of the norm that comes before it.
    pub norm: Option<Tensor<'a>>,
    /// Where each output's weights are.
    pub rows: Vec<(Tensor<'a>, usize)>,
    pub inputs: usize,
    /// Its bias, or the weights of the norms that come after it.
    pub extras: Vec<f32>,
}

impl<'a> Unpacked<'a> {
    fn layer(source: &'a Checkpoint, config: &DecoderConfig, layer: usize, part: Projection) -> Result<Self> {
        let inputs = part.source().width(config);
        let tensor = |name, shape: &[usize]| source.tensor(&format!("model.layers.{layer}.{name}.weight"), shape);
        let rows = |name, count| -> Result<Vec<_>> {
            let tensor = tensor(name, &[count, inputs])?;
            Ok((0..count).map(|row| (tensor, row)).collect())
        };
        let (norm, rows) = match part {
            Projection::Qkv => {
                let queries = rows("self_attn.q_proj", config.query_width())?;
                let keys = rows("self_attn.k_proj", config.kv_width())?;
                let values = rows("self_attn.v_proj", config.kv_width())?;
                (Some("input_layernorm"), [queries, keys, values].concat())
            }
            Projection::Output => (None, rows("self_attn.o_proj", config.hidden)?),
            Projection::GateUp => {
                let gates = rows("mlp.gate_proj", config.inner)?;
                let values = rows("mlp.up_proj", config.inner)?;
                let pairs = gates.chunks(PANEL / 2).zip(values.chunks(PANEL / 2));
                let rows = pairs.flat_map(|(gates, values)| [gates, values].concat()).collect();
                (Some("post_attention_layernorm"), rows)
            }
            Projection::Down => (None, rows("mlp.down_proj", config.hidden)?),
        };
        let norm = norm.map(|name| tensor(name, &[inputs])).transpose()?;
        let vectors = match (part, config.family) {
            (Projection::Qkv, Family::Qwen2) => {
                vec![
                    ("q_proj.bias", config.query_width()),
                    ("k_proj.bias", config.kv_width()),
                    ("v_proj.bias", config.kv_width()),
                ]
            }
            (Projection::Qkv, Family::Qwen3) => {
                vec![("q_norm.weight", config.head_dim), ("k_norm.weight", config.head_dim)]
            }
            _ => Vec::new(),
        };
        let mut extras = Vec::new();
        for (name, width) in vectors {
            let mut vector = vec![0.0; width];
            source.tensor(&format!("model.layers.{layer}.self_attn.{name}"), &[width])?.read_row(0, &mut vector);
            extras.extend(vector);
        }
        Ok(Self { norm, rows, inputs, extras })
    }

    pub(crate) fn write(&self, mut file: &File, pool: &CpuPool, energies: Option<&[f32]>) -> std::io::Result<()> {
        let mut gain = vec![1.0; self.inputs];
        if let Some(norm) = self.norm {
            norm.read_row(0, &mut gain);
        }
        let factors = energies.map_or(vec![1.0; self.inputs], |seen| self.balance(&gain, seen));
        gain.iter_mut().zip(&factors).for_each(|(gain, factor)| *gain /= factor);
        let shape = (self.rows.len().next_multiple_of(PANEL), self.inputs);
        let (scales, panels) = pack(pool, shape, |output, weights| {
            let Some((tensor, row)) = self.rows.get(output) else { return weights.fill(0.0) };
            tensor.read_row(*row, weights);
            weights.iter_mut().zip(&factors).for_each(|(weight, factor)| *weight *= factor);
        });
        let parts: [&[u8]; 4] = [cast_slice(&gain), cast_slice(&scales), cast_slice(&panels), cast_slice(&self.extras)];
        parts.into_iter().try_for_each(|part| file.write_all(part))
    }

    /// What to multiply each column by, and divide its input by.
    ///
    /// The rounding error grows with the energy of the weights times that of the inputs, which is
    /// least at the fourth root of their ratio. The floors guard inputs that the text left quiet.
    fn balance(&self, norm: &[f32], energies: &[f32]) -> Vec<f32> {
        let (mut columns, mut weights) = (vec![0.0; self.inputs], vec![0.0; self.inputs]);
        for (tensor, row) in &self.rows {
            tensor.read_row(*row, &mut weights);
            columns.iter_mut().zip(&weights).for_each(|(sum, weight)| *sum += weight * weight);
        }
        let inputs: Vec<f32> = energies.iter().zip(norm).map(|(sum, g)| sum * g * g).collect();
        let (usual_input, usual_column) = (median(&inputs), median(&columns));
        let factor = |(input, column): (&f32, f32)| {
            let ratio = (input / usual_input + 0.1) / (column / usual_column + 0.01);
            if ratio.is_normal() { ratio.sqrt().sqrt() } else { 1.0 }
        };
        inputs.iter().zip(columns).map(factor).collect()
    }
}

fn median(values: &[f32]) -> f32 {
    *values.to_vec().select_nth_unstable_by(values.len() / 2, f32::total_cmp).1
}
