//! A course as an iCalendar file (RFC 5545).

use jiff::tz::TimeZone;
use protocol::CourseView;
use site::{ClusterName, Time};

/// Lines are folded before this many bytes.
const WIDTH: usize = 75;

fn moment(time: Time) -> String {
    time.civil(&TimeZone::UTC)
        .map(|at| at.strftime("%Y%m%dT%H%M%SZ").to_string())
        .unwrap_or_default()
}

fn text(text: &str) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace(';', "\\;")
        .replace(',', "\\,")
        .replace('\n', "\\n");
    escaped.replace(char::is_control, "")
}

fn folded(line: &str) -> String {
    let (mut out, mut length) = (String::new(), 0);
    for c in line.chars() {
        if length + c.len_utf8() > WIDTH {
            out += "\r\n ";
            length = 1;
        }
        out.push(c);
        length += c.len_utf8();
    }
    out + "\r\n"
}

/// Saved again after the course is cancelled, it updates the same event.
pub fn calendar(view: &CourseView, centre: &ClusterName, now: Time) -> String {
    let course = &view.course;
    let lines = [
        "BEGIN:VCALENDAR".to_owned(),
        "VERSION:2.0".to_owned(),
        "PRODID:-//hpcsite//courses//EN".to_owned(),
        "BEGIN:VEVENT".to_owned(),
        format!("UID:{}-{}@{centre}", course.name, course.starts.0),
        format!("DTSTAMP:{}", moment(now)),
        format!("DTSTART:{}", moment(course.starts)),
        format!("DTEND:{}", moment(course.ends)),
        format!("SUMMARY:{}", text(&course.title)),
        format!("LOCATION:{}", text(&course.place)),
        format!("DESCRIPTION:{}", text(&course.about)),
        format!("SEQUENCE:{}", u8::from(view.cancelled)),
        format!(
            "STATUS:{}",
            if view.cancelled {
                "CANCELLED"
            } else {
                "CONFIRMED"
            }
        ),
        "END:VEVENT".to_owned(),
        "END:VCALENDAR".to_owned(),
    ];
    lines.iter().map(|line| folded(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_in_its_property_and_folds_between_characters() {
        assert_eq!(text("a,b;\\\r\nEND:VEVENT"), "a\\,b\\;\\\\\\nEND:VEVENT");
        let line = format!("SUMMARY:{}", "ก".repeat(60));
        let written = folded(&line);
        assert!(written.split("\r\n").all(|part| part.len() <= WIDTH));
        assert_eq!(written.replace("\r\n ", ""), line + "\r\n");
    }
}
