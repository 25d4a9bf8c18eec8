"""A sample site on the sandbox's back ends, made through the API as its people would make it."""

import io
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from string import Template

from dulwich import porcelain
from dulwich.refs import HEADREF, Ref

from core import hostlist, yamlio
from sandbox import cray, hsm
from sandbox.hsm.client import Client
from sandbox.kubernetes import control_plane, node
from sandbox.openstack import Cloud, openstack
from sandbox.portal import API, Json, Portal, eventually
from sandbox.processes import Processes
from sandbox.tools import Unavailable

LEADS = ("climate-lead", "genomics-lead", "imaging-lead")
ACCOUNTS = {"admin": "admin", "approver": "approver", **dict.fromkeys(LEADS)}
STORY = Path(__file__).with_name("demo.yaml")


class Site:
    """Starts each back end, gives it machines, and says how the portal reaches it."""

    def __init__(self, stack: ExitStack, state: Path, portal: Portal) -> None:
        self.stack, self.state, self.portal = stack, state, portal
        self.values: dict[str, str] = {}  # for the $names in demo.yaml
        self.directions: list[str] = []

    def cray(self) -> None:
        system = Client(self.stack.enter_context(hsm.running()))
        system.add_nodes(hostlist.expand("x1000c[0-3]s[0-7]b[0-1]n[0-1]"))
        system.add_nodes(hostlist.expand("x1001c0s[0-7]b[0-1]n0"), gpus=4)
        system.add_nodes(hostlist.expand("x3000c0s[19-22]b0n0"), role="Application")
        system.add_nodes(hostlist.expand("x3000c0s[1-3]b0n0"), role="Management")
        self.values["hsm"] = system.url
        self.directions.append(f"curl {system.url}/groups")

    def git(self) -> None:
        draft, bare, author = self.state / "draft", self.state / "site.git", b"admin <admin@example.org>"
        with porcelain.init(draft) as repository:
            repository.refs.set_symbolic_ref(HEADREF, Ref(b"refs/heads/main"))
            porcelain.commit(repository, "Start", author=author, committer=author, sign=False)
        porcelain.clone(str(draft), bare, bare=True, errstream=io.BytesIO()).close()
        self.values["git"] = str(bare)
        self.directions.append(f"git -C {bare} log --patch")

    def kubernetes(self) -> None:
        cluster = self.stack.enter_context(control_plane(self.state / "kubernetes"))
        cluster.add_nodes(node(f"control{number}", role="control-plane", cpus=8) for number in (1, 2, 3))
        cluster.add_nodes(map(worker, range(1, 25)))
        runs_nova = {"openstack-compute-node": "enabled"}
        cluster.add_nodes(node(host, cpus=64, memory_gib=256, labels=runs_nova) for host in Cloud.hosts)
        shutil.copy(cluster.kubeconfig(), self.portal.credentials / "k8s.kubeconfig")
        cray.install(cluster)
        self.stack.enter_context(cray.operators(cluster, self.values["hsm"]))
        self.values["kubeconfig"] = "k8s.kubeconfig"
        self.directions.append(
            f"{cluster.programs}/kubectl --kubeconfig {cluster.kubeconfig('admin')} get ns"
        )

    def cloud(self) -> None:
        cloud = self.stack.enter_context(openstack(self.state / "openstack"))
        for name in ACCOUNTS.keys() - {"admin"}:
            cloud.add_user(name)
        self.values["clouds"] = cloud.write_clouds_yaml(self.portal.credentials / "clouds.yaml").name
        self.directions.append(
            f"OS_CLIENT_CONFIG_FILE={cloud.clouds_yaml} openstack --os-cloud lab aggregate list"
        )


def worker(number: int) -> Json:
    labels = {"topology.kubernetes.io/rack": f"r{number % 3 + 1}"}
    if number <= 18:
        return node(f"worker{number}", labels=labels)
    labels["nvidia.com/gpu.product"] = "NVIDIA-L40S"
    return node(f"worker{number}", labels=labels, cpus=64, memory_gib=512, gpus=4)


def tell_story(story: Path, people: dict[str, API], values: dict[str, str]) -> None:
    """File each request of a story, but for those that need a back end that could not start."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = {f"day{number}": (today + timedelta(days=number)).isoformat() for number in range(100)}
    for scene in yamlio.load(Template(story.read_text()).safe_substitute(values | days)):
        if set(scene.get("needs", ())) <= values.keys():
            play(scene, people)


def play(scene: Json, people: dict[str, API]) -> None:
    asker, approver = people[scene["by"]], people["approver"]
    request = asker.ask(*scene["changes"], reason=scene["reason"])
    path = f"requests/{request['id']}/"
    for name, text in scene.get("comments", {}).items():
        people[name].post(f"{path}comment/", text=text)
    if "rejected" in scene:
        approver.post(f"{path}reject/", reason=scene["rejected"])
    elif not scene.get("pending"):
        if request["state"] == "pending":
            approver.approve(approver.get(path))
        if not scene.get("unfinished"):
            eventually(lambda: is_live_with_steps_done(approver, request["id"]))


def is_live_with_steps_done(approver: API, request_id: int) -> bool:
    for step in approver.rows("steps/", state="open", request=request_id):
        approver.send("POST", f"steps/{step['id']}/confirm/")
    request = approver.get(f"requests/{request_id}/")
    assert request["status"] == "live", (request["reason"], request["reasons"])
    return True


@contextmanager
def demo(state: Path, port: int) -> Iterator[str]:
    with ExitStack() as stack:
        portal = Portal(Processes(state / "portal"), {}, port)
        portal.credentials.mkdir(mode=0o700, parents=True)
        site = Site(stack, state, portal)
        site.cray()
        site.git()
        print("Starting the back ends. The first run installs them, which takes a few minutes.", flush=True)
        with ThreadPoolExecutor() as threads:
            starting = [threads.submit(start) for start in (site.kubernetes, site.cloud)]
            people = dict(
                zip(ACCOUNTS, threads.map(portal.account, ACCOUNTS, ACCOUNTS.values()), strict=True)
            )
        for started in starting:
            try:
                started.result()
            except (Unavailable, subprocess.CalledProcessError) as error:
                print(f"The demo goes on without one back end. {error}", file=sys.stderr)
        stack.enter_context(portal.processes)
        portal.start()
        print("Loading the sample site.", flush=True)
        tell_story(STORY, people, site.values)
        yield "\n".join(
            [
                f"\nTenantry is at {portal.url}/   Sign in as one of:\n",
                *(f"  {name:15}{portal.passwords[name]}" for name in ACCOUNTS),
                f"\nThe admin's API token is {people['admin'].token}",
                "To look behind the portal, or to change something by hand and see it repaired:\n",
                *(f"  {line}" for line in site.directions),
                "",
            ]
        )
