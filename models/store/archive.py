"""One version as a zip file, to hand to another site.

An archive is not trusted: no path in it is used, and only what its manifest lists is read.
"""

import zipfile
import zlib
from pathlib import Path

from zcor.models.errors import ArtifactError, LimitError
from zcor.models.files import atomically
from zcor.models.store.artifact import MANIFEST, Artifact, Manifest, sha256
from zcor.models.store.store import Store

MAX_BYTES = 2_000_000_000
MAX_MANIFEST_BYTES = 50_000_000
MAX_FILES = 1000

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""With other methods of compression, zipfile cannot limit how much it unpacks."""


def export_archive(artifact: Artifact, destination: Path) -> None:
    with (
        atomically(destination, shared=True) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.write(artifact.folder / MANIFEST, MANIFEST)
        for file in artifact.manifest.files:
            archive.writestr(file, artifact.read(file))


def import_archive(source: Path, store: Store) -> Artifact:
    if source.stat().st_size > MAX_BYTES:
        raise LimitError(f"{source} is larger than {MAX_BYTES:,} bytes")
    with source.open("rb") as file:
        try:
            manifest, files = _contents(zipfile.ZipFile(file), str(source))
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
            raise ArtifactError(f"{source} is damaged, or is no archive from `zcor models export`") from None
    return store.add(manifest, files)


def _contents(archive: zipfile.ZipFile, label: str) -> tuple[Manifest, dict[str, bytes]]:
    members = {member.filename: member for member in archive.infolist()}
    if len(members) > MAX_FILES or sum(member.file_size for member in members.values()) > MAX_BYTES:
        raise LimitError(f"{label} unpacks to more than {MAX_FILES:,} files or {MAX_BYTES:,} bytes")
    if MANIFEST not in members or any(member.compress_type not in _METHODS for member in members.values()):
        raise zipfile.BadZipFile
    if members[MANIFEST].file_size > MAX_MANIFEST_BYTES:
        raise LimitError(f"the manifest in {label} is larger than {MAX_MANIFEST_BYTES:,} bytes")

    def read(file: str) -> bytes:
        with archive.open(members[file]) as member:
            return member.read(members[file].file_size)  # Never inflate more than was declared.

    manifest = Manifest.parse(read(MANIFEST), label)
    if sorted(archive.namelist()) != sorted([MANIFEST, *manifest.files]):
        raise ArtifactError(
            f"model {label} is damaged: it does not hold just the files that its manifest lists"
        )
    files = {file: read(file) for file in manifest.files}
    for file, content in files.items():
        if sha256(content) != manifest.files[file]:
            raise ArtifactError(f"model {label} is damaged: {file} does not match its checksum")
    return manifest, files
