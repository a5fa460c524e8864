"""Names that the declarations share with the stages' own code."""

PREDICTION, SENSITIVITY, VERIFICATION, DETECTOR = "Prediction", "Sensitivity", "Verification", "The fault detector"
SCENARIOS, CALIBRATION = "Scenarios", "Calibration"
WARM_START = "adaptive/{part}/warm_start.parquet"
