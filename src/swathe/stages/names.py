"""Names that the declarations share with the stages' own code."""

PREDICTION, SENSITIVITY, VERIFICATION, DETECTOR = "Prediction", "Sensitivity", "Verification", "The fault detector"
SCENARIOS, CALIBRATION = "Scenarios", "Calibration"
WARM_START = "adaptive/{part}/warm_start.parquet"
CHANGES = ("trace.step", "trace.node", "trace.state")  # The series in which a probe stores a trace.
