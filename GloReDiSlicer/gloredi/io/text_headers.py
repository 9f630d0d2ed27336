"""What the header of a NRRD or MetaImage file says that ITK does not pass on."""

import re
from dataclasses import dataclass
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.archives import open_file
from gloredi.io.shapes import unreadable
from gloredi.settings import MAX_SLICES

_MOST_BYTES = 2**23
_MM_PER_UNIT = {
    name: mm
    for mm, names in (
        (1e-6, "nm nanometer nanometre"),
        (1e-3, "um µm μm micron micrometer micrometre"),
        (1, "mm millimeter millimetre"),
        (10, "cm centimeter centimetre"),
        (25.4, "in inch inche"),
        (1000, "m meter metre"),
    )
    for name in names.split()
}
_NO_UNIT = ("", "?", "??", "???", "none", "unknown", "pixel", "px", "voxel")


@dataclass(frozen=True)
class TextHeader:
    path: Path
    is_nrrd: bool
    fields: dict[str, str]
    """The format's own fields, by their names in lower case and without spaces."""
    notes: dict[str, str]
    """A NRRD file's free `key:=value` pairs."""
    lines: list[bytes]
    """All but those that name data files."""
    data_files: list[Path]
    """Empty if the voxels follow the header."""
    length: int
    """In bytes."""

    @property
    def encoding(self) -> str:
        """raw, gzip or text; or the name of one that ITK cannot read."""
        if self.is_nrrd:
            name = self.fields.get("encoding", "raw").lower()
            return {"gz": "gzip", "txt": "text", "ascii": "text", "hex": "text"}.get(name, name)
        if self.fields.get("compresseddata", "")[:1] in ("T", "t", "1"):
            return "gzip"
        return "text" if self.fields.get("binarydata", "")[:1] in ("F", "f", "0") else "raw"

    @property
    def is_segmentation(self) -> bool:
        return any(key.startswith("Segment0_") for key in self.notes)

    @property
    def modality(self) -> str | None:
        stated = self.notes | self.fields
        name = (stated.get("modality") or stated.get("0008|0060") or "").strip().upper()
        name = name.removeprefix("MET_MOD_")
        return name if name in ("MR", "MRI", "DWMRI", "PT", "PET", "NM", "US") else None

    def mm_per_unit(self) -> tuple[list[float], list[float]]:
        """For each axis of the patient, and for each axis of the array."""
        stated = self.fields.get("spaceunits") or self.fields.get("distanceunits") or ""
        of_axes = "" if "spacedirections" in self.fields else self.fields.get("units", "")
        return self._scales(stated), self._scales(of_axes)

    def _scales(self, text: str) -> list[float]:
        units = re.findall(r'"([^"]*)"', text) or text.split() or [""]
        scales = []
        for unit in (units + units[-1:] * 2)[:3]:
            name = unit.strip().lower().removesuffix("s")
            if name not in _MM_PER_UNIT and name not in _NO_UNIT:
                raise GloReDiError(
                    f"{self.path} gives its lengths in {unit!r}, which is no known unit. "
                    "Change that in its header to nm, um, mm, cm or m."
                )
            scales.append(_MM_PER_UNIT.get(name, 1))
        return scales

    def naming(self, names: list[str]) -> bytes:
        """The header, for data files of other names."""
        key = "data file: " if self.is_nrrd else "ElementDataFile = "
        if len(names) > 1:
            stated = self.fields["datafile" if self.is_nrrd else "elementdatafile"].split()
            is_list = stated[0] == "LIST"
            names = [" ".join(["LIST", *stated[1 if is_list else 4 :]]), *names]
        return b"".join(self.lines) + (key + "\n".join(names) + "\n").encode()


def read_text_header(path: Path) -> TextHeader:
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    fields, notes, lines, names = {}, {}, [], []
    with open_file(path) as stream:
        while (line := stream.readline(_MOST_BYTES)) and (line.strip() or not is_nrrd):
            if stream.tell() >= _MOST_BYTES:
                raise GloReDiError(unreadable(path))
            text = line.decode(errors="replace").rstrip("\r\n")
            key, mark, value = (
                re.split("(:=|: )" if is_nrrd else "([=:])", text, maxsplit=1) + ["", ""]
            )[:3]
            if mark == ":=":
                notes[key] = re.sub(r"\\([n\\])", lambda m: m[1].replace("n", " "), value)
            else:
                fields[key := key.replace(" ", "").lower()] = value.strip()
            if mark == ":=" or key not in ("datafile", "elementdatafile"):
                lines.append(line.rstrip(b"\r\n") + b"\n")
                continue
            stated = _file_name(line.split(mark.encode(), 1)[-1])
            if stated.split()[:1] == ["LIST"]:
                listed = stream.read(_MOST_BYTES).splitlines()
                names = [_file_name(name) for name in listed if name.strip()]
            elif is_nrrd or stated.upper() != "LOCAL":
                names = _numbered(stated)
            if not is_nrrd:
                break
        length = stream.tell()
    return TextHeader(path, is_nrrd, fields, notes, lines, [path.parent / n for n in names], length)


def _file_name(stated: bytes) -> str:
    return stated.strip(b"\0 \t\r\n").decode(errors="surrogateescape")


def _numbered(stated: str) -> list[str]:
    """One name, or those of a pattern such as `slice%03d.raw 1 40 1`."""
    found = re.fullmatch(r"([^%]*%\d{0,2}d[^%]*?) +(-?\d+) +(-?\d+) +(-?[1-9]\d*)( +\d)?", stated)
    if found is None:
        return [stated]
    first, last, step = map(int, found.group(2, 3, 4))
    return [found[1] % n for n in range(first, last + (1 if step > 0 else -1), step)[:MAX_SLICES]]
