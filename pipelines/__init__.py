"""Puts the assets together as Dagster definitions, and runs them: by command, schedule or sensor."""
