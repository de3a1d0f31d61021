# Runs take turns through the store's lock, which a killed run cannot keep, and not through Dagster's queue.
telemetry:
  enabled: false
nux:
  enabled: false
run_monitoring:
  enabled: true
retention:
  sensor:
    purge_after_days:
      skipped: 2
python_logs:
  managed_python_loggers: [pmdc, ray_jobs]
  python_log_level: INFO
