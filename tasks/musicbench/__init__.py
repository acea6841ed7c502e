"""The stages of the MusicBench recipe, one a file."""
