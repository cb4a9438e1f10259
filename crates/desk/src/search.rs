//! Finding text. Thai has no spaces between words, so a word is found wherever its letters are.

use std::collections::BTreeSet;

const MOST_TERMS: usize = 12;
/// Of a question, how much is compared with the known answers.
const MOST_CHARACTERS: usize = 2000;

/// Words that say nothing of what a question is about.
const COMMON: &str = "about after all and any are but can cannot could dear does error for from get has have hello \
    help how its job jobs not our out please problem regards run thank thanks that the there this was what when why will \
    with work you your";

/// Text as it is indexed and searched: what looks alike is spelt alike.
pub fn normal(text: &str) -> String {
    text.to_lowercase()
        .replace(['\u{200b}', '\u{ad}', '\0'], "")
        .replace("\u{e4d}\u{e32}", "\u{e33}")
        .replace("\u{e40}\u{e40}", "\u{e41}")
}

/// What a text must all contain: the query's words, and its "quoted phrases".
pub fn terms(query: &str) -> Vec<String> {
    let query = normal(query);
    let pieces = query.split(['"', '“', '”']).enumerate();
    let terms = pieces.flat_map(|(index, piece)| match index % 2 {
        0 => piece.split_whitespace().collect(),
        _ => vec![piece.trim()],
    });
    terms
        .filter(|term| !term.is_empty())
        .take(MOST_TERMS)
        .map(str::to_owned)
        .collect()
}

/// The stems of a text's words or, in scripts without spaces, its runs of four letters.
fn marks(text: &str) -> BTreeSet<String> {
    let is_unspaced = |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}');
    let text = normal(&text.chars().take(MOST_CHARACTERS).collect::<String>());
    let is_telling =
        |word: &&str| word.len() >= 3 && !COMMON.split(' ').any(|common| common == *word);
    let words = text
        .split(|c: char| !c.is_alphanumeric() || is_unspaced(c))
        .filter(is_telling);
    let mut marks: BTreeSet<String> = words
        .map(|word| word.trim_end_matches('s').chars().take(6).collect())
        .collect();
    for run in text.split(|c| !is_unspaced(c)) {
        let letters: Vec<_> = run.chars().collect();
        marks.extend(letters.windows(4).map(String::from_iter));
    }
    marks
}

/// Those of `known` that are about what `question` is, the nearest first. Each has a title and a
/// body.
pub fn related<T>(question: &str, known: Vec<T>, text: impl Fn(&T) -> [&str; 2]) -> Vec<T> {
    let (asked, terms) = (marks(question), terms(question));
    let score = |one: &T| {
        let [title, body] = text(one);
        let whole = normal(&format!("{title}\n{body}"));
        let shared = |text| marks(text).intersection(&asked).count();
        let has_all = terms.iter().all(|term| whole.contains(term));
        3 * usize::from(has_all) + 3 * shared(title) + shared(body)
    };
    let mut scored: Vec<_> = known.into_iter().map(|one| (score(&one), one)).collect();
    scored.retain(|(score, _)| *score >= 3);
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    scored.into_iter().map(|(_, one)| one).collect()
}
