"""A real kube-apiserver over a real etcd, on loopback. It has no nodes, so nothing ever runs."""

import json
import secrets
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from tools.check_deploy.programs import find_programs, output_of
from tools.kafka.broker import free_port
from tools.kafka.cluster import wait_for


@contextmanager
def running_api_server(folder: Path) -> Iterator[Callable[..., str]]:
    """Yields a `kubectl` that talks to it, and to no cluster of the user's."""
    token, port = secrets.token_hex(16), free_port()
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens.csv").write_text(f"{token},checker,1,system:masters\n")
    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(folder / "apiserver.crt"),
    }
    configuration = {
        "current-context": "check",
        "clusters": [{"name": "check", "cluster": cluster}],
        "users": [{"name": "check", "user": {"token": token}}],
        "contexts": [{"name": "check", "context": {"cluster": "check", "user": "check"}}],
    }
    (folder / "config").write_text(json.dumps(configuration))
    kubectl = partial(
        output_of, "kubectl", f"--kubeconfig={folder / 'config'}", f"--cache-dir={folder / 'cache'}"
    )
    key = folder / "accounts.key"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    flags = {
        "etcd": {
            "data-dir": folder / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peers,
        },
        "kube-apiserver": {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "check",
            "service-cluster-ip-range": "10.0.0.0/24",
            "endpoint-reconciler-type": "none",
        },
    }
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("wb"))
        servers = []
        for program, own in flags.items():
            command = [find_programs()[program], *(f"--{k}={v}" for k, v in own.items())]
            servers.append(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)))
            stack.callback(servers[-1].kill)

        def ready() -> bool:
            if any(server.poll() is not None for server in servers):
                raise RuntimeError(f"a server has ended:\n{(folder / 'log').read_text()[-3000:]}")
            with suppress(ValueError):
                return bool(kubectl("get", "--raw=/readyz"))
            return False

        wait_for(ready, 180, every_s=0.5)
        yield kubectl
