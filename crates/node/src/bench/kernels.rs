//! The loops that are timed, built for the widest vectors that the processor has.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

/// The work and the time of each round.
pub type Rounds = Vec<(f64, Duration)>;

const TRIADS: usize = 20;
const SUMS: usize = 5;

/// STREAM's triad, counted as STREAM counts it: two reads and a write for each element.
pub fn triad(length: usize, together: &Barrier) -> Rounds {
    // Each thread fills its own, so that they lie in its own NUMA domain.
    let [mut a, b, c] = [1.0, 2.0, 0.5].map(|value| vec![value; length]);
    let round = |_| {
        together.wait();
        let began = Instant::now();
        widest(|| {
            for ((a, b), c) in a.iter_mut().zip(&b).zip(&c) {
                *a = b + 3.0 * c;
            }
        });
        black_box(&mut a);
        ((3 * size_of::<f64>() * length) as f64, began.elapsed())
    };
    (0..TRIADS).map(round).collect()
}

/// Multiplications and additions that wait neither for memory nor for each other.
pub fn arithmetic(time: Duration, together: &Barrier) -> Rounds {
    let round = |_| {
        together.wait();
        let (began, mut done) = (Instant::now(), 0);
        while done == 0 || began.elapsed() < time {
            done += chains();
        }
        (done as f64, began.elapsed())
    };
    (0..SUMS).map(round).collect()
}

/// Returns how many operations it did. `LANES` fill twelve registers, which hides their latency.
#[inline(always)]
fn multiply_and_add<const LANES: usize, const FUSED: bool>() -> u64 {
    const STEPS: u64 = 2000;
    let (mut sums, factor, term) = black_box(([1.0_f64; LANES], 0.999_999, 1e-6));
    for _ in 0..STEPS {
        for sum in &mut sums {
            *sum = if FUSED {
                sum.mul_add(factor, term)
            } else {
                *sum * factor + term
            };
        }
    }
    black_box(sums);
    2 * STEPS * LANES as u64
}

#[cfg(target_arch = "x86_64")]
fn chains() -> u64 {
    #[target_feature(enable = "avx512f")]
    fn by_eight() -> u64 {
        multiply_and_add::<96, true>()
    }
    #[target_feature(enable = "avx2,fma")]
    fn by_four() -> u64 {
        multiply_and_add::<48, true>()
    }
    if is_x86_feature_detected!("avx512f") {
        // SAFETY: the processor has what the function was built for.
        unsafe { by_eight() }
    } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        // SAFETY: as above.
        unsafe { by_four() }
    } else {
        multiply_and_add::<24, false>()
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn chains() -> u64 {
    multiply_and_add::<48, true>()
}

/// Runs a loop that is built into this function.
fn widest(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn by_four(work: impl FnOnce()) {
            work();
        }
        // SAFETY: the processor has what the function was built for.
        return unsafe { by_four(work) };
    }
    work();
}
