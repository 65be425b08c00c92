//! Poisson values: from a table while the mean is small, and from a rounded normal value beyond.

use crate::Moments;

pub const LARGEST_LAMBDA: f64 = 400_000.0;

/// The means at which a generator turns to the next method.
#[derive(Clone, Copy)]
pub struct Methods {
    pub alias_below: f64,
    pub search_below: f64,
}

impl Methods {
    pub fn use_table(self, lambda: f64) -> bool {
        lambda < self.alias_below.max(self.search_below)
    }
}

pub enum Poisson {
    Table(PoissonTable),
    Normal(Moments),
}

impl Poisson {
    pub fn new(lambda: f64, methods: Methods) -> Poisson {
        if lambda < methods.alias_below {
            Poisson::Table(PoissonTable::Alias(AliasTable::new(lambda)))
        } else if lambda < methods.search_below {
            let (least, mut sums) = probabilities(lambda);
            for index in 1..sums.len() {
                sums[index] += sums[index - 1];
            }
            Poisson::Table(PoissonTable::Cumulative { least, sums })
        } else {
            Poisson::Normal(Moments { mean: lambda, deviation: lambda.sqrt() })
        }
    }
}

pub enum PoissonTable {
    Alias(AliasTable),
    Cumulative { least: u32, sums: Vec<f64> },
}

impl PoissonTable {
    /// `uniform` is in (0, 1].
    #[inline]
    pub fn value_at(&self, uniform: f64) -> u32 {
        match self {
            PoissonTable::Alias(AliasTable { least, thresholds, aliases }) => {
                let column = ((uniform * aliases.len() as f64) as usize).min(aliases.len() - 1);
                least + if uniform < thresholds[column] { column as u32 } else { aliases[column] }
            }
            PoissonTable::Cumulative { least, sums } => {
                least + sums.partition_point(|sum| *sum < uniform).min(sums.len() - 1) as u32
            }
        }
    }
}

/// Every probability that a double can tell from zero, and the value that the first belongs to.
fn probabilities(lambda: f64) -> (u32, Vec<f64>) {
    let log_lambda = libm::log(lambda);
    let of = |value: u32| libm::exp(f64::from(value) * log_lambda - lambda - libm::lgamma(f64::from(value) + 1.0));
    let least = (0..=lambda as u32).rev().take_while(|value| of(*value) > 0.0).last().unwrap_or(0);
    (least, (least..).map(of).take_while(|probability| *probability > 0.0).collect())
}

/// Marsaglia's square histogram: (0, 1] in equal columns, each shared by its own value and one other.
pub struct AliasTable {
    /// The value of column 0.
    pub least: u32,
    /// Where in (0, 1] each column's own value ends.
    pub thresholds: Vec<f64>,
    /// The column whose value has the rest.
    pub aliases: Vec<u32>,
}

impl AliasTable {
    /// cuRAND makes no table from this mean on.
    pub const LIMIT: f64 = 2000.0;

    /// Many tables give the same distribution. In cuRAND's, sweeps from the left fill each short column from the
    /// rightmost one that is too tall.
    pub fn new(lambda: f64) -> AliasTable {
        let (least, mut heights) = probabilities(lambda);
        let columns = heights.len();
        let full = 1.0 / columns as f64;
        let mut thresholds: Vec<f64> = (1..=columns).map(|column| column as f64 * full).collect();
        let mut aliases: Vec<u32> = (0..columns as u32).collect();
        let mut tall: Vec<usize> = (0..columns).filter(|column| heights[*column] > full).collect();
        let mut column = 0;
        // Rounding may leave one column a trace too tall when none is short.
        let mut unchanged = 0;
        while let Some(&donor) = tall.last().filter(|_| unchanged < columns) {
            unchanged += 1;
            if heights[column] < full {
                thresholds[column] = column as f64 * full + heights[column];
                aliases[column] = donor as u32;
                heights[donor] -= full - heights[column];
                heights[column] = full;
                tall.pop_if(|donor| heights[*donor] <= full);
                unchanged = 0;
            }
            column = (column + 1) % columns;
        }
        AliasTable { least, thresholds, aliases }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_those_that_an_h100_holds() {
        for (lambda, least, columns, aliases) in [
            (1.0, 0, 178, [0, 0, 0, 0, 0, 4]),
            (10.0, 0, 304, [19, 18, 18, 3, 3, 3]),
            (1000.0, 71, 2374, [1012, 1011, 1010, 1009, 1008, 1007]),
            (1999.0, 549, 3403, [1567, 1566, 1565, 1564, 1563, 1562]),
        ] {
            let table = AliasTable::new(lambda);
            assert_eq!((table.least, table.aliases.len(), &table.aliases[..6]), (least, columns, &aliases[..]));
        }
    }

    #[test]
    fn a_table_gives_each_value_its_probability() {
        for lambda in [1e-300, 0.3, 12.5, 1999.0] {
            let table = AliasTable::new(lambda);
            let width = 1.0 / table.aliases.len() as f64;
            let (_, mut owed) = probabilities(lambda);
            for (column, (threshold, alias)) in table.thresholds.iter().zip(&table.aliases).enumerate() {
                let own = threshold - column as f64 * width;
                owed[column] -= own;
                owed[*alias as usize] -= width - own;
            }
            assert!(owed.iter().all(|rest| rest.abs() < 1e-10), "{lambda}");
        }
    }
}
