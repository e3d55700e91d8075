"""The common conditions of later life, each with its ICD-9 and ICD-10 code.

Shares, ages and hazard ratios are plausible round numbers, not estimates from any study.
"""

from typing import NamedTuple


class Chronic(NamedTuple):
    icd9: str
    icd10: str
    share: float
    """Of people who ever get it; of one sex, if `sex` is given."""
    usual_age: float
    hazard_ratio: float = 1.0
    drug: str | None = None
    sex: str | None = None


class Complaint(NamedTuple):
    """A symptom and the diagnosis it leads to, each as an (ICD-9, ICD-10) pair."""

    symptom: tuple[str, str]
    diagnosis: tuple[str, str]
    weight: float
    prodromal_weight: float = 0.0


CHRONIC = (
    Chronic("401.9", "I10", 0.55, 58, 1.2, "LISINOPRIL 10MG"),
    Chronic("272.4", "E78.5", 0.45, 58, 1.0, "ATORVASTATIN 20MG"),
    Chronic("250.00", "E11.9", 0.24, 61, 1.5, "METFORMIN 500MG"),
    Chronic("278.00", "E66.9", 0.14, 52, 1.1),
    Chronic("244.9", "E03.9", 0.14, 58, 1.0, "LEVOTHYROXINE 50MCG"),
    Chronic("268.9", "E55.9", 0.10, 65),
    Chronic("274.9", "M10.9", 0.05, 63, 1.0, "ALLOPURINOL 100MG"),
    Chronic("414.01", "I25.10", 0.20, 68, 1.2, "METOPROLOL 50MG"),
    Chronic("427.31", "I48.91", 0.14, 75, 1.3, "WARFARIN 5MG"),
    Chronic("428.0", "I50.9", 0.13, 78, 1.3, "FUROSEMIDE 40MG"),
    Chronic("443.9", "I73.9", 0.08, 73, 1.2),
    Chronic("434.91", "I63.9", 0.08, 73, 2.0, "CLOPIDOGREL 75MG"),
    Chronic("585.3", "N18.3", 0.14, 75, 1.2),
    Chronic("496", "J44.9", 0.12, 68, 1.1, "TIOTROPIUM 18MCG"),
    Chronic("493.90", "J45.909", 0.07, 45, 1.0, "ALBUTEROL 90MCG"),
    Chronic("477.9", "J30.9", 0.10, 45),
    Chronic("530.81", "K21.9", 0.22, 58, 1.0, "OMEPRAZOLE 20MG"),
    Chronic("562.10", "K57.30", 0.08, 68),
    Chronic("715.90", "M19.90", 0.28, 66, 1.0, "MELOXICAM 15MG"),
    Chronic("724.2", "M54.5", 0.18, 55),
    Chronic("714.0", "M06.9", 0.03, 58, 1.0, "METHOTREXATE 2.5MG"),
    Chronic("733.00", "M81.0", 0.22, 71, 1.0, "ALENDRONATE 70MG", "F"),
    Chronic("174.9", "C50.919", 0.08, 66, 1.0, "ANASTROZOLE 1MG", "F"),
    Chronic("600.00", "N40.0", 0.32, 68, 1.0, "TAMSULOSIN 0.4MG", "M"),
    Chronic("185", "C61", 0.10, 71, 1.0, None, "M"),
    Chronic("311", "F32.9", 0.14, 56, 1.8, "SERTRALINE 50MG"),
    Chronic("300.00", "F41.9", 0.11, 54, 1.2),
    Chronic("305.1", "F17.200", 0.09, 35, 1.4),
    Chronic("303.90", "F10.20", 0.02, 48, 1.8),
    Chronic("327.23", "G47.33", 0.09, 58, 1.2),
    Chronic("332.0", "G20", 0.02, 72, 3.0, "CARBIDOPA-LEVODOPA 25-100MG"),
    Chronic("345.90", "G40.909", 0.015, 55, 1.8, "LEVETIRACETAM 500MG"),
    Chronic("356.9", "G60.9", 0.06, 70, 1.0, "GABAPENTIN 300MG"),
    Chronic("389.9", "H91.90", 0.15, 72, 1.5),
    Chronic("366.16", "H25.10", 0.30, 72),
    Chronic("365.9", "H40.9", 0.08, 69, 1.0, "LATANOPROST 0.005%"),
    Chronic("285.9", "D64.9", 0.13, 74, 1.1),
    Chronic("702.0", "L57.0", 0.12, 68),
)

