"""Anchors (Ribeiro et al., 2018), as anchor-exp computes it. The library is imported when an explainer is built."""
