"""One reader per file format. Each returns a `RawLog`, which `canonical` validates and sorts."""
