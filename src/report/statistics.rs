//! Intervals and estimators. Tasks of one specification succeed and fail together, so
//! specifications, not tasks, are what is resampled.

const RESAMPLES: usize = 2000;
/// For a 95% interval.
const Z: f64 = 1.959964;

pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

/// Wilson's score interval, in percent.
pub fn wilson(successes: usize, trials: usize) -> [f64; 2] {
    let (successes, trials) = (successes as f64, trials as f64);
    let spread = Z * (successes * (trials - successes) / trials.max(1.0) + Z * Z / 4.0).sqrt();
    [-spread, spread].map(|side| percent(successes + Z * Z / 2.0 + side, trials + Z * Z).clamp(0.0, 100.0))
}

/// The groups that each resample draws. The seed is fixed, so every result is too.
struct Draws(fastrand::Rng);

impl Draws {
    fn new() -> Self {
        Self(fastrand::Rng::with_seed(0))
    }

    fn resample(&mut self, groups: usize) -> impl Iterator<Item = usize> {
        (0..groups).map(move |_| self.0.usize(..groups))
    }
}

fn middle_95(mut rates: Vec<f64>) -> [f64; 2] {
    [RESAMPLES / 40, RESAMPLES - 1 - RESAMPLES / 40].map(|rank| *rates.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// What one group of tasks adds to a rate.
#[derive(Debug, Clone, Copy, Default)]
pub struct Share {
    pub part: f64,
    pub whole: f64,
}

impl Share {
    fn total(shares: impl Iterator<Item = Self>) -> Self {
        shares.fold(Self::default(), |sum, one| Self { part: sum.part + one.part, whole: sum.whole + one.whole })
    }
}

/// A percentile bootstrap of sum(part) / sum(whole) over groups, in percent.
fn bootstrap(groups: &[Share]) -> [f64; 2] {
    let mut draws = Draws::new();
    let mut resample = || {
        let drawn = draws.resample(groups.len()).map(|index| groups[index]);
        let Share { part, whole } = Share::total(drawn);
        percent(part, whole)
    };
    middle_95((0..RESAMPLES).map(|_| resample()).collect())
}

/// A bootstrap has no width when every group is alike, so it is widened to what as many independent tasks would give.
fn widened([low, high]: [f64; 2], successes: usize, trials: usize) -> [f64; 2] {
    let [least_low, least_high] = wilson(successes, trials);
    [low.min(least_low), high.max(least_high)]
}

pub fn rate_interval(groups: &[Share]) -> [f64; 2] {
    let Share { part, whole } = Share::total(groups.iter().copied());
    widened(bootstrap(groups), f64::round(part) as usize, whole as usize)
}

/// A task of one group begins to pass, or ceases to.
#[derive(Debug, Clone, Copy)]
pub struct Change {
    pub group: usize,
    pub passes: i64,
}

/// What [`rate_interval`] gives after each batch of changes, from one pass over them for each resample.
pub fn running_intervals(group_sizes: &[usize], batches: &[&[Change]]) -> Vec<[f64; 2]> {
    let (mut draws, mut weights) = (Draws::new(), vec![0; group_sizes.len()]);
    let mut rates = vec![Vec::with_capacity(RESAMPLES); batches.len()];
    for _ in 0..RESAMPLES {
        let (mut part, mut whole) = (0, 0);
        weights.fill(0);
        for group in draws.resample(group_sizes.len()) {
            weights[group] += 1;
            whole += group_sizes[group];
        }
        for (batch, rates) in batches.iter().zip(&mut rates) {
            for change in *batch {
                part += change.passes * weights[change.group];
            }
            rates.push(percent(part as f64, whole as f64));
        }
    }
    let (mut passed, tasks) = (0, group_sizes.iter().sum());
    let interval = |(batch, rates): (&&[Change], _)| {
        passed += batch.iter().map(|change| change.passes).sum::<i64>();
        widened(middle_95(rates), passed as usize, tasks)
    };
    batches.iter().zip(rates).map(interval).collect()
}

/// For the difference of two rates on the same tasks, each group giving its net wins and its tasks.
/// Widened, like [`rate_interval`], to Agresti and Min's interval for independent pairs.
pub fn difference_interval(groups: &[Share], wins: usize, losses: usize) -> [f64; 2] {
    let (net, pairs) = (wins as f64 - losses as f64, groups.iter().map(|group| group.whole).sum::<f64>() + 2.0);
    let spread = Z * ((wins + losses + 1) as f64 - net * net / pairs).sqrt();
    let [low, high] = bootstrap(groups);
    [low.min(percent(net - spread, pairs)).max(-100.0), high.max(percent(net + spread, pairs)).min(100.0)]
}

/// The chance that `k` of `attempts` attempts, drawn without replacement, include one of the `passes`.
pub fn pass_at(k: usize, attempts: usize, passes: usize) -> f64 {
    1.0 - (0..k)
        .map(|drawn| (attempts - passes).saturating_sub(drawn) as f64 / (attempts - drawn) as f64)
        .product::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimators_give_their_textbook_values() {
        assert!((pass_at(2, 4, 1) - 0.5).abs() < 1e-12 && pass_at(3, 4, 2) == 1.0 && pass_at(4, 4, 0) == 0.0);
        let [low, high] = wilson(5, 10);
        assert!((low - 23.66).abs() < 0.01 && (high - 76.34).abs() < 0.01);
    }

    #[test]
    fn a_tie_on_few_tasks_is_no_certainty() {
        let [low, high] = difference_interval(&[Share { part: 0.0, whole: 1.0 }; 3], 0, 0);
        assert!((high - 39.2).abs() < 0.01 && low == -high);
    }

    #[test]
    fn tasks_that_fail_together_widen_the_interval() {
        let width = |groups: &[Share]| rate_interval(groups)[1] - rate_interval(groups)[0];
        let none_and_all = |whole| [Share { part: 0.0, whole }, Share { part: whole, whole }];
        assert!(width(&none_and_all(10.0).repeat(5)) > 2.0 * width(&none_and_all(1.0).repeat(50)));
    }
}
