"""The Endcap API: protobuf messages and stubs in `endcap.v1`, and a client in `endcap.client`."""
