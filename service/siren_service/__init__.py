"""The service around siren_model: store, HTTP API, retraining, command line and console."""

RELEASE = "0.2.0"
