"""The commits to replay. Their guilty lines were chosen from the diffs, before any gate ran."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Regression:
    """A change in a public repository that its maintainers later mended as slow or leaking."""

    workload: str
    """The function in `workloads.py` that shows it."""
    repository: str
    """The repository's owner and name on GitHub."""
    brought_by: str | None
    """The commit that brought it. Without one, its fix is replayed backwards."""
    fixed_by: str
    file: str
    """The guilty file, from the top of the repository."""
    lines: tuple[range, ...]
    """The guilty lines, as the bad commit numbers them."""
    grad: bool = False

    @property
    def good_and_bad(self) -> tuple[str, str]:
        """The revision to record, and the revision to gate."""
        if self.brought_by:
            return f"{self.brought_by}^", self.brought_by
        return self.fixed_by, f"{self.fixed_by}^"

    @property
    def package(self) -> str:
        """The folder of the repository's Python package."""
        top, below, *_ = self.file.split("/")
        return f"src/{below}" if top == "src" else top

    def is_guilty(self, source: str) -> bool:
        """Say whether `file:line` is one of the guilty lines."""
        file, _, line = source.rpartition(":")
        return file == self.file and any(int(line) in span for span in self.lines)


METRICS, QUANTIZE = "Lightning-AI/torchmetrics", "lucidrains/vector-quantize-pytorch"
PEFT, TENSORDICT = "huggingface/peft", "pytorch/tensordict"
METRICS_DATA = "src/torchmetrics/utilities/data.py"
QUANTIZER = "vector_quantize_pytorch/vector_quantize_pytorch.py"

REGRESSIONS = [
    Regression(
        "deterministic_counts", METRICS, "b7120e397", "8ef2a8997", METRICS_DATA, (range(266, 270),)
    ),
    Regression(
        "sparse_query_ids", METRICS, "3bf149114", "76d42629d", METRICS_DATA, (range(260, 266),)
    ),
    Regression(
        "compiled_rotary",
        "lucidrains/rotary-embedding-torch",
        "93e57f0",
        "37fdab4",
        "rotary_embedding_torch/rotary_embedding_torch.py",
        (range(290, 291),),
    ),
    Regression(
        "codebook_average",
        QUANTIZE,
        "4a44819",
        "dea3bfa",
        QUANTIZER,
        (range(30, 38), range(453, 454), range(457, 458)),
        grad=True,
    ),
    Regression(
        "short_lived_tensordict",
        TENSORDICT,
        "604b47134",
        "a36f7f92e",
        "tensordict/base.py",
        (range(11361, 11377),),
    ),
    Regression(
        "perplexity",
        METRICS,
        None,
        "c0d2d3ab7",
        "src/torchmetrics/functional/text/perplexity.py",
        (range(94, 95),),
    ),
    Regression(
        "recall_at_precision",
        METRICS,
        None,
        "694399abc",
        "src/torchmetrics/functional/classification/recall_fixed_precision.py",
        (range(47, 50),),
    ),
    Regression(
        "lora_injection",
        PEFT,
        None,
        "d582b68c7",
        "src/peft/import_utils.py",
        (range(21, 49), range(68, 74)),
    ),
    Regression(
        "threaded_consolidate",
        TENSORDICT,
        None,
        "a305817ff",
        "tensordict/base.py",
        (range(6994, 7057),),
    ),
    Regression(
        "metric_with_gradients",
        METRICS,
        None,
        "8c052e76e",
        "torchmetrics/metric.py",
        (range(297, 298),),
        grad=True,
    ),
    Regression(
        "affine_codebook",
        QUANTIZE,
        None,
        "16c56b5",
        QUANTIZER,
        (range(335, 336), range(338, 339)),
        grad=True,
    ),
    Regression(
        "gaussian_process",
        "cornellius-gp/gpytorch",
        None,
        "863b8041",
        "gpytorch/models/exact_prediction_strategies.py",
        (range(111, 115), range(316, 320)),
        grad=True,
    ),
]
