//! The features of a question's arguments, from each encoder in turn.

use std::collections::HashMap;

use afsmc_engine_base::Result;

use crate::embedding::{Layer, TextEncoder};
use crate::features::Features;
use crate::fit::dot;
use crate::message::sentences;

/// With several arguments, the first state says how alike they are.
pub(super) const SIMILARITY: usize = 0;

/// Where the `nth` pooled state is. They go by layer, and then by argument.
pub(super) fn pooled_state(nth: usize, arity: usize) -> usize {
    nth + usize::from(arity > 1)
}

/// What a head on `count` encoders reads: the first one's end and, with several, its middle and the others' ends.
fn layers(count: usize) -> impl Iterator<Item = (usize, Layer)> {
    let first = [(0, Layer::Last), (0, Layer::Middle)].into_iter().take(count);
    first.chain((1..count).map(|encoder| (encoder, Layer::Last)))
}

/// Encodes each text once.
pub(super) struct Vectors<'a> {
    encoders: &'a [&'a dyn TextEncoder],
    known: HashMap<(usize, Layer), HashMap<String, Vec<f32>>>,
}

impl<'a> Vectors<'a> {
    pub(super) fn new(encoders: &'a [&'a dyn TextEncoder]) -> Self {
        Self { encoders, known: HashMap::new() }
    }

    /// From the first `count` encoders.
    pub(super) fn features(&mut self, texts: &[&[String]], count: usize) -> Result<Vec<Features>> {
        let args = || texts.iter().flat_map(|args| args.iter().map(String::as_str));
        for layer in layers(count) {
            self.learn(layer, args())?;
        }
        self.learn(
            (0, Layer::Last),
            texts.iter().filter(|args| args.len() > 1).flat_map(|args| args.iter()).flat_map(|arg| sentences(arg)),
        )?;
        let known = &self.known;
        let features = |&args: &&[String]| {
            let pooled = layers(count).flat_map(|layer| args.iter().map(move |arg| known[&layer][arg].clone()));
            let similarity = (args.len() > 1).then(|| self.similarity(args));
            Features { states: similarity.into_iter().chain(pooled).collect(), ..Features::lexical(args) }
        };
        Ok(texts.iter().map(features).collect())
    }

    fn learn<'t>(&mut self, (encoder, layer): (usize, Layer), texts: impl Iterator<Item = &'t str>) -> Result<()> {
        let known = self.known.entry((encoder, layer)).or_default();
        let mut new: Vec<&str> = texts.filter(|text| !known.contains_key(*text)).collect();
        new.sort_unstable();
        new.dedup();
        if !new.is_empty() {
            let vectors = self.encoders[encoder].embed(&new, layer)?;
            known.extend(new.into_iter().map(String::from).zip(vectors));
        }
        Ok(())
    }

    /// For each two arguments, the cosine of their closest sentences, as a point on a half circle.
    fn similarity(&self, args: &[String]) -> Vec<f32> {
        let parts = |arg| {
            sentences(arg).into_iter().chain([arg]).map(|part| &self.known[&(0, Layer::Last)][part]).collect::<Vec<_>>()
        };
        let parts: Vec<_> = args.iter().map(|arg| parts(arg.as_str())).collect();
        let pairs = (0..parts.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        let point = |(first, second): (usize, usize)| {
            let cosines = parts[first].iter().flat_map(|one| parts[second].iter().map(|other| dot(one, other)));
            <[f32; 2]>::from((cosines.fold(0.0, f32::max) * std::f32::consts::PI).sin_cos())
        };
        pairs.flat_map(point).collect()
    }
}
