"""Files, shards, caches and locks, on this machine or in an object store."""
