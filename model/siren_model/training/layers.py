"""The dense parts of SiReN, which both recipes use: the MLP and the attention model."""

import torch
from torch import Tensor, nn


def xavier(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_normal_(torch.empty(rows, columns)))


def linear(inputs: int, outputs: int, *, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=bias)
    layer.weight = xavier(outputs, inputs)
    return layer


class Dropout(nn.Module):
    """Spends one random byte on a value, where nn.Dropout makes a whole draw.

    The probability is therefore rounded to a multiple of 1/256. `benchmarks/kernels.py` times it.
    """

    def __init__(self, probability: float) -> None:
        super().__init__()
        self.kept_bytes = max(round(256 * (1 - probability)), 1)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.kept_bytes == 256:
            return x
        words = torch.empty(x.numel() // 8 + 1, dtype=torch.int64, device=x.device)
        noise = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape)
        return x * noise.lt_(self.kept_bytes).to(x.dtype).mul_(256 / self.kept_bytes)


class MLP(nn.Module):
    """Z^n(l) = ReLU(Z^n(l-1) W(l) + b(l)) for two layers, each followed by dropout.

    With `linear_output` the second layer has neither ReLU nor dropout, so z^n can point anywhere.
    """

    def __init__(
        self, width: int, dropout: float, *, outputs: int | None = None, linear_output: bool = False
    ) -> None:
        super().__init__()
        self.hidden = linear(width, width)
        self.output = linear(width, outputs or width)
        self.dropout = Dropout(dropout)
        self.linear_output = linear_output

    def forward(self, z0: Tensor) -> Tensor:
        """[nodes, width] -> [nodes, outputs], which is as wide unless given."""
        zn: Tensor = self.output(self.dropout(self.hidden(z0).relu_()))
        if not self.linear_output:
            zn = self.dropout(zn.relu_())
        return zn


class Attention(nn.Module):
    """w = qᵀ tanh(W z + b); (α^p, α^n) = softmax(w^p, w^n); z = α^p z^p + α^n z^n."""

    def __init__(self, width: int, dropout: float = 0.0, *, hidden: int | None = None) -> None:
        super().__init__()
        self.transform = linear(width, hidden or width)  # W_attn and b
        self.q = linear(hidden or width, 1, bias=False)
        self.dropout = Dropout(dropout)

    def importance(self, zp: Tensor, zn: Tensor) -> Tensor:
        """α^p: [nodes, 1]. A softmax of two is the sigmoid of their difference."""
        positive, negative = (self.dropout(self.transform(z).tanh()) for z in (zp, zn))
        return torch.sigmoid(self.q(positive - negative))

    def forward(self, zp: Tensor, zn: Tensor) -> Tensor:
        """Two of [nodes, d] -> [nodes, d]."""
        return zn + self.importance(zp, zn) * (zp - zn)
