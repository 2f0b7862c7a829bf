"""Metrics, intervals, calibration and reports: functions of references and predictions."""
