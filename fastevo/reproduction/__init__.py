"""Reproduce the experiments of both papers, and test their claims."""
