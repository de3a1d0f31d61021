import psutil
import torch

from pmdc.core.memo import Memo
from pmdc.llm.checkpoints import Checkpoint, resolve
from pmdc.llm.prefetch import prefetch
from tests.support.tiny_models import save_classifier


def test_it_reads_the_weights_that_will_be_loaded_and_passes_over_a_missing_model(tmp_path):
    folder = save_classifier(tmp_path / "model", hidden_size=256)
    torch.save({"unused": torch.zeros(2_500_000)}, folder / "pytorch_model.bin")
    checkpoints = [Checkpoint(str(tmp_path / "gone"), None, ""), resolve(str(folder), None, Memo())]
    before, size = psutil.Process().io_counters().read_chars, (folder / "model.safetensors").stat().st_size
    prefetch(checkpoints)
    assert size <= psutil.Process().io_counters().read_chars - before < size + 5_000_000
