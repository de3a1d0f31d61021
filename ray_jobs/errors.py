"""A worker's failure as users see it: a short message, with the whole traceback as a note."""

import traceback
from collections.abc import Collection

from pmdc.core.errors import ModelError, PmdcError, TransientError
from pmdc.core.secrets import redact
from ray_jobs.placement import Node, Request, describe_nodes

_LONGEST_CAUSE = 400


def explain(error: Exception, what: str) -> PmdcError:
    whole = redact("".join(traceback.format_exception(error)))
    if isinstance(error, PmdcError):
        error.args = (redact(str(error)),)
    else:
        cause = " ".join(redact(str(error)).split())[:_LONGEST_CAUSE]
        error = ModelError(f"{what} ({type(error).__name__}: {cause}). Check its files and its settings.")
    error.add_note(f"In the worker:\n{whole}")
    return error


def keeps_dying(error: Exception, is_lost: bool) -> ModelError:
    report = redact(str(error)).strip()
    cause = report.splitlines()[-1][:300]
    failure = (
        TransientError(f"The cluster keeps losing its workers ({cause}). Check the nodes, and run again.")
        if is_lost
        else ModelError(
            f"Its workers keep dying ({cause}). Check that pmdc is installed on every node and that "
            "the model fits in memory: use fewer `replicas`, more `gpus` or a smaller `dtype`."
        )
    )
    failure.add_note(report)
    return failure


def no_room(request: Request, nodes: Collection[Node]) -> ModelError:
    return (TransientError if request.fitting else ModelError)(
        f"It needs {request} on one node. The cluster's nodes have {describe_nodes(nodes)}, "
        f"and {'they are all busy' if request.fitting else 'none is large enough'}. Lower its `gpus` or "
        "`cpus`, or raise `ray.wait_seconds` if the cluster will make room."
    )
