"""Each example, as its reader would run it, against a server that needs a token."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from endcap.v1.bundles_pb2 import GetBundleRequest
from endcap_services.tokens import Role, Secret
from tests.support.processes import environment
from tests.support.programs import program
from tests.support.servers import TOKEN, serving

PROJECT = Path(__file__).parents[2]
EXAMPLES = PROJECT / "examples"


@pytest.fixture(scope="module")
def server(shop_home):
    with serving(shop_home, tokens={Role.CALLER: Secret(TOKEN)}) as served:
        yield served


@pytest.fixture
def output_of(server, shop_home):
    def run(*command):
        def with_token(token):
            settings = environment(shop_home, ENDCAP_TARGET=server.address, ENDCAP_TOKEN=token)
            return subprocess.run(command, env=settings, capture_output=True, text=True, timeout=60)

        refused, answered = with_token("not the server's token"), with_token(TOKEN)
        assert refused.returncode
        assert "unauthenticated" in refused.stderr.lower()
        assert answered.returncode == 0, answered.stderr
        return answered.stdout

    return run


@pytest.fixture
def bundle(server):
    items = server.grpc.bundles.GetBundle(GetBundleRequest(item_id="1001", size=3)).items
    assert len(items) == 3
    return "".join(f"{item.item_id} {item.name}\n" for item in items)


@pytest.mark.parametrize("name", ["bundle.py", "product_page.py"])
def test_python(output_of, bundle, name):
    assert bundle in output_of(sys.executable, EXAMPLES / "python" / name, "1001")


@pytest.mark.slow
def test_node(output_of, bundle, tmp_path):
    copy = shutil.copytree(EXAMPLES / "node", tmp_path / "examples/node", ignore=shutil.ignore_patterns("node_modules"))
    (tmp_path / "protos").symlink_to(PROJECT / "protos")
    subprocess.run([program("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=copy, check=True)
    assert output_of(program("node"), copy / "bundle.mjs", "1001") == bundle


@pytest.mark.slow
def test_grpcurl(output_of, bundle):
    program("grpcurl")
    items = json.loads(output_of(EXAMPLES / "grpcurl/bundle.sh"))["items"]
    assert [item["name"] for item in items] == [line.partition(" ")[2] for line in bundle.splitlines()]
