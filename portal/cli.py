"""The `tenantry` command. Django is imported only for the commands that need it."""

import gc
import os
import sys

from portal import __version__

USAGE = """\
usage: tenantry COMMAND [OPTIONS]

  serve          run the web server, the worker and the timer
  adduser        make an account
  addtoken       make an API token for an account
  offboard       take all of a person's access away
  apply          file a request from YAML specs and print its plan; with --url, on a remote portal
  import         the same, from an inventory, lspci, nova values, manifests or a table of nodes
  export         write all records as specs, or all wanted objects as manifests
                 (`export-inventory` writes the Node labels as an Ansible inventory)
  sync           run one full pass in the foreground
  backup         copy the database; `restore` loads a copy
  migrate        bring the database up to this release, as `serve` does first
  nova-explain   show the nova.conf that each node gets from a chart's values

`tenantry COMMAND --help` explains one, and `tenantry help` lists Django's own as well.
`tenantry --version` prints the release.
Data lives in $TENANTRY_HOME. DATABASE_URL and BROKER_URL switch to PostgreSQL and Valkey.
"""


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("-h", "--help"):
        print(USAGE, end="")
    elif command in ("--version", "version"):  # else Django would give its own
        print(f"tenantry {__version__}")
    elif command == "nova-explain":
        from platforms.nova_config import explain

        sys.exit(explain.main(arguments))
    elif command == "apply" and any(argument.partition("=")[0] == "--url" for argument in arguments):
        from portal import remote

        remote.main(arguments)
    else:
        manage(command, arguments)


def manage(command: str, arguments: list[str]) -> None:
    gc.set_threshold(50_000)  # at Python's default, collections took half the time of parsing a large list
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import CommandError, execute_from_command_line
    from django.db import OperationalError

    os.environ["DJANGO_SETTINGS_MODULE"] = os.environ.get("TENANTRY_SETTINGS", "portal.settings")
    try:
        django.setup()
        from portal import upgrades

        if upgrades.needs_tables(command) and not {"-h", "--help"} & set(arguments):
            if upgrades.is_new():
                upgrades.migrate()
            upgrades.require_current()
        execute_from_command_line(["tenantry", command, *arguments])
    except (CommandError, ImproperlyConfigured) as error:
        sys.exit(f"tenantry: {error}")
    except OperationalError as error:
        sys.exit(f"tenantry: can't use the database: {error}")
