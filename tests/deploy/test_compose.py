"""docker-compose.yml, as Compose itself reads it."""

import re

from spallwatch_services.runtime.topics import INPUTS
from tools.check_deploy.containers import compose_services


def test_it_has_the_servers_the_seven_services_and_the_demo_plant():
    assert compose_services().keys() >= {"kafka", "postgres", "demo-plant", *INPUTS}


def test_only_the_gateway_is_published_and_only_on_loopback():
    published = {
        (name, port.get("host_ip"))
        for name, service in compose_services().items()
        for port in service.get("ports", ())
    }
    assert published == {("gateway", "127.0.0.1")}


def test_no_secret_is_built_in():
    for service in compose_services().values():
        for name, value in service.get("environment", {}).items():
            assert not re.search(r"(PASSWORD|TOKENS?)$", name)
            assert not re.search(r"://[^/@]*:[^/@]*@", value)
