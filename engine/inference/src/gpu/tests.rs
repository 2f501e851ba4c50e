//! The kernels by themselves: that they translate for Metal and DirectX, and that every tiling gives the same bits.

use std::collections::HashSet;

use afsmc_shaders::{Epilogue, Inputs, Kernel, Product, Shape, Tiling, WORKGROUP_BYTES};
use bytemuck::cast_slice;
use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use serde_json::json;

use super::decoder::Design;
use super::network::kernels;
use super::tiling::{tiling, tilings};
use super::{Bound, DeviceMatrix, GpuAdapter, Network, Recorder, Role, Scratch, Views};
use crate::weights::{Matrix, PANEL};

fn decoder(family: &str, [hidden, inner, heads, kv_heads, head_dim, vocabulary]: [usize; 6]) -> Design {
    let config = json!({
        "model_type": family, "hidden_size": hidden, "intermediate_size": inner, "num_hidden_layers": 1,
        "num_attention_heads": heads, "num_key_value_heads": kv_heads, "head_dim": head_dim, "vocab_size": vocabulary,
        "max_position_embeddings": 8192, "rms_norm_eps": 1e-5,
    });
    Design::new(&serde_json::from_value(config).unwrap())
}

fn smol_360m() -> Design {
    decoder("llama", [960, 2560, 15, 5, 64, 49152])
}

/// Those of some real models, of the smallest that is allowed and of the largest, on both kinds of GPU.
fn all_kernels() -> Vec<(Shape, Kernel)> {
    let decoders = [
        smol_360m(),
        decoder("llama", [2048, 8192, 32, 32, 64, 49152]),
        decoder("qwen3", [1024, 3072, 16, 8, 128, 151_936]),
        decoder("qwen2", [64, 64, 1, 1, 64, 1]),
        decoder("llama", [32768, 32768, 256, 1, 128, 1 << 20]),
    ];
    let encoders = [("bert", 384), ("mpnet", 768)].map(|(family, hidden)| {
        let config = json!({
            "model_type": family, "hidden_size": hidden, "intermediate_size": 4 * hidden, "num_hidden_layers": 1,
            "num_attention_heads": 12, "vocab_size": 1, "max_position_embeddings": 512, "layer_norm_eps": 1e-12,
        });
        let (shape, products) = crate::encoder::design(&serde_json::from_value(config).unwrap());
        (shape, products, vec![Kernel::LayerNorm])
    });
    let all = decoders.map(|design| (design.shape, design.products, design.others)).into_iter().chain(encoders);
    let of_model = |(shape, products, others): (Shape, [Product; 4], Vec<Kernel>)| {
        let [large, small] = [true, false].map(|is_discrete| kernels(&products, &others, 4096, is_discrete));
        (&large | &small).into_iter().map(move |kernel| (shape, kernel))
    };
    all.flat_map(of_model).collect()
}

/// The module in Metal's language and in DirectX's: for the newest compilers, and for the oldest.
fn translate(source: &str) -> (naga::Module, Vec<String>) {
    let module = naga::front::wgsl::parse_str(source).unwrap_or_else(|flaw| panic!("{}", flaw.emit_to_string(source)));
    let capabilities = Capabilities::default();
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = info.unwrap_or_else(|flaw| panic!("{}", flaw.emit_to_string(source)));
    let metal = [(3, 2), (2, 0)].map(|lang_version| {
        let options = msl::Options { lang_version, ..Default::default() };
        let (text, translated) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(translated.entry_point_names.iter().all(Result::is_ok));
        text
    });
    let direct = [hlsl::ShaderModel::V6_4, hlsl::ShaderModel::V5_1].map(|shader_model| {
        let (mut text, options) = (String::new(), hlsl::Options { shader_model, ..Default::default() });
        let translated =
            hlsl::Writer::new(&mut text, &options, &Default::default()).write(&module, &info, None).unwrap();
        assert!(translated.entry_point_names.iter().all(Result::is_ok));
        text
    });
    (module, [metal, direct].concat())
}

/// A name that one block declares twice. naga writes a statement a line, and a declaration as `TYPE NAME = ..`.
fn declared_twice(text: &str) -> Option<&str> {
    let mut blocks = vec![HashSet::new()];
    for line in text.lines().map(str::trim) {
        if line.starts_with('}') {
            blocks.pop();
        }
        if let [.., _, name] = line.split_once(" = ").map_or("", |(left, _)| left).split(' ').collect::<Vec<_>>()[..]
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
            && !blocks.last_mut()?.insert(name)
        {
            return Some(name);
        }
        if line.ends_with('{') {
            blocks.push(HashSet::new());
        }
    }
    assert_eq!(blocks.len(), 1, "{text}");
    None
}

#[test]
fn every_kernel_translates_for_metal_and_directx_and_keeps_to_the_limits() {
    for (shape, kernel) in all_kernels() {
        let (module, translations) = translate(&kernel.source(&shape));
        for text in &translations {
            assert_eq!(declared_twice(text), None, "{kernel:?}");
        }
        let variables = || module.global_variables.iter().map(|(_, variable)| variable);
        let shared = variables().filter(|variable| variable.space == naga::AddressSpace::WorkGroup);
        let bytes: u32 = shared.map(|it| module.types[it.ty].inner.size(module.to_ctx()).next_multiple_of(16)).sum();
        assert!(bytes <= WORKGROUP_BYTES, "{kernel:?} needs {bytes} bytes");
        // The least that WebGPU promises.
        assert!(variables().filter(|variable| variable.binding.is_some()).count() <= 8, "{kernel:?}");
        assert!(kernel.threads(&shape) <= 256 && kernel.grid(&shape, 4096).iter().all(|&groups| groups < 1 << 16));
    }
}

