"""The parts of the examples and docs that `pytest examples` does not reach."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_a_checkpoint_loads_through_foundation_model_stack(project):
    pytest.importorskip("fms")
    project.real_time()
    for name in ("granite.py", "test_granite.py"):
        shutil.copy(ROOT / "examples" / name, project.path)
    project.write(
        """
        from transformers import GraniteConfig, GraniteForCausalLM

        config = GraniteConfig(
            vocab_size=256, hidden_size=64, intermediate_size=64, num_hidden_layers=1,
            num_attention_heads=2, num_key_value_heads=2, tie_word_embeddings=True,
        )
        GraniteForCausalLM(config).save_pretrained("checkpoint")
        """,
        "conftest.py",
    )
    run = project.record(
        "--spyre-max-time=0.2",
        GRANITE_CHECKPOINT=project.path / "checkpoint",
        TORCHDYNAMO_DISABLE=1,
    )
    assert len(run.results) == 3
    assert run.results["test_granite_prefill"]["candidate"]["inputs"] == "int64[1,512]"


def test_the_spyre_prefill_passes_what_its_branch_of_fms_needs(monkeypatch):
    asked, frequencies = {}, torch.rand(64, 2)
    rotary = SimpleNamespace(compute_freqs_cis=lambda *_: 3, cached_freqs={0: {3: frequencies}})
    model = SimpleNamespace(
        config=SimpleNamespace(src_vocab_size=9), base_model=SimpleNamespace(rot_emb=rotary)
    )
    model.eval = lambda: model

    def pad(prompts, min_pad_length):
        padding = {"position_ids": torch.arange(min_pad_length)[None], "mask": torch.zeros(1)}
        return torch.stack(prompts), padding

    models = SimpleNamespace(get_model=lambda _, **keywords: asked.update(keywords) or model)
    monkeypatch.setitem(sys.modules, "fms.models", models)
    monkeypatch.setitem(sys.modules, "fms.utils.generation", SimpleNamespace(pad_input_ids=pad))
    prefill = runpy.run_path(ROOT / "examples/granite.py")["spyre_prefill"]
    _, tokens, keywords = prefill(torch.device("cpu"), "granite")
    assert (asked["unfuse_weights"], tokens.dtype, keywords["mask"].dtype) == (
        True,
        torch.int32,
        torch.float16,
    )
    assert torch.equal(keywords["selected_freqs"], frequencies[None])


def test_every_python_example_in_the_docs_passes(project):
    project.real_time()
    shutil.copy(
        ROOT / "examples/made_up_ops_perf_results.csv", project.path / "ops_perf_results.csv"
    )
    gemm = {"name": "BM_gemm/512", "real_time": 2, "time_unit": "ms", "iterations": 9}
    project.write(json.dumps({"context": {}, "benchmarks": [gemm]}), "build/benchmarks.json")
    tests = 0
    for page in PAGES:
        if source := "\n".join(BLOCK.findall(page.read_text())):
            project.write(source, f"test_{page.stem.replace('-', '_').lower()}.py")
            tests += source.count("def test_")
    run = project.gate("-s", "--spyre-max-time=0.1", "--spyre-fail-on=error")
    assert run.code == 0
    assert len({result["test"].partition("[")[0] for result in run.report["results"]}) == tests > 5
    assert "top ops" in run.text  # The example of a script runs when its page is imported.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_in_the_docs_leads_somewhere(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not (target.exists() and anchor):
            return target.exists()
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

    links = re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())
    assert [link for link in links if not leads_somewhere(link)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_python_example_is_fenced_so_that_it_would_not_run(page):
    text = page.read_text()
    assert len(re.findall(r"(?i)```\s*py", text)) == len(BLOCK.findall(text))
