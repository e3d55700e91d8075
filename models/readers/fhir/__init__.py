"""FHIR R4 in: a Bundle about one patient, or a Bulk Data export about many."""
