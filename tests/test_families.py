"""What every model family has to do."""

import json
import random
from dataclasses import fields, replace
from pathlib import Path

import grpc
import polars as pl
import pytest
from google.protobuf import json_format

from endcap_cli.families import family_commands
from endcap_services.api.base import api_type
from endcap_services.api.methods import methods_of
from endcap_services.errors import DataError, RefusedError
from endcap_services.families import FAMILIES
from endcap_services.registry.backup import back_up
from endcap_services.registry.registry import Registry
from endcap_training.pipeline import train
from tests.support.registries import promote
from tests.support.servers import without_id

pytestmark = pytest.mark.parametrize("name", FAMILIES)


def rewritten_trainer(name, folder, rewrite):
    """The demo's trainer, after `rewrite` has changed the rows of each of its files."""
    trainer = family_commands()[FAMILIES.index(name)].demo_trainer(folder)
    for path in (getattr(trainer, field.name) for field in fields(trainer) if field.init):
        if isinstance(path, Path):
            header, *rows = path.read_text().splitlines()
            path.write_text("\n".join([header, *rewrite(rows)]) + "\n")
    return replace(trainer)


def test_beats_its_naive_baseline_on_planted_patterns(name, trained):
    score = Registry(trained(name)).get(name).manifest.scores[0]
    assert not score.loses
    assert score.value != score.baseline_value


def test_accounts_for_every_row(name, trained):
    for file in Registry(trained(name)).get(name).manifest.inputs:
        assert file["rows_read"] == len((trained(name) / file["file"]).read_text().splitlines()) - 1
        assert file["rows_read"] == file["rows_kept"] + sum(drop["rows"] for drop in file["dropped"])


def test_same_rows_in_any_order_give_the_same_model(name, trained, tmp_path):
    trainer = rewritten_trainer(name, tmp_path, lambda rows: random.Random(1).sample(rows, len(rows)))
    again, first = train(trainer, tmp_path / "home").manifest, Registry(trained(name)).get(name).manifest
    assert replace(again, inputs=[]) == replace(first, inputs=[])


@pytest.mark.parametrize(("rows", "message"), [(0, "no usable rows"), (2, "too little|too few")])
def test_too_little_data_is_explained_and_registers_nothing(name, rows, message, tmp_path):
    with pytest.raises(DataError, match=message):
        train(rewritten_trainer(name, tmp_path, lambda all_rows: all_rows[:rows]), tmp_path / "home")
    assert Registry(tmp_path / "home").versions() == []


def test_grpc_and_http_give_the_answers_of_the_handlers(name, shop, shop_home):
    registry = Registry(shop_home)
    api = registry.load(registry.get(name))
    for method in methods_of(api.service):
        request = api.sample_request(method.name, random.Random(5))
        reply_type = method.reply_type
        if method.streams:
            replies = shop.grpc.channel.unary_stream(method.path)(request.SerializeToString())
            assert [reply_type.FromString(reply) for reply in replies] == list(api.stream(method, request))
            continue
        expected = api.answer(method, request)
        assert expected.model_version == "1"
        for _ in ("computed", "cached"):
            over_grpc = shop.grpc.channel.unary_unary(method.path)(request.SerializeToString())
            over_http = shop.http.post(method.path, json=json.loads(json_format.MessageToJson(request)))
            assert without_id(reply_type.FromString(over_grpc)) == expected
            assert without_id(json_format.Parse(over_http.text, reply_type())) == expected


def test_an_empty_request_names_a_field_that_is_missing(name, shop):
    for method in methods_of(api_type(name).service):
        call = (shop.grpc.channel.unary_stream if method.streams else shop.grpc.channel.unary_unary)(method.path)
        with pytest.raises(grpc.RpcError) as refusal:
            list(call(b""))
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert refusal.value.details().partition(":")[0] in method.request_type.DESCRIPTOR.fields_by_name


def test_every_request_can_pin_a_version_and_every_reply_names_one(name):
    for method in methods_of(api_type(name).service):
        assert "model_version" in method.request_type.DESCRIPTOR.fields_by_name
        reply = method.reply_type.DESCRIPTOR.fields_by_name
        assert {"model_version", "data_end_date"} <= set(reply)
        assert "recommendation_id" not in reply or reply["recommendation_id"].number == 15


def test_a_model_trained_on_shuffled_data_is_refused(name, trained, tmp_path):
    back_up(Registry(trained(name)), tmp_path / "home")
    trainer = rewritten_trainer(name, tmp_path, list)
    main = max(Registry(trained(name)).get(name).manifest.inputs, key=lambda file: file["rows_read"])
    table = pl.read_csv(tmp_path / main["file"], infer_schema=False)
    # An order keeps its time, or each of its lines would be an order of its own.
    mixed = [column for column in table.columns if column not in ("order_id", "timestamp")]
    table = table.with_columns(table[column].shuffle(seed) for seed, column in enumerate(mixed))
    # The synthetic sales are a product of their margins, which shuffling rows leaves as they were.
    if name == "forecast":
        ids = table["item_id"].unique().sort()
        table = table.with_columns(pl.col("item_id").replace(ids, ids.shuffle(0)))
    table.write_csv(tmp_path / main["file"])
    train(trainer, tmp_path / "home")
    with pytest.raises(RefusedError, match=r"Gate (baseline|production|shift): .*\d"):
        promote(tmp_path / "home", 2, name)
    assert Registry(tmp_path / "home").get(name).number == 1
