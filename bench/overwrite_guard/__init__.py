"""Overwrite protection: a file is replaced only if it is the same command's own, unedited output."""

from sennbench.overwrite_guard.output_file import OutputFile
from sennbench.overwrite_guard.run_directory import check_run_directory, write_run_file
