import csv
import re

from nodes.models import Node


def names(page):
    return re.findall(r'<td><a href="/nodes/\d+/">([^<]*)</a>', page.html)


def test_filters_sorting_and_paging_are_in_the_address(site, as_):
    Node.objects.bulk_create(Node(name=f"m{n:03}", cpus=n, rack=f"r{n % 2}") for n in range(120))

    page = as_("approver").open("/nodes/?rack=r1").follow("CPUs").follow("CPUs")
    assert page.url == "/nodes/?rack=r1&ordering=-cpus"
    assert names(page)[:2] == ["m119", "m117"]
    assert len(names(page.follow("Next"))) == 10


def test_a_bad_filter_says_so(site, as_):
    assert "'lots' is not a valid value" in as_("approver").open("/nodes/?gpus=lots").text


def test_the_export_has_what_matches_or_what_is_ticked(site, toy, as_):
    page = as_("approver").open("/nodes/?q=n")
    ticked = {"selected": Node.objects.get(name="n2").pk}

    def exported(answer):
        return [row["name"] for row in csv.DictReader(answer.html.splitlines())]

    assert len(exported(page.follow("Export all as CSV"))) == 8
    assert exported(page.press("Export", ticked)) == ["n2"]


def test_the_search_box_finds_a_node_by_another_name(site, toy, as_):
    Node.objects.filter(name="n3").update(name="renamed")

    assert names(as_("approver").open("/search/?q=N3")) == ["renamed"]
    assert "Nothing found" in as_("blue-dev").open("/search/?q=N3").text
