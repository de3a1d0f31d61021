"""Why a reward model fails: probes of its scores, and classes of the duels that it lost."""
