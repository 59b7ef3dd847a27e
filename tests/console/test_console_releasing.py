import pytest

from endcap_services.registry.registry import Registry
from endcap_services.tokens import Role, Secret
from tests.console.pages import SCRIPT, read, spoil
from tests.support.registries import model_file, promote, rollback
from tests.support.servers import TOKEN, serving

PROMOTE, ROLLBACK = "/models/bundles/promote/2", "/models/bundles/rollback"


def production(home):
    return Registry(home).get("bundles").number


def latest_entry(home):
    return next(iter(Registry(home).history("bundles")[0].values()))


def confirmed(served, path):
    return read(served.http.get(path)).hidden | {"token": TOKEN}


@pytest.fixture
def served(home):
    with serving(home) as served:
        yield served


def test_promote_and_roll_back(served, home):
    form = confirmed(served, PROMOTE) | {"actor": "Zoë", "reason": SCRIPT}
    assert production(home) == 1
    assert "version 2 is production" in read(served.http.post(PROMOTE, data=form)).text
    entry = latest_entry(home)
    assert (production(home), entry.actor, entry.reason, len(entry.gates)) == (2, "Zoë (by console)", SCRIPT, 5)
    assert "already production" in read(served.http.get(PROMOTE), 412).text

    assert "version 1 is production again" in read(served.http.post(ROLLBACK, data=confirmed(served, ROLLBACK))).text
    assert production(home) == 1
    assert "Automatic promotion is held" in read(served.http.get("/")).text
    assert "no production version before 1" in read(served.http.get(ROLLBACK), 412).text


def test_nothing_changes_without_the_token_the_confirmation_and_our_own_page(served, home):
    promote(home, 3)
    for path in (PROMOTE, ROLLBACK):
        form = confirmed(served, path)
        for changes, headers, status in [
            ({"token": ""}, {}, 403),
            ({"token": "a mistyped admin token"}, {}, 403),
            ({"production": ""}, {}, 400),
            ({"reason": "x" * 2001}, {}, 400),
            ({"padding": "x" * 2**16}, {}, 400),
            ({}, {"origin": "http://shop.example"}, 403),
            ({}, {"origin": "null"}, 403),
            ({}, {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, 403),
            ({}, {"host": "shop.example"}, 403),
        ]:
            reply = served.http.post(path, data=form | changes, headers=headers)
            read(reply, status)
            assert not any(token in reply.text for token in (TOKEN, "a mistyped admin token"))
            assert production(home) == 3


def test_a_confirmation_is_refused_once_production_has_moved(served, home):
    stale = confirmed(served, PROMOTE)
    promote(home, 3)
    assert "Someone else moved bundles" in read(served.http.post(PROMOTE, data=stale), 412).text
    assert production(home) == 3

    # Production is the same again, but a rollback would now lead elsewhere.
    stale = confirmed(served, ROLLBACK)
    rollback(home)
    promote(home, 2)
    promote(home, 3)
    assert "Someone else moved bundles" in read(served.http.post(ROLLBACK, data=stale), 412).text
    assert production(home) == 3


def test_a_failed_gate_has_to_be_waived_by_name(served, home):
    spoil(home, 3)
    path = "/models/bundles/promote/3"
    form = confirmed(served, path) | {"waive_baseline": "on"}
    assert "is refused" in read(served.http.post(path, data=form), 412).text
    assert (production(home), latest_entry(home).action) == (1, "refuse")
    assert "waived" in read(served.http.post(path, data=form | {"waive_production": "on"})).text
    assert production(home) == 3

    model_file(home, "bundles", "2").write_bytes(b"damaged")
    assert "button" not in read(served.http.get(PROMOTE)).tags


def test_someone_signed_in_as_admin_types_no_token(home):
    with serving(home, tokens={Role.CALLER: Secret("the token of the callers"), Role.ADMIN: Secret(TOKEN)}) as served:
        assert "Admin token" in read(served.http.get(PROMOTE, auth=("", "the token of the callers"))).text
        page = read(served.http.get(PROMOTE, auth=("", TOKEN)))
        assert "Admin token" not in page.text
        read(served.http.post(PROMOTE, data=page.hidden, auth=("", TOKEN)))
    assert production(home) == 2


def test_a_server_with_no_admin_token_gives_the_command_instead(home):
    with serving(home, admin_token="") as served:
        page = read(served.http.get(PROMOTE))
        assert "endcap models promote bundles 2" in page.text
        read(served.http.post(PROMOTE, data={"production": "1", "token": TOKEN}), 403)
    assert production(home) == 1
