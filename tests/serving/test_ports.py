import socket

import pytest

from endcap_services.errors import PreconditionError
from endcap_services.serving import ports
from endcap_services.serving.settings import Address, Settings
from tests.support.processes import free_port, listening


@pytest.fixture
def address():
    return Address("127.0.0.1", free_port())


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("other", ["http", "health"])
def test_one_port_cannot_have_two_uses(tmp_path, address, workers, other):
    settings = Settings(tmp_path, grpc=address, workers=workers, **{other: address})
    with pytest.raises(PreconditionError, match=f"cannot listen on {address}"), ports.claimed(settings):
        pass


def test_a_port_is_held_against_another_server_before_any_worker_listens(tmp_path, address):
    settings = Settings(tmp_path, grpc=address, workers=2)
    with ports.claimed(settings):
        assert not listening(address.port)
        with pytest.raises(PreconditionError, match=f"cannot listen on {address}"), ports.claimed(settings):
            pass
        with ports.listen(address, share_port=True), ports.listen(address, share_port=True):
            assert listening(address.port)


@pytest.mark.parametrize(("before", "after"), [(1, 2), (2, 1), (2, 2)])
def test_a_server_can_start_again_at_once_on_its_port(tmp_path, address, before, after):
    for workers in (before, after):
        with (
            ports.claimed(Settings(tmp_path, http=address, workers=workers)),
            ports.listen(address, share_port=workers > 1) as listener,
            socket.create_connection(address),
        ):
            listener.accept()[0].close()
