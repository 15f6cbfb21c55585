"""The experiment: its run matrix, stages, result cache, and the runner that publishes its records."""
