"""Sparse filtering (Ngiam et al., 2011): EKNN's unsupervised features."""

import numpy as np
import torch

FEATURES = 200


def fit_filters(vectors: np.ndarray, seed: int, iterations: int) -> np.ndarray:
    """Filters (inputs, FEATURES) from (examples, inputs), scaled by each feature's norm.

    Features |Wx| are normalised across the examples and then within each, and L-BFGS minimises
    their sum. Keeping the first norms in the filters lets one query be embedded alone.
    """
    inputs = torch.from_numpy(vectors)
    random = torch.Generator().manual_seed(seed)
    filters = torch.randn(inputs.shape[1], FEATURES, generator=random).requires_grad_()
    optimiser = torch.optim.LBFGS(
        [filters], max_iter=iterations, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        features = ((inputs @ filters).square() + 1e-8).sqrt()
        features = features / features.norm(dim=0)
        loss = (features.sum(dim=1) / features.norm(dim=1)).sum()
        loss.backward()
        return loss.detach()

    optimiser.step(objective)
    with torch.no_grad():
        return (filters / (inputs @ filters).square().mean(dim=0).sqrt()).numpy()
