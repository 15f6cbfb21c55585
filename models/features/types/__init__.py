"""The types of event features. A type bins its values, and encodes them as model inputs."""
