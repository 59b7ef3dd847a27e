"""Who gets answers from a Bento under stock `bentoml serve`."""

import random
import sys
from contextlib import contextmanager, suppress

import httpx
import pytest

from endcap_services.api.codecs import as_dict
from endcap_services.api.methods import methods_of
from endcap_services.registry.registry import Registry
from tests.support.processes import eventually, free_port, running

TOKEN, NEXT_TOKEN = "a token for the Bento", "the token that follows it"
IMPERSONAL = {"GetBundle", "BatchGetBundles", "ListSimilarItems", "BatchListSimilarItems"}


@contextmanager
def bento(home, name, *arguments, **settings):
    """Gives a function that calls every method with some headers, and returns the names of those that answered."""
    registry, port = Registry(home), free_port()
    version = registry.get(name)
    api = registry.load(version)
    requests = {m: as_dict(api.sample_request(m.name, random.Random(0))) for m in methods_of(api.service)}
    command = [sys.executable, "-m", "bentoml", "serve", version.tag, "--port", port, *arguments]
    settings |= {"BENTOML_HOME": str(registry.stores.root), "BENTOML_DO_NOT_TRACK": "True", "OMP_NUM_THREADS": "1"}

    def ready():
        with suppress(httpx.TransportError):
            return http.get("/readyz").is_success

    def answered(**headers):
        replies = {method.name: http.post(method.path, json=body, headers=headers) for method, body in requests.items()}
        assert {reply.status_code for reply in replies.values()} <= {200, 401, 403}
        return {name for name, reply in replies.items() if reply.is_success}

    with (
        running(command, env=settings) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as http,
    ):
        eventually(lambda: server.poll() is not None or ready(), 120)
        yield answered, {method.name for method in requests}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "expected"), [("bundles", IMPERSONAL), ("visits", set())])
def test_by_default_nobody_gets_personal_answers(trained, name, expected):
    with bento(trained(name), name) as (answered, _):
        assert answered() == answered(authorization=f"Bearer {TOKEN}") == expected


@pytest.mark.slow
def test_on_loopback_programs_get_them_and_web_pages_do_not(trained):
    with bento(trained("bundles"), "bundles", "--host", "127.0.0.1") as (answered, every):
        assert answered() == answered(host="localhost:3000") == every > IMPERSONAL
        for page in ({"origin": "https://shop.example"}, {"origin": "http://127.0.0.1"}, {"host": "shop.example"}):
            assert answered(**page) == IMPERSONAL


@pytest.mark.slow
def test_a_token_guards_every_method_and_can_be_rotated(trained, tmp_path):
    file = tmp_path / "token"
    file.write_text(TOKEN)
    with bento(trained("bundles"), "bundles", ENDCAP_TOKEN_FILE=str(file)) as (answered, every):
        assert answered() == answered(authorization=f"Bearer {NEXT_TOKEN}") == set()
        assert answered(authorization=f"Bearer {TOKEN}", host="models.example") == every
        file.write_text(NEXT_TOKEN)
        eventually(lambda: not answered(authorization=f"Bearer {TOKEN}"))
        assert answered(authorization=f"Bearer {NEXT_TOKEN}") == every
