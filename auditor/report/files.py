"""Write the report files, and check later that they are as they were written."""

import hashlib
import json
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from auditor.errors import InputError, OutputError
from auditor.report.renderer import render
from auditor.results.record import AuditRecord
from auditor.results.schema import Described

HTML, PDF, JSON = "report.html", "report.pdf", "audit.json"
UNSEALED = "0" * 64


@dataclass(frozen=True)
class Saved:
    files: list[Path]
    problems: list[str]
    """Why a file is missing, with the remedy."""


@dataclass(frozen=True)
class Verification:
    record: AuditRecord | None
    """None where audit.json can no longer be read."""
    problems: list[str]


def save(record: AuditRecord, folder: Path, pdf: bool) -> Saved:
    rendered = render(record, pdf)
    if rendered.lacking_letters:
        logging.getLogger(__name__).warning(
            "No installed font has the letters %r, so the PDF shows boxes for them and is not "
            "PDF/A. Install a font that has them, such as Debian's fonts-noto, and audit again.",
            rendered.lacking_letters[:20],
        )
    contents = {HTML: rendered.html} | ({PDF: rendered.pdf} if rendered.pdf else {})
    problems = list(rendered.problems)
    # All is written before anything is replaced, so a full disk harms no earlier report.
    # On Windows, files from a TemporaryDirectory would keep its owner-only rights.
    staging = folder / f".auditor-{uuid4().hex}"
    try:
        staging.mkdir(parents=True)
        for name, content in (contents | {JSON: _sealed(record, contents)}).items():
            (staging / name).write_bytes(content)
        try:
            (folder / PDF).unlink(missing_ok=True)  # it would belong to another audit
        except OSError as error:
            problems.append(f"Cannot replace {folder / PDF}: {error.strerror}. Close or remove it.")
            contents.pop(PDF, None)
            (staging / JSON).write_bytes(_sealed(record, contents))
        files = [(staging / name).replace(folder / name) for name in (*contents, JSON)]
    except OSError as error:
        raise OutputError(
            f"Cannot write to {folder}: {error.strerror}. Choose a writable folder with free space."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return Saved(files, problems)


def verify(folder: str | Path) -> Verification:
    """Check the files in `folder` against their recorded hashes, which show accidental change."""
    path = Path(folder, JSON)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give an audit's folder.") from None
    try:
        record = AuditRecord.model_validate_json(content)
    except ValueError:
        return Verification(None, [f"{JSON} was changed: it is no longer a valid record."])
    seal = record.files.get(JSON, UNSEALED)
    problems = []
    for name in (HTML, PDF, JSON):
        file = path.with_name(name)
        if not file.exists():
            problems += [f"{name} is missing."] if name in record.files else []
        elif name not in record.files:
            problems.append(f"{name} has no recorded hash, so it is not from this audit.")
        elif (
            _sha256(file.read_bytes().replace(seal.encode(), UNSEALED.encode()))
            != record.files[name]
        ):
            problems.append(f"{name} was changed after the audit.")
    return Verification(record, problems)


def schema() -> str:
    """The JSON schema of audit.json, as published in docs/."""
    described = AuditRecord.model_json_schema(mode="serialization", schema_generator=Described)
    return json.dumps(described, indent=1) + "\n"


def _sealed(record: AuditRecord, contents: dict[str, bytes]) -> bytes:
    hashes = {name: _sha256(content) for name, content in contents.items()}
    unsealed = record.replace(files=hashes | {JSON: UNSEALED}).model_dump_json(indent=1).encode()
    before, _, after = unsealed.rpartition(UNSEALED.encode())
    return before + _sha256(unsealed).encode() + after


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
