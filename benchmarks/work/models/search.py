"""Semantic search with a pretrained encoder."""

import torch
from transformers import AutoModel


def build():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    encoder = AutoModel.from_pretrained(name, num_hidden_layers=2).eval()
    tokens, index = torch.arange(2000, 2032)[None], torch.randn(2000, 384)

    def search():
        states = encoder(tokens).last_hidden_state
        query = states.mean(1)[0]
        scores = index @ query
        return scores.topk(5).indices

    return search
