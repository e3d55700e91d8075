"""Which billed services are a visit. A claim for anything else, such as a laboratory test, is none."""

VISIT_CODES = {
    "outpatient": r"^(992(0[1-5]|1[1-5]|4[1-5])|993[4589][0-9]|G0402|G043[89]|G0463)$",
    "emergency": r"^9928[1-5]$",
}
"""Patterns of CPT and HCPCS codes for evaluation and management, by setting."""
