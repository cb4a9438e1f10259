//! One project's statement.

use askama::Template;
use jiff::tz::TimeZone;
use protocol::{Spending, Summary};
use site::Su;
use site::text::csv_cell;

use crate::figure::{self, amount, count, exact};
use crate::page::{self, Document, Tile, period_name};
use crate::table::{Row, Table};

/// A whole document, which needs no other file.
pub fn html(summary: &Summary) -> String {
    let about = [
        &summary.description,
        &summary.profile.field,
        &summary.profile.institution,
    ];
    let about = about
        .into_iter()
        .filter(|text| !text.is_empty())
        .map(String::as_str);
    Document {
        title: title(summary),
        subtitle: about.collect::<Vec<_>>().join(" · "),
        origin: &summary.origin,
        body: body(summary),
    }
    .to_string()
}

/// The part below a page's own title.
pub fn body(summary: &Summary) -> String {
    let zone = page::zone(&summary.origin);
    Body { summary, zone }.to_string()
}

/// Every row names the project and the period, so that many statements can be joined.
pub fn csv(summary: &Summary) -> String {
    let zone = page::zone(&summary.origin);
    let [since, until] = [summary.since, summary.until]
        .map(|time| time.map(|time| time.show(&zone)).unwrap_or_default());
    let mut out = String::from("project,since,until,section,name,su,price,currency\n");
    let mut put = |section: &str, name: &str, su: Su, price: Option<i64>| {
        let priced =
            price
                .zip(summary.currency.as_ref())
                .map_or(",".to_owned(), |(price, currency)| {
                    format!(
                        "{},{}",
                        figure::price(price, |whole| whole.to_string()),
                        csv_cell(&currency.code)
                    )
                });
        out += &format!(
            "{},{since},{until},{section},{},{su},{priced}\n",
            summary.project,
            csv_cell(name)
        );
    };
    for (name, su) in balance(summary) {
        put("balance", name, su, None);
    }
    put("used", "", summary.used.su, summary.used.price_hundredths);
    for (section, rows) in [("user", &summary.users), ("partition", &summary.partitions)] {
        for row in rows {
            put(section, &row.name, row.su, row.price_hundredths);
        }
    }
    out
}

/// Such as `genomics: statement for July 2019`.
pub fn title(summary: &Summary) -> String {
    let zone = page::zone(&summary.origin);
    let what = match (summary.since, summary.until) {
        (Some(since), Some(until)) => format!("statement for {}", period_name(since, until, &zone)),
        (Some(since), None) => format!("statement from {}", page::beginning(since, &zone)),
        (None, Some(until)) => format!("statement to {}", page::end(until, &zone)),
        (None, None) if summary.profile.closed.is_some() => "final statement".to_owned(),
        (None, None) => "statement to date".to_owned(),
    };
    format!("{}: {what}", summary.project)
}

/// Whether it is of the project's whole life, and so tells how that ended and what came of it.
pub fn is_whole_life(summary: &Summary) -> bool {
    summary.since.is_none() && summary.until.is_none()
}

/// The opening balance, each kind of entry that there was, and the closing balance.
pub fn balance(summary: &Summary) -> Vec<(&'static str, Su)> {
    let movements = [
        ("Grants", summary.granted_su),
        ("Revocations", summary.revoked_su),
        ("Transfers", summary.transferred_su),
        ("Charges", summary.charged_su),
        ("Refunds", summary.refunded_su),
        ("Corrections", summary.corrected_su),
        ("Expiries", summary.expired_su),
        ("Paid by the site", summary.paid_by_site_su),
    ];
    let mut lines = vec![("Opening balance", summary.opening_su)];
    lines.extend(movements.into_iter().filter(|&(_, su)| su != Su::ZERO));
    lines.push(("Closing balance", summary.closing_su));
    lines
}

/// Such as `1,234.50 THB`, if the site has a currency.
pub fn price(summary: &Summary, spending: &Spending) -> Option<String> {
    let price = figure::price(spending.price_hundredths?, count);
    Some(format!("{price} {}", summary.currency.as_ref()?.code))
}

/// Its user or partition. What Slurm had counted beyond its own history has neither.
pub fn spender(spending: &Spending) -> &str {
    match spending.name.as_str() {
        "" => "(no run)",
        name => name,
    }
}

#[derive(Template)]
#[template(path = "statement.html")]
struct Body<'a> {
    summary: &'a Summary,
    zone: TimeZone,
}

impl Body<'_> {
    fn tiles(&self) -> Vec<Tile> {
        let summary = self.summary;
        let left = match summary.unlimited {
            true => Tile::new("Closing balance", "No limit".to_owned(), "the site pays"),
            false => Tile::new("Closing balance", amount(summary.closing_su), "SU"),
        };
        let price = summary.used.price_hundredths.zip(summary.currency.as_ref());
        let price = price.map(|(price, currency)| {
            // A price per SU is in millionths, as an SU is.
            let each = Su(currency.millionths_per_su.try_into().unwrap_or(i64::MAX));
            Tile::new(
                "Price",
                figure::price(price, count),
                format!("{}, at {each} an SU", currency.code),
            )
        });
        let used = Tile::new("Used", amount(summary.used.su), "SU");
        [used, left].into_iter().chain(price).collect()
    }

    fn balance_table(&self) -> Table {
        let lines = balance(self.summary).into_iter();
        let mut table = Table::new(
            "Balance",
            &["Entry", "SU"],
            lines.map(|(name, su)| Row::new(name, [exact(su)])),
        );
        table.total = table.rows.pop();
        table
    }

    fn spending_table(&self, caption: &'static str, heading: &str, rows: &[Spending]) -> Table {
        let row = |name: &str, spending: &Spending| {
            let price = spending
                .price_hundredths
                .map(|price| figure::price(price, count));
            Row::new(
                name,
                [figure::aligned(spending.su)].into_iter().chain(price),
            )
        };
        let currency = self.summary.currency.as_ref();
        let headings = [
            heading,
            "SU",
            currency.map_or("", |currency| &currency.code),
        ];
        let headings = &headings[..2 + usize::from(currency.is_some())];
        Table::new(
            caption,
            headings,
            rows.iter().map(|spending| row(spender(spending), spending)),
        )
        .with_total(row("All", &self.summary.used))
    }
}
