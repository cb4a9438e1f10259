//! What real controllers do and the lab's emulator does not.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use hpcsite_provision::Result;
use hpcsite_provision::power::{self, Device, Order, Power};
use site::Site;

use crate::{Head, SITE, refused};

/// Gives an order to a controller that answers a method and a path with a status, a header and a
/// body. Returns the outcome, and each change that it was sent.
fn tell(
    order: Order,
    answer: fn(&str) -> [&'static str; 3],
) -> (Result<Option<Power>>, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sent, changes)) = (listener.local_addr().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = stream.by_ref().lines().map(|line| line.unwrap());
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
            let mut body = vec![0; header("content-length: ").map_or(0, |it| it.parse().unwrap())];
            stream.read_exact(&mut body).unwrap();
            let request = head[0].trim_end_matches(" HTTP/1.1");
            if !body.is_empty() {
                let (tag, body) = (
                    header("if-match: ").unwrap_or("-"),
                    String::from_utf8(body).unwrap(),
                );
                sent.send(format!("{request} {tag} {body}")).unwrap();
            }
            let [status, header, body] = answer(request);
            let header = header.replace("HERE", &address.to_string());
            let text = format!(
                "HTTP/1.1 {status} -\r\n{header}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
            stream.get_mut().write_all(text.as_bytes()).unwrap();
        }
    });
    let head = Head::new();
    let stanza = format!("n1:\n objtype=node\n bmc=http://{address}\n bmcpassword=secret\n");
    head.import(&stanza).unwrap();
    let site = Site::parse(&format!("{SITE}\n[power]\nuser = 'admin'\nverify = false")).unwrap();
    let bmcs = power::reach(&site, &head.inventory(), &["n1".to_owned()]).unwrap();
    (bmcs[0].obey(order), changes.try_iter().collect())
}

const SYSTEMS: [&str; 3] = ["200", "ETag: a", r#"{"Members": [{"@odata.id": "/one"}]}"#];

#[test]
fn a_redirect_is_followed_only_within_the_controller() {
    let (outcome, _) = tell(Order::Status, |request| match request {
        "GET /redfish/v1/Systems" => ["308", "Location: /redfish/v1/Systems/", ""],
        "GET /redfish/v1/Systems/" => SYSTEMS,
        "GET /one" => ["301", "Location: http://HERE/one/", ""],
        _ => ["200", "ETag: b", r#"{"PowerState": "On"}"#],
    });
    assert_eq!(outcome.unwrap(), Some(Power::On));
    let (outcome, _) = tell(Order::Status, |_| ["307", "Location: https://HERE/one", ""]);
    refused(outcome, &["no path of its own"]);
    let (outcome, _) = tell(Order::Status, |_| ["307", "Location: /again", ""]);
    refused(outcome, &["answered 307"]);
}

#[test]
fn a_boot_device_goes_where_the_controller_keeps_its_settings() {
    let order = Order::BootFrom {
        device: Device::Network,
        always: false,
        uefi: false,
    };
    let (outcome, changes) = tell(order, |request| match request {
        "GET /redfish/v1/Systems" => SYSTEMS,
        "GET /one" => [
            "200",
            "ETag: b",
            r#"{"@Redfish.Settings": {"SettingsObject": {"@odata.id": "/one/SD"}}}"#,
        ],
        _ => [
            "200",
            "ETag: c",
            r#"{"Boot": {"BootSourceOverrideTarget": "None"}}"#,
        ],
    });
    outcome.unwrap();
    assert_eq!(
        changes,
        [
            r#"PATCH /one/SD c {"Boot":{"BootSourceOverrideTarget":"Pxe"}}"#,
            r#"PATCH /one b {"Boot":{"BootSourceOverrideEnabled":"Once"}}"#
        ]
    );
}

#[test]
fn a_refusal_is_told_in_the_controllers_own_details() {
    const REFUSAL: &str = r#"{"error": {"message": "See ExtendedInfo", "@Message.ExtendedInfo": [{"Message": "It is locked"}]}}"#;
    let (outcome, _) = tell(Order::Status, |_| ["400", "ETag: a", REFUSAL]);
    refused(outcome, &["answered 400", "It is locked"]);
}
