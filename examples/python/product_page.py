"""Asks for a product's bundle and its substitutes at once, with asyncio: python product_page.py ITEM_ID"""

import asyncio
import os
import sys

import grpc

from endcap.client import AsyncClient
from endcap.v1.bundles_pb2 import GetBundleRequest, ListSimilarItemsRequest

target, token = os.environ.get("ENDCAP_TARGET", "127.0.0.1:50051"), os.environ.get("ENDCAP_TOKEN", "")


async def main(item_id: str) -> None:
    async with AsyncClient(target, token=token) as endcap:
        bundle, similar = await asyncio.gather(
            endcap.bundles.GetBundle(GetBundleRequest(item_id=item_id, size=3)),
            endcap.bundles.ListSimilarItems(ListSimilarItemsRequest(item_id=item_id, size=3)),
        )
    for heading, reply in (("Goes well with", bundle), ("Or try", similar)):
        print(f"{heading}:")
        for item in reply.items:
            print(item.item_id, item.name)


try:
    asyncio.run(main(sys.argv[1]))
except grpc.aio.AioRpcError as error:
    sys.exit(f"{error.code().name}: {error.details()}")
