//! Any data makes a chart that a page can take.

use hpcsite_chart::{Bar, Bars, Series, Stroke, TimeChart, Unit};
use jiff::tz::TimeZone;
use site::Time;

const HOSTILE: &str = "\"><script>ข้าว & ปลา</script>, and so on at a length that must be cut short";

fn charts(points: &[(Time, f64)]) -> [String; 3] {
    let series = [Stroke::Area, Stroke::Projection, Stroke::Line].map(|stroke| Series {
        name: HOSTILE,
        stroke,
        points: points.to_vec(),
    });
    let time = TimeChart {
        label: HOSTILE,
        zone: &TimeZone::UTC,
        unit: Unit::Number,
        series: series.into(),
    };
    let bars = Bars {
        label: HOSTILE,
        series: &[HOSTILE; 2],
        bars: points
            .iter()
            .map(|&(_, value)| Bar::new(HOSTILE, value, HOSTILE))
            .collect(),
        ..Bars::default()
    };
    [time.svg(), bars.vertical(), bars.horizontal()]
}

#[test]
fn text_stays_text_and_every_number_is_one() {
    let cases: [&[(Time, f64)]; 5] = [
        &[],
        &[(Time(0), 0.0)],
        &[
            (Time(5), -3.0),
            (Time(5), f64::NAN),
            (Time(9), f64::INFINITY),
        ],
        &[(Time(i64::MIN), -9e18), (Time::NEVER, 9e18)],
        &[(Time(0), 1e-9), (Time::NEVER, 0.5)],
    ];
    for svg in cases.into_iter().flat_map(charts) {
        assert!(
            svg.contains(r#"role="img" aria-label="&quot;&gt;&lt;script&gt;ข้าว &amp; "#),
            "{svg}"
        );
        for absent in ["<script", "NaN", "inf", "style=", " id="] {
            assert!(!svg.contains(absent), "{absent} in {svg}");
        }
    }
}

#[test]
fn stacked_parts_lie_end_to_end_and_one_point_is_a_dot() {
    let bar = Bar {
        values: vec![20.0, 0.0, 30.0],
        ..Bar::new("a", 0.0, "")
    };
    let svg = Bars {
        unit: Unit::Percent,
        bars: vec![bar],
        ..Bars::default()
    }
    .horizontal();
    assert!(
        svg.contains(r#"c0" x="0%" y="20" width="20%""#)
            && svg.contains(r#"c2" x="20%" y="20" width="30%""#)
    );
    assert!(charts(&[(Time(0), 1.0)])[0].contains(r#"<circle class="c0" cx="50%" cy="10""#));
}
