"""The report, as a table or as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from siren_model.evaluation.replay import ReplayReport
from siren_model.evaluation.scores import GROUPS, MEASURES, Score
from siren_model.settings import Settings

COLUMNS = "{:<15}{:>8}  {:<10}{:>10}{:>9}{:>9}{:>9}{:>10}{:>10}"
HEADINGS = (
    "History",
    "Users",
    "Method",
    "Precision",
    "Recall",
    "nDCG",
    "±",
    "Dislikes",
    "Coverage",
)
Z = 1.96  # standard errors either side of a figure, for 95%


@dataclass(frozen=True)
class Report:
    settings: Settings
    tested_on: str
    splits: list[dict[str, Any]]
    scores: Sequence[Score]
    replay: ReplayReport | None = None

    def json(self) -> str:
        """The model's figures for all users at the first cut-off come first, then everything."""
        names = ("k", "users", *MEASURES, "ndcg_error")
        headline = {name: getattr(self.scores[0], name) for name in names}
        details = {
            "tested_on": self.tested_on,
            "splits": self.splits,
            "scores": [asdict(score) for score in self.scores],
            "settings": asdict(self.settings),
        }
        if self.replay:
            details["replay"] = {n: v for n, v in asdict(self.replay).items() if n != "scores"}
        return json.dumps({"recipe": self.settings.recipe} | headline | details, indent=2)

    def table(self) -> str:
        recipe, seconds = self.settings.recipe, sum(each["train_seconds"] for each in self.splits)
        lines = [f"Recipe {recipe}, trained in {seconds:.1f} s and tested on {self.tested_on}."]
        ordered = sorted(self.scores, key=lambda score: (score.k, list(GROUPS).index(score.group)))
        for k, at_k in groupby(ordered, key=lambda score: score.k):
            lines += ["", f"Top {k}", COLUMNS.format(*HEADINGS)]
            for score in at_k:
                group = (score.group, f"{score.users:,}") if score.method == recipe else ("", "")
                accuracy = (score.precision, score.recall, score.ndcg, Z * score.ndcg_error)
                shares = f"{score.dislike_rate:.2%}", f"{score.coverage:.1%}"
                figures = (f"{value:.4f}" for value in accuracy)
                lines.append(COLUMNS.format(*group, score.method, *figures, *shares))
        return "\n".join([*lines, *(_verdict(self.replay) if self.replay else ())])


def _verdict(replay: ReplayReport) -> list[str]:
    versus = replay.against_trending
    gain, margin = versus.ndcg - versus.other_ndcg, Z * versus.difference_error
    verdict = "better than" if gain > margin else "worse than" if gain < -margin else "level with"
    lines = [
        "",
        f"Over {versus.cases:,} events, the model is {verdict} live trending at its best half-life "
        f"({replay.trending_half_life_days} d): nDCG differs by {gain:+.4f} ± {margin:.4f}.",
    ]
    if new := replay.new_items_against_chance:
        lines.append(
            f"Ranking only items that training never saw, its nDCG is {new.ndcg:.4f} over "
            f"{new.cases:,} events, where chance gives {new.other_ndcg:.4f}."
        )
    return lines
