//! Finding and loading a sentence encoder, and giving it texts of any length.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use afsmc_engine_base::{EngineError, Progress, Result, lock};
use afsmc_http::ModelKind;
use afsmc_inference::{CpuPool, Encoder, EncoderConfig};
use afsmc_probes::{Layer, TextEncoder, WordStates, add_scaled, unit};

use crate::model::LoadOptions;

/// The encoders that are used when none is named. The first settles most texts, in an eighth of the second's time.
pub const DEFAULT_ENCODERS: [&str; 2] =
    ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2"];

/// The most tokens in a text. A longer one is refused, and never cut.
const MOST_TOKENS: usize = 8192;
/// No text of that many tokens is longer, but for one of blanks or of characters that the tokenizer lacks.
pub(crate) const MOST_BYTES: usize = 1 << 20;

const ENCODER: ModelKind =
    ModelKind { check: |folder| EncoderConfig::read(folder).map(drop), lacks_template: |_| false };

pub(crate) struct Embedder(Encoder);

impl Embedder {
    pub(crate) fn load(
        pool: &Arc<CpuPool>,
        spec: &str,
        options: &LoadOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let folder = options.hub.locate(spec, &ENCODER, progress)?;
        Encoder::load(&folder, &options.cache_folder(), options.device, pool, progress).map(Self)
    }

    /// Tells it from any other, by its weights, its shape and some of its tokens.
    pub(crate) fn identity(&self) -> Result<String> {
        Ok(format!("{:?}", (self.0.fingerprint(), self.0.config(), self.0.tokenize("Café 12, unlikelier?")?)))
    }

    /// Each text's states, a window at a time. Windows of one text are about equally long.
    fn windows(&self, texts: &[Vec<u32>], layers: usize) -> Result<Vec<Vec<Vec<f32>>>> {
        if let Some(text) = texts.iter().find(|text| text.len() > MOST_TOKENS) {
            return Err(EngineError::TooLong { tokens: text.len(), limit: MOST_TOKENS });
        }
        let split = texts.iter().map(|text| match text.len().div_ceil(self.0.room().max(1)) {
            0 => vec![&text[..]],
            count => text.chunks(text.len().div_ceil(count)).collect(),
        });
        let split: Vec<Vec<&[u32]>> = split.collect();
        let mut states = self.0.encode(&split.concat(), layers)?.into_iter();
        Ok(split.iter().map(|windows| states.by_ref().take(windows.len()).collect()).collect())
    }
}

impl TextEncoder for Embedder {
    fn embed(&self, texts: &[&str], layer: Layer) -> Result<Vec<Vec<f32>>> {
        let (config, tokens) =
            (self.0.config(), texts.iter().map(|text| self.0.tokenize(text)).collect::<Result<Vec<_>>>()?);
        let mean = |windows: Vec<Vec<f32>>| {
            let mut sum = vec![0.0; config.hidden];
            windows
                .iter()
                .flat_map(|states| states.chunks(config.hidden))
                .for_each(|state| add_scaled(&mut sum, 1.0, state));
            unit(&sum)
        };
        Ok(self
            .windows(&tokens, if layer == Layer::Last { config.layers } else { config.layers / 2 })?
            .into_iter()
            .map(mean)
            .collect())
    }

    fn word_states(&self, texts: &[Vec<&str>]) -> Result<Vec<Vec<WordStates>>> {
        let tokenize = |words: &Vec<&str>| words.iter().map(|word| self.0.tokenize(word)).collect::<Result<Vec<_>>>();
        let (words, config) = (texts.iter().map(tokenize).collect::<Result<Vec<_>>>()?, self.0.config());
        let [opening, closing] = self.0.bracket_lengths();
        let of_text = |(words, windows): (&Vec<Vec<u32>>, Vec<Vec<f32>>)| {
            let windows: Vec<Vec<&[f32]>> =
                windows.iter().map(|states| states.chunks(config.hidden).collect()).collect();
            // The text's own tokens, between the first state and the last.
            let own = windows.iter().flat_map(|states| &states[opening..states.len() - closing]);
            let ends = [windows[0].first(), windows[windows.len() - 1].last()];
            let states: Vec<&[f32]> = ends[0].into_iter().chain(own).chain(ends[1]).copied().collect();
            let mut end = 1;
            let of_word = |tokens: &Vec<u32>| {
                let (start, mut mean) = (end, vec![0.0; config.hidden]);
                end += tokens.len();
                states[start..end].iter().for_each(|state| add_scaled(&mut mean, (tokens.len() as f32).recip(), state));
                [mean, states[start - 1].into(), states[end].into()]
            };
            words.iter().map(of_word).collect()
        };
        let tokens: Vec<Vec<u32>> = words.iter().map(|words| words.concat()).collect();
        Ok(words.iter().zip(self.windows(&tokens, config.layers)?).map(of_text).collect())
    }
}

/// An encoder that remembers its embeddings, for several fits to the same examples.
pub(crate) struct Memoized<'a> {
    pub encoder: &'a dyn TextEncoder,
    pub known: Mutex<HashMap<(String, Layer), Vec<f32>>>,
}

impl TextEncoder for Memoized<'_> {
    fn embed(&self, texts: &[&str], layer: Layer) -> Result<Vec<Vec<f32>>> {
        let mut known = lock(&self.known);
        let new: Vec<&str> = texts.iter().copied().filter(|&text| !known.contains_key(&(text.into(), layer))).collect();
        known.extend(new.iter().map(|&text| (text.into(), layer)).zip(self.encoder.embed(&new, layer)?));
        Ok(texts.iter().map(|&text| known[&(text.into(), layer)].clone()).collect())
    }

    fn word_states(&self, texts: &[Vec<&str>]) -> Result<Vec<Vec<WordStates>>> {
        self.encoder.word_states(texts)
    }
}
