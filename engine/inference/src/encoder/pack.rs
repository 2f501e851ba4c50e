//! Turning an encoder's weights into int8. As for a language model, a first form reads a text to show each input's size.

use std::f32::consts::LOG2_E;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use afsmc_engine_base::{EngineError, Progress, Result};
use bytemuck::cast_slice;
use half::f16;
use half::vec::HalfFloatVecExt;

use super::config::{EncoderConfig, EncoderFamily, MOST_TOKENS};
use super::cpu::input_energies;
use super::layers::EncoderProjection;
use super::weights::{DISTANCES, EncoderWeights};
use crate::checkpoint::Checkpoint;
use crate::pack::{Unpacked, write_matrices};
use crate::packed_file::PackedFile;
use crate::pool::CpuPool;

/// Writes the model in `folder`, but for the header, to `file`, which is to become `path`.
pub(super) fn write(
    (folder, config): (&Path, &EncoderConfig),
    calibration: &[Vec<u32>],
    (mut file, path): (&File, &Path),
    pool: &CpuPool,
    progress: &mut dyn FnMut(Progress),
) -> Result<()> {
    let (failed, checkpoint) = (EngineError::writing(path), Checkpoint::open(folder)?);
    // A model that was saved with a task's head has its family's name before each tensor's.
    let prefix =
        ["bert.", "mpnet."].into_iter().find(|prefix| checkpoint.has(&format!("{prefix}{TOKENS}"))).unwrap_or_default();
    let tensors = Tensors { checkpoint: &checkpoint, prefix, config };
    let places = (0..config.layers).flat_map(|layer| EncoderProjection::ALL.map(|part| (layer, part)));
    let matrices = places.map(|(layer, part)| tensors.matrix(layer, part)).collect::<Result<Vec<_>>>()?;
    let floats = [tensors.norms()?, tensors.distance_biases()?, tensors.positions()?].concat();
    let tokens = Vec::<f16>::from_f32_slice(&tensors.floats(TOKENS, &[config.vocabulary, config.hidden])?);

    let mut write_all = || {
        write_matrices(file, &matrices, None, pool, progress)?;
        file.write_all(cast_slice(&floats))?;
        file.write_all(cast_slice(&tokens))?;
        let plain = Arc::new(EncoderWeights::new(PackedFile::unchecked(file.try_clone()?, path)?, config));
        let energies = input_energies(plain, pool, calibration);
        write_matrices(file, &matrices, Some(&energies), pool, progress)
    };
    write_all().map_err(failed)
}

const TOKENS: &str = "embeddings.word_embeddings.weight";

/// A checkpoint's tensors, by their part in the model.
struct Tensors<'a> {
    checkpoint: &'a Checkpoint,
    prefix: &'a str,
    config: &'a EncoderConfig,
}

impl<'a> Tensors<'a> {
    fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self.checkpoint.tensor(&format!("{}{name}", self.prefix), shape)?;
        let mut values = vec![0.0; shape.iter().product()];
        tensor.read_row(0, &mut values);
        Ok(values)
    }

    fn matrix(&self, layer: usize, part: EncoderProjection) -> Result<Unpacked<'a>> {
        let names: &[&str] = match (part, self.config.family) {
            (EncoderProjection::Qkv, EncoderFamily::Bert) => {
                &["attention.self.query", "attention.self.key", "attention.self.value"]
            }
            (EncoderProjection::Qkv, EncoderFamily::MpNet) => {
                &["attention.attn.q", "attention.attn.k", "attention.attn.v"]
            }
            (EncoderProjection::Output, EncoderFamily::Bert) => &["attention.output.dense"],
            (EncoderProjection::Output, EncoderFamily::MpNet) => &["attention.attn.o"],
            (EncoderProjection::Up, _) => &["intermediate.dense"],
            (EncoderProjection::Down, _) => &["output.dense"],
        };
        let [outputs, inputs] = part.shape(self.config);
        let (mut matrix, outputs) =
            (Unpacked { norm: None, rows: Vec::new(), inputs, extras: Vec::new() }, outputs / names.len());
        for name in names.iter().map(|name| format!("encoder.layer.{layer}.{name}")) {
            let weights = self.checkpoint.tensor(&format!("{}{name}.weight", self.prefix), &[outputs, inputs])?;
            matrix.rows.extend((0..outputs).map(|row| (weights, row)));
            matrix.extras.extend(self.floats(&format!("{name}.bias"), &[outputs])?);
        }
        Ok(matrix)
    }

    fn norms(&self) -> Result<Vec<f32>> {
        let attention = if self.config.family == EncoderFamily::Bert { "attention.output" } else { "attention" };
        let of_layer = |layer| [attention, "output"].map(|part| format!("encoder.layer.{layer}.{part}"));
        let mut values = Vec::new();
        for name in ["embeddings".into()].into_iter().chain((0..self.config.layers).flat_map(of_layer)) {
            // The first BERT checkpoints have the older names.
            let is_old = self.checkpoint.has(&format!("{}{name}.LayerNorm.gamma", self.prefix));
            for part in if is_old { ["gamma", "beta"] } else { ["weight", "bias"] } {
                values.extend(self.floats(&format!("{name}.LayerNorm.{part}"), &[self.config.hidden])?);
            }
        }
        Ok(values)
    }

    fn distance_biases(&self) -> Result<Vec<f32>> {
        let heads = self.config.heads;
        if self.config.family == EncoderFamily::Bert {
            return Ok(Vec::new());
        }
        let table = self.floats("encoder.relative_attention_bias.weight", &[32, heads])?;
        // Sixteen buckets a side: one for each distance below 8, and then two for each doubling.
        let bucket = |place: usize| {
            let distance = place.abs_diff(MOST_TOKENS);
            let step = if distance < 8 { distance } else { 15.min(2 + (distance * distance).ilog2() as usize) };
            step + if place > MOST_TOKENS { 16 } else { 0 }
        };
        let bias = |index: usize| LOG2_E * table[bucket(index % DISTANCES) * heads + index / DISTANCES];
        Ok((0..heads * DISTANCES).map(bias).collect())
    }

    /// With BERT's embedding of the first token type added, as every text has that type.
    fn positions(&self) -> Result<Vec<f32>> {
        let &EncoderConfig { hidden, positions, token_types, family, .. } = self.config;
        let all = self.floats("embeddings.position_embeddings.weight", &[positions, hidden])?;
        let mut used = all[self.config.first_position() * hidden..][..self.config.window() * hidden].to_vec();
        if family == EncoderFamily::Bert {
            let types = self.floats("embeddings.token_type_embeddings.weight", &[token_types, hidden])?;
            used.iter_mut().zip(types.iter().take(hidden).cycle()).for_each(|(sum, term)| *sum += term);
        }
        Ok(used)
    }
}
