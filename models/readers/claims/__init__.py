"""Claims, with many diagnosis columns to a row: the CMS layouts, and any other by a column map."""
