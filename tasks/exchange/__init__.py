"""Datasets in other projects' layouts."""
