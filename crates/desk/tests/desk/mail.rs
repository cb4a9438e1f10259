use hpcsite_desk::mail::{Automatic, Letter, Token, jobs_named};

const HEAD: &str = "From: Ann <ann@example.org>\nMessage-ID: <1@example.org>\n";
/// "งานค้าง" in TIS-620.
const THAI: &[u8] = b"\xa7\xd2\xb9\xa4\xe9\xd2\xa7";

fn read(rest: impl AsRef<[u8]>) -> Letter {
    Letter::read(
        &[HEAD.as_bytes(), rest.as_ref()].concat(),
        Some(&"help@example.org".parse().unwrap()),
    )
}

#[test]
fn legacy_charsets_are_decoded_whether_or_not_they_are_named() {
    let labelled =
        b"Subject: =?TIS-620?B?p9K5pOnSpw==?=\nContent-Type: text/plain; charset=tis-620\n\n";
    for mail in [
        [labelled, THAI].concat(),
        [b"Subject: ", THAI, b"\n\n", THAI].concat(),
    ] {
        let letter = read(mail);
        assert_eq!([letter.subject, letter.text], ["งานค้าง"; 2]);
    }
    assert_eq!(read(b"\nD\xe9j\xe0 vu").text, "Déjà vu");
    assert_eq!(
        read(b"Content-Type: text/plain; charset=Shift_JIS\n\n\x93\xfa\x96\x7b").text,
        "日本"
    );
}

#[test]
fn html_becomes_text_and_its_quotation_is_folded() {
    let letter = read(
        "Content-Type: text/html\n\n<html><style>p{}</style><div>a &lt;b&gt; &amp; 1 < 2</div>\
         <script>alert(1)</script><pre>x\n  y</pre><a href=\"https://example.org/log\">log</a>\
         <div>On Monday, help wrote:</div><blockquote><p>old</p></blockquote>",
    );
    assert_eq!(
        letter.text,
        "a <b> & 1 < 2\nx\n  y\nlog <https://example.org/log>"
    );
    assert_eq!(letter.quoted, "On Monday, help wrote:\n> old");
}

#[test]
fn history_is_folded_but_what_is_answered_line_by_line_is_not() {
    for (body, new) in [
        (
            "solved\n\nOn Mon, 15 Jul 2019, help <help@example.org>\nwrote:\n> Try this\n>\n",
            "solved",
        ),
        (
            "solved\n\nOn Monday, help wrote:\n> Try this\n\n-- \nAnn",
            "solved",
        ),
        ("On Monday, help wrote:\n> Try this\n\nsolved", "solved"),
        (
            "solved\n\n________\nFrom: help\nSent: Monday\n\nTry this",
            "solved",
        ),
        ("solved\n-----Original Message-----\nTry this", "solved"),
        ("ได้แล้ว\n\nในวันที่ 15 ก.ค. help เขียนว่า:\n> Try this", "ได้แล้ว"),
        (
            "> Which job?\n12\n> Since when?\nMonday",
            "> Which job?\n12\n> Since when?\nMonday",
        ),
        ("> library(x)\nError", "> library(x)\nError"),
        ("> all of it", "> all of it"),
    ] {
        let letter = read(format!("\n{body}"));
        assert_eq!(letter.text, new);
        assert_eq!(
            letter.quoted.contains("Try this"),
            body.contains("Try this")
        );
    }
}

#[test]
fn attachments_keep_their_bytes_and_lose_their_folders() {
    let part = b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nSee it.\n--b\nContent-Type: text/plain\n\
        Content-Disposition: attachment; filename=\"../../.job.sh\"\n\n";
    let letter = read([part, THAI, b"\n--b--\n"].concat());
    let file = &letter.attachments[0];
    assert_eq!(
        (
            letter.text.as_str(),
            file.safe_name().as_str(),
            &file.content.0[..]
        ),
        ("See it.", "job.sh", THAI)
    );
}

