"""What the deployment files would start from the spallwatch image, as commands and environments."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import yaml

from tools.check_deploy.programs import ROOT, output_of

OVERLAYS = sorted(path.name for path in (ROOT / "k8s" / "overlays").iterdir())


@dataclass(frozen=True)
class Container:
    name: str
    command: list[str]
    environment: dict[str, str]
    # It ends by itself.
    job: bool
    # Commands that succeed once it is healthy.
    probes: list[list[str]]


@cache
def objects_of(overlay: str) -> list[dict[str, Any]]:
    return list(yaml.safe_load_all(output_of("kubectl", "kustomize", f"k8s/overlays/{overlay}")))


@cache
def compose_services() -> dict[str, dict[str, Any]]:
    checked = output_of("docker-compose", "--file=docker-compose.yml", "config", "--format=json")
    return json.loads(checked.replace("$$", "$"))["services"]


def image_files() -> dict[str, str]:
    """The source of each file that the image holds beside the installed package."""
    copies = re.findall(r"^COPY (?!--)(\S+) (/\S+)$", _dockerfile(), re.MULTILINE)
    return {inside: str(ROOT / source) for source, inside in copies}


def compose_containers() -> list[Container]:
    return [
        Container(
            name,
            (service["entrypoint"] or _entrypoint()) + service["command"],
            service["environment"],
            job="restart" not in service,
            probes=[service["healthcheck"]["test"][1:]] if "healthcheck" in service else [],
        )
        for name, service in compose_services().items()
        if "build" in service
    ]


def kubernetes_containers(overlay: str, secret: Mapping[str, str]) -> list[Container]:
    """`secret` stands for the Secret `spallwatch`. Raises `KeyError` where a kubelet would fail."""
    objects = objects_of(overlay)
    maps = {o["metadata"]["name"]: o.get("data", {}) for o in objects if o["kind"] == "ConfigMap"}
    containers = []
    for workload in (o for o in objects if o["kind"] in ("Deployment", "Job")):
        (spec,) = workload["spec"]["template"]["spec"]["containers"]
        environment = {}
        for source in spec.get("envFrom", ()):
            environment |= maps[source["configMapRef"]["name"]]
        for variable in spec["env"]:
            if "value" in variable:
                environment[variable["name"]] = variable["value"]
                continue
            wanted = variable["valueFrom"]["secretKeyRef"]
            if wanted["key"] in secret or not wanted.get("optional"):
                environment[variable["name"]] = {"spallwatch": secret}[wanted["name"]][
                    wanted["key"]
                ]
        ports = {port["name"]: port["containerPort"] for port in spec.get("ports", ())}
        gets = [probe["httpGet"] for name, probe in spec.items() if name.endswith("Probe")]
        probes = [_get(f"http://127.0.0.1:{ports[get['port']]}{get['path']}") for get in gets]
        name, job = workload["metadata"]["name"], workload["kind"] == "Job"
        containers.append(Container(name, _entrypoint() + spec["args"], environment, job, probes))
    return containers


def _get(url: str) -> list[str]:
    opener = "import urllib.request as u; u.build_opener(u.ProxyHandler({}))"
    return ["python", "-c", f"{opener}.open({url!r}, timeout=10)"]


def _entrypoint() -> list[str]:
    (written,) = re.findall(r"^ENTRYPOINT (.*)$", _dockerfile(), re.MULTILINE)
    return json.loads(written)


def _dockerfile() -> str:
    return (ROOT / "Dockerfile").read_text(encoding="utf-8")
