"""What every feature stands on: transactions, threads, keys, redaction and telemetry."""
