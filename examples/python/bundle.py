"""Prints what to sell with a product: python bundle.py ITEM_ID"""

import os
import sys

import grpc

from endcap.client import Client
from endcap.v1.bundles_pb2 import GetBundleRequest

target, token = os.environ.get("ENDCAP_TARGET", "127.0.0.1:50051"), os.environ.get("ENDCAP_TOKEN", "")

with Client(target, token=token) as endcap:
    try:
        bundle = endcap.bundles.GetBundle(GetBundleRequest(item_id=sys.argv[1], size=3))
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
for item in bundle.items:
    print(item.item_id, item.name)
