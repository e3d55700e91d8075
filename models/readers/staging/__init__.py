"""From rows in any order to shards of whole patients, in bounded memory."""
