"""What every feature of the engine uses: transactions, threads, encryption keys, redaction and telemetry."""