#[test]
fn an_attached_mail_is_one_attachment_however_deep_it_goes() {
    let inner =
        "Content-Type: message/rfc822\n\n".repeat(50_000) + "Message-ID: <2@example.org>\n\nend";
    let letter = read(format!(
        "Content-Type: multipart/mixed; boundary=digest\n\n--digest\n\nA Global digest.\n\
         --digest\nContent-Type: Message/RFC822\n\n{inner}\n--digest--\n"
    ));
    let file = &letter.attachments[0];
    assert_eq!(
        [&letter.text, &file.name],
        ["A Global digest.", "message.eml"]
    );
    assert!(file.content.0 == inner.as_bytes());

    let bounce = "X-Failed-Recipients: bob\nContent-Type: message/rfc822\n\nMessage-ID: <2@example.org>\n\nx";
    assert_eq!(read(bounce).answers, ["2@example.org"]);
}

#[test]
fn mail_that_no_person_sent_is_known() {
    use Automatic::*;
    for (headers, kind) in [
        ("Auto-Submitted: auto-replied", Some(Reply)),
        ("precedence: Bulk", Some(Reply)),
        ("Subject: Automatic reply: [#1] x", Some(Reply)),
        ("Return-Path: <>", Some(Reply)),
        (
            "Content-Type: multipart/report; report-type=delivery-status; boundary=b",
            Some(Bounce),
        ),
        ("X-Hpcsite-Loop: help@example.org", Some(Own)),
        (
            "Auto-Submitted: no\nPrecedence: list\nSubject: Automatic differentiation fails",
            None,
        ),
    ] {
        assert_eq!(
            read(format!("{headers}\n\ntext")).automatic,
            kind,
            "{headers}"
        );
    }
    let own = "help@example.org".parse().unwrap();
    for (from, kind) in [("MAILER-DAEMON", Bounce), ("Desk <HELP@example.org>", Own)] {
        assert_eq!(
            Letter::read(format!("From: {from}\n\nx").as_bytes(), Some(&own)).automatic,
            Some(kind)
        );
    }
}

#[test]
fn a_message_is_the_same_whatever_way_it_came() {
    let mail = format!("{HEAD}Subject: a\n\nb\n");
    let print = |bytes: &[u8]| Letter::read(bytes, None).fingerprint;
    let ways = [
        "Received: by a\n",
        "From ann@example.org Mon Jul 15 08:00:00 2019\n",
        "\u{feff}\n",
    ]
    .map(|start| format!("{start}{mail}"));
    for other in ways.into_iter().chain([mail.replace('\n', "\r\n")]) {
        assert_eq!(print(other.as_bytes()), print(mail.as_bytes()), "{other}");
    }
    assert_ne!(print(format!("{mail}c").as_bytes()), print(mail.as_bytes()));
}

#[test]
fn what_cannot_be_parsed_is_kept_and_nothing_panics() {
    for mail in [
        "just words",
        "Subject: no sender\n\nx",
        "From: ann@example.org\nContent-Type: multipart/mixed; boundary=b\n\nlost words",
    ] {
        let letter = Letter::read(mail.as_bytes(), None);
        assert_eq!((letter.unreadable, letter.text.as_str()), (true, mail));
    }
    let pieces = [
        "\n",
        "\r\n",
        "> ",
        "--",
        "-- \n",
        "--b\n",
        "<",
        ">",
        "&",
        ";",
        "&#",
        "<a href='http",
        "</a>",
        "<pre>",
        "<!--",
        "=?",
        "?=",
        "?B?",
        "ง",
        "İ",
        "\0",
        "job ",
        "1",
        "wrote:\n",
        "From: a\nSent: b\n",
        "Content-Type: text/html\n",
        "Content-Type: multipart/mixed; boundary=b\n",
        "Content-Type: message/rfc822\n",
        "Content-Transfer-Encoding: base64\n",
        "Subject: ",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mail: String = (0..random.usize(..25))
            .filter_map(|_| random.choice(pieces))
            .collect();
        let letter = read(mail);
        assert!(!letter.subject.contains(char::is_control) && jobs_named(&letter.text).len() <= 3);
    }
}

#[test]
fn jobs_and_tokens_are_read_out_of_text() {
    assert_eq!(
        jobs_named("My Job ID: 12, and slurm-13_4.out. Job #12 again, job 8gb"),
        ["12", "13_4"]
    );
    assert_eq!(jobs_named("งานหมายเลข 77 ค้าง SLURM_JOB_ID=5"), ["77", "5"]);
    let token = Token::in_subject("Re: [#x] [#12-3f9a] slow").unwrap();
    assert_eq!((token.ticket.0, token.key), (12, Some("3f9a")));
}
