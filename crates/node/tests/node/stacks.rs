use hpcsite_node::stacks::{Merger, Style, Tree};
use proptest::prelude::*;

use crate::storm::assert_has;

const START: &str = "_start __libc_start_main main";

/// The records of a rank on a node of its own. `rest` is its launch, wait and note, with commas.
fn rank(rank: u32, of: u32, frames: &str, rest: &str) -> String {
    let [launch, wait, note] = Vec::from_iter(rest.split(',')).try_into().unwrap();
    let frames = START.split(' ').chain(frames.split(' '));
    let frames = frames.map(|frame| format!("n{rank}\tframe\t{launch}\t{frame}\n"));
    format!(
        "{}n{rank}\tthread\t{launch}\t{launch}\t{rank}\t{of}\t77\tmain\t{wait}\t{note}\n",
        String::from_iter(frames)
    )
}

fn merge(records: &str, style: Style) -> Option<Tree> {
    let mut merger = Merger::new(style);
    records.lines().for_each(|line| _ = merger.read(line));
    merger.finish()
}

fn odd(tree: &Tree) -> String {
    let classes = tree.classes.iter().filter(|class| class.odd);
    Vec::from_iter(classes.map(|class| class.ranks.to_string())).join(" ")
}

#[test]
fn a_stack_begins_at_main_without_the_c_librarys_symbols() {
    let nameless = "\t?? in libc.so.6\n";
    let records = rank(0, 1, "solve qsort", "0,running,").replace("\tqsort\n", nameless);
    let main = "\tmain\n";
    let stripped = records.replacen(main, &format!("{nameless}n0\tframe\t0{main}"), 1);
    let tree = merge(&stripped, Style::default()).unwrap().to_string();
    assert_has(&tree, "\n\nmain  [rank 0]\nsolve\n?? in libc.so.6\n");
}

#[test]
fn ranks_that_wait_alike_are_one_branch_and_the_rest_stand_out() {
    let records = (0..11).map(|number| match number {
        5 => rank(5, 12, "solve lock<T>&", "0,asleep in futex,"),
        _ => rank(
            number,
            12,
            &format!("solve PMPI_Allreduce poll_{}", number % 3),
            "0,running,",
        ),
    });
    let records = String::from_iter(records);
    let tree = merge(&records, Style::default()).unwrap();
    assert_eq!(
        tree.to_string(),
        "11 ranks, 2 distinct stacks.\n\
         Odd one out: rank 5, in lock<T>& (pid 77 on n5).\n\
         Rank 11 ended, or could not be reached.\n\
         \n\
         main  [11 ranks: 0-10]\n\
         solve\n\
         ├─ MPI_Allreduce  [10 ranks: 0-4,6-10]\n\
         │  (running)\n\
         └─ lock<T>&  [rank 5]  <-- odd\n   (asleep in futex)\n"
    );
    let picture = tree.svg();
    let picture = roxmltree::Document::parse(&picture).unwrap();
    let marked = picture
        .descendants()
        .filter(|one| one.attribute("class") == Some("odd"));
    let words = marked
        .flat_map(|one| one.descendants())
        .filter(|one| one.has_tag_name("text"));
    assert_eq!(
        Vec::from_iter(words.filter_map(|one| one.text())),
        ["rank 5", "lock<T>&", "asleep in futex"]
    );
    assert_eq!(
        merge(
            &records,
            Style {
                full: true,
                ..Style::default()
            }
        )
        .unwrap()
        .classes
        .len(),
        4
    );
}

#[test]
fn only_a_few_against_many_are_odd_but_a_crash_always_is() {
    for (places, expected) in [
        ("aab", "2"),
        ("aabb", ""),
        ("abcd", ""),
        ("aaaaaabc", "6 7"),
        ("aabcdefg", ""),
        ("XXXa", "0-2"),
    ] {
        let records = (0..).zip(places.chars()).map(|(number, place)| {
            rank(
                number,
                0,
                &place.to_string(),
                if place == 'X' {
                    "0,stopped,crashed with SIGSEGV"
                } else {
                    "0,running,"
                },
            )
        });
        assert_eq!(
            odd(&merge(&String::from_iter(records), Style::default()).unwrap()),
            expected,
            "{places}"
        );
    }
}

#[test]
fn spaces_that_an_editor_leaves_are_not_part_of_a_record() {
    let records = rank(0, 2, "solve", "0,running,") + &rank(1, 2, "solve", "0,running,");
    let [plain, padded] = [records.clone(), records.replace('\n', "  \n")]
        .map(|records| merge(&records, Style::default()).unwrap().to_string());
    assert_eq!(padded, plain);
}

#[test]
fn a_count_of_ranks_that_cannot_be_true_is_unknown() {
    let tree = merge(&rank(0, u32::MAX, "solve", "0,running,"), Style::default()).unwrap();
    assert_eq!((tree.expected, tree.remarks.len()), (None, 0));
}

#[test]
fn steps_are_not_mixed() {
    let records = rank(0, 1, "old", "3,running,") + &rank(0, 1, "new", "4,running,");
    let of = |step| {
        merge(
            &records,
            Style {
                step,
                ..Style::default()
            },
        )
    };
    assert_eq!(of(None).unwrap().classes[0].frames, ["main", "new"]);
    assert_has(&of(None).unwrap().to_string(), "It also runs step 3");
    assert_eq!(of(Some(3)).unwrap().classes[0].frames, ["main", "old"]);
    assert!(of(Some(5)).is_none());
}

proptest! {
    #[test]
    fn damaged_records_give_a_tree_or_none(at in 0..300_usize, cut in 0..30_usize, junk in "[\t\n0-9a\u{1b}]{0,6}") {
        let records = String::from_iter((0..3).map(|number| rank(number, 3, &"deep ".repeat(number as usize * 200), "0,running,")));
        if let Some(tree) = merge(&format!("{}{junk}{}", &records[..at], &records[at + cut..]), Style::default()) {
            let shown = tree.to_string() + &tree.svg();
            prop_assert!(!shown.contains('\u{1b}'), "an escape was shown");
        }
    }
}
