//! Which files and constants make up each kernel, and its grid.

use crate::{PAGE, PART, Shape, WIDEST_TILE};

/// One compute shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    /// Sets the residual stream to embeddings.
    Widen,
    /// Takes the residual stream through a layer norm.
    LayerNorm,
    /// Rounds a product's inputs to int8.
    Round(Inputs),
    /// Multiplies by an int8 matrix.
    Multiply(Product, Tiling),
    /// Normalises the heads of queries and keys, and then does what [`Epilogue::Heads`] does.
    HeadNorms,
    /// Attends to the cache, in parts. Its grid counts tiles of queries, and not rows.
    Attend,
    /// Joins those parts.
    Merge,
}

/// What goes into a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inputs {
    /// A multiple of 64.
    pub width: usize,
    /// Whether they go through an RMS norm.
    pub is_normalised: bool,
}

/// A matrix's part in a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    /// What it multiplies.
    pub inputs: Inputs,
    /// A multiple of [`WIDEST_TILE`].
    pub outputs: usize,
    /// What becomes of them.
    pub epilogue: Epilogue,
}

/// What a product's kernel does with its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Epilogue {
    /// Stores them.
    Store,
    /// Adds them to the residual stream.
    Add,
    /// Stores `silu(gate) * value`.
    Gate,
    /// Stores their GELU.
    Gelu,
    /// Stores the queries, and writes keys and values to the cache.
    Heads,
}

/// How a product is shared out among workgroups. Every way gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tiling {
    /// Threads split each sum, and hold their weights in registers.
    FewRows {
        /// A workgroup's rows: 1 or 4.
        rows: usize,
        /// Its outputs: 8, 16 or 64.
        outputs: usize,
        /// How many threads split each sum.
        shares: usize,
        /// Whether it rounds its own inputs, and so needs no [`Kernel::Round`].
        rounds: bool,
    },
    /// Tiles of 64 outputs pass through the workgroup's memory.
    ManyRows {
        /// A tile's rows: 32, 64 or 128.
        rows: usize,
    },
}

impl Tiling {
    /// A workgroup's rows and outputs.
    pub fn size(self) -> [usize; 2] {
        match self {
            Self::FewRows { rows, outputs, .. } => [rows, outputs],
            Self::ManyRows { rows } => [rows, WIDEST_TILE],
        }
    }

    /// Whether the product rounds its own inputs.
    pub fn rounds(self) -> bool {
        matches!(self, Self::FewRows { rounds: true, .. })
    }
}

macro_rules! files {
    ($($file:literal),*) => {
        concat!($(include_str!(concat!($file, ".wgsl"))),*)
    };
}

impl Kernel {
    /// The threads of a workgroup.
    pub fn threads(self, shape: &Shape) -> usize {
        match self {
            Self::Round(inputs) => (inputs.width / 16).min(256),
            Self::Multiply(_, Tiling::FewRows { outputs, shares, .. }) => outputs / 4 * shares,
            Self::Multiply(_, Tiling::ManyRows { rows }) => (4 * rows).min(256),
            Self::HeadNorms => shape.head_dim / 4,
            Self::Widen | Self::Attend => 256,
            Self::LayerNorm | Self::Merge => 64,
        }
    }

    /// How many workgroups `rows` take, in the grid's first two dimensions.
    pub fn grid(self, shape: &Shape, rows: usize) -> [usize; 2] {
        match self {
            Self::Widen => [rows, (shape.hidden / 4).div_ceil(self.threads(shape))],
            Self::LayerNorm | Self::Round(_) => [rows, 1],
            Self::Multiply(product, tiling) => [rows.div_ceil(tiling.size()[0]), product.outputs / tiling.size()[1]],
            Self::HeadNorms => [rows, shape.heads + 2 * shape.kv_heads],
            Self::Attend => [rows, shape.kv_heads],
            Self::Merge => [rows, (shape.heads * shape.head_dim / 4).div_ceil(self.threads(shape))],
        }
    }

    /// A whole module, with one entry point.
    pub fn source(self, shape: &Shape) -> String {
        let mut sizes = vec![
            ("HIDDEN", shape.hidden),
            ("HEADS", shape.heads),
            ("KV_HEADS", shape.kv_heads),
            ("FOURS", shape.head_dim / 4),
            ("DISTANCES", shape.distances),
            ("NO_DISTANCE", shape.no_distance),
            ("PAGE", PAGE),
            ("PART", PART),
            ("THREADS", self.threads(shape)),
        ];
        let mut flags = vec![("IS_ROTARY", shape.is_rotary)];
        let floats = [
            ("EPSILON", shape.epsilon),
            ("QUERY_SCALE", shape.query_scale),
            ("GELU_LINEAR", shape.gelu[0]),
            ("GELU_CUBIC", shape.gelu[1]),
        ];
        if let Self::Round(inputs) | Self::Multiply(Product { inputs, .. }, _) = self {
            sizes.extend([("INPUTS", inputs.width), ("STEPS", inputs.width / 16)]);
            flags.push(("IS_NORMALISED", inputs.is_normalised));
        }
        match self {
            Self::Round(_) => sizes.push(("ROWS", 1)),
            Self::Multiply(product, tiling) => {
                let [rows, outputs] = tiling.size();
                let (columns, shares) = (outputs / 4, self.threads(shape) / (outputs / 4));
                sizes.extend([("OUTPUTS", product.outputs), ("ROWS", rows), ("COLUMNS", columns), ("SHARES", shares)]);
            }
            _ => {}
        }
        let sizes = sizes.into_iter().map(|(name, size)| format!("const {name} = {size}u;\n"));
        let flags = flags.into_iter().map(|(name, flag)| format!("const {name} = {flag};\n"));
        let floats = floats.into_iter().map(|(name, float)| format!("const {name} = {float:e}f;\n"));
        sizes.chain(flags).chain(floats).collect::<String>() + &self.files().concat()
    }

    fn files(self) -> Vec<&'static str> {
        match self {
            Self::Widen => vec![files!("widen")],
            Self::LayerNorm => vec![files!("layer_norm")],
            Self::Round(_) => vec![files!("exchange", "rounding/round", "rounding/alone")],
            Self::HeadNorms => vec![files!("epilogue/heads", "head_norms")],
            Self::Attend => vec![files!("attention/common", "attention/attend")],
            Self::Merge => vec![files!("attention/common", "attention/merge")],
            Self::Multiply(product, tiling) => vec![
                match tiling.rounds() {
                    true => files!("rounding/round", "product/rounded_here"),
                    false => files!("product/rounded_before"),
                },
                match product.epilogue {
                    Epilogue::Store => files!("epilogue/store"),
                    Epilogue::Add => files!("epilogue/add"),
                    Epilogue::Gate => files!("epilogue/gate"),
                    Epilogue::Gelu => files!("epilogue/gelu"),
                    Epilogue::Heads => files!("epilogue/heads"),
                },
                files!("product/common"),
                match tiling {
                    Tiling::FewRows { .. } => files!("exchange", "product/few_rows"),
                    Tiling::ManyRows { .. } => files!("product/many_rows"),
                },
            ],
        }
    }
}
