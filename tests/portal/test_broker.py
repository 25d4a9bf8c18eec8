from concurrent.futures import ThreadPoolExecutor
from queue import Empty

import kombu
import pytest

from portal.broker import Transport


@pytest.fixture
def connect(tmp_path):
    return lambda: kombu.Connection(transport=Transport, transport_options={"folder": tmp_path}).SimpleBuffer(
        "q"
    )


def drain(queue):
    while True:
        try:
            yield queue.get_nowait().payload
        except Empty:
            return


def test_competing_readers_get_each_message_once(connect):
    writer, readers = connect(), [connect() for _ in range(3)]
    for number in range(200):
        writer.put(number)
    with ThreadPoolExecutor() as pool:
        shares = list(pool.map(list, map(drain, readers)))
    assert sorted(number for share in shares for number in share) == list(range(200))
    assert all(share == sorted(share) for share in shares)


def test_files_that_a_crash_left_do_not_stop_the_reader(connect, tmp_path):
    connect().put("whole")
    (tmp_path / "q" / "0.json").touch()
    (tmp_path / "q" / "0.draft").write_text("{")
    assert list(drain(connect())) == ["whole"]
