"""The manifests against Kubernetes's own schemas, and their containers' real commands and probes."""

import re
import subprocess
from contextlib import suppress
from importlib.metadata import version

import httpx
import kubernetes_validate
import pytest
import trustme
import yaml
from click.testing import CliRunner

from endcap.client import Client, Tls
from endcap.v1.forecast_pb2 import GetForecastRequest
from endcap_cli.main import endcap
from endcap_training.data.synthetic.sales import sales
from tests.deploy.containers import DEPLOY, IMAGE_ENTRYPOINT, IMAGE_ENVIRONMENT, Container, new_address
from tests.support.processes import eventually
from tests.support.programs import program

pytestmark = pytest.mark.slow

#: The newest that the validator has.
RELEASE = version("kubernetes-validate").rpartition(".")[0]


def build(name):
    text = subprocess.check_output([program("kustomize"), "build", DEPLOY / "kubernetes" / name])
    return {(one["kind"], one["metadata"]["name"]): one for one in yaml.safe_load_all(text)}


def pods(resources):
    job = resources["CronJob", "endcap-retrain"]["spec"]["jobTemplate"]
    return resources["Deployment", "endcap"]["spec"]["template"], job["spec"]["template"]


@pytest.mark.parametrize("name", ["base", "tls"])
def test_the_manifests_fit_the_schemas(name):
    resources = build(name)
    assert len(resources) == 6
    for resource in resources.values():
        assert kubernetes_validate.validate(resource, RELEASE, strict=True) == RELEASE

    pods(resources)[0]["spec"]["containers"][0]["readynessProbe"] = {}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(resources["Deployment", "endcap"], RELEASE, strict=True)


def test_selectors_find_the_servers_alone_and_images_are_of_this_release():
    resources = build("base")
    server, job = pods(resources)
    for (kind, _), resource in resources.items():
        if kind in ("Service", "PodDisruptionBudget", "Deployment"):
            selector = resource["spec"]["selector"]
            labels = selector.get("matchLabels", selector).items()
            assert labels <= server["metadata"]["labels"].items()
            assert not labels <= job["metadata"]["labels"].items()
    assert {pod["spec"]["containers"][0]["image"].partition(":")[2] for pod in (server, job)} == {version("endcap")}


def container_of(pod, root, volumes, stores):
    (spec,) = pod["spec"]["containers"]
    assert spec["envFrom"] == [{"secretRef": {"name": "endcap-stores"}}]
    volumes = volumes | {"home": root.with_suffix(".home")}
    volumes["home"].mkdir()
    # Not /tmp, which here holds the test's own files.
    mounts = {one["mountPath"]: volumes[one["name"]] for one in spec["volumeMounts"] if one["mountPath"] != "/tmp"}
    environment = IMAGE_ENVIRONMENT | stores | {setting["name"]: setting["value"] for setting in spec.get("env", [])}
    return Container(root, new_address(), [*IMAGE_ENTRYPOINT, *spec["args"]], environment, mounts, {})


def test_under_mutual_tls_the_probes_work_and_the_job_makes_a_server_ready(tmp_path):
    volumes = {name: tmp_path / name for name in ("tokens", "tls", "exports", "artifacts")}
    for folder in volumes.values():
        folder.mkdir()
    names = re.search(r"endcap secrets create (.*)", (DEPLOY.parent / "docs/kubernetes.md").read_text())[1].split()
    CliRunner().invoke(endcap, ["secrets", "create", *(str(tmp_path / name) for name in names)])
    authority, tls = trustme.CA(), volumes["tls"]
    leaf = authority.issue_cert("endcap")
    authority.cert_pem.write_to_path(tls / "ca.crt")
    leaf.cert_chain_pems[0].write_to_path(tls / "tls.crt")
    leaf.private_key_pem.write_to_path(tls / "tls.key")
    sales().write_csv(volumes["exports"] / "sales.csv")
    stores = {
        "ENDCAP_DATABASE_URL": f"sqlite:///{tmp_path}/shared.db",
        "ENDCAP_ARTIFACT_URL": volumes["artifacts"].as_uri(),
    }

    server_pod, job_pod = pods(build("tls"))
    server = container_of(server_pod, tmp_path / "server", volumes, stores)
    (spec,) = server_pod["spec"]["containers"]
    addresses = {port["name"]: f"{server.address}:{port['containerPort']}" for port in spec["ports"]}

    def passes(probe):
        asked = spec[f"{probe}Probe"]["httpGet"]
        with suppress(httpx.TransportError):
            return kubelet.get(f"http://{addresses[asked['port']]}{asked['path']}").is_success
        return False

    with httpx.Client(trust_env=False) as kubelet, server.started(lambda: passes("startup")) as process:
        assert (passes("liveness"), passes("readiness")) == (True, False)
        job = container_of(job_pod, tmp_path / "job", volumes, stores).run()
        assert job.returncode == 0, job.stderr
        eventually(lambda: passes("readiness"))

        secured = Tls(tls / "ca.crt", tls / "tls.crt", tls / "tls.key", "endcap")
        token, request = (volumes["tokens"] / "caller").read_text(), GetForecastRequest(shop_id="1", item_id="1001")
        with Client(addresses["grpc"], token=token, tls=secured) as client:
            assert client.forecast.GetForecast(request).model_version == "1"
            process.terminate()
            eventually(lambda: not passes("readiness"))
            assert passes("liveness")
            assert client.forecast.GetForecast(request).model_version == "1"
        assert process.wait(server_pod["spec"]["terminationGracePeriodSeconds"]) == 0
