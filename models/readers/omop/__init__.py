"""OMOP CDM 5.2 to 5.4, from files or a database."""
