import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodes.pci import names
from nodes.pci.listing import MAX_CHARACTERS, ListingError, read_listings

LINE = "3f:00.0 3D controller [0302]: NVIDIA Corporation GA103 [10de:2321] (rev a1)"
GPU = {
    "address": "0000:3f:00.0",
    "device_class": "0302",
    "name": "NVIDIA Corporation GA103",
    "vendor": "10de",
    "product": "2321",
}
VERBOSE = f"""\
{LINE}
\tSubsystem: NVIDIA Corporation Device [10de:1839]
\tFlags: bus master, fast devsel, latency 0, IRQ 18, NUMA node 0, IOMMU group 41
\tCapabilities: [60] Express Endpoint, MSI 00
\tCapabilities: [bcc] Single Root I/O Virtualization (SR-IOV)
\tCapabilities: [c14] Alternative Routing-ID Interpretation (ARI)
\tKernel driver in use: vfio-pci
\tKernel modules: nouveau

56:00.0 VGA compatible controller [0300]: NVIDIA Corporation GP106GL [Quadro P2000] [10de:1c30] (rev a1)
\tNUMA node: 1
\tIOMMU group: 7
\tCapabilities: [60] Power Management version 3

98:01.0 Ethernet controller [0200]: Intel Corporation Ethernet Adaptive Virtual Function [8086:1889]
\tCapabilities: [70] MSI-X: Enable+ Count=5 Masked-

99:00.0 Ethernet controller [0200]: Intel Corporation Device [8086:159b]
\tCapabilities: <access denied>
"""


def read_listing(text):
    [devices] = read_listings(text).values()
    return devices


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        (f"[root@gpu1 ~]# lspci -nn\n{LINE}\nadmin@gpu2:~$ sudo lspci -nn\n{LINE}", ["gpu1", "gpu2"]),
        (f"admin@bastion:~$ pdsh -w gpu[1-2] lspci -nn\ngpu1: {LINE}\ngpu2: {LINE}", ["gpu1", "gpu2"]),
        (f"admin@bastion:~$ ssh gpu1 lspci -nn\n{LINE}", [""]),
    ],
)
def test_tells_which_hosts_a_listing_is_of(text, hosts):
    assert read_listings(text) == {host: [GPU] for host in hosts}


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        f"0000:{LINE}\r\n",
        f"   lspci -nn | grep -i nvidia\n   > {LINE}\n",
        f"[root@gpu1 ~]# lspci -nn -s 3f:00.0\n{LINE}\n[root@gpu1 ~]# ",
        f"```\n> > {LINE.replace(' ', chr(0xA0))}\n```",
        LINE.replace("NVIDIA", "\x1b[01;31m\x1b[KNVIDIA\x1b[m\x1b[K").replace("10de", "10DE"),
        f"{LINE}\n\tSubsystem: NVIDIA Corporation Device [10de:1839]\n{LINE}",
    ],
)
def test_reads_a_device_however_it_was_pasted(text):
    assert read_listing(text) == [GPU]


def test_reads_details_and_leaves_out_what_the_listing_cannot_tell():
    gpu, quadro, function, unprivileged = read_listing(VERBOSE)
    assert gpu == GPU | {"numa_node": 0, "iommu_group": 41, "sriov": "pf", "driver": "vfio-pci"}
    assert quadro["name"] == "NVIDIA Corporation GP106GL [Quadro P2000]"
    assert (quadro["numa_node"], quadro["iommu_group"], quadro["sriov"]) == (1, 7, "none")
    assert function["sriov"] == "vf"
    assert not {"sriov", "iommu_group"} & unprivileged.keys()


@pytest.mark.parametrize(
    "groups",
    [
        "drwxr-xr-x 4 root root 0 Jan  2 10:00 /sys/kernel/iommu_groups/41/devices/0000:3f:00.0/",
        "/sys/kernel/iommu_groups/41/devices/0000:3f:00.0",
        f"IOMMU Group 41 {LINE}",
        f"IOMMU Group 41:\n\t{LINE}",
        "[    1.204] pci 0000:3f:00.0: Adding to iommu group 41",
    ],
)
def test_joins_iommu_groups_to_devices(groups):
    assert read_listing(f"{LINE}\n{groups}") == [GPU | {"iommu_group": 41}]


def test_details_after_a_gap_in_greps_output_belong_to_no_device():
    assert read_listing(f"{LINE}\n--\n\tIOMMU group: 9\n\tKernel driver in use: nvidia") == [GPU]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n3f:00.0 3D controller: NVIDIA Corporation GA103 (rev a1)", "Line 2: .* -nn"),
        (f"{LINE}\n{LINE.replace('2321', '2330')}", "Line 2: .* another product"),
        (f"{LINE}\ngpu2: {LINE}", "Only part"),
        ("Slot:\t3f:00.0\nClass:\t3D controller [0302]", "Line 1: .*lspci -m"),
        ("bash: lspci: command not found", "No PCI device"),
        pytest.param("x" * (MAX_CHARACTERS + 1), "over 5,000,000", id="long"),
    ],
)
def test_says_why_a_listing_cannot_be_read(text, message):
    with pytest.raises(ListingError, match=message):
        read_listing(text)


@given(st.text(st.characters(categories=["L", "N"]) | st.sampled_from("[]/,.()"), min_size=1))
def test_no_name_disturbs_the_ids(name):
    [device] = read_listing(LINE.replace("GA103", name))
    assert device == GPU | {"name": f"NVIDIA Corporation {name}"}


def test_names_come_from_the_database_or_else_from_lspci():
    assert names.device_name("10de", "1c30", "whatever") == "NVIDIA Corporation GP106GL [Quadro P2000]"
    assert names.device_name("10de", "fffe", "NVIDIA Corporation Next") == "NVIDIA Corporation Next"
    assert names.device_name("10de", "fffe") == "NVIDIA Corporation Device fffe"
    assert names.class_name("0302") == "3D controller"
