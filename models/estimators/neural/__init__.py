"""The neural networks and their trainer. Only `config` can be imported without torch."""
