"""Complete runs into an empty directory, then the commands that reuse one: python benchmarks/runs.py"""

import tempfile

from measure import BENCH_COMMAND, get_data_directory, measure_command, print_table


def main() -> None:
    logs = ["--datasets", "helpdesk,bpi12wc,bpi13in", "--log", get_data_directory() / "bpi17o_untimed.csv.gz"]
    with tempfile.TemporaryDirectory() as demo_directory, tempfile.TemporaryDirectory() as quick_directory:
        commands = {
            "`bench --help`": ["--help"],
            "The demo": ["run", "--out", demo_directory],
            "Four logs, quick profile": ["run", *logs, "--profile", "quick", "--out", quick_directory],
            "The same again, with nothing to do": ["run", *logs, "--profile", "quick", "--out", quick_directory],
            "`bench tables` on it": ["tables", quick_directory],
            "`bench report` on it": ["report", quick_directory],
        }
        results = {title: measure_command([*BENCH_COMMAND, *arguments]) for title, arguments in commands.items()}
    rows = [[title, f"{seconds:.3g}", f"{peak_gb:.3g}"] for title, (seconds, peak_gb) in results.items()]
    print_table(["Run", "Seconds", "Peak GB, all processes"], rows)


if __name__ == "__main__":
    main()