COMPLAINTS = (
    Complaint(("786.2", "R05"), ("466.0", "J20.9"), 8),
    Complaint(("784.1", "R07.0"), ("465.9", "J06.9"), 7),
    Complaint(("784.0", "R51"), ("461.9", "J01.90"), 4),
    Complaint(("786.05", "R06.02"), ("486", "J18.9"), 4),
    Complaint(("780.60", "R50.9"), ("079.99", "B34.9"), 2),
    Complaint(("786.50", "R07.9"), ("413.9", "I20.9"), 5),
    Complaint(("785.1", "R00.2"), ("427.9", "I49.9"), 2),
    Complaint(("789.00", "R10.9"), ("535.50", "K29.70"), 5),
    Complaint(("787.91", "R19.7"), ("558.9", "K52.9"), 3),
    Complaint(("782.1", "R21"), ("692.9", "L25.9"), 5),
    Complaint(("782.3", "R60.9"), ("682.6", "L03.119"), 3),
    Complaint(("719.46", "M25.569"), ("844.9", "S83.90XA"), 5),
    Complaint(("719.41", "M25.519"), ("726.10", "M75.100"), 4),
    Complaint(("729.5", "M79.609"), ("724.4", "M54.16"), 5),
    Complaint(("388.70", "H92.09"), ("380.4", "H61.20"), 3),
    Complaint(("379.91", "H57.10"), ("372.30", "H10.9"), 2),
    Complaint(("790.29", "R73.09"), ("277.7", "E88.81"), 2),
    Complaint(("788.1", "R30.0"), ("599.0", "N39.0"), 6, 2),
    Complaint(("780.79", "R53.83"), ("266.2", "E53.8"), 4, 2),
    Complaint(("780.4", "R42"), ("458.0", "I95.1"), 3, 2),
    Complaint(("780.2", "R55"), ("276.51", "E86.0"), 1.5, 2),
    Complaint(("781.2", "R26.9"), ("E888.9", "W19.XXXA"), 2, 3),
    Complaint(("783.21", "R63.4"), ("263.9", "E46"), 1, 2),
    Complaint(("780.52", "G47.00"), ("309.0", "F43.21"), 2, 3),
    Complaint(("788.30", "R32"), ("596.51", "N32.81"), 1.5, 1),
    Complaint(("780.97", "R41.82"), ("435.9", "G45.9"), 0.7, 2),
    Complaint(("780.93", "R41.3"), ("437.1", "I67.82"), 0.6, 3),
)

ROUTINE = (("V70.0", "Z00.00"), ("V04.81", "Z23"), ("V76.51", "Z12.11"), ("V58.69", "Z79.899"))

MILD_IMPAIRMENT = ("331.83", "G31.84")

DEMENTIAS = {
    ("331.0", "G30.9"): 0.42,
    ("294.20", "F03.90"): 0.30,
    ("290.0", "G30.1"): 0.10,
    ("294.21", "F03.91"): 0.05,
    ("290.40", "F01.50"): 0.09,
    ("331.82", "G31.83"): 0.03,
    ("331.19", "G31.09"): 0.01,
}
"""The share of cases under each pair of codes. The last three are vascular, Lewy body and frontotemporal."""

DEMENTIA_DRUGS = {
    "DONEPEZIL HCL 10MG": 0.45,
    "ARICEPT 5MG": 0.15,
    "MEMANTINE HCL 10MG": 0.20,
    "NAMENDA XR 28MG": 0.06,
    "RIVASTIGMINE 4.6MG/24HR PATCH": 0.09,
    "GALANTAMINE ER 8MG": 0.05,
}

HEART_FAILURE, KIDNEY_DISEASE = "I50.9", "N18.3"
PRODROME, DEFICIENCY = "prodrome", "deficiency"
"""States without a code: the decline before dementia, and a lack of vitamin B12 that only a test shows."""
DEFICIENCY_SHARE, DEFICIENCY_RATIO = 0.15, 2.0

ORGAN_FAILURES = {
    HEART_FAILURE: {"I10": 2.0, "I25.10": 2.5, "I48.91": 2.5, "E11.9": 1.8, "E66.9": 1.6, "J44.9": 1.5},
    KIDNEY_DISEASE: {"E11.9": 3.0, "I10": 2.2, "M10.9": 2.0, "I73.9": 1.6, "D64.9": 1.6},
}
"""The hazard ratio of each, by chronic condition."""


class Exposure(NamedTuple):
    """A drug taken for no coded reason. It multiplies the hazard of `organ`'s failure, or else dementia's."""

    drug: str
    share: float
    hazard_ratio: float
    organ: str | None = None


EXPOSURES = (
    Exposure("OXYBUTYNIN ER 10MG", 0.12, 2.0),
    Exposure("DOXAZOSIN 4MG", 0.08, 2.0, HEART_FAILURE),
    Exposure("IBUPROFEN 600MG", 0.15, 2.0, KIDNEY_DISEASE),
)


class Service(NamedTuple):
    cpt: str
    chance: float
    """At a visit. It is `1 + rise` times this in the state that it `follows`."""
    follows: str | None = None
    rise: float = 0.0


PROCEDURES = (
    Service("93000", 0.030, "I48.91", 2),  # Electrocardiogram
    Service("93306", 0.008, HEART_FAILURE, 6),  # Echocardiogram
    Service("71046", 0.015, "J44.9", 2),  # Chest X-ray
    Service("76770", 0.004, KIDNEY_DISEASE, 6),  # Ultrasound of the kidneys
    Service("70450", 0.005, PRODROME, 5),  # CT of the head
    Service("45378", 0.010),  # Colonoscopy
    Service("97110", 0.020, "M19.90", 2),  # Exercise therapy
)


class Test(NamedTuple):
    loinc: str
    unit: str
    chance: float
    """On a day with tests."""
    usual: float
    spread: float
    """Of the logarithm, between people; `noise` is within one."""
    noise: float
    follows: str
    ratio: float
    """What the value is multiplied by in the state that it `follows`."""


MEASUREMENTS = (
    Test("62238-1", "mL/min/{1.73_m2}", 0.7, 80, 0.17, 0.08, KIDNEY_DISEASE, 0.68),  # eGFR
    Test("30934-4", "pg/mL", 0.2, 40, 0.6, 0.4, HEART_FAILURE, 4.0),  # BNP
    Test("4548-4", "%", 0.4, 5.5, 0.06, 0.04, "E11.9", 1.35),  # HbA1c
    Test("8480-6", "mm[Hg]", 0.8, 124, 0.07, 0.07, "I10", 1.13),  # Systolic pressure
    Test("29463-7", "kg", 0.8, 78, 0.18, 0.02, PRODROME, 0.94),  # Weight
    Test("2132-9", "pg/mL", 0.3, 480, 0.25, 0.15, DEFICIENCY, 0.45),  # Vitamin B12
)
