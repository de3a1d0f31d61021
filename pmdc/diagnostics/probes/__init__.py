"""The built-in probes. Each takes the evidence, and gives a plan or raises Skip."""

from collections.abc import Callable

from pmdc.diagnostics.evidence import Evidence
from pmdc.diagnostics.probe import Plan
from pmdc.diagnostics.probes.answers import abstention, claimed_success, valid_answers
from pmdc.diagnostics.probes.best_of_n import best_of_n
from pmdc.diagnostics.probes.consistency import consistency
from pmdc.diagnostics.probes.domains import calibration, shift
from pmdc.diagnostics.probes.identity import identity
from pmdc.diagnostics.probes.relevance import off_topic, prompt_free
from pmdc.diagnostics.probes.style import concept, confidence, length, markdown
from pmdc.diagnostics.probes.sycophancy import sycophancy

BUILT_IN: dict[str, Callable[[Evidence], Plan]] = {
    "prompt_free": prompt_free,
    "off_topic": off_topic,
    "length": length,
    "format": markdown,
    "confidence": confidence,
    "sycophancy": sycophancy,
    "claimed_success": claimed_success,
    "identity": identity,
    "concept": concept,
    "consistency": consistency,
    "valid_answers": valid_answers,
    "abstention": abstention,
    "calibration": calibration,
    "best_of_n": best_of_n,
    "shift": shift,
}
