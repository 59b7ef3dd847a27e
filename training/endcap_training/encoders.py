"""Finds the transformer that `--encoder` names."""

from pathlib import Path

import numpy as np

from endcap_services.errors import InvalidArgumentError
from endcap_services.extras import require_extra
from endcap_services.predictors.encoder import Encoder

_FILES = ("onnx/model.onnx", "tokenizer.json")


def load_encoder(name: str) -> Encoder:
    """`name` is a folder, or a model on the Hugging Face Hub, that has onnx/model.onnx and tokenizer.json."""
    require_extra("encoder", "--encoder")
    try:
        network, tokenizer = (_file(name, file) for file in _FILES)
        encoder = Encoder(np.fromfile(network, np.uint8), tokenizer.read_text("utf-8"))
        encoder.encode(["a trial"])
    except Exception as error:  # Three libraries, whose errors share no base class.
        cause = str(error).partition("\n")[0]
        raise InvalidArgumentError("--encoder", f"cannot use {' and '.join(_FILES)} of {name}: {cause}") from None
    return encoder


def _file(name: str, file: str) -> Path:
    if Path(name).is_dir():
        return Path(name, file)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, file))
