//! Guesses the word that was meant.

/// The candidate closest to `word`, if it is close enough to be a slip.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['-', '_', ' '], "");
    let word = plain(word);
    // Edit distance is quadratic, and nothing this long is a slip.
    if word.is_empty() || word.len() > 128 {
        return None;
    }
    let score = |candidate: &'a str| {
        let other = plain(candidate);
        let distance = strsim::osa_distance(&word, &other);
        let cut_short = word.len().min(other.len()) >= 3
            && (other.starts_with(&word) || word.starts_with(&other));
        (distance <= word.len().max(other.len()) / 3 || cut_short).then_some((distance, candidate))
    };
    candidates
        .into_iter()
        .filter_map(score)
        .min_by_key(|found| found.0)
        .map(|found| found.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_near() {
        let keys = ["max_time", "memory", "nodes", "rate"];
        let found = ["MaxTime", "mem", "ndoes", "colour"].map(|word| nearest(word, keys));
        assert_eq!(
            found,
            [Some("max_time"), Some("memory"), Some("nodes"), None]
        );
    }
}
