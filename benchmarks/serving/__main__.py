"""python -m benchmarks.serving HOME [PART ...]

HOME is an ENDCAP_HOME with all four models. It needs two idle cores, redis-server and the `dev` extra. The first run
installs MLServer into benchmarks/serving/.mlserver.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.serving import cached, computed, interfaces, overload, resources
from benchmarks.serving.bench import Bench
from endcap_services.registry import stay_embedded

PARTS = {
    "hot": cached.hot,
    "http": cached.http,
    "uncached": computed.uncached,
    "batches": computed.batches,
    "latency": computed.latency,
    "overload": overload.overload,
    "resources": resources.resources,
    "interfaces": interfaces.interfaces,
}

if __name__ == "__main__":
    stay_embedded()
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= PARTS.keys():
        sys.exit(f"{__doc__}\nThe parts are {', '.join(PARTS)}.")
    for name in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch, Bench(Path(sys.argv[1]), Path(scratch)) as bench:
            print(f"\n## {name}\n", flush=True)
            PARTS[name](bench)
