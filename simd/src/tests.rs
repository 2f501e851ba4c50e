//! Every instruction set that the processor has, against scalar arithmetic.

use std::array::from_fn;

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::*;

/// Whole numbers from -127 to 127.
fn noise(seed: u64) -> impl FnMut() -> i8 {
    let mut state = seed;
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((state >> 40) % 255).wrapping_sub(127) as i8
    }
}

fn lanes_agree<S: Simd>(s: S) {
    let mut next = noise(1);
    let [a, b, c] = [(); 3].map(|()| from_fn::<f32, LANES, _>(|_| f32::from(next())));
    let [x, y, z] = [a, b, c].map(|lanes| s.load(&Line(lanes)));
    let same = |v: S::V, lane: &dyn Fn(usize) -> f32| assert_eq!(s.line(v).0, from_fn(lane), "{:?}", S::SET);
    same(s.splat(3.5), &|_| 3.5);
    same(s.add(x, y), &|i| a[i] + b[i]);
    same(s.sub(x, y), &|i| a[i] - b[i]);
    same(s.mul(x, y), &|i| a[i] * b[i]);
    same(s.div(x, y), &|i| a[i] / b[i]);
    same(s.max(x, y), &|i| a[i].max(b[i]));
    same(s.min(x, y), &|i| a[i].min(b[i]));
    same(s.max(s.splat(f32::NAN), y), &|i| b[i]);
    same(s.min(s.splat(f32::NAN), y), &|i| b[i]);
    assert!(s.line(s.max(x, s.splat(f32::NAN))).0[0].is_nan());
    same(s.mul_add(x, y, z), &|i| a[i] * b[i] + c[i]);
    same(s.exchange::<1>(x), &|i| a[i ^ 1]);
    same(s.exchange::<2>(x), &|i| a[i ^ 2]);
    same(s.exchange::<4>(x), &|i| a[i ^ 4]);
    same(s.exchange::<8>(x), &|i| a[i ^ 8]);
    let exponents = Line(from_fn(|i| f32::from_bits(0x4b40_0000 + 127 + i as u32)));
    same(s.to_exponent(s.load(&exponents)), &|i| (1 << i) as f32);
    assert_eq!(cast::<_, [i8; LANES]>(s.bytes(x)), a.map(|lane| lane as i8));
    let halves = s.halve(s.div(x, y));
    assert_eq!(halves, from_fn(|i| f16::from_f32(a[i] / b[i])));
    same(s.widen(&halves), &|i| halves[i].to_f32());
}

fn products_are_exact<S: Simd, const ROWS: usize>(s: S, steps: usize, mut next: impl FnMut() -> i8) {
    let mut panel: Vec<PanelStep> = bytemuck::zeroed_vec(steps);
    let mut quads = [(); 3].map(|()| vec![Words::default(); steps]);
    cast_slice_mut(&mut panel).fill_with(&mut next);
    quads.iter_mut().for_each(|quad| cast_slice_mut(quad).fill_with(&mut next));
    let input =
        |row: usize, at: usize| i32::from(cast_slice::<_, i8>(&quads[row / 4])[at / 16 * 64 + row % 4 * 16 + at % 16]);
    let weight = |output: usize, at: usize| i32::from(cast_slice::<_, i8>(&panel)[at / 4 * 128 + output * 4 + at % 4]);
    let sums = from_fn(|row| (0..steps * LANES).map(|at| input(row, at)).sum());
    let product = |row, output| (0..steps * LANES).map(|at| input(row, at) * weight(output, at)).sum::<i32>() as f32;
    let expected: [[f32; 32]; ROWS] = from_fn(|row| from_fn(|output| product(row, output)));

    let mut spills = [(); 3].map(|()| Vec::new());
    quads.iter_mut().zip(&mut spills).for_each(|(quad, spills)| s.spill(quad, spills));
    let (quads, spills) = (quads.each_ref().map(Vec::as_slice), spills.each_ref().map(Vec::as_slice));
    let tile = Tile { panel: &panel, quads, spills, sums, ahead: cast_slice(&panel) };
    let found = s.run(|| s.products::<ROWS>(&tile)).map(|row| cast::<_, [f32; 32]>(row.map(|half| s.line(half))));
    assert_eq!(found, expected, "{:?}", S::SET);
}

#[test]
fn every_operation_agrees_lane_by_lane() {
    for set in InstructionSet::available() {
        with_simd!(set, |s| s.run(|| lanes_agree(s)));
    }
}

#[test]
fn products_are_exact_up_to_the_largest_values() {
    for set in InstructionSet::available() {
        with_simd!(set, |s| {
            products_are_exact::<_, 1>(s, 4, noise(1));
            products_are_exact::<_, 4>(s, 60, noise(2));
            products_are_exact::<_, 8>(s, 36, noise(3));
            products_are_exact::<_, 12>(s, 160, noise(4));
            for extreme in [127, -127, 65, 64] {
                products_are_exact::<_, 4>(s, 2048, || extreme);
            }
            let mut signs = noise(5);
            products_are_exact::<_, 12>(s, 8, || 127 * signs().signum());
        });
    }
}

/// CI runs this under qemu, whose processor has everything.
#[test]
#[cfg(target_arch = "aarch64")]
#[ignore = "needs an Arm processor with dot products"]
fn both_kinds_of_neon_are_tested() {
    assert_eq!(InstructionSet::available(), [InstructionSet::NeonDot, InstructionSet::Neon, InstructionSet::Portable]);
}
