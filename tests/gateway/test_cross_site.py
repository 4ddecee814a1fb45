"""What a page of another site can do to a gateway without tokens, in a real browser."""

import functools
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytestmark = pytest.mark.browser

CAPTURE = {
    "facts": {"machine": "pump", "point": "de", "time": "2020-01-01T00:00:00Z"}
    | {"sample_rate_hz": 25_600},
    "channels": [{"samples": "AAAAAA=="}],
}
# Publishes by each kind of request that a script has, then returns what it can read.
VISIT = """async ([api, body]) => {
  const headers = { "Content-Type": "application/json" };
  for (const how of [{ headers }, { headers, mode: "no-cors" }, {}]) {
    await fetch(`${api}/Publish`, { method: "POST", body, ...how }).catch(() => {});
  }
  return fetch(`${api}/GetPlant`).then((answer) => answer.text(), () => "");
}"""


@pytest.fixture
def other_port(tmp_path):
    (site := tmp_path / "site").mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port
        server.shutdown()


def test_only_the_gateways_own_pages_read_and_act(start_gateway, other_port, chromium):
    gateway, page = start_gateway(), chromium.new_page()
    api = f"{gateway.http_url}/api/v1"
    for host in ("localhost", "127.0.0.1"):
        page.goto(f"http://{host}:{other_port}")
        assert page.evaluate(VISIT, [api, json.dumps(CAPTURE)]) == ""
    assert not gateway.sent

    page.goto(f"{api}/GetPlant")
    assert "Test mill" in page.evaluate(VISIT, [api, json.dumps(CAPTURE)])
    assert gateway.sent
