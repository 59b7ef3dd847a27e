"""Text → vectors by a transformer in ONNX form. It needs the `encoder` extra, and is stored inside the model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from endcap_services.extras import require_extra

#: What a Bento must install to run an encoder.
REQUIREMENTS = ["onnxruntime", "tokenizers"]
MAX_TOKENS = 64


class Encoder:
    """Thread-safe."""

    def __init__(self, network: NDArray[np.uint8], tokenizer_json: str) -> None:
        require_extra("encoder", "a transformer encoder")
        import onnxruntime
        import tokenizers

        self.network = network
        self.tokenizer_json = tokenizer_json
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(network.tobytes(), options, ["CPUExecutionProvider"])
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        tokenizer = tokenizers.Tokenizer.from_str(tokenizer_json)
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(texts, dimensions) unit vectors. One text at a time, so that a vector never depends on its batch."""
        vectors = np.array([self._mean_of_tokens(text) for text in texts], np.float32)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))

    def _mean_of_tokens(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(text.lower()).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(self._session.run(None, {name: feed[name] for name in self._inputs})[0][0].mean(axis=0))
