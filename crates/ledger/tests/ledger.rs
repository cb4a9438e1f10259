use std::collections::BTreeMap;

use hpcsite_ledger::*;
use site::{Bytes, ProjectName, Seconds, Su, Time};

fn su(text: &str) -> Su {
    text.parse().unwrap()
}

fn name(text: &str) -> ProjectName {
    text.parse().unwrap()
}

fn at(time: i64) -> Note {
    Note {
        author: Some("root".parse().unwrap()),
        reason: String::new(),
        at: Time(time),
    }
}

fn until(ends: i64) -> Period {
    Period {
        starts: None,
        ends: Some(Time(ends)),
    }
}

/// Project `p` with these grants, and an empty `q`.
fn ledger(grants: &[(&str, Period)]) -> Ledger {
    let mut ledger = Ledger::default();
    ["p", "q"]
        .into_iter()
        .for_each(|project| ledger.open(&name(project), false));
    grants
        .iter()
        .for_each(|&(amount, period)| ledger.grant(&name("p"), su(amount), period, at(0)).unwrap());
    ledger
}

fn left(ledger: &Ledger, project: &str) -> Vec<String> {
    ledger
        .wallet(&name(project))
        .unwrap()
        .grants
        .iter()
        .map(|grant| grant.remaining.to_string())
        .collect()
}

#[test]
fn prices_are_exact_and_rounded_once() {
    let allocation = |cores| Allocation {
        nodes: 2,
        cores,
        gpus: 4,
        memory: Bytes(3 << 29),
    };
    for (rate, cores, seconds, price) in [
        ("1 SU/core-min", 20, 900, "300"),
        ("0.50 SU/core-min", 6, 16_637, "831.85"),
        ("1.25 SU/core-min", 3, 60, "3.75"),
        ("130 SU/node-min", 80, 1500, "6500"),
        ("1 SU/core-min", 1, 1, "0.016667"),
        ("0.000001 SU/core-min", 1, 30, "0.000001"),
        ("0.000001 SU/core-min", 1, 29, "0"),
        // Each term alone would round up.
        ("1 SU/core-min + 0.25 SU/gpu-min", 1, 1, "0.033333"),
        ("max(1 SU/core-hour, 2 SU/GiB-hour)", 2, 3600, "3"),
        ("max(1 SU/core-hour, 2 SU/GiB-hour)", 4, 3600, "4"),
    ] {
        let tariff = Tariff::new(&rate.parse().unwrap(), allocation(cores));
        assert_eq!(tariff.price(Seconds(seconds)), su(price), "{rate}");
        let longest = tariff.longest_within(su(price)).unwrap();
        assert!(
            tariff.price(longest) <= su(price) && tariff.price(longest + Seconds(1)) > su(price),
            "{rate}"
        );
    }
    let everything = Allocation {
        nodes: u32::MAX,
        cores: u32::MAX,
        gpus: u32::MAX,
        memory: Bytes(u64::MAX),
    };
    assert_eq!(
        Tariff::new(&"1000000000 SU/GiB-s".parse().unwrap(), everything).price(Seconds(u64::MAX)),
        Su(i64::MAX)
    );
}

#[test]
fn the_grant_that_expires_first_is_spent_first_whoever_held_it() {
    let mut ledger = ledger(&[("100", Period::ALWAYS), ("10", until(50))]);
    let [first, second] = ["10", "20"].map(|amount| ledger.hold(&name("p"), su(amount), Time(1)));
    let covers = |amount| {
        ledger
            .wallet(&name("p"))
            .unwrap()
            .covers(su(amount), Time(1))
    };
    assert_eq!(["80", "80.000001"].map(covers), [true, false]);
    ledger.settle(&name("p"), RunId(1), first, su("4"), Time(2));
    ledger.settle(&name("p"), RunId(2), second, su("7"), Time(3));
    assert_eq!(left(&ledger, "p"), ["0", "99"]);
}

#[test]
fn a_grant_cannot_expire_from_under_a_run() {
    let mut ledger = ledger(&[("100", until(50))]);
    let hold = ledger.hold(&name("p"), su("60"), Time(40));
    ledger.expire(Time(50));
    assert_eq!(left(&ledger, "p"), ["60"]);
    ledger.settle(&name("p"), RunId(1), hold, su("45"), Time(70));
    let balance = ledger.wallet(&name("p")).unwrap().balance(Time(70));
    assert_eq!(
        (balance.used_su, balance.expired_su, balance.remaining_su),
        (su("45"), su("55"), Su::ZERO)
    );

    let paid = [(Account::Grant(GrantId(1)), su("45"))];
    ledger
        .refund(
            &name("p"),
            RunId(1),
            Paid {
                from: &paid,
                refunded: Su::ZERO,
            },
            su("40"),
            at(80),
        )
        .unwrap();
    assert_eq!(
        ledger.wallet(&name("p")).unwrap().available(Time(80)),
        su("40"),
        "a refund is not lost to expiry"
    );
    assert_eq!(
        ledger.refund(
            &name("p"),
            RunId(1),
            Paid {
                from: &paid,
                refunded: su("40")
            },
            su("6"),
            at(80)
        ),
        Err(MoneyError::ExceedsCharge(su("5")))
    );
}

