//! Three months of the areas filling up.

use protocol::{GetStorage, Measurement, Sample};
use site::{Seconds, Time};

use crate::Result;
use crate::driver::Driver;

const DAYS: u64 = 90;
/// How full each of TARA's areas is today, and how much of that it gained in those days.
const FILLS: [(f64, f64); 5] = [
    (0.05, 0.2),
    (0.3, 0.3),
    (0.82, 0.25),
    (0.55, 0.15),
    (0.2, 0.05),
];
const USUAL_FILE: u64 = 6 << 20;

pub fn measure(driver: &mut Driver, now: Time) -> Result {
    let mut dice = fastrand::Rng::with_seed(1);
    for (area, (fill, gain)) in driver.administer(GetStorage)?.areas.into_iter().zip(FILLS) {
        let today = fill * area.whole.limit_bytes.unwrap_or(0) as f64;
        let even = today / area.folders.len().max(1) as f64;
        let trend = |folder: &protocol::StorageUse| {
            let most = folder.limit_bytes.map_or(2.0 * even, |quota| quota as f64);
            (
                folder.name.clone(),
                most * dice.f64().powi(2),
                2.0 * gain * dice.f64(),
            )
        };
        let trends: Vec<_> = area.folders.iter().map(trend).collect();
        for ago in (0..DAYS).rev().filter(|ago| ago % 3 == 0) {
            let sample = |today: f64, gain: f64| {
                let bytes = (today * (1.0 - gain * ago as f64 / DAYS as f64)) as u64;
                let at = now - Seconds(ago * Seconds::DAY.0);
                Sample {
                    at,
                    bytes,
                    files: bytes / USUAL_FILE,
                }
            };
            let folders: Vec<_> = (trends.iter())
                .map(|(name, today, gain)| (name.clone(), sample(*today, *gain)))
                .collect();
            let held: u64 = folders.iter().map(|(_, it)| it.bytes).sum();
            driver.administer(Measurement {
                area: area.whole.name.clone(),
                whole: if folders.is_empty() {
                    sample(today, gain)
                } else {
                    Sample {
                        bytes: held,
                        files: held / USUAL_FILE,
                        ..sample(0.0, 0.0)
                    }
                },
                free_bytes: u64::MAX >> 2,
                folders,
            })?;
        }
    }
    Ok(())
}
