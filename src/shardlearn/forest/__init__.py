"""The cost-sensitive random forest (del Río, López, Benítez and Herrera)."""
