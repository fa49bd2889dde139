"""Which versions of its libraries may load a model, and beside which the audit can run."""

import platform
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from auditor.errors import InputError
from auditor_mlflow.pull.saved import NATIVE, PYFUNC, SavedModel

PROJECT = "mlflow-auditor"
OLDEST_PYTHON = "3.11"
# These pull, render and publish, which is never done in a model's own environment.
NOT_FOR_THE_AUDIT = (
    "alembic",
    "click",
    "matplotlib",
    "mlflow",
    "pillow",
    "requests",
    "rich",
    "sqlalchemy",
    "weasyprint",
)
REMEDY = "Pass --env-manager uv to audit it in its own environment"
PICKLED_LIBRARIES = ("scikit-learn", "xgboost", "lightgbm", "catboost", "statsmodels", "pygam")
# These flavors use a format of the library's own, which its later versions go on reading.
OWN_FORMATS = ("xgboost", "lightgbm", "catboost")


@dataclass(frozen=True)
class Mismatch:
    library: str
    logged: str
    installed: str


def refuse_unsupported_versions(saved: SavedModel, remedy: str = REMEDY) -> None:
    """Refuse a model that the installed libraries might misread, before it is loaded."""
    if _is_unreadable_xgboost(saved):
        raise InputError(
            f"The model was saved in the binary format of xgboost {saved.versions['xgboost']}, "
            f"which xgboost {installed_version('xgboost')} cannot read. {remedy}, or log it again "
            'from its own version of xgboost with model_format="json".'
        )
    if found := mismatches(saved):
        logged = " and ".join(f"{one.library} {one.logged}" for one in found)
        installed = " and ".join(f"{one.library} {one.installed}" for one in found)
        if remedy == REMEDY and _fits_whole_auditor(saved):
            remedy += f", or install the auditor beside {logged}"
        raise InputError(
            f"The model was saved with {logged}, and {installed} might load it wrongly without a "
            f"word. {remedy}."
        )


def audit_requirements() -> list[Requirement]:
    """What the audit itself needs, beside a model's own requirements."""
    return [one for one in _our_requirements() if one.name not in NOT_FOR_THE_AUDIT]


def audit_python(saved: SavedModel) -> str:
    """The model's own Python, unless that is too old for the audit."""
    return max(saved.python, OLDEST_PYTHON, key=Version)


def unsupported_pins(saved: SavedModel) -> str:
    """Those of the model's versions beside which the audit cannot run, in words; empty if none."""
    pins = _outside(audit_requirements(), saved)
    if audit_python(saved) != saved.python and _holds_bytecode(saved):
        pins.append(f"python {saved.python}")
    return " and ".join(pins)


def is_installed(saved: SavedModel) -> bool:
    """Whether this process has the model's own versions of all that it requires, but MLflow."""
    wanted = [*saved.requirements.values(), *map(Requirement, saved.implied_requirements)]
    return not mismatches(saved) and all(
        (version := installed_version(one.name)) and one.specifier.contains(version, True)
        for one in wanted
        if canonicalize_name(one.name) not in ("mlflow", PROJECT)
    )


def mismatches(saved: SavedModel) -> list[Mismatch]:
    pickles = [file for file in saved.files if file.suffix in (".pkl", ".skops")]
    own_format = saved.flavor in OWN_FORMATS and not pickles
    libraries = (
        PICKLED_LIBRARIES if saved.flavor in ("sklearn", PYFUNC) else NATIVE[saved.flavor][:1]
    )
    found = []
    for library in [*libraries, *(["python"] if _holds_bytecode(saved) else [])]:
        logged, installed = saved.versions.get(library), installed_version(library)
        if logged and installed and not _is_supported(library, logged, installed, own_format):
            found.append(Mismatch(library, logged, installed))
    return found


def installed_version(library: str) -> str | None:
    if library == "python":
        return platform.python_version()
    for name in (library, f"{library}-cpu"):
        try:
            return metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return None


def _our_requirements() -> list[Requirement]:
    declared = map(Requirement, metadata.requires(PROJECT) or ())
    return [one for one in declared if not one.marker or one.marker.evaluate({"extra": ""})]


def _outside(ours: list[Requirement], saved: SavedModel) -> list[str]:
    """The model's versions that our requirements rule out."""
    return [
        f"{one.name} {version}"
        for one in ours
        if (version := saved.versions.get(one.name)) and not one.specifier.contains(version, True)
    ]


def _fits_whole_auditor(saved: SavedModel) -> bool:
    """Whether the auditor can be installed in the model's environment without changing it."""
    return audit_python(saved) == saved.python and not _outside(_our_requirements(), saved)


def _is_unreadable_xgboost(saved: SavedModel) -> bool:
    """XGBoost wrote a binary format of its own up to 2.0, and reads it no more since 3.1."""
    installed = installed_version("xgboost")
    if saved.flavor != "xgboost" or not (
        saved.folder and installed and "xgboost" in saved.versions
    ):
        return False
    file = saved.folder / saved.meta.flavors["xgboost"].get("data", "model.xgb")
    if Version(installed).release < (3, 1) or file.suffix != ".xgb" or not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(1) != b"{"  # as JSON and UBJSON begin


def _is_supported(library: str, logged: str, installed: str, own_format: bool) -> bool:
    # scikit-learn supports no version but the one that saved the model, not even another patch.
    digits = 3 if library == "scikit-learn" else 2
    try:
        then, now = (Version(version).release[:digits] for version in (logged, installed))
    except InvalidVersion:
        return logged == installed
    return then <= now if own_format else then == now


def _holds_bytecode(saved: SavedModel) -> bool:
    """Whether a pickle holds functions, whose bytecode can crash another version of Python."""
    if saved.folder is None:
        return False
    pickles = (saved.folder / file for file in saved.files if file.suffix == ".pkl")
    return any(b"CodeType" in file.read_bytes() for file in pickles)