#[test]
fn a_grant_waits_for_its_start_and_a_transfer_keeps_its_end() {
    let later = Period {
        starts: Some(Time(100)),
        ends: None,
    };
    let mut ledger = ledger(&[("5", Period::ALWAYS), ("10", until(50)), ("70", later)]);
    let wallet = ledger.wallet(&name("p")).unwrap();
    assert_eq!(
        (wallet.available(Time(1)), wallet.most_available(Time(1))),
        (su("15"), su("75"))
    );
    assert_eq!(ledger.next_change(Time(1)), Some(Time(50)));
    assert!(
        ledger
            .transfer(&name("p"), &name("q"), su("16"), at(1))
            .is_err()
    );
    ledger
        .transfer(&name("p"), &name("q"), su("12"), at(1))
        .unwrap();
    ledger.expire(Time(50));
    assert_eq!(left(&ledger, "q"), ["0", "2"]);
}

#[test]
fn what_slurm_lets_run_beyond_a_wallet_is_a_debt_that_the_next_grant_pays() {
    let mut ledger = ledger(&[("10", Period::ALWAYS)]);
    let remaining = |ledger: &Ledger| {
        ledger
            .wallet(&name("p"))
            .unwrap()
            .balance(Time(9))
            .remaining_su
    };
    let hold = ledger.hold(&name("p"), su("60"), Time(1));
    ledger.settle(&name("p"), RunId(1), hold, su("25"), Time(2));
    assert_eq!(remaining(&ledger), -su("15"));
    let paid = Paid {
        from: &[
            (Account::Grant(GrantId(1)), su("10")),
            (Account::Debt, su("15")),
        ],
        refunded: Su::ZERO,
    };
    ledger.correct(&name("p"), Some((RunId(1), paid)), -su("3"), at(3));
    ledger
        .grant(&name("p"), su("100"), Period::ALWAYS, at(4))
        .unwrap();
    assert_eq!(
        (remaining(&ledger), left(&ledger, "p")),
        (su("88"), vec!["0".to_owned(), "88".to_owned()])
    );
}

#[test]
fn an_unlimited_wallet_records_use() {
    let mut ledger = ledger(&[("5", Period::ALWAYS)]);
    ledger.open(&name("p"), true);
    let hold = ledger.hold(&name("p"), su("1000"), Time(1));
    ledger.settle(&name("p"), RunId(1), hold, su("900"), Time(2));
    assert_eq!(
        (ledger.wallet(&name("p")).unwrap().spent, left(&ledger, "p")),
        (su("900"), vec!["5".to_owned()])
    );
}

#[test]
fn the_audit_names_each_kind_of_difference() {
    let mut ledger = ledger(&[("100", Period::ALWAYS)]);
    let hold = ledger.hold(&name("p"), su("60"), Time(1));
    ledger.settle(&name("p"), RunId(1), hold, su("30"), Time(2));
    let entries = ledger.take_changes().entries;
    let audit = |price: Option<&str>, tamper: fn(&mut Vec<Entry>, &mut Wallet)| {
        let (mut entries, mut wallets) = (
            entries.clone(),
            BTreeMap::from_iter(ledger.wallets().clone()),
        );
        tamper(&mut entries, wallets.get_mut("p").unwrap());
        let mut audit = Audit::default();
        (1..)
            .zip(&entries)
            .for_each(|(number, entry)| audit.entry(number, entry));
        price
            .into_iter()
            .for_each(|price| audit.settled(&name("p"), RunId(1), "7", su(price)));
        audit
            .finish(&wallets)
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("; ")
    };
    assert_eq!(audit(Some("30"), |_, _| ()), "");
    assert_eq!(
        audit(Some("31"), |_, _| ()),
        "p: job 7 was charged 30 SU, but its run comes to 31 SU"
    );
    assert_eq!(
        audit(None, |_, _| ()),
        "p: there are entries for run 1, which it does not have"
    );
    assert_eq!(
        audit(Some("30"), |_, wallet| wallet.grants[0].remaining.0 += 1),
        "p: grant 1 stands at 70.000001 SU, but its entries come to 70 SU"
    );
    assert_eq!(
        audit(Some("30"), |_, wallet| wallet.held = Su::whole(2)),
        "p: 2 SU is held, but its running jobs come to 0 SU"
    );
    assert_eq!(
        audit(Some("30"), |_, wallet| wallet.grants[0].held =
            Su::whole(71)),
        "p: grant 1 is overdrawn by 1 SU"
    );
    assert!(
        audit(Some("30"), |entries, _| drop(entries[0].postings.remove(0)))
            .starts_with("entry 1 sums to 100 SU, not to 0")
    );
}
