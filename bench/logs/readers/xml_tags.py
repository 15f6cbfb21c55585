"""Columnar XML parsing with Arrow and expat, without a Python call per tag.

In well-formed XML, `<` occurs only at the start of a tag or inside a comment, CDATA section or processing instruction.
An XES file repeats few distinct tags, so the tags are dictionary-encoded, and only the distinct ones are parsed: by
Arrow if they have the form that XES writers use, and otherwise by expat. Expat reads the whole document only to
report the line and the cause of a defect.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import IO, Any
from xml.parsers import expat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.text_normalization import match_regex
from sennbench.models.utils import InputError

_CHUNK_BYTES = 1 << 21
_PROLOG_BYTES = 1 << 12
# The group captures a section that is not terminated in this chunk.
_IGNORED_SECTION = re.compile(rb"<(?:!--.*?-->|!\[CDATA\[.*?]]>|\?.*?\?>|((?:!--|!\[CDATA\[|\?).*))", re.DOTALL)
_SIMPLE_TAG = r'^<[a-z]+ key="[^"&\x00-\x1f]*" value="[^"&\x00-\x1f]*" ?/>\s*$'
_END_TAG = re.compile(r"</([^\s>]+)\s*>[^&\0]*")
_DECLARATION_PREFIXES = ("<!>", "<!DOCTYPE", "<!ELEMENT", "<!ATTLIST", "<!NOTATION")
_DISTINCT_TAG_SCHEMA = pa.schema(
    {"name": pa.string(), "key": pa.string(), "value": pa.string(), "depth_change": pa.int8()}
)


@dataclass(frozen=True)
class XmlElements:
    """The elements of a document, in order. A <classifier> has its `name` as key and its `keys` as value."""

    tag_codes: np.ndarray  # (elements,) index into `names`, `keys` and `values`
    depths: np.ndarray  # (elements,) 1 for the root
    tag_indices: np.ndarray  # (elements,) index into the concatenation of `tags`
    tags: list[pa.DictionaryArray]  # by chunk; each tag with the text that follows it
    names: pa.DictionaryArray  # without the namespace prefix
    keys: pa.DictionaryArray  # a <global> has its scope as key
    values: pa.Array

    @cached_property
    def _line_break_counts(self) -> np.ndarray:
        """(tags,) cumulative; computed only for a message."""
        counts = [pc.count_substring(tags.dictionary, "\n").take(tags.indices).to_numpy() for tags in self.tags]
        return np.cumsum(np.concatenate(counts))

    def locate(self, element_indices: np.ndarray, index: int) -> str:
        return f"line {self._line_break_counts[self.tag_indices[element_indices[index]] - 1] + 1}"

    def has_name(self, name: str) -> np.ndarray:
        return (self.names.indices.to_numpy() == pc.index(self.names.dictionary, name).as_py())[self.tag_codes]


class _MalformedXmlError(Exception):
    """A defect whose line and cause `_check_with_expat` determines."""


def _reject_entity(name: str, *_: Any) -> None:
    raise InputError(f"the file declares the XML entity {name!r}, which XES does not use; export the log again")


def _check_with_expat(chunks: Iterable[bytes], encoding: str | None, is_complete: bool) -> str:
    """Return the document's encoding. Raise InputError if it is malformed or declares an entity."""
    declared_encodings = ["utf-8"]
    parser = expat.ParserCreate()
    parser.EntityDeclHandler = _reject_entity
    parser.XmlDeclHandler = lambda _version, name, _standalone: declared_encodings.append(name or "utf-8")
    decode: Any = codecs.getincrementaldecoder(encoding)().decode if encoding else bytes
    try:
        for chunk in chunks:
            parser.Parse(decode(chunk), False)
        parser.Parse(b"", is_complete)
    except InputError:
        raise
    except expat.ExpatError as error:
        cause = f"line {error.lineno}: {expat.ErrorString(error.code)}"
        raise InputError(f"{cause}; the file is truncated, is not XES, or needs --encoding") from None
    except UnicodeError as error:
        raise InputError(f"the file is not {encoding} text ({error}); pass another --encoding") from None
    except ValueError, LookupError:
        raise InputError(f"the encoding must be explicit; pass --encoding {declared_encodings[-1]}") from None
    return encoding or declared_encodings[-1]


def _read_utf8_chunks(stream: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    prolog = stream.read(_PROLOG_BYTES)
    encoding = _check_with_expat([prolog], encoding, is_complete=False)
    chunks = chain([prolog], iter(partial(stream.read, _CHUNK_BYTES), b""))
    return chunks if encoding.lower() == "utf-8" else map(str.encode, codecs.iterdecode(chunks, encoding))


def _find_tag_offsets(content: bytes) -> tuple[np.ndarray, bool]:
    """Return the offset of each `<`, and whether any starts a declaration, comment or processing instruction."""
    characters = np.frombuffer(content, np.uint8)
    offsets = np.flatnonzero(characters == ord("<")).astype(np.int32)
    following = characters.take(offsets + 1, mode="clip")
    return offsets, bool(((following == ord("!")) | (following == ord("?"))).any())


def _split_tags(chunks: Iterator[bytes]) -> Iterator[pa.DictionaryArray]:
    """Yield the tags, each with the text that follows it. An ignored section is replaced by its line breaks."""
    remainder = b"<!>"  # an ignored tag that carries the line breaks before the first tag
    for chunk in chunks:
        content = remainder + chunk
        unterminated = b""
        offsets, has_sections = _find_tag_offsets(content)
        if has_sections:
            parts = [b"<!>"]  # `content` may start with a section
            position = 0
            for match in _IGNORED_SECTION.finditer(content):
                unterminated = match[0] if match[1] else b""
                parts += [content[position : match.start()], b"" if match[1] else b"\n" * match[0].count(b"\n")]
                position = match.end()
            content = b"".join([*parts, content[position:]])
            offsets, _ = _find_tag_offsets(content)
        remainder = content[offsets[-1] :] + unterminated  # the last tag may be incomplete
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
        yield pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers).dictionary_encode()
    if remainder.count(b"<") > 1 or not remainder.rstrip().endswith(b">"):
        raise _MalformedXmlError
    yield pa.array([remainder.decode()]).dictionary_encode()


