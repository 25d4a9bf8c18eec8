from sandbox.portal import eventually
from tests.fixtures.main_job import POOLS


def where_bound(main_job, name):
    bindings = main_job.get("rolebindings", "--namespace=blue-alpha")["items"]
    assignments = main_job.cloud.admin.identity.role_assignments(include_names=True)
    names = {
        "kubernetes": [subject["name"] for binding in bindings for subject in binding.get("subjects", ())],
        "openstack": [assignment.user["name"] for assignment in assignments],
    }
    return {platform for platform in names if name in names[platform]}


def test_pools_on_three_targets_through_the_api_alone(main_job):
    member, approver = main_job.member, main_job.approver
    request = member.ask(*POOLS)
    assert request["state"] == "pending"
    digest = {"digest": request["plan"]["digest"]}
    assert member.send("POST", f"requests/{request['id']}/approve/", json=digest).status_code == 403
    main_job.portal.run("sync")
    main_job.check_nothing_was_written()

    shown = approver.get(f"requests/{request['id']}/")
    assert {effect["target"] for effect in shown["plan"]["effects"]} == {"k8s", "cray", "cloud"}
    approver.approve(shown)
    member.wait_live(request)

    main_job.check_isolation()
    main_job.check_an_idle_pass_writes_nothing()
    main_job.check_drift_is_repaired()

    lead = main_job.portal.account("blue-lead")
    assert where_bound(main_job, "blue-dev") == {"kubernetes", "openstack"}
    main_job.admin.post("users/offboard/", username="blue-dev")
    assert member.send("GET", "pools/").status_code == 401
    eventually(lambda: not where_bound(main_job, "blue-dev"))

    removal = lead.ask(
        *({"kind": "pool", "tenant": "blue", "name": p["name"], "remove": True} for p in POOLS)
    )
    approver.approve(approver.get(f"requests/{removal['id']}/"))
    lead.wait_live(removal)
    assert lead.rows("pools/") == []
    main_job.check_others_things_are_as_they_were()
