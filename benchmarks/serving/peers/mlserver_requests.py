"""Wraps requests as MLServer's own. It runs in MLServer's environment: METHOD, with hex lines in and out."""

import sys

from mlserver.grpc.dataplane_pb2 import ModelInferRequest

if __name__ == "__main__":
    for line in sys.stdin:
        tensor = {
            "name": "request",
            "datatype": "BYTES",
            "shape": [1],
            "contents": {"bytes_contents": [bytes.fromhex(line)]},
        }
        print(ModelInferRequest(model_name=sys.argv[1], inputs=[tensor]).SerializeToString().hex())
