"""The XML of the ION GNSS SDR Metadata Standard, with its includes and its references by id."""

import math
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import PureWindowsPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

from rfibench.errors import RfibenchError
from rfibench.recordings.archives import find_beside
from rfibench.recordings.file import File
from rfibench.recordings.flags import parse_time

ENDINGS = (".sdrx", ".smfx", ".usbx", ".xml")
UNITS_HZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "ratio": 1.0, "undefined": 1.0}
MOST_DOCUMENTS = 4096


def is_ion(head: bytes) -> bool:
    return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*(?:<[?!].*?>\s*)*?<(?:\w+:)?metadata\b", head, re.DOTALL))


class Metadata:
    """One document and those that it includes. Tags and attributes are in lower case, without their namespace."""

    def __init__(self, file: File) -> None:
        self.file, self.root = file, _parse(file)
        names = {file.name}
        for element in self.root:  # This also walks what it appends.
            listed = element.findall("file") if element.tag == "fileset" else [element] * (element.tag == "include")
            for url in (each.get("href") or each.findtext("url") or each.text or "" for each in listed):
                if (other := self.locate(url)) is None and element.tag == "include":
                    raise self.error(f"includes {url.strip()}, which is not beside it")
                if other and other.name not in names and len(names) < MOST_DOCUMENTS and is_ion(other.head()):
                    names.add(other.name)
                    self.root.extend(_parse(other))
            if element.tag == "fileset":
                self.root.extend(each for each in listed if len(each))

    def error(self, cause: str) -> RfibenchError:
        return RfibenchError(f"{self.file} {cause}; mend this ION metadata.")

    def locate(self, url: str) -> File | None:
        """A file in the metadata's folder or below it. Of any other place, only the file's name counts."""
        path = PureWindowsPath(unquote(url.strip()))
        inside = not path.anchor and ".." not in path.parts
        names = [path.as_posix()] * inside + [path.name, url.strip().rpartition("/")[2]]
        return next(filter(None, (find_beside(self.file, name) for name in names if name and "\0" not in name)), None)

    def children(self, parent: Element, tag: str) -> Iterator[Element]:
        """An element without content stands for the one that defines its id."""
        for child in parent.findall(tag):
            defined = (each for each in self.root.iter(tag) if each.get("id") == child.get("id") and len(each))
            if (found := child if len(child) else next(defined, None)) is None:
                raise self.error(f"refers to the {tag} {child.get('id')!r}, which it does not define")
            yield found

    def integer(self, parent: Element, tag: str, default: int | None = None, least: int = 0) -> int:
        text = (parent.findtext(tag) or "").strip()
        if not text and default is not None:
            return default
        if not re.fullmatch(r"[0-9]{1,15}", text) or int(text) < least:
            raise self.error(f"needs a whole number of {least} or more as the {tag} of a {parent.tag}, not {text!r}")
        return int(text)

    def choice[Choice](self, parent: Element, tag: str, choices: Mapping[str, Choice], default: Choice) -> Choice:
        """A word may be cut to its first letter, as in the standard's early files."""
        text = (parent.findtext(tag) or "").strip().lower()
        if any(word.startswith(text) for word in ("undefined", "none", "n/a")):
            return default
        for word, meaning in choices.items():
            if word.startswith(text):
                return meaning
        raise self.error(f"has {text!r} as the {tag} of a {parent.tag}, where {' or '.join(choices)} belongs")

    def hertz(self, parent: Element, tag: str) -> float | None:
        if (element := parent.find(tag)) is None:
            return None
        unit, text = (element.get("format") or element.get("units") or "Hz").lower(), element.text or ""
        try:
            above, _, below = text.replace(",", "/" if unit == "ratio" else ",").partition("/")
            hertz = float(above) * UNITS_HZ[unit] / float(below or 1)
        except (ValueError, KeyError, ZeroDivisionError):
            hertz = math.nan
        if not math.isfinite(hertz):
            raise self.error(f"has {text.strip()!r} {unit} as a {tag}, which is no frequency")
        return round(hertz, 6)

    def time(self, text: str | None) -> datetime | None:
        """The standard's own library writes seconds with one digit."""
        if not (text and text.strip()):
            return None
        return parse_time(re.sub(r"(?<=[-:T])(\d)(?!\d)", r"0\1", text), f"A time in {self.file}")


def _parse(file: File) -> Element:
    try:
        root = fromstring(file.document().lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise RfibenchError(f"{file} is not valid XML ({error}); mend it, or fetch it again.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
        element.attrib = {key.lower(): value.strip() for key, value in element.attrib.items()}
    if root.tag != "metadata":
        raise RfibenchError(f"{file} is XML text, but not ION GNSS SDR metadata; name the recording itself.")
    return root
