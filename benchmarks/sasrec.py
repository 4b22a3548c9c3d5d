"""SASRec with a softmax over all items (Kang and McAuley; the loss of Klenitskiy and Vasilev).

It trains for a given time, with a rate that falls to zero by the end of that time.
"""

import time

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy

WIDTH, LAYERS, HEADS = 64, 2, 1
POSITIONS_PER_STEP = 2_048
RATE = 0.003


class SASRec(nn.Module):
    def __init__(self, items, length, dropout):
        super().__init__()
        self.items, self.places = nn.Embedding(items, WIDTH), nn.Embedding(length, WIDTH)
        for table in (self.items, self.places):
            nn.init.normal_(table.weight, std=0.02)
        layer = nn.TransformerEncoderLayer(
            WIDTH, HEADS, WIDTH, dropout, batch_first=True, norm_first=True
        )
        layer.self_attn.dropout = 0.0  # which lets torch use its fused attention on a CPU
        self.layers = nn.TransformerEncoder(
            layer, LAYERS, nn.LayerNorm(WIDTH), enable_nested_tensor=False
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, sequences):
        """[users, length] items, padded at the end with -1 -> [users, length, WIDTH]."""
        length = sequences.shape[1]
        x = self.items(sequences.clamp(min=0)) * WIDTH**0.5 + self.places.weight[:length]
        mask = nn.Transformer.generate_square_subsequent_mask(length)
        return self.layers(self.dropout(x), mask, is_causal=True)


def _padded(sequences):
    return nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=-1)


def _batches(sequences, random):
    """Users of like length go together, so that little time is spent on padding."""
    lengths = np.array([len(each) for each in sequences])
    order = np.argsort(lengths * random.uniform(0.8, 1.25, len(lengths)))
    steps = lengths[order].cumsum() // POSITIONS_PER_STEP
    parts = np.split(order, np.flatnonzero(np.diff(steps)) + 1)
    for part in random.permutation(len(parts)):
        yield _padded([sequences[user] for user in parts[part]])


def fit(data, seconds, length, dropout):
    """Gives `scores(users) -> [users, items]`, and the number of epochs that the time allowed."""
    torch.manual_seed(0)
    in_order = torch.tensor(data.items[np.lexsort((data.times, data.users))]).long()
    histories = in_order.split(np.diff(data.offsets).tolist())
    sequences = [each[-length - 1 :] for each in histories if len(each) > 1]
    model = SASRec(len(data.item_ids), length, dropout)
    optimiser = torch.optim.Adam(model.parameters(), RATE, (0.9, 0.98), fused=True)
    random, started, epochs, done = np.random.default_rng(0), time.perf_counter(), 0, 0.0
    while done < 1:
        epochs += 1
        for batch in _batches(sequences, random):
            if (done := (time.perf_counter() - started) / seconds) >= 1:
                break
            optimiser.param_groups[0]["lr"] = RATE * min(0.05 + 50 * done, 1, 2 * (1 - done))
            targets = batch[:, 1:]
            states = model(batch[:, :-1])[targets >= 0]
            cross_entropy(states @ model.items.weight.T, targets[targets >= 0]).backward()
            optimiser.step()
            optimiser.zero_grad()
    model.eval()

    @torch.no_grad()
    def scores(users):
        batch = _padded([histories[user][-length:] for user in users])
        last = model(batch)[torch.arange(len(batch)), (batch >= 0).sum(dim=1) - 1]
        return (last @ model.items.weight.T).numpy()

    return scores, epochs
