"""Versioned, immutable model artifacts."""

from platformdirs import user_data_path

DEFAULT_STORE = user_data_path("zcor") / "store"
