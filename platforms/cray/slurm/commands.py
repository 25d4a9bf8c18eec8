"""Shell commands for a management node of a Cray system. Names reach here validated, or are quoted."""

from collections.abc import Collection
from shlex import quote
from urllib.parse import urlencode

from core import hostlist, yamlio
from platforms.cray.slurm.values import Values

DAEMONS = ("slurmctld", "slurmctld-backup", "slurmdbd", "slurmdbd-backup")
PIN_LAYERS = (
    "{layers: [.layers[] | if (.cloneUrl | contains($repository)) "
    "then del(.branch) | .commit = $commit else . end]}"
)


def in_slurm(namespace: str, name: str, command: str) -> str:
    return f"kubectl exec -n {namespace} deploy/{name}-slurmctld -c slurmctld -- {command}"


def drain(namespace: str, name: str, nodes: Collection[str] | None) -> list[str]:
    """Commands to drain these nodes, or all of the cluster's if `nodes` is None."""
    listed = "ALL" if nodes is None else quote(hostlist.fold(nodes))
    return [
        in_slurm(namespace, name, f"scontrol update NodeName={listed} State=DRAIN Reason=returned"),
        in_slurm(namespace, name, "squeue" if nodes is None else f"squeue --nodelist={listed}"),
    ]


def regenerate(namespace: str, name: str) -> list[str]:
    job = f"-n slurm-operator job/{name}-slurm-config"
    generated = ".spec.selector, .spec.template.metadata, .metadata.labels, .status"
    return [
        f"kubectl get {job} -o json | jq 'del({generated})' > slurm-config.json",
        "kubectl replace --force -f slurm-config.json",
        f"kubectl wait {job} --for=condition=complete --timeout=10m",
        in_slurm(namespace, name, "scontrol reconfigure"),
    ]


def copy_sssd(namespace: str, name: str) -> list[str]:
    deployments = " ".join(f"{name}-{daemon}" for daemon in DAEMONS)
    return [
        r"kubectl get configmap -n user sssd-conf -o jsonpath='{.data.sssd\.conf}' > sssd.conf",
        f"kubectl delete secret -n {namespace} {name}-sssd-conf --ignore-not-found",
        f"kubectl create secret generic -n {namespace} {name}-sssd-conf --from-file sssd.conf",
        f"kubectl rollout restart deployment -n {namespace} {deployments}",
    ]


def commit(name: str, paths: list[str], variables: Values) -> list[str]:
    lines = " ".join(map(quote, yamlio.dump(variables).splitlines()))
    return [
        *(f"mkdir -p {path.rpartition('/')[0]} && printf '%s\\n' {lines} >> {path}" for path in paths),
        f"git add group_vars && git commit -m 'Configure Slurm {name}' && git push",
        "COMMIT=$(git rev-parse HEAD)",
    ]


def copy_template(source: str, copy: str, repository: str, commit: str) -> list[str]:
    """The tenant gets a BOS template and CFS configuration of its own, so others' nodes are left alone."""
    pin = f"jq --arg repository {quote(repository)} --arg commit {commit} '{PIN_LAYERS}'"
    return [
        f"cray bos v2 sessiontemplates describe {source} --format json > site-template.json",
        "CONFIGURATION=$(jq -r .cfs.configuration site-template.json)",
        f'cray cfs configurations describe "$CONFIGURATION" --format json | {pin} > configuration.json',
        f"cray cfs configurations update {copy} --file configuration.json",
        f"""jq 'del(.name, .tenant) | .cfs.configuration = "{copy}"' site-template.json > template.json""",
        f"cray bos v2 sessiontemplates create {copy} --file template.json",
    ]


def boot(template: str, xnames: Collection[str]) -> str:
    return (
        f"cray bos v2 sessions create --template-name {template} --operation boot --limit {','.join(xnames)}"
    )


def clear_boot_state(xnames: Collection[str]) -> str:
    options = "--enabled true --clear-pending-state"
    return f"cray bos v2 components updatemany {options} --filter-ids {','.join(xnames)}"


def join_keycloak_group(group: str, users: Collection[str]) -> list[str]:
    def secret(key: str) -> str:
        where = "-n services keycloak-master-admin-auth"
        return f"$(kubectl get secret {where} -o jsonpath='{{.data.{key}}}' | base64 -d)"

    def find(collection: str, key: str, name: str, **query: str) -> str:
        path, named = f"{collection}?{urlencode(query)}", f".[] | select(.{key} == $name) | .id"
        return f"$(kc GET {quote(path)} | jq -r --arg name {quote(name)} '{named}')"

    system = "$(craysys metadata get system-name).$(craysys metadata get site-domain)"
    return [
        f"KEYCLOAK=https://auth.cmn.{system}/keycloak",
        f'TOKEN=$(curl -fsS -d client_id=admin-cli -d grant_type=password -d "username={secret("user")}" '
        f'--data-urlencode "password={secret("password")}" '
        '"$KEYCLOAK/realms/master/protocol/openid-connect/token" | jq -r .access_token)',
        'kc() { curl -fsS -H "Authorization: Bearer $TOKEN" -X "$1" "$KEYCLOAK/admin/realms/shasta/$2"; }',
        f"GROUP={find('groups', 'name', group, search=group)}",
        *(
            f'kc PUT "users/{find("users", "username", user.lower(), username=user)}/groups/$GROUP"'
            for user in users
        ),
    ]
