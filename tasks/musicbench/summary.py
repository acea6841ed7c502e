"""What a build made, or in a dry run would make."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from intempo.data_contracts.settings.build import BuildSettings
from intempo.tasks.musicbench.rephrase import TokenEstimate, estimate_tokens
from intempo.tasks.musicbench.split import members_of, row_counts
from intempo.tasks.recordings.splitter import Assignment

_MOST_NOTES = 20


@dataclass(frozen=True)
class BuildSummary:
    sources: int
    rejected: int
    rows: dict[str, int]
    rejected_by_reason: dict[str, int]
    low_quality_sources: int
    augmented_sources: int
    out: str | None = None
    llm_estimate: TokenEstimate | None = None
    processed_clips: int = 0  # by this run; the rest were already there
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.rejected_by_reason.items())
        lines = [
            f"{self.sources:,} sources ({self.low_quality_sources:,} low quality, "
            f"{self.augmented_sources:,} augmented); {self.rejected:,} rejected{reasons and ': '}{reasons}",
            *(f"  {subset:<11}{rows:>9,}" for subset, rows in self.rows.items()),
            *self.notes[-_MOST_NOTES:],
        ]
        if len(self.notes) > _MOST_NOTES:
            lines.append(f"The manifest has {len(self.notes) - _MOST_NOTES:,} more notes.")
        if estimate := self.llm_estimate:
            lines.append(
                f"A language model, if asked for, would get about {estimate.requests:,} requests: "
                f"{estimate.input_tokens:,} tokens in and {estimate.output_tokens:,} out."
            )
        lines.append(f"Dataset: {self.out}\nReport:  {self.out}/report.html" if self.out else "Nothing was written.")
        return "\n".join(lines)


def summarise_build(assignment: Assignment, settings: BuildSettings, out: Path | None = None) -> BuildSummary:
    """Count a dataset's sources and rows. A dry run, which has no `out`, also gets an estimate of tokens."""
    members = members_of(assignment, settings)
    return BuildSummary(
        sources=len(members),
        rejected=len(assignment.rejections),
        rows=row_counts(members, settings),
        rejected_by_reason=dict(Counter(rejection.reason for rejection in assignment.rejections)),
        low_quality_sources=sum(member.source.low_quality for member in members),
        augmented_sources=sum(member.augmented for member in members),
        out=str(out) if out else None,
        llm_estimate=None if out else estimate_tokens(members, settings),
    )
