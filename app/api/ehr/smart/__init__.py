"""SMART App Launch 2: the EHR opens one patient's panel, and vouches for the clinician."""
