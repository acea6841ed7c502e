"""Word2Vec (Mikolov et al. 2013): each word is told from random ones by the mean vector of its neighbours."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

_WIDTH = 100
_NEIGHBOURS = 5  # on each side
_NEGATIVES = 5
_PASSES = 5
_WORDS_IN_A_BATCH = 1024
_LEARNING_RATE = 0.01
_COMMON_SHARE = 1e-3


@torch.enable_grad()
def learn_word_vectors(sentences: Sequence[Sequence[str]], seed: int) -> tuple[list[str], Tensor]:
    """Return the sentences' words, and a vector for each."""
    generator = torch.Generator().manual_seed(seed)
    counts = Counter(word for sentence in sentences for word in sentence)
    rows, gap = {word: row for row, word in enumerate(counts)}, len(counts)
    # Gaps keep a word's neighbours within its sentence.
    text = torch.tensor([row for each in sentences for row in (*[gap] * _NEIGHBOURS, *map(rows.get, each))])
    shares = torch.tensor([*counts.values()]) / counts.total()
    chances_kept = functional.pad((_COMMON_SHARE / shares).sqrt() + _COMMON_SHARE / shares, (0, 1), value=1)
    vectors = ((torch.rand(gap + 1, _WIDTH, generator=generator) * 2 - 1) / _WIDTH).requires_grad_()
    answers = torch.zeros(gap, _WIDTH, requires_grad=True)
    optimizer = torch.optim.Adam([vectors, answers], _LEARNING_RATE, fused=True)
    for _ in range(_PASSES):
        kept = text[torch.rand(len(text), generator=generator) < chances_kept[text]]
        windows = functional.pad(kept, (0, _NEIGHBOURS + 1), value=gap).unfold(0, 2 * _NEIGHBOURS + 1, 1)
        order = torch.randperm(len(windows), generator=generator)
        for batch in filter(len, order[windows[order, _NEIGHBOURS] != gap].split(_WORDS_IN_A_BATCH)):
            before, word, after = windows[batch].split([_NEIGHBOURS, 1, _NEIGHBOURS], dim=1)
            context = functional.embedding_bag(torch.cat([before, after], 1), vectors, padding_idx=gap)
            others = torch.multinomial(shares**0.75, len(batch) * _NEGATIVES, True, generator=generator)
            choices = functional.embedding(torch.cat([word, others.view(-1, _NEGATIVES)], 1), answers)
            scores = (choices * context[:, None]).sum(dim=2)
            optimizer.zero_grad()
            (functional.softplus(-scores[:, 0]).sum() + functional.softplus(scores[:, 1:]).sum()).backward()
            optimizer.step()
    return list(counts), vectors.detach()[:gap].clone()
