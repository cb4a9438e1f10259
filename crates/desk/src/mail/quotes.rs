//! Folding the history that a reply quotes.

const RULES: [&str; 4] = [
    "original message",
    "ข้อความเดิม",
    "ursprüngliche nachricht",
    "message d'origine",
];
const WROTE: [&str; 5] = ["wrote:", "เขียนว่า:", "a écrit :", "escribió:", "写道："];
const FROM: [&str; 4] = ["from:", "จาก:", "von:", "de :"];
const SENT: [&str; 6] = ["sent:", "date:", "ส่ง:", "วันที่:", "gesendet:", "envoyé :"];

/// What is new in a mail, and what it quotes. Quotations that are answered line by line stay where
/// they are, and what is forwarded is the news itself.
pub fn fold(text: &str, subject: &str) -> (String, String) {
    let lines: Vec<_> = text.lines().collect();
    let joined = |lines: &[&str]| {
        lines
            .join("\n")
            .trim_start_matches('\n')
            .trim_end()
            .to_owned()
    };
    let is_forward = ["fw:", "fwd:"]
        .iter()
        .any(|mark| subject.to_lowercase().starts_with(mark));
    let end = (0..lines.len())
        .find(|&at| begins_copy(&lines[at..]))
        .unwrap_or(lines.len());
    let signature = lines[..end]
        .iter()
        .rposition(|line| line.trim_end() == "--")
        .unwrap_or(end);
    let is_history = |line: &&&str| line.starts_with('>') || line.trim().is_empty();

    let below = signature
        - lines[..signature]
            .iter()
            .rev()
            .take_while(is_history)
            .count();
    let below = match lines[below..signature]
        .iter()
        .any(|line| line.starts_with('>'))
    {
        true => below - attribution(&lines[..below]),
        false => end,
    };
    let (new, history) = match lines[..below].iter().position(|line| line.starts_with('>')) {
        // The reply stands under what it quotes.
        Some(first) if below == lines.len() && is_attribution_only(&lines[..first]) => {
            let length = lines[first..].iter().take_while(is_history).count();
            let (history, new) = lines.split_at(first + length);
            match new.iter().any(|line| line.starts_with('>')) {
                true => (&lines[..], &[][..]),
                false => (new, history),
            }
        }
        _ => lines.split_at(below),
    };
    match joined(new) {
        new if is_forward || new.is_empty() => (joined(&lines), String::new()),
        new => (new, joined(history)),
    }
}

/// Whether an unmarked copy of an earlier mail begins here, as Outlook makes them.
fn begins_copy(lines: &[&str]) -> bool {
    let plain = |at: usize| {
        lines
            .get(at)
            .map(|line| line.replace('*', "").trim().to_lowercase())
            .unwrap_or_default()
    };
    let begins = |at, marks: &[&str]| marks.iter().any(|mark| plain(at).starts_with(mark));
    let first = plain(0);
    let skipped = usize::from(first.starts_with("_____"));
    first.starts_with("--") && RULES.contains(&first.trim_matches(['-', ' ']))
        || begins(skipped, &FROM) && (begins(skipped + 1, &SENT) || begins(skipped + 2, &SENT))
}

/// How many of the last lines say who wrote what follows. Mail programs wrap a long one.
fn attribution(lines: &[&str]) -> usize {
    let is_one = |line: &str| {
        WROTE.iter().any(|end| line.trim_end().ends_with(end))
            || line.contains('@') && line.trim_end().ends_with(':')
    };
    let begins = |line: &str| {
        ["On ", "ในวันที่", "Am ", "Le ", "El "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    match lines {
        [.., before, last] if is_one(last) && !begins(last) && begins(before) => 2,
        [.., last] if is_one(last) => 1,
        _ => 0,
    }
}

fn is_attribution_only(lines: &[&str]) -> bool {
    let said: Vec<_> = lines
        .iter()
        .copied()
        .filter(|line| !line.trim().is_empty())
        .collect();
    !said.is_empty() && attribution(&said) == said.len()
}
