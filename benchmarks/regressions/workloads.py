"""Each function builds one small call of a public library, which it imports only when it runs.

As a script, this file is the plain stopwatch. It takes a function's name and whether gradients are
on, and prints the least CPU milliseconds of a call and the megabytes that each call keeps.
"""

import ctypes
import gc
import sys
import time
import timeit

import psutil
import torch
from torch import nn


def _quantizer_step(**options):
    from vector_quantize_pytorch import VectorQuantize

    encoder, quantizer = nn.Linear(64, 64), VectorQuantize(dim=64, codebook_size=128, **options)
    x = torch.randn(4, 128, 64)

    def step():
        encoder.zero_grad()
        quantizer(encoder(x))[0].sum().item()

    return step


def deterministic_counts():
    from torchmetrics.functional import confusion_matrix

    torch.use_deterministic_algorithms(True)
    predicted, true = torch.randint(20, (2, 200_000))
    return lambda: confusion_matrix(predicted, true, num_classes=20)


def sparse_query_ids():
    from torchmetrics import RetrievalMRR

    metric, scores, relevant = RetrievalMRR(), torch.rand(200), torch.rand(200) > 0.5
    queries = torch.arange(200) // 20 * 1_000_000

    def evaluate():
        metric.reset()
        metric.update(scores, relevant, queries)
        return metric.compute()

    return evaluate


def compiled_rotary():
    from rotary_embedding_torch import RotaryEmbedding

    rotary, heads = RotaryEmbedding(32), torch.randn(1, 4, 64, 32)
    rotary.rotate_queries_or_keys(heads)  # The first call fills the cache of frequencies.

    @torch.compile
    def attend(x):
        rotated = rotary.rotate_queries_or_keys(x)
        return rotated @ rotated.mT

    return lambda: attend(heads)


def codebook_average():
    return _quantizer_step()


def short_lived_tensordict():
    from tensordict import TensorDict

    frames = torch.randn(64, 4096)
    return lambda: TensorDict({"frames": frames * 2}, batch_size=[64])["frames"].sum()


def perplexity():
    from torchmetrics.functional.text import perplexity

    logits, tokens = torch.randn(4, 512, 256), torch.randint(256, (4, 512))
    return lambda: perplexity(logits, tokens)


def recall_at_precision():
    from torchmetrics.functional.classification import binary_recall_at_fixed_precision

    scores, labels = torch.rand(500), torch.randint(2, (500,))
    return lambda: binary_recall_at_fixed_precision(scores, labels, min_precision=0.3)


def lora_injection():
    from peft import LoraConfig, inject_adapter_in_model

    def inject():
        model = nn.Sequential(*(nn.Linear(16, 16) for _ in range(16)))
        names = [name for name, _ in model.named_children()]
        return inject_adapter_in_model(LoraConfig(target_modules=names), model)

    return inject


def threaded_consolidate():
    from tensordict import TensorDict

    leaves = TensorDict({f"leaf{n}": torch.randn(256) for n in range(300)})
    return lambda: leaves.consolidate(num_threads=4)


def metric_with_gradients():
    from torchmetrics import MeanSquaredError

    metric, model, x = MeanSquaredError(), nn.Linear(64, 64), torch.randn(256, 64)
    return lambda: metric.update(model(x), x)


def affine_codebook():
    return _quantizer_step(affine_param=True)


def gaussian_process():
    import gpytorch

    class Process(gpytorch.models.ExactGP):
        def __init__(self, x):
            super().__init__(x, x.sum(1), gpytorch.likelihoods.GaussianLikelihood())
            self.kernel = gpytorch.kernels.MaternKernel()

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(x.mean(1), self.kernel(x))

    seen, unseen = torch.rand(100, 3), torch.rand(10, 3)

    def predict():
        with gpytorch.settings.detach_test_caches(False):
            return Process(seen).eval()(unseen).mean.sum().item()

    return predict


def _resident_mb():
    ctypes.CDLL(None).malloc_trim(0)
    return psutil.Process().memory_info().rss / 2**20


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_grad_enabled(sys.argv[2] == "True")
    call = globals()[sys.argv[1]]()
    call()
    gc.collect()
    before = _resident_mb()
    fastest_s = min(timeit.repeat(call, gc.enable, time.process_time, repeat=50, number=1))
    print(1e3 * fastest_s, (_resident_mb() - before) / 50)
