import shutil

import pytest

from tests.fixtures.portal import ON_POSTGRES
from tests.install.user import User


@pytest.fixture(scope="session")
def from_clone(tmp_path_factory):
    """A user, the command that they run, and the data folder that the README promises."""
    user = User(tmp_path_factory.mktemp("from-clone"))
    return user, user.clone / "run", user.clone / ".tenantry"


def installed(user, clue):
    command = user.install(clue)
    if ON_POSTGRES:
        user.shell('~/tenantry/bin/pip install ".[postgres]"')
    shutil.rmtree(user.clone)  # so that nothing can be read from it
    return user, command, user.home / ".local/share/tenantry"


@pytest.fixture(scope="session")
def from_wheel(tmp_path_factory):
    return installed(User(tmp_path_factory.mktemp("from-wheel")), ".whl")


@pytest.fixture(scope="session")
def from_git_url(tmp_path_factory):
    return installed(User(tmp_path_factory.mktemp("from-git-url")), "git+")


@pytest.fixture
def program(from_wheel):
    """Here the installed wheel does the main job."""
    return [from_wheel[1]]
