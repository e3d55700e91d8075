"""Who is at risk of dementia years ahead, from the diagnosis codes a clinic already has."""
