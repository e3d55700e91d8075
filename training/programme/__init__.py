"""A screening programme: outreach lists from the scores that were issued, and whether those came true."""
