"""The floor: grpcio's threaded server, whose one handler returns a reply that is already serialized. PORT REPLY_FILE"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

if __name__ == "__main__":
    reply = Path(sys.argv[2]).read_bytes()
    server = grpc.server(ThreadPoolExecutor(8))
    handler = grpc.unary_unary_rpc_method_handler(lambda _request, _context: reply)
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Floor", {"Call": handler})])
    server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
    server.start()
    server.wait_for_termination()
