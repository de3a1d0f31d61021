"""The Dagster assets, one file a stage. Each asks the Tournament for its stage and reports on it.

No data passes through Dagster: a stage finds what is upstream of it in the store.
"""
