"""The benchmark's results. A comparison with any peer is a function that yields rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median


@dataclass
class Row:
    """One kind of work, with afsmc's samples and those of each of the peer's settings."""

    work: str
    unit: str
    ours: list[float]
    peers: dict[str, list[float]]

    def cells(self) -> list[str]:
        best = min(self.peers, key=lambda name: median(self.peers[name]))
        ratio = median(self.peers[best]) / median(self.ours)
        figures = [self.figure(self.ours), self.figure(self.peers[best])]
        return [self.work, *figures, best, f"{ratio:.1f}×"]

    def figure(self, samples: list[float]) -> str:
        digits = (median(samples) < 100) + (median(samples) < 2)
        low, middle, high = (f"{of(samples):.{digits}f}" for of in (min, median, max))
        return f"{middle} {self.unit}" + (f" ({low}–{high})" if low != high else "")


def print_table(rows: Iterable[Row]) -> None:
    print("| Work | afsmc | Peer | The peer's best setting | Ratio |\n|---|---|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row.cells())} |", flush=True)
