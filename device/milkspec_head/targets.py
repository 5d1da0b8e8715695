"""The six things that a head reports about milk."""

# Name, label, unit, decimals worth showing.
MILK_TARGETS = (
    ("fat_pct", "Fat", "%", 2),
    ("protein_pct", "Protein", "%", 2),
    ("snf_pct", "SNF", "%", 2),
    ("density_g_ml", "Density", "g/mL", 4),
    ("freezing_point_c", "Freezing point", "°C", 3),
    ("added_water_pct", "Added water", "%", 1),
)
MILK_TARGET_NAMES = tuple(target[0] for target in MILK_TARGETS)

UNUSABLE = "unusable"
