"""Keeps each version's exported Bento where every host can reach it: in S3, or in a folder that they all mount."""

import hashlib
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from endcap_services.errors import ArtifactError, EndcapError, InvalidArgumentError, UnavailableError
from endcap_services.extras import require_extra
from endcap_services.files import flush
from endcap_services.registry import ARTIFACT_URL
from endcap_services.registry.breaker import Breaker
from endcap_services.registry.records import Archive
from endcap_services.registry.stores import parts_of

#: An empty file that goes up with the first version. A wrong bucket, or a folder that is not mounted, lacks it.
SIGN = "endcap-registry"
_CHUNK_BYTES = 8 * 2**20
#: A server gives up soon, since it has another version to serve and tries again. A training run has much to lose.
_QUICK = {"connect_timeout": 2, "read_timeout": 3, "retries": {"total_max_attempts": 1}}
_PATIENT = {"connect_timeout": 5, "read_timeout": 20, "retries": {"total_max_attempts": 3, "mode": "standard"}}
#: An upload has a minute, and a second more for each this many bytes.
_SLOWEST_UPLOAD = 200_000


class ObjectStore:
    """Thread-safe. It imports its libraries, and connects, on first use."""

    def __init__(self, url: str) -> None:
        scheme, _, root = url.partition("://")
        self._is_s3 = scheme == "s3"
        if self._is_s3 and root.strip("/"):
            if set("@:?") & set(root):
                raise InvalidArgumentError(
                    ARTIFACT_URL, "takes a bucket and a prefix alone; use AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and so on"
                )
            require_extra("s3", "S3")
        elif scheme == "file" and root.startswith("/"):
            root = unquote(root)
        else:
            raise InvalidArgumentError(ARTIFACT_URL, "must be s3://BUCKET/PREFIX or file:///FOLDER")
        self._root = root.rstrip("/")
        #: For messages.
        self.name = f"{scheme}://{self._root}"
        self._breaker = Breaker()

    def check(self) -> None:
        """Raise UnavailableError unless this host can write to the store."""
        with self._explaining():
            self._writer.rm_file(self._touch(f".probe-{secrets.token_hex(8)}"))

    def is_in_use(self) -> bool:
        with self._explaining():
            return bool(self._writer.exists(f"{self._root}/{SIGN}"))

    def put(self, tag: str, file: Path) -> Archive:
        """Upload a file, and read it back."""
        with file.open("rb") as source:
            archive = Archive(hashlib.file_digest(source, "sha256").hexdigest(), file.stat().st_size)
        with self._explaining():
            self._touch(SIGN)
            self._put(file, self._path(tag))
        self.verify(tag, archive)
        return archive

    def get(self, tag: str, archive: Archive, target: IO[bytes]) -> None:
        """Raises ArtifactError if the object is missing or is not the one recorded; `target` is then of no use."""
        with self._breaker.attempt():
            target.writelines(self._verified(self._reader, tag, archive))

    def verify(self, tag: str, archive: Archive) -> None:
        """Raise what `get` would."""
        for _ in self._verified(self._writer, tag, archive):
            pass

    def delete(self, tag: str) -> None:
        with self._explaining(), suppress(FileNotFoundError):
            self._writer.rm_file(self._path(tag))

    def _verified(self, system: Any, tag: str, archive: Archive) -> Iterator[bytes]:
        path, digest = self._path(tag), hashlib.sha256()
        name = self.name + path.removeprefix(self._root)
        with self._explaining():
            try:
                # By ranges, and no further than the recorded size, however large the object has become.
                if (size := system.size(path)) != archive.size:
                    raise ArtifactError(f"{name} is damaged: it has {size:,} bytes, and should have {archive.size:,}")
                for start in range(0, size, _CHUNK_BYTES):
                    digest.update(chunk := system.cat_file(path, start=start, end=min(start + _CHUNK_BYTES, size)))
                    yield chunk
            except FileNotFoundError:
                raise ArtifactError(f"{name} is missing") from None
        if digest.hexdigest() != archive.checksum:
            raise ArtifactError(f"{name} is damaged: its checksum does not match the registry's")

    def _touch(self, name: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            (empty := Path(folder, name)).touch()
            self._put(empty, path := f"{self._root}/{name}")
        return path

    def _put(self, file: Path, path: str) -> None:
        if self._is_s3:
            seconds = 60 + file.stat().st_size / _SLOWEST_UPLOAD
            self._writer.put_file(str(file), path, chunksize=_CHUNK_BYTES, max_concurrency=4, timeout=seconds)
        else:
            # Models hold what customers bought, so a folder that Endcap makes is private to its owner.
            Path(self._root).mkdir(mode=0o700, parents=True, exist_ok=True)
            self._writer.put_file(str(file), path)
            flush(Path(path), Path(path).parent, Path(self._root))

    def _path(self, tag: str) -> str:
        return "/".join([self._root, *parts_of(tag)]) + ".tar"

    @cached_property
    def _reader(self) -> Any:
        return self._system(_QUICK)

    @cached_property
    def _writer(self) -> Any:
        return self._system(_PATIENT)

    def _system(self, limits: dict[str, Any]) -> Any:
        import fsspec

        if not self._is_s3:
            return fsspec.filesystem("file", auto_mkdir=True)
        system = fsspec.filesystem("s3", config_kwargs=limits, use_listings_cache=False, skip_instance_cache=True)
        system.retries = 1  # It would repeat all of botocore's attempts five times.
        return system

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except EndcapError:
            raise
        except Exception as error:  # OSError, and the errors of botocore and aiohttp, which share no base.
            cause = str(error) or type(error).__name__
            raise UnavailableError(f"cannot use the object store {self.name}: {cause}") from error
