#!/bin/sh
# Prints what to sell with the demo's product 1001. The server describes its own API, so grpcurl needs no proto files.
set -eu
export ENDCAP_TOKEN="${ENDCAP_TOKEN:-}"

# grpcurl fills in the variable itself, which keeps the token out of the list of processes.
grpcurl -plaintext -max-time 5 -expand-headers -H 'authorization: Bearer ${ENDCAP_TOKEN}' \
    -d '{"item_id": "1001", "size": 3}' \
    "${ENDCAP_TARGET:-127.0.0.1:50051}" endcap.v1.BundleService/GetBundle
