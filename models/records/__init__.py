"""Patient histories as everything holds them, and as a request spells them."""
