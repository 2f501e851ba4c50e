//! Solving with a symmetric positive definite matrix.

use serde::{Deserialize, Serialize};

/// The inverse of the lower triangular `L` for which `L Lᵀ` is a given matrix.
#[derive(Serialize, Deserialize)]
pub(super) struct InverseRoot {
    /// Row `i` has `i + 1` entries.
    rows: Vec<Vec<f32>>,
}

impl InverseRoot {
    /// `lower` holds the matrix's rows up to the diagonal. No pivot is let fall below `floor`,
    /// which must be a bound on the matrix's eigenvalues, so rounding cannot make one negative.
    pub(super) fn new(mut lower: Vec<Vec<f32>>, floor: f32) -> Self {
        for index in 0..lower.len() {
            let (earlier, [row, ..]) = lower.split_at_mut(index) else { unreachable!() };
            for (column, other) in earlier.iter().enumerate() {
                row[column] = (row[column] - dot(&row[..column], &other[..column])) / other[column];
            }
            row[index] = (row[index] - dot(&row[..index], &row[..index])).max(floor).sqrt();
        }
        let mut rows: Vec<Vec<f32>> = Vec::with_capacity(lower.len());
        for (index, root) in lower.into_iter().enumerate() {
            let mut row = vec![0.0; index + 1];
            row[index] = root[index].recip();
            for (earlier, factor) in rows.iter().zip(&root) {
                add_scaled(&mut row, -factor / root[index], earlier);
            }
            rows.push(row);
        }
        Self { rows }
    }

    /// `vᵀ M⁻¹ v`.
    pub(super) fn quadratic(&self, vector: &[f32]) -> f32 {
        self.rows.iter().map(|row| dot(row, &vector[..row.len()]).powi(2)).sum()
    }

    /// `M⁻¹ v`.
    pub(super) fn solve(&self, vector: &[f32]) -> Vec<f32> {
        let mut solution = vec![0.0; vector.len()];
        for row in &self.rows {
            add_scaled(&mut solution, dot(row, &vector[..row.len()]), row);
        }
        solution
    }

    /// The diagonal of `M⁻¹`.
    pub(super) fn diagonal(&self) -> Vec<f32> {
        let mut diagonal = vec![0.0; self.rows.len()];
        for row in &self.rows {
            diagonal.iter_mut().zip(row).for_each(|(sum, entry)| *sum += entry * entry);
        }
        diagonal
    }
}

/// Keeps sixteen sums, so that the compiler may use vector instructions.
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        (0..16).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

pub(super) fn add_scaled(sums: &mut [f32], factor: f32, terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_inverts_a_known_matrix() {
        // The inverse of this matrix is [[3, 2, 1], [2, 4, 2], [1, 2, 3]] / 4.
        let root = InverseRoot::new(vec![vec![2.0], vec![-1.0, 2.0], vec![0.0, -1.0, 2.0]], 0.1);
        let close = |found: &[f32], wanted: &[f32]| found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-6);
        assert!(close(&root.solve(&[4.0, 0.0, 0.0]), &[3.0, 2.0, 1.0]));
        assert!(close(&root.diagonal(), &[0.75, 1.0, 0.75]));
        assert!(close(&[root.quadratic(&[1.0, 1.0, 1.0])], &[5.0]));
    }
}
