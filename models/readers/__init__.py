"""From DATA to shards: `detect` picks a format's reader, whose `Rows` are staged into `Histories`."""
