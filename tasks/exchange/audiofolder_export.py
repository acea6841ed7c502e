"""The audio folder of the `datasets` library: a folder for each split, with a table of every row."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from intempo.data_contracts.sources import SPLITS
from intempo.tasks.exchange.exporter import Exporter, TextFiles, stem
from intempo.tasks.storage.files import open_parquet


class AudioFolderExporter(Exporter):
    def text_files(self) -> TextFiles:
        # From JSON or CSV the loader infers types, and refuses splits that differ, as when one has no key at all.
        with open_parquet(self.manifest.shard_paths(self.dataset)[0]) as file:
            schema = pa.schema([("file_name", pa.string()), *(f for f in file.schema_arrow if f.name != "audio")])
        for split in filter(self.shards, SPLITS):
            with pq.ParquetWriter(table := io.BytesIO(), schema) as writer:
                for shard in self.shards(split):
                    rows = [row | {"file_name": f"{stem(row)}.flac"} for row in self.rows([shard])]
                    writer.write_table(pa.Table.from_pylist(rows, schema))
                    self.entries += len(rows)
            yield f"{split}/metadata.parquet", table.getvalue()
