"""One worker's side of a running experiment: who gets which arm, and whether the version on trial is behaving."""

import hashlib
import threading
from collections import deque

from endcap.v1.experiments_pb2 import Experiment
from endcap_services.errors import InvalidArgumentError, NotFoundError
from endcap_services.registry.experiments import is_shadow
from endcap_services.registry.traffic import CONTROL, TREATMENT, TrafficCounter

#: The limits apply to this many of the latest calls, once there have been enough to judge by.
WINDOW, ENOUGH_CALLS = 200, 20
#: One failed or slow call is never enough to end an experiment.
ENOUGH_BAD_CALLS = 3
SLOW_SHARE = 0.05


class Trial:
    """Thread-safe."""

    def __init__(self, experiment: Experiment) -> None:
        self.id = experiment.id
        self.plan = experiment.plan
        self.is_shadow = is_shadow(experiment.plan)
        self.counter = TrafficCounter(experiment.id)
        #: Which limit the version on trial passed. Once this is set, it gets no more calls.
        self.breach = ""
        self._salt = experiment.start_time.SerializeToString()
        self._failed: deque[bool] = deque(maxlen=WINDOW)
        self._slow: deque[bool] = deque(maxlen=WINDOW)
        self._lock = threading.Lock()

    def arm_of(self, subject: bytes) -> int:
        """The same in every worker and after every restart, and unrelated from one experiment to the next."""
        draw = int.from_bytes(hashlib.blake2b(subject, digest_size=8, key=self._salt).digest())
        return TREATMENT if draw < self.plan.percent / 100 * 2**64 else CONTROL

    def observe(self, arm: int, seconds: float, failed: bool) -> None:
        self.counter.count_call(arm, seconds, failed)
        if arm == CONTROL or self.is_shadow:
            return
        with self._lock:
            self._failed.append(failed)
            self._slow.append(seconds * 1000 > self.plan.max_latency_ms)
            calls, failures, slow = len(self._failed), sum(self._failed), sum(self._slow)
        if calls < ENOUGH_CALLS or self.breach:
            return
        if failures >= ENOUGH_BAD_CALLS and failures > self.plan.max_error_rate * calls:
            self.breach = f"{failures} of its last {calls} calls failed"
        elif slow >= ENOUGH_BAD_CALLS and slow > SLOW_SHARE * calls:
            self.breach = f"{slow} of its last {calls} calls took over {self.plan.max_latency_ms:g} ms"


def is_failure(error: Exception) -> bool:
    """Whether it counts against a version. A bad request, or an id that it does not know, does not."""
    return not isinstance(error, InvalidArgumentError | NotFoundError)