def _parse_with_expat(tags: list[str]) -> pa.Table:
    """Parse tags that are not in document order. The name is empty for a declaration."""
    rows: list[dict[str, Any]] = []

    def start_element(name: str, attributes: dict[str, str]) -> None:
        key = attributes.get("key") or attributes.get("name") or attributes.get("scope", "")
        value = attributes.get("value", attributes.get("keys"))
        rows.append({"name": name.rpartition(":")[2], "key": key, "value": value, "depth_change": 1})

    parser = expat.ParserCreate()
    parser.SetReparseDeferralEnabled(False)
    parser.Parse("<root>", False)
    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda _: rows[-1].update(depth_change=0)  # only an empty-element tag ends here
    for index, tag in enumerate(tags):
        if end_tag := _END_TAG.fullmatch(tag):
            rows.append({"name": end_tag[1].rpartition(":")[2], "key": "", "depth_change": -1})
        elif tag.startswith(_DECLARATION_PREFIXES):
            rows.append({"name": "", "key": "", "depth_change": 0})
        else:
            parser.Parse(tag, False)
        if len(rows) != index + 1:
            raise _MalformedXmlError
    return pa.Table.from_pylist(rows, _DISTINCT_TAG_SCHEMA)


def _parse_distinct_tags(tags: pa.Array) -> tuple[pa.Table, np.ndarray]:
    """Return a table with a row per tag, and the row index of each tag."""
    tags.validate(full=True)  # checks the UTF-8
    is_simple = match_regex(tags, _SIMPLE_TAG)
    parts = pc.split_pattern(tags.filter(is_simple), '"')
    names = pc.binary_slice(pc.list_element(parts, 0).cast(pa.binary()), len("<"), -len(" key="))
    columns = [names, pc.list_element(parts, 1), pc.list_element(parts, 3), np.zeros(len(parts), np.int8)]
    simple_table = pa.table(columns, _DISTINCT_TAG_SCHEMA.names).cast(_DISTINCT_TAG_SCHEMA)
    table = pa.concat_tables([simple_table, _parse_with_expat(tags.filter(~is_simple).to_pylist())])
    row_indices = np.where(is_simple, np.cumsum(is_simple), len(parts) + np.cumsum(~is_simple)) - 1
    return table, row_indices.astype(np.int32)


def _check_nesting(name_codes: np.ndarray, depth_changes: np.ndarray) -> None:
    """Check that the start and end tags, whose `depth_changes` are 1 and -1, form pairs of equal names."""
    depths = np.cumsum(depth_changes, dtype=np.int32)
    if len(depths) and (depths[-1] or depths.min() < 0):
        raise _MalformedXmlError
    name_codes = name_codes[np.argsort(depths + (depth_changes < 0), kind="stable")]
    if (name_codes[::2] != name_codes[1::2]).any():
        raise _MalformedXmlError


def _parse_chunks(chunks: Iterator[bytes]) -> XmlElements:
    tables = []
    code_chunks = []
    tag_chunks = list(filter(len, _split_tags(chunks)))
    row_count = 0
    for tags in tag_chunks:
        table, row_indices = _parse_distinct_tags(tags.dictionary)
        code_chunks.append((row_indices + row_count).take(tags.indices.to_numpy()))
        tables.append(table)
        row_count += len(table)
    table = pa.concat_tables(tables)
    names, keys = (table[column].dictionary_encode().combine_chunks() for column in ("name", "key"))
    tag_codes = np.concatenate(code_chunks)
    depth_changes = table["depth_change"].to_numpy().take(tag_codes)
    paired_indices = np.flatnonzero(depth_changes)
    _check_nesting(names.indices.to_numpy()[tag_codes[paired_indices]], depth_changes[paired_indices])
    is_element = pc.and_(pc.not_equal(table["name"], ""), pc.greater_equal(table["depth_change"], 0)).to_numpy()
    indices = np.flatnonzero(is_element.take(tag_codes))  # never 0, since the first tag is a declaration
    depths = np.cumsum(depth_changes, dtype=np.int32).take(indices - 1) + 1
    if np.count_nonzero(depths == 1) != 1:
        raise _MalformedXmlError
    values = table["value"].cast(pa.large_string()).combine_chunks()
    return XmlElements(tag_codes.take(indices), depths, indices, tag_chunks, names, keys, values)


def parse_xml(stream: IO[bytes], encoding: str | None) -> XmlElements:
    try:
        return _parse_chunks(_read_utf8_chunks(stream, encoding))
    except _MalformedXmlError, expat.ExpatError, pa.ArrowInvalid, UnicodeError:
        stream.seek(0)
        _check_with_expat(iter(partial(stream.read, _CHUNK_BYTES), b""), encoding, is_complete=True)
        raise InputError("the file has a DTD that XES does not use, or needs --encoding; export it again") from None