#[test]
fn the_check_notices_what_kept_the_kernels_from_compiling_on_a_mac() {
    let Design { shape, products, .. } = smol_360m();
    let source = Kernel::Multiply(products[0], Tiling::ManyRows { rows: 64 }).source(&shape);
    let (_, translations) = translate(&source.replace("dot_bytes(weights", "dot4I8Packed(weights"));
    assert!(declared_twice(&translations[0]).is_some());
}

#[test]
fn the_default_model_gets_the_shapes_that_were_timed() {
    let shapes = |rows| {
        smol_360m().products.map(|product| match tiling(product, rows, true) {
            Tiling::FewRows { rows, outputs, shares, .. } => [rows, outputs, shares],
            Tiling::ManyRows { rows } => [rows, 64, 1],
        })
    };
    assert_eq!(shapes(1), [[1, 8, 60], [1, 8, 60], [1, 16, 60], [1, 8, 60]]);
    assert_eq!([shapes(8), shapes(24)], [[[4, 16, 30]; 4]; 2]);
    assert_eq!(shapes(64), [[4, 64, 15]; 4]);
    assert_eq!(shapes(512), [[128, 64, 1], [32, 64, 1], [64, 64, 1], [32, 64, 1]]);
    for (product, is_discrete) in smol_360m().products.into_iter().zip([true, false, true, false]) {
        let compiled = tilings(product, 4096, is_discrete);
        assert!((1..=4096).all(|rows| compiled.contains(&tiling(product, rows, is_discrete))));
    }
}

/// A row's product with `matrix`, in plain floats and without rounding.
fn exact_product(matrix: Matrix, row: &[f32]) -> Vec<f32> {
    let size = (row.iter().map(|x| x * x).sum::<f32>() / row.len() as f32).sqrt();
    let rotate = |to: usize| {
        let term = |from: usize| row[from] * matrix.gain[from] * (-1f32).powi((from & to & 63).count_ones() as i32);
        (to / 64 * 64..to / 64 * 64 + 64).map(term).sum::<f32>() / size
    };
    let rotated: Vec<f32> = (0..row.len()).map(rotate).collect();
    let output = |output: usize| {
        let at = |input: usize| ((output / PANEL * row.len() / 4 + input / 4) * PANEL + output % PANEL) * 4 + input % 4;
        let sum: f32 = rotated.iter().enumerate().map(|(input, x)| x * f32::from(matrix.panels[at(input)] as i8)).sum();
        sum * matrix.scales[output] + matrix.bias[output]
    };
    (0..matrix.scales.len()).map(output).collect()
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn every_tiling_gives_the_same_bits() {
    let (rows, outputs, mut rng) = (133, 128, fastrand::Rng::with_seed(1));
    let mut noise = |count: usize| (0..count).map(|_| rng.f32() - 0.5).collect::<Vec<_>>();
    for width in [64, 960, 2048, 4160] {
        let product = Product { inputs: Inputs { width, is_normalised: true }, outputs, epilogue: Epilogue::Store };
        let (source, gain, bias) = (noise(rows * width), noise(width), noise(outputs));
        let panels: Vec<u8> = noise(outputs * width).iter().map(|x| (254.0 * x) as i8 as u8).collect();
        let scales: Vec<f32> = noise(outputs).iter().map(|x| (1.0 + x) / 170.0 / (width as f32).sqrt()).collect();
        let matrix = Matrix { gain: &gain, scales: &scales, panels: &panels, bias: &bias, head_norms: &[] };

        let like = [Epilogue::Heads, Epilogue::Add, Epilogue::Gate].map(|epilogue| Product { epilogue, ..product });
        let ways = like.into_iter().flat_map(|like| tilings(like, 4096, true));
        let apart = |way| match way {
            Tiling::FewRows { rows, outputs, shares, .. } => Tiling::FewRows { rows, outputs, shares, rounds: false },
            Tiling::ManyRows { .. } => way,
        };
        let ways: HashSet<_> = ways.flat_map(|way| [way, apart(way)]).collect();
        let others: Vec<_> = ways.iter().map(|&way| Kernel::Multiply(product, way)).collect();
        let shape = Shape { hidden: width, heads: 1, kv_heads: 1, head_dim: 64, ..Shape::default() };
        let upload = |context: &_, _| DeviceMatrix::upload(context, matrix, product, |output| output);
        let context = GpuAdapter::find(true).unwrap().open().unwrap();
        let network = Network::new(context, shape, (&[product], &others), 1, upload).unwrap();

        let multiply = |&way: &Tiling| {
            let (mut scratch, mut views) = (Scratch::new(&network.context), Views::new(&shape));
            views.add_text(rows);
            let sizes = [Role::Logits, Role::Readback].map(|role| (role, 4 * 256 * outputs));
            let contents = [(Role::Residual, cast_slice(&source))];
            let mut recorder = Recorder::new(&network, &mut scratch, views, &sizes, &contents).unwrap();
            recorder.multiply_rows(0, (rows, way), Role::Residual, &[Bound::Scratch(Role::Logits)]);
            recorder.read(Role::Logits, 0..rows * outputs);
            recorder.finish().unwrap()
        };
        let first = multiply(&Tiling::ManyRows { rows: 64 });
        for (found, exact) in first.iter().zip(source.chunks(width).flat_map(|row| exact_product(matrix, row))) {
            // The products spread over about ±3.
            assert!((found - exact).abs() < 0.06, "{found} for {exact} at width {width}");
        }
        assert!(ways.len() >= 7);
        ways.iter().for_each(|way| assert!(multiply(way) == first, "{way:?} at width {width}"));
    }
}
