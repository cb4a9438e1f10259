//! Projects and members from a spreadsheet.

use protocol::*;
use site::{Bytes, Su};

use crate::rig::*;

fn import(rig: &mut Rig, file: &str) -> Result<ImportPlan, Refusal> {
    rig.call(
        "root",
        ImportProjects {
            file: file.into(),
            apply: true,
        },
    )
}

#[test]
fn a_row_for_each_member_or_for_each_project_gives_the_same() {
    let by_project = "Project,Title,PI,Members,Allocation (SU),Storage (GiB),End date\nrice,\"Rice, wild\",ann,bob; cho,\"1,500,000\",200,31 Dec 2019\nmaize,,bob,,,,\n";
    let by_member = "2019\n\naccount;user;role;su;description;storage;ends\nrice;ann;Lead;1.500.000;Rice, wild;200 GiB;31.12.2019\n;bob;member\nRICE;cho\nmaize;bob;PI\n";
    let [one, other] = [by_project, by_member].map(|file| {
        let mut rig = Rig::tara(1);
        import(&mut rig, file).unwrap();
        assert!(
            import(&mut rig, file)
                .unwrap()
                .projects
                .iter()
                .all(|again| again.changes.is_empty())
        );
        rig.audit();
        rig.restart().call("root", GetProjects::default()).unwrap()
    });
    assert_eq!(one, other);
    let [maize, _, rice] = &one[..] else { panic!() };
    assert_eq!(
        (
            rice.balance.remaining_su,
            rice.profile.storage_bytes,
            &*rice.description
        ),
        (Su::whole(1_500_000), Bytes(200 << 30), "Rice, wild")
    );
    let seats = |project: &ProjectView| {
        project
            .members
            .iter()
            .map(|member| (member.lead, member.default))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (seats(rice), seats(maize)),
        (
            vec![(true, false), (false, true), (false, true)],
            vec![(true, false)]
        )
    );
}

#[test]
fn every_fault_is_named_and_nothing_is_changed() {
    let mut rig = Rig::tara(1);
    let file = "project,members,su,ends\ngood,ann,5,\nbad name,=1+1,5,\ngood,bob,6,\nlate,,5,2001-01-01\nvague,,-1,01/02/2020\n,,7,\n";
    let cause = import(&mut rig, file).unwrap_err().cause;
    for fault in [
        "line 3, project",
        "line 3, members",
        "line 4, su: an earlier row",
        "line 5:",
        "line 6, su",
        "line 6, ends",
        "line 7, project",
    ] {
        assert!(cause.contains(fault), "{fault} is not in {cause}");
    }
    assert_eq!(rig.call("root", GetProjects::default()).unwrap().len(), 1);
}

#[test]
fn what_has_no_effect_is_named() {
    let mut rig = Rig::tara(1);
    let plan = import(&mut rig, "project,su,Phone\np,99,1234\n").unwrap();
    assert!(
        plan.notes[0].contains("\"Phone\" has no effect") && plan.notes[1].contains("not granted")
    );
    assert_eq!(rig.balance("p").remaining_su, Su::whole(1));
}
