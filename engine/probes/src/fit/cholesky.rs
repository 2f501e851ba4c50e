//! Solving with a symmetric positive definite matrix.

use serde::{Deserialize, Serialize};

use super::vectors::{BLOCK, add_scaled, dot};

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
        let size = lower.len();
        for first in (0..size).step_by(BLOCK) {
            let end = size.min(first + BLOCK);
            for column in 0..end {
                let ([.., other], later) = lower[..end].split_at_mut(column + 1) else { unreachable!() };
                if column >= first {
                    other[column] = (other[column] - dot(&other[..column], &other[..column])).max(floor).sqrt();
                }
                for row in &mut later[first.saturating_sub(column + 1)..] {
                    row[column] = (row[column] - dot(&row[..column], &other[..column])) / other[column];
                }
            }
        }
        let mut rows: Vec<Vec<f32>> = Vec::with_capacity(size);
        for first in (0..size).step_by(BLOCK) {
            let end = size.min(first + BLOCK);
            let roots: Vec<Vec<f32>> = lower[first..end].iter_mut().map(std::mem::take).collect();
            rows.extend(
                (first..).zip(&roots).map(|(index, root)| [vec![0.0; index], vec![root[index].recip()]].concat()),
            );
            for column in 0..end {
                let ([.., earlier], later) = rows.split_at_mut(column + 1) else { unreachable!() };
                for row in &mut later[first.saturating_sub(column + 1)..] {
                    let root = &roots[row.len() - 1 - first];
                    add_scaled(row, -root[column] / root[root.len() - 1], earlier);
                }
            }
        }
        Self { rows }
    }

    /// `vᵀ M⁻¹ v` for each of `vectors`.
    pub(super) fn quadratics(&self, vectors: &[Vec<f32>]) -> Vec<f32> {
        let mut sums = vec![0.0; vectors.len()];
        for row in &self.rows {
            sums.iter_mut().zip(vectors).for_each(|(sum, vector)| *sum += dot(row, &vector[..row.len()]).powi(2));
        }
        sums
    }

    /// `M⁻¹ v`.
    pub(super) fn solve(&self, vector: &[f32]) -> Vec<f32> {
        let mut solution = vec![0.0; vector.len()];
        for row in &self.rows {
            add_scaled(&mut solution, dot(row, &vector[..row.len()]), row);
        }
        solution
    }

    /// The rows of `M⁻¹` at `places`, at those columns up to the diagonal.
    pub(super) fn inverse_among(&self, places: &[usize]) -> Vec<Vec<f32>> {
        let column = |&place: &usize| self.rows.iter().map(|row| row.get(place).copied().unwrap_or(0.0)).collect();
        let columns: Vec<Vec<f32>> = places.iter().map(column).collect();
        (0..places.len()).map(|row| columns[..=row].iter().map(|other| dot(other, &columns[row])).collect()).collect()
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
        assert!(close(&root.quadratics(&[vec![1.0; 3]]), &[5.0]));
    }

    #[test]
    fn it_solves_across_several_blocks() {
        let size = 2 * BLOCK + 5;
        let entry = |row: usize, column: usize| 0.8f32.powi(row.abs_diff(column) as i32);
        let root =
            InverseRoot::new((0..size).map(|row| (0..=row).map(|column| entry(row, column)).collect()).collect(), 0.01);
        let wanted: Vec<f32> = (0..size).map(|index| (index as f32).sin()).collect();
        let product: Vec<f32> =
            (0..size).map(|row| (0..size).map(|column| entry(row, column) * wanted[column]).sum()).collect();
        assert!(root.solve(&product).iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 1e-4));
    }
}
