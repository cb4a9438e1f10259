use std::path::Path;

use hpcsite_provision::boot::files;
use hpcsite_provision::inventory::discovery::{self, Rule, Stranger};
use hpcsite_provision::inventory::{Format, Inventory};
use site::Bytes;

use crate::{Head, refused};

const STANZAS: &str = "\
# <xCAT data object stanza file>

default-node:
    groups=all,compute

n1:
    objtype=node
    mac=52:54:00:00:00:01|52:54:00:00:01:01!*NOIP*
    serial=SN-1
    usercomment=row 2, \"left\" = the hot aisle

n2:
    objtype=node
    groups=spare
    ip=127.77.1.1
    nicips.ib0=10.3.0.2

rack1:
    objtype=rack
    height=42
    usercomment=keys from:
";

#[test]
fn nothing_is_lost_on_the_way_through_either_format() {
    let head = Head::new();
    assert_eq!(head.import(STANZAS).unwrap().added, 3);
    let inventory = head.inventory();
    let attribute = |node, name| inventory.node(node).unwrap().get(name).unwrap();
    assert_eq!(attribute("n1", "groups"), "all,compute");
    assert_eq!(attribute("n2", "groups"), "spare");
    assert_eq!(attribute("n1", "ip"), "127.77.1.2", "the first is taken");
    for format in [Format::Stanza, Format::Csv] {
        let mut again = Inventory::default();
        let text = inventory.export(format);
        again.import(text.as_bytes(), None).unwrap();
        assert_eq!(again, inventory, "{text}");
    }
    assert_eq!(head.import(STANZAS).unwrap().unchanged, 3);
    assert!(
        inventory
            .export(Format::Stanza)
            .contains("usercomment=\"keys from:\"\n")
    );
}

#[test]
fn a_vendors_list_is_read_as_a_spreadsheet_saves_it() {
    let head = Head::new();
    let sheet = "\u{feff}Delivery 7\r\n\r\nHostname;MAC Address;Service Tag;MGT\r\n\
                 n1;52-54-00-AB-00-01;X1;redfish\r\nn2;5254.00ab.0002;X2\r\n";
    head.import(sheet).unwrap();
    assert_eq!(head.inventory().machines[0].get("mgt"), Some("redfish"));
    let [_, (_, hosts), (_, leases)] =
        files::render(&head.site, &head.inventory(), Path::new("/x")).unwrap();
    assert_eq!(
        leases,
        "52:54:00:ab:00:01,127.77.1.1,n1,infinite\n52:54:00:ab:00:02,127.77.1.2,n2,infinite\n"
    );
    assert!(hosts.contains("\n127.77.1.2 n2.test.example n2\n10.2.1.2 n2-bmc.test.example n2-bmc"));
}

#[test]
fn clashes_are_refused_by_name_and_change_nothing() {
    let head = Head::new();
    head.import("node,mac\nn1,52:54:00:00:00:01\n").unwrap();
    let before = head.inventory();
    let all = "node\nn2\nn3\nn4\nn5\nn6\nn7\nn8\nbig1\n";
    for (text, words) in [
        (
            "node,mac\nn2,52-54-00-00-00-01\n",
            &["n1 and n2", "MAC"][..],
        ),
        ("node,ip\nn2,127.77.1.1\n", &["n1 and n2", "127.77.1.1"]),
        ("node,ip\nn2,127.77.0.1\n", &["the centre and n2"]),
        ("node,bmc\nn2,10.2.1.1\n", &["n1", "BMC of n2"]),
        ("node,mac,ip\nn2,zz,\nn3,,1.2.3\n", &["line 2", "line 3"]),
        ("node\nn2\nn2\n", &["line 3", "line 2 too"]),
        (all, &["no address left for big1"]),
    ] {
        refused(head.import(text), words);
        assert_eq!(head.inventory(), before);
    }
}

#[test]
fn no_interface_is_served_unless_the_site_names_one() {
    let configuration = |site: &str| {
        let site = site::Site::parse(site).unwrap();
        let [(_, text), ..] = files::render(&site, &Inventory::default(), Path::new("/x")).unwrap();
        text
    };
    assert!(!configuration(crate::SITE).contains("dhcp"));
    let named = configuration(&format!("{}interface = 'eth7'\n", crate::SITE));
    assert!(named.contains("\ninterface=eth7\nexcept-interface=lo\nbind-interfaces\n"));
}

#[test]
fn a_rule_gives_each_machine_a_name_of_its_type() {
    let head = Head::new();
    let machine = |number: u8, cores, gib: u64| Stranger {
        macs: vec![format!("52:54:00:00:00:{number:02}").parse().unwrap()],
        serial: Some(format!("SN-{number}")),
        cores: Some(cores),
        memory: Some(Bytes(gib << 30)),
        ..Stranger::default()
    };
    let waiting = [machine(1, 64, 512), machine(2, 4, 4), machine(3, 4, 8)];
    let plan = |rule| discovery::plan(&rule, &head.site, &head.inventory(), waiting.to_vec());
    let names = ["n1", "n2", "big1"].map(String::from).to_vec();
    let adoptions = plan(Rule::Order(names)).unwrap();
    let pairs = adoptions
        .iter()
        .map(|one| (one.name.as_str(), &one.machine));
    assert!(pairs.eq([("n1", &waiting[2]), ("big1", &waiting[0])]));
    discovery::adopt(&head.depot, &head.site, &adoptions).unwrap();

    let by_hand = |name: &str| {
        plan(Rule::Hand {
            machine: "sn-2".into(),
            name: name.into(),
        })
    };
    assert_eq!(
        by_hand("n2").unwrap()[0].differences,
        ["it has 4096 MiB of memory, and type compute has 8192"]
    );
    refused(by_hand("n1"), &["n1 has a machine already"]);
    refused(by_hand("n9"), &["not a node of the site file"]);
    head.import("node,serial\nn5,SN-2\n").unwrap();
    assert_eq!(plan(Rule::Serial).unwrap()[0].name, "n5");
}
