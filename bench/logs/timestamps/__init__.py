"""Parsing of a timestamp column in any supported format into UTC timestamps and UTC offsets."""
