"""Our JSON, against protobuf's own json_format, for every message of the API."""

import json
import random
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass

import endcap.v1
from endcap.v1 import bundles_pb2, forecast_pb2
from endcap_services.api.codecs import JSON
from endcap_services.api.json_messages import MAX_LIST, as_dict
from endcap_services.errors import InvalidArgumentError
from tests.support.messages import disturb, disturb_json

FILES = sorted(path.stem for path in Path(endcap.v1.__path__[0]).glob("*_pb2.py"))


def messages_of(file, count):
    rng = random.Random(0)
    for descriptor in import_module(f"endcap.v1.{file}").DESCRIPTOR.message_types_by_name.values():
        for _ in range(count if descriptor.fields else 0):
            message = GetMessageClass(descriptor)()
            for _ in range(rng.randrange(12)):
                disturb(message, rng)
            with suppress(json_format.SerializeToJsonError):  # Such as a time past the year 9999.
                yield message, as_dict(message), rng


@pytest.mark.parametrize("file", FILES)
def test_writes_what_the_library_writes_and_reads_it_back(file):
    for message, expected, _ in messages_of(file, 15):
        written = JSON.encode(message)
        assert json.loads(written) == expected
        assert as_dict(JSON.decode(written, type(message))) == expected


@pytest.mark.filterwarnings("ignore:Bool value True will not be acceptable")
@pytest.mark.parametrize("file", FILES)
def test_accepts_and_refuses_what_the_library_does(file):
    for message, values, rng in messages_of(file, 25):
        disturb_json(values, message.DESCRIPTOR, rng)
        text = json.dumps(values)
        expected = found = None
        with suppress(json_format.ParseError):
            expected = as_dict(json_format.Parse(text, type(message)()))
        try:
            found = as_dict(JSON.decode(text.encode(), type(message)))
        except InvalidArgumentError as error:
            if error.problem == "must be a JSON object":  # The library takes "" and [] for one.
                continue
        assert found == expected


def test_a_float_has_the_librarys_digits():
    units = np.random.default_rng(0).lognormal(0, 5, 3000).tolist()
    reply = forecast_pb2.Forecast(quantiles=[{"level": one, "units": one} for one in units])
    assert json.loads(JSON.encode(reply)) == as_dict(reply)


def test_an_id_goes_to_the_outer_reply_alone():
    reply = bundles_pb2.BatchGetBundlesResponse(bundles=[{"source": '"recommendation_id":""'}])
    stamped = JSON.decode(JSON.with_id(JSON.encode(reply), b"new"), type(reply))
    reply.recommendation_id = "new"
    assert stamped == reply


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"requests": [{}, {"filter": {"stock": "LOTS"}}]}', r"requests\[1\].filter.stock: must be one of STOCK_"),
        ('{"requests": [{"size": 1, "size": 2}]}', r"requests\[0\].size: is given twice"),
        ('{"model_version": "1", "modelVersion": "2"}', "model_version: is given twice"),
        ('{"requests": [{"item_ids": [1001]}]}', r"requests\[0\].item_ids: must be a list, each entry a string"),
        ('{"requests": [{"colour": 1}]}', r"requests\[0\]: has no field 'colour'; its fields are item_ids, "),
        ('{"requests": ' + "[" * 100_000, "request: is nested too deeply"),
        ('{"requests": [' + "{}," * MAX_LIST + "{}]}", "requests: has 150,001 entries"),
        ('{"model_version": ' + "9" * 100_000 + "}", "request: is not JSON"),
    ],
    ids=lambda text: text[:30],
)
def test_a_refusal_gives_the_path_of_the_field(body, message):
    with pytest.raises(InvalidArgumentError, match=f"^{message}"):
        JSON.decode(body.encode(), bundles_pb2.BatchCompleteCartsRequest)
