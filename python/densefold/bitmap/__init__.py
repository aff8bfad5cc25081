"""Which prefix of a prompt a KV cache can serve, by the rules of vLLM, SGLang and LMCache.

A model's layers form groups. Block i of a group holds the tokens from `i * block_tokens` on. The
hit is the longest prefix that is a multiple of the alignment, lies within the cap, and has every
block that each group needs of it.

A `Model` finds the hit in one cache, and an `Index` in each cache of a fleet. `replay` gives the
hit rate of a trace.
"""

from ._index import Index
from ._model import ChunkedLocal, Explanation, Full, Mamba, Model, PromptBatch, SlidingWindow
from ._replay import ReplayPoint, replay

__all__ = [
    "ChunkedLocal",
    "Explanation",
    "Full",
    "Index",
    "Mamba",
    "Model",
    "PromptBatch",
    "ReplayPoint",
    "SlidingWindow",
    "replay",
]
