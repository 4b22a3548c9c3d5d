"""PyTorch Geometric's `nn`, without the warning that torch gives when it is imported."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "`torch.jit.script`", FutureWarning)
    from torch_geometric import nn as geometric
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

__all__ = ["gcn_norm", "geometric"]
