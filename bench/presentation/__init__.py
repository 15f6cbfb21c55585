"""Text, CSV and HTML rendering."""
