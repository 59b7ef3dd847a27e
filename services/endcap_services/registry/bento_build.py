"""Builds one BentoML model and its Bento in BENTOML_HOME. `stores.py` runs it: MODEL_FILES TAG VERSION."""

import json
import shutil
import sys
from importlib.metadata import version as installed_version
from pathlib import Path

import bentoml

import endcap
import endcap_services
from endcap_services.predictors.manifest import Manifest
from endcap_services.startup import import_lightgbm_alone

#: Endcap itself is on no package index, so a Bento carries the source that it runs and needs only these, and
#: any that its model lists as "requirements".
REQUIREMENTS = ("lightgbm", "numpy", "orjson", "protobuf", "scipy")
CARRIED_SOURCE = {
    endcap: ("__init__.py", "v1/__init__.py", "v1/*_pb2.py"),
    endcap_services: ("*.py", "api/**/*.py", "predictors/**/*.py"),
}
README = """\
# Endcap {family}, version {version}

    bentoml serve {tag} --host 127.0.0.1

Each method takes JSON by POST, at the path that `apis/openapi.yaml` gives. The model's `manifest.json` has its data,
options and scores.

With ENDCAP_TOKEN or ENDCAP_TOKEN_FILE set, every call needs `Authorization: Bearer TOKEN`. Without either, methods that
answer for a person work only on a loopback --host, and never for a web page.
"""


def build(model_files: Path, tag: str, version: str) -> None:
    manifest = Manifest.read(model_files)
    labels = {"endcap_model": manifest.family, "endcap_version": version}
    with bentoml.models.create(tag, labels=labels, metadata={s.metric: s.value for s in manifest.scores}) as model:
        for file in model_files.iterdir():
            shutil.move(file, model.path_of(file.name))

    context = model_files.with_name("context")
    _copy_source(context)
    (context / "endcap.json").write_text(json.dumps({"family": manifest.family, "tag": tag, "version": version}))
    name, _, bento_version = tag.partition(":")
    packages = [*REQUIREMENTS, *manifest.model.get("requirements", [])]
    bentoml.build(
        "service:Service",
        name=name,
        version=bento_version,
        labels=labels,
        description=README.format(family=manifest.family, version=version, tag=tag),
        build_ctx=str(context),
        exclude=["__pycache__/"],
        python={"packages": [f"{name}=={installed_version(name)}" for name in packages], "lock_packages": False},
        docker={"system_packages": ["libgomp1"]},
    )


def _copy_source(context: Path) -> None:
    for package, patterns in CARRIED_SOURCE.items():
        root = Path(package.__path__[0])
        for file in (file for pattern in patterns for file in root.glob(pattern)):
            copy = context / file.relative_to(root.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    shutil.copyfile(Path(__file__).with_name("bento_service.py"), context / "service.py")


if __name__ == "__main__":
    import_lightgbm_alone()
    build(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
