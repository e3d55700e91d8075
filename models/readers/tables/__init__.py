"""Tables as people save them: reading CSV, Parquet and Excel forgivingly, and writing CSV safely."""
