"""How each command shows its result. Each function takes the result and the flow's parameters."""

from collections.abc import Iterator
from typing import Any

from intempo.app.commands import Shown

Lines = Iterator[Shown]


def summary(result: Any, _: Any) -> Lines:
    yield Shown(result, str(result), failed=not getattr(result, "ok", True))


def analyses(results: list[dict[str, Any]], _: Any) -> Lines:
    for result in results:
        if "error" in result:
            yield Shown(None, result["error"], failed=True)
        else:
            yield Shown(result, "\n".join([result["path"], _features(result), *filter(None, [result.get("damage")])]))


def corpus(paths: tuple[Any, Any], _: Any) -> Lines:
    yield Shown({"captions": paths[0], "audio": paths[1]}, f"Captions: {paths[0]}\nAudio:    {paths[1]}")


def exported(rows: int, parameters: Any) -> Lines:
    yield Shown({"rows": rows, "out": parameters.out}, f"{rows:,} rows in {parameters.out}")


def imported(manifest: Any, parameters: Any) -> Lines:
    rate = manifest.settings["sample_rate"]
    text = f"{sum(manifest.rows.values()):,} rows at {rate:,} Hz in {parameters.out}; {manifest.rejected:,} rejected"
    yield Shown(manifest.model_dump(include={"sources", "rejected", "rows"}) | {"sample_rate": rate}, text)


def captioned(counts: dict[str, Any], _: Any) -> Lines:
    yield Shown(counts, "{clips:,} clips in {out}; {rejected:,} files rejected".format(**counts))


def predictors(summaries: dict[str, Any], _: Any) -> Lines:
    yield Shown(summaries, "\n".join(f"{name}: {each}" for name, each in summaries.items()))


def plan(result: Any, _: Any) -> Lines:
    from intempo.model.planning.charts import chart_text

    yield from (Shown(None, warning) for warning in result.warnings)
    chart = chart_text(result)
    yield Shown(result.to_record() | {"chart": chart}, chart)


def sketch(record: dict[str, Any], _: Any) -> Lines:
    title = f"{record['path']} (seed {record['seed']}), a rule-based sketch: no model made it"
    yield Shown(record, f"{title}\n{_features(record)}")


def pieces(records: list[dict[str, Any]], _: Any) -> Lines:
    for record in records:
        scores = ", ".join(f"{take['score']:.0f}" for take in record.get("takes", ()))
        chosen = scores and f", the best of takes that scored {scores}"
        yield Shown(record, f"{record['path']} (seed {record['seed']}{chosen})\n{_features(record)}")


def evaluation(result: Any, _: Any) -> Lines:
    yield Shown(result.results, f"{result.markdown}\nReport: {result.results['report']}")


def current_model(name: str, _: Any) -> Lines:
    yield Shown({"current": name}, f"The current model is {name}.")


def clusters(search: dict[str, Any], _: Any) -> Lines:
    row = "{k:>4}{silhouette:>12.3f}{mean_size:>11.1f}{size_deviation:>8.1f}{largest_share:>9.0%}"
    lines = ["   k  silhouette  mean size      SD  largest", *(row.format(**trial) for trial in search["trials"])]
    yield Shown(search, "\n".join([*lines, f"Training would put {search['texts']:,} texts in {search['k']} clusters."]))


def midi_piece(record: dict[str, Any], _: Any) -> Lines:
    added = f"{record['notes_added']:,} notes for {', '.join(record['instruments']) or 'no instrument'}"
    removed = f", in place of {record['notes_removed']:,}" if record["notes_removed"] else ""
    start, end = record["range"]
    yield Shown(record, f"{record['path']} (seed {record['seed']})\n  {added} from {start:g} to {end:g} s{removed}")


def midi_evaluation(results: dict[str, Any], _: Any) -> Lines:
    lines = [results["summary"]]
    if "samples" in results:
        lines += [f"Model:  {results['model']}", "Samples, each with an .ogg beside it:"]
        lines += [f"  {path}" for path in results["samples"]]
    yield Shown(results, "\n".join([*lines, f"Report: {results['report']}"]))


def _features(features: dict[str, Any]) -> str:
    values = {
        "tempo": features["bpm"] and f"{features['bpm']:.1f} BPM ({len(features['beats'])} beats)",
        "metre": features["meter"] and f"{features['meter']} beats to the bar",
        "key": features["key"],
        "chords": " ".join(chord["label"] for chord in features["chords"]),
    }
    for name, column in (("tempo", "bpm"), ("metre", "meter"), ("key", "key")):
        if sure := (features.get("confidence") or {}).get(column):
            guess = f"{features['estimates'][column]}, at {sure:.0%}"
            values[name] = f"{values[name]}, {sure:.0%} sure" if values[name] else f"unknown (best guess {guess})"
    return "\n".join(f"  {name:<7}{value or 'unknown'}" for name, value in values.items())
